// doctest's runner, compiled once for every test executable.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

// Weak, since libFuzzer brings its own.
[[gnu::weak]] int main(int argc, char** argv) {
  // A test that wants a disk cache names a temporary directory, so the user's is never touched.
  setenv("ADJOIN_CACHE", "off", 1);
  return doctest::Context(argc, argv).run();
}
