// Keeps the library loadable with glibc 2.34 when it is built with a later one. These definitions
// are not exported, so they stand in for the C library's only within libadjoin.so.
#include <dlfcn.h>
#include <sys/random.h>

#include <cerrno>
#include <cstdint>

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
}
