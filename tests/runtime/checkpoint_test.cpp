// The schedule by itself, and checkpointed loops as a host sees them. The property tests and
// tests/python/test_checkpoints.py have the many kinds of state.
#include <algorithm>
#include <cmath>

#include "runtime/checkpoint/schedule.h"
#include "tests/runtime/client.h"

namespace adjoin::testing {
namespace {

using runtime::checkpoint::Costs;

struct Reversal {
  std::int64_t replays = 0;  // of blocks, apart from the run that tapes each
  std::int64_t peak = 0;
};

// Follows the schedule as a plan does, from a checkpoint that `memory` does not have to hold.
Reversal follow_schedule(std::int64_t blocks, std::int64_t memory, Costs costs) {
  Reversal total;
  std::vector<std::int64_t> saved{0};
  const auto held = [&] { return (std::ssize(saved) - 1) * costs.state; };
  for (std::int64_t end = blocks; end > 0;) {
    std::int64_t at = saved.back();
    for (;;) {
      const auto step = runtime::checkpoint::next_step(end - at, memory - held(), costs);
      at += step.advance;
      total.replays += step.advance;
      if (!step.saves) break;
      saved.push_back(at);
    }
    REQUIRE(at < end);
    total.peak = std::max(total.peak, held() + ((end - at) * costs.block));
    if (saved.back() == at && at > 0) saved.pop_back();
    end = at;
  }
  return total;
}

TEST_CASE("with room to tape one block, the schedule replays as few as any could") {
  constexpr std::size_t longest = 60;
  // By exhaustive search, for each length: with one checkpoint, and then with one more each time.
  std::vector<std::int64_t> fewest(longest + 1);
  for (std::size_t n = 1; n <= longest; ++n) fewest[n] = static_cast<std::int64_t>(n * (n - 1) / 2);
  for (std::int64_t spare = 0; spare < 6; ++spare) {
    for (std::size_t n = 1; n <= longest; ++n) {
      const Costs costs{.state = 1000, .block = 999};
      CHECK(follow_schedule(static_cast<std::int64_t>(n), (spare * 1000) + 999, costs).replays <=
            fewest[n]);
    }
    const std::vector<std::int64_t> with_one_fewer = fewest;
    for (std::size_t n = 2; n <= longest; ++n) {
      for (std::size_t first = 1; first < n; ++first) {
        fewest[n] = std::min(fewest[n], static_cast<std::int64_t>(first) + fewest[first] +
                                            with_one_fewer[n - first]);
      }
    }
  }
}

TEST_CASE("the schedule keeps to its memory, and with ample memory replays nothing twice") {
  for (const Costs costs : {Costs{1000, 10}, Costs{10, 1000}, Costs{700, 300}}) {
    for (const std::int64_t blocks : {1, 2, 17, 3000}) {
      const std::int64_t least = runtime::checkpoint::least_memory(blocks, costs) - costs.state;
      const std::int64_t ample = runtime::checkpoint::ample_memory(blocks, costs);
      for (const std::int64_t memory : {least, 3 * least, ample}) {
        const Reversal done = follow_schedule(blocks, memory, costs);
        CHECK(done.peak <= memory);
        CHECK(done.replays <= (memory == ample ? 1 : 100) * blocks);
      }
    }
  }
}

// x <- x + h sin x, for each element, n times. The mark is at line 4.
std::string drift(const std::string& mark) {
  return R"(func @drift(%x: f64[::1], %n: i64) -> f64 {
  %size = dim #0 %x
  for %t in 0 to %n {
    )" + mark +
         R"(
    for %i in 0 to %size {
      %v = load %x[%i]
      %s = sin %v
      %w = fma 0.001, %s, %v
      store %x[%i], %w
    }
  }
  %first = load %x[0]
  return %first
}
)";
}

struct DriftRun {
  static constexpr std::int64_t steps = 2000;
  static constexpr std::size_t cells = 500;

  DriftRun() : session({.tape_bytes = count}, this) {}

  static void count(void* data, std::int64_t change) {
    auto& self = *static_cast<DriftRun*>(data);
    self.peak = std::max(self.peak, self.taken += change);
  }

