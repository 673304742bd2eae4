// The process's operator new, which counts what is live and can be made to fail.
#pragma once

#include <cstdint>

namespace adjoin::testing {

std::int64_t live_allocations();

// While it lasts, the allocation of that number fails, on whichever thread. If `for_good`, so does
// every later one.
class Shortage {
 public:
  Shortage(std::int64_t number, bool for_good);
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  ~Shortage();

  [[nodiscard]] static std::int64_t allocations();
};

// A shortage spares oneTBB, whose own threads cannot survive one. This fails only oneTBB.
void starve_tbb(bool starves);

// Hides what is allocated meanwhile from LeakSanitizer.
struct LeaksAllowed {
  LeaksAllowed();
  LeaksAllowed(const LeaksAllowed&) = delete;
  LeaksAllowed& operator=(const LeaksAllowed&) = delete;
  ~LeaksAllowed();
};

}  // namespace adjoin::testing
