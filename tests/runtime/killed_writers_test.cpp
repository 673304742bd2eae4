// Eight processes share a directory so small that they evict each other's entries all the time, and
// are killed at random.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/runtime/scratch.h"
#include "tests/support/random.h"

namespace adjoin::testing {
namespace {

struct Shared {
  std::atomic<bool> stop;
  std::atomic<int> compiled;
  std::atomic<int> loaded;
};

// Long writes, so that many a kill lands in one.
bool trade_bytes(const Session& session, Random& random) {
  const auto bytes_for = [](char key) { return std::string(100'000, key); };
  const char written = random.among({'a', 'b', 'c', 'd'});
  put(session, {written}, bytes_for(written));
  const char wanted = random.among({'a', 'b', 'c', 'd'});
  return get(session, {wanted}).value_or(bytes_for(wanted)) == bytes_for(wanted);
}

bool work(Scratch& scratch, Shared& shared, Random random) {
  const pid_t parent = getppid();
  while (!shared.stop && getppid() == parent) {
    const Session session = scratch.open();
    if (!is_right(session, random.between(2, 7))) return false;
    ++(session.stats().compiled != 0 ? shared.compiled : shared.loaded);
    for (int k = 0; k < 4; ++k) {
      if (!trade_bytes(session, random)) return false;
    }
  }
  return scratch.warnings.empty();
}

pid_t start(Scratch& scratch, Shared& shared, int seed) {
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child != 0) return child;
  try {
    _exit(work(scratch, shared, Random(seed)) ? 0 : 1);
  } catch (...) {
    _exit(2);
  }
}

int status_of(pid_t child) {
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

}  // namespace

TEST_CASE_FIXTURE(Scratch, "disk: every answer is right while writers are killed") {
  limit = 500'000;
  void* memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  Shared& shared = *new (memory) Shared{};
  Random random(1);
  int started = 0;
  std::array<pid_t, 8> workers{};
  for (pid_t& worker : workers) worker = start(*this, shared, ++started);
  // A slow machine gets more rounds in which to do as much.
  while (started < 100 || (started < 2000 && (shared.compiled < 20 || shared.loaded < 100))) {
    std::this_thread::sleep_for(std::chrono::microseconds(random.between(0, 40'000)));
    pid_t& victim = workers.at(random.between(0, 7));
    kill(victim, SIGKILL);
    const int status = status_of(victim);
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    victim = start(*this, shared, ++started);
  }
  shared.stop = true;
  for (const pid_t worker : workers) CHECK(status_of(worker) == 0);
  CHECK((shared.compiled >= 20 && shared.loaded >= 100));
  CHECK(count_damaged() == 0);
  munmap(memory, sizeof(Shared));
}

}  // namespace adjoin::testing
