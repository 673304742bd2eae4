// Keeps the library loadable with glibc 2.34 and its libstdc++, when it is built with later ones.
// These definitions are not exported, so they stand in for the system's only within libadjoin.so.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/random.h>

#include <cerrno>
#include <condition_variable>
#include <cstdint>
#include <mutex>

extern "C" {

// LLVM names its temporary files with this, which came in glibc 2.36.
std::uint32_t arc4random() noexcept {
  std::uint32_t value = 0;
  while (getrandom(&value, sizeof value, 0) < 0 && errno == EINTR) {
  }
  return value;
}

// glibc 2.35 gave this a new symbol version. A lookup by name takes whichever there is.
double hypot(double x, double y) noexcept {
  static const auto own = reinterpret_cast<double (*)(double, double)>(
      dlsym(dlopen("libm.so.6", RTLD_NOW | RTLD_LOCAL), "hypot"));
  return own(x, y);
}

// LLVM calls std::condition_variable::wait, to which GCC 12 gave a new symbol version.
void wait_on_condition(std::condition_variable* self, std::unique_lock<std::mutex>& lock) __asm__(
    "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE");

void wait_on_condition(std::condition_variable* self, std::unique_lock<std::mutex>& lock) {
  pthread_cond_wait(self->native_handle(), lock.mutex()->native_handle());
}
}
