#include "gc/budget.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>

#include "gc/failure.h"

namespace adjoin::gc {
namespace {

// The number after `key`, or the first word if that is empty.
std::optional<std::int64_t> read_number(const char* path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && word != key && file >> word;) continue;
  std::int64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

}  // namespace

void Budget::offer(Dispensable& holder) {
  const std::scoped_lock lock(mutex_);
  offered_.insert(&holder);
}

void Budget::withdraw(Dispensable& holder) {
  const std::scoped_lock lock(mutex_);
  offered_.erase(&holder);
}

void Budget::reclaim() {
  const std::scoped_lock lock(mutex_);
  for (Dispensable* holder : std::exchange(offered_, {})) holder->shed();
}

void Budget::admit(std::int64_t bytes) {
  if (used + bytes <= limit) return;
  reclaim();
  if (loops_running > 0 || used + bytes <= limit) return;
  throw Failure(ADJOIN_OUT_OF_MEMORY,
                "the tape needs at least " + bytes_text(used + bytes) +
                    " here, which is over its budget of " + bytes_text(limit) +
                    ", and no loop around this is checkpointed. Raise tape_budget, or mark a loop "
                    "as checkpointed, which either helps or says what is in the way");
}

std::int64_t available_memory() {
  std::int64_t room = std::numeric_limits<std::int64_t>::max();
  if (const auto free = read_number("/proc/meminfo", "MemAvailable:")) {
    room = (*free + read_number("/proc/meminfo", "SwapFree:").value_or(0)) << 10;
  }
  // A container has a limit of its own, in one of two versions of control groups.
  if (const auto limit = read_number("/sys/fs/cgroup/memory.max")) {
    room = std::min(room, *limit - read_number("/sys/fs/cgroup/memory.stat", "anon").value_or(0));
  } else if (const auto old = read_number("/sys/fs/cgroup/memory/memory.limit_in_bytes")) {
    const auto taken = read_number("/sys/fs/cgroup/memory/memory.stat", "total_rss");
    room = std::min(room, *old - taken.value_or(0));
  }
  return room;
}

std::string bytes_text(std::int64_t bytes) {
  std::string digits = std::to_string(bytes);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits + (bytes == 1 ? " byte" : " bytes");
}

}  // namespace adjoin::gc