  static double exact() {
    double x = 0.5;
    double slope = 1;
    for (std::int64_t t = 0; t < steps; ++t) {
      slope *= 1 + (0.001 * std::cos(x));
      x += 0.001 * std::sin(x);
    }
    return slope;
  }

  [[nodiscard]] Thunk thunk(const std::string& mark, std::uint64_t budget,
                            std::uint32_t flags = 0) const {
    const Activities arguments{ADJOIN_DUPLICATED, ADJOIN_CONST};
    const adjoin_activity result = ADJOIN_ACTIVE;
    const adjoin_signature signature{.size = sizeof signature,
                                     .mode = ADJOIN_REVERSE,
                                     .flags = flags,
                                     .arguments = arguments.data(),
                                     .argument_count = 2,
                                     .results = &result,
                                     .result_count = 1,
                                     .tape_budget = budget};
    adjoin_thunk* made = nullptr;
    attempt(adjoin_thunk_create, session.method(drift(mark)).handle.get(), &signature, &made)
        .require();
    return {{made, adjoin_thunk_release}};
  }

  Outcome call(const Thunk& gradient) {
    std::vector<double> x(cells, 0.5);
    shadow.assign(cells, 0);
    Array<1> primal = view(x);
    Array<1> adjoint = view(shadow);
    std::int64_t n = steps;
    double seed = 1;
    double y = 0;
    return gradient({&primal, &adjoint, &n, &seed}, {&y});
  }

  std::int64_t taken = 0;
  std::int64_t peak = 0;
  std::vector<double> shadow;
  Session session;
};

TEST_CASE("a marked loop, or a budget, gives the same gradient from a fraction of the tape") {
  const auto peak_of = [](const std::string& mark, std::uint64_t budget) {
    DriftRun run;
    run.call(run.thunk(mark, budget)).require();
    CHECK(run.shadow[0] == doctest::Approx(DriftRun::exact()).epsilon(1e-12));
    CHECK(run.taken == 0);
    return run.peak;
  };
  CHECK(peak_of("", 0) >= 8'000'000);
  CHECK(peak_of("checkpoint", 0) < 1'000'000);
  CHECK(peak_of("", 100'000) <= 100'000);
  CHECK(peak_of("checkpoint", 100'000) <= 100'000);
  CHECK(peak_of("", 1'000'000'000) >= 8'000'000);
}

TEST_CASE("a budget too small is an error at the loop, and what it asks for is enough") {
  for (const std::string mark : {"", "checkpoint"}) {
    DriftRun run;
    const Outcome refused = run.call(run.thunk(mark, 1000));
    REQUIRE(refused.status == ADJOIN_OUT_OF_MEMORY);
    CHECK(refused.lines() == std::vector{3});
    CHECK(run.shadow[0] == 0);
    std::string words = refused.message();
    std::erase(words, ',');
    const std::uint64_t needed = std::stoull(words.substr(words.find("needs ") + 6));
    CHECK(needed < 50'000);
    run.call(run.thunk(mark, needed)).require();
    CHECK(run.shadow[0] == doctest::Approx(DriftRun::exact()).epsilon(1e-12));
    CHECK(run.session.stats().compiled == 1);
  }
}

TEST_CASE("an explanation gives the bytes that were recorded since the last one") {
  DriftRun run;
  const Thunk gradient = run.thunk("", 0, ADJOIN_MEASURE_TAPE);
  const auto says = [&](const std::string& words) {
    char* text = nullptr;
    attempt(adjoin_thunk_explain, gradient.handle.get(), &text).require();
    const std::unique_ptr<char, void (*)(char*)> owned(text, adjoin_text_free);
    return std::string(text).find(words) != std::string::npos;
  };
  run.call(gradient).require();
  CHECK(says("8 bytes each: 8,1"));
  CHECK(says("8 bytes each: 0 bytes in all"));
  char* text = nullptr;
  CHECK(attempt(adjoin_thunk_explain, nullptr, &text).status == ADJOIN_MISUSE);
  CHECK(attempt(adjoin_thunk_explain, gradient.handle.get(), nullptr).status == ADJOIN_MISUSE);
}

}  // namespace
}  // namespace adjoin::testing
