// The compiler has no place from which to look at a clock, so another thread waits beside it.
#include "runtime/progress.h"

#include <unistd.h>

#include <array>
#include <charconv>
#include <condition_variable>
#include <mutex>
#include <system_error>

#include "runtime/store/settings.h"

namespace adjoin::runtime {
namespace {

constexpr std::chrono::seconds patience{2};

std::string milliseconds(jit::Stopwatch::Clock::duration time) {
  std::array<char, 32> digits{};
  const double count = std::chrono::duration<double, std::milli>(time).count();
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), count, std::chars_format::fixed, 2).ptr};
}

void watch(const std::stop_token& finished, const std::string& subject) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, finished, patience, [] { return false; });
  if (!finished.stop_requested()) store::say("still compiling " + subject);
}

}  // namespace

void explain(const std::string& story, const jit::Stopwatch& stopwatch) {
  jit::Stopwatch::Clock::duration total{};
  std::string stages;
  for (const auto& [stage, time] : stopwatch.laps()) {
    total += time;
    stages += (stages.empty() ? "" : ", ") + std::string(stage) + " " + milliseconds(time);
  }
  store::say(story + "; " + milliseconds(total) + " ms: " + stages);
}

SlowNotice::SlowNotice(const std::string& subject) {
  if (isatty(STDERR_FILENO) == 0) return;
  try {
    watcher_ = std::jthread(watch, subject);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): compile without it
  }
}

}  // namespace adjoin::runtime
