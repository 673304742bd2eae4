// The child of a fork can use a session that the parent's other threads were using.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "tests/runtime/scratch.h"

namespace adjoin::testing {
namespace {

TEST_CASE("a fork while other threads compile leaves the child a usable session") {
  const Session session =
      Session::with({.size = sizeof(adjoin_session_options), .cache_directory = ""});
  REQUIRE(is_right(session, 1));
  std::atomic<int> compiling = 1;
  const auto compile_more = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) static_cast<void>(gradient_of(session, parabola(++compiling)));
  };
  const std::jthread one(compile_more);
  const std::jthread other(compile_more);
  for (int forks = 0; forks < 10; ++forks) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(100);
      _exit(is_right(session, compiling) && is_right(session, 1) ? 0 : 1);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    REQUIRE(status == 0);
  }
}

}  // namespace
}  // namespace adjoin::testing
