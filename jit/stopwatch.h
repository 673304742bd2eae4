// Where the time of one compile went.
#pragma once

#include <chrono>
#include <string_view>
#include <utility>
#include <vector>

namespace adjoin::jit {

class Stopwatch {
 public:
  using Clock = std::chrono::steady_clock;

  // Puts the time since the last lap down to `stage`, which is a literal.
  void lap(std::string_view stage) {
    const Clock::time_point now = Clock::now();
    laps_.emplace_back(stage, now - std::exchange(last_, now));
  }

  [[nodiscard]] const auto& laps() const { return laps_; }

 private:
  Clock::time_point last_ = Clock::now();
  std::vector<std::pair<std::string_view, Clock::duration>> laps_;
};

}  // namespace adjoin::jit
