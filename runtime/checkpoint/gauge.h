// Learns what a loop costs from its first run. Its steps may differ, and its state may grow.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/checkpoint/schedule.h"

namespace adjoin::runtime::checkpoint {

// Bounds the tape of any k blocks in a row by `burst + k * block`. The dearest block would do as
// `block`, but then one that is rare, as when a list moves to a larger buffer, makes every leaf
// short.
class TapeGauge {
 public:
  void add(std::int64_t bytes);
  // Sets `block` and `burst`.
  void estimate(Costs& costs) const;

 private:
  // A leaky bucket, which loses a power of two with each block.
  struct Bucket {
    std::int64_t level = 0;
    std::int64_t highest = 0;
  };

  std::array<Bucket, 40> buckets_;
  std::int64_t dearest_ = 1;
  std::int64_t total_ = 0;
  std::int64_t count_ = 0;
};

// Follows the size of the state. Measuring it takes a walk, so that is done ever more rarely.
class StateGauge {
 public:
  [[nodiscard]] bool is_due(std::int64_t block) const { return block > last_ + (last_ / 4); }
  void add(std::int64_t block, std::int64_t bytes);

  [[nodiscard]] std::int64_t largest() const { return largest_; }
  // Whether it has grown more than once or twice, and lately.
  [[nodiscard]] bool is_growing() const { return growths_ > 2 && grew_at_ > last_ / 3; }
  // What it will be after that many blocks, if it goes on as it has.
  [[nodiscard]] std::int64_t expected(std::int64_t blocks) const;

 private:
  std::int64_t largest_ = 0;
  std::int64_t settled_ = 0;  // after the first block, which may set things up
  std::int64_t last_ = 0;     // the block at which it was measured
  std::int64_t grew_at_ = 0;
  std::int64_t growths_ = 0;
};

}  // namespace adjoin::runtime::checkpoint
