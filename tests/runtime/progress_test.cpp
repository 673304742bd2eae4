// A slow compile speaks up on a terminal, and a quick one does not.
#include "runtime/progress.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstdlib>

namespace adjoin::testing {

TEST_CASE("progress: only a compile that is still running is announced") {
  const int screen = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE((screen >= 0 && unlockpt(screen) == 0));
  const int terminal = open(ptsname(screen), O_WRONLY | O_NOCTTY);
  const int saved = dup(STDERR_FILENO);
  REQUIRE(dup2(terminal, STDERR_FILENO) >= 0);
  static_cast<void>(runtime::SlowNotice("@quick"));
  std::string shown;
  {
    const runtime::SlowNotice notice("@slow");
    pollfd waiting{.fd = screen, .events = POLLIN};
    char next = 0;
    while (!shown.ends_with('\n') && poll(&waiting, 1, 60'000) == 1 &&
           read(screen, &next, 1) == 1) {
      shown += next;
    }
  }
  dup2(saved, STDERR_FILENO);
  for (const int descriptor : {saved, terminal, screen}) close(descriptor);
  CHECK(shown == "adjoin: still compiling @slow\r\n");
}

}  // namespace adjoin::testing
