#include "runtime/checkpoint/gauge.h"

#include <algorithm>
#include <cmath>

#include "gc/memory.h"

namespace adjoin::runtime::checkpoint {

// A bucket that loses as much as the dearest block brings stays empty.
void TapeGauge::add(std::int64_t bytes) {
  dearest_ = std::max(dearest_, bytes);
  total_ += bytes;
  ++count_;
  for (std::int64_t rate = 1; Bucket& bucket : buckets_) {
    if (rate >= dearest_) return;
    bucket.level = std::max<std::int64_t>(bucket.level + bytes - rate, 0);
    bucket.highest = std::max(bucket.highest, bucket.level);
    rate *= 2;
  }
}

// The buffers of a list that doubles add up to twice the last.
void TapeGauge::estimate(Costs& costs) const {
  costs.block = dearest_;
  costs.burst = 0;
  for (std::int64_t rate = 1; const Bucket& bucket : buckets_) {
    if (rate > dearest_ / 4) return;
    if (bucket.highest <= 3 * dearest_ && rate >= total_ / count_) {
      costs.block = rate;
      costs.burst = bucket.highest;
      return;
    }
    rate *= 2;
  }
}

void StateGauge::add(std::int64_t block, std::int64_t bytes) {
  last_ = std::max(last_, block);
  if (block <= 1) {
    settled_ = std::max(largest_, bytes);
  } else if (bytes > largest_) {
    grew_at_ = last_;
    ++growths_;
  }
  largest_ = std::max(largest_, bytes);
}

std::int64_t StateGauge::expected(std::int64_t blocks) const {
  if (!is_growing() || blocks <= last_) return largest_;
  const double rate = static_cast<double>(largest_ - settled_) / static_cast<double>(last_ - 1);
  const double more = rate * static_cast<double>(blocks - last_);
  return largest_ + std::llround(std::min(more, static_cast<double>(gc::max_bytes) / 64));
}

}  // namespace adjoin::runtime::checkpoint
