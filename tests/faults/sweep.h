// Makes each allocation of a request fail in turn: alone, and then with all that follow it.
#pragma once

#include <chrono>
#include <cstdlib>
#include <thread>

#include "tests/faults/failing_heap.h"
#include "tests/runtime/client.h"

namespace adjoin::testing {

// Stands in for `attempt`, and runs short of memory in its first request.
class Attempt {
 public:
  explicit Attempt(std::int64_t number = INT64_MAX, bool for_good = false)
      : number_(number), for_good_(for_good) {}

  // Whether the request succeeded. If not, it must blame the memory.
  template <class Function, class... Arguments>
  bool operator()(Function function, Arguments... arguments) {
    adjoin_error* error = nullptr;
    adjoin_status status = ADJOIN_OK;
    {
      const Shortage shortage(number_, for_good_);
      status = function(arguments..., &error);
      allocations = Shortage::allocations();
    }
    const Outcome outcome(status, error);
    if (status != ADJOIN_OUT_OF_MEMORY || allocations <= number_) outcome.require();
    has_failed = status != ADJOIN_OK;
    return !has_failed;
  }

  std::int64_t allocations = 0;
  bool has_failed = false;

 private:
  std::int64_t number_;
  bool for_good_;
};

// Other threads may still be letting go of their jobs.
inline bool settles_at(std::int64_t live) {
  for (int waits = 0; live_allocations() > live && waits < 5000; ++waits) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return live_allocations() <= live;
}

struct Sweep {
  std::int64_t most = 300;  // spread evenly, unless ADJOIN_EVERY_FAULT is set
  bool is_in_llvm = false;  // which loses what it held

  // `trial` makes one request through an Attempt, checks what came of it, and releases everything.
  template <class Trial>
  void operator()(const Trial& trial) const {
    Attempt whole;
    trial(whole);  // for what the process makes only once
    trial(whole);
    const bool tries_each = std::getenv("ADJOIN_EVERY_FAULT") != nullptr;
    const std::int64_t trials = tries_each ? INT64_MAX : most;
    int failures = 0;
    for (std::int64_t n = 0; n < whole.allocations; n += 1 + (whole.allocations / trials)) {
      for (const bool for_good : {false, true}) {
        INFO("allocation ", n, " of ", whole.allocations, ", and those after it: ", for_good);
        const std::int64_t live = live_allocations();
        Attempt attempt(n, for_good);
        trial(attempt);
        if (!is_in_llvm) REQUIRE(settles_at(live));
        failures += attempt.has_failed ? 1 : 0;
      }
    }
    CHECK((failures > 0 || whole.allocations == 0));
    if (tries_each) MESSAGE(whole.allocations, " allocations, ", failures, " failed requests");
  }
};

}  // namespace adjoin::testing
