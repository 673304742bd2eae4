// Random programs, differentiated in every mode, against the interpreter's dual numbers.
#include <doctest/doctest.h>

#include <array>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "ir/text/print.h"
#include "tests/property/campaign.h"
#include "tests/property/second_order.h"
#include "tests/support/modules.h"

namespace adjoin::testing {
namespace {

using ad::Mode;

Program nested(const Program& program) {
  return with_inner_derivative(program, program.seed % 4 == 1 ? Mode::forward : Mode::reverse);
}

void check_programs(Dialect dialect, std::uint64_t usual_count, Trials (*trials)(std::uint64_t),
                    bool is_nested = false) {
  run_campaign(usual_count, [&](std::uint64_t seed) {
    const Program program = generate(seed, dialect);
    return Case{is_nested ? nested(program) : program, trials(seed)};
  });
}

TEST_CASE("a campaign over the whole IR agrees with dual numbers") {
  using enum Dialect;
  constexpr std::array dialects{whole,   kernels, whole, arrays, whole,
                                kernels, objects, whole, nests};
  const Tally tally = run_campaign(300, [&](std::uint64_t seed) {
    const Program program = generate(seed, dialects[seed % dialects.size()]);
    return Case{seed % 41 == 0 ? nested(program) : program, mixed_trials(seed)};
  });
  MESSAGE(tally.text());
}

TEST_CASE("every mode agrees with dual numbers on views whose rows overlap") {
  check_programs(Dialect::windows, 60, mixed_trials);
  check_programs(Dialect::windows, 15, native_trials);
}

TEST_CASE("machine code agrees with dual numbers on the library, tasks and rules") {
  check_programs(Dialect::whole, 15, native_trials);
}

TEST_CASE("every mode agrees with dual numbers on random kernels, interpreted") {
  check_programs(Dialect::kernels, 150, interpreted_trials);
}

TEST_CASE("every mode agrees with dual numbers on random control and mutation, interpreted") {
  check_programs(Dialect::arrays, 100, interpreted_trials);
}

TEST_CASE("every mode agrees with dual numbers on random objects and graphs, interpreted") {
  check_programs(Dialect::objects, 60, interpreted_trials);
}

TEST_CASE("machine code agrees with dual numbers on random kernels") {
  check_programs(Dialect::kernels, 30, native_trials);
}

TEST_CASE("machine code agrees with dual numbers on random control and mutation") {
  check_programs(Dialect::arrays, 20, native_trials);
}

TEST_CASE("machine code agrees with dual numbers on random objects and graphs") {
  check_programs(Dialect::objects, 10, native_trials);
}

TEST_CASE("machine code agrees with dual numbers with each loop transformation on and off") {
  check_programs(Dialect::nests, 45, tuned_trials);
}

TEST_CASE("the random nests reach every arrangement of a loop") {
  std::set<std::string> reached;
  for (std::uint64_t seed = 0; seed < 45; ++seed) {
    const Program program = generate(seed, Dialect::nests);
    const ir::Module module = load(program.text);
    ad::Signature signature;
    signature.arguments.assign(program.parameters.size(), ad::Activity::constant);
    signature.results.assign(module.find("main")->body.yields.size(), ad::Activity::constant);
    const ad::Program primal = ad::prepare(module, "main", signature, {.tuning = tuning_of(seed)});
    for (const auto& [loop, plan] : primal.loops.in_lockstep) {
      const bool has_lanes = plan.arrangement == ir::Arrangement::lanes;
      reached.insert(has_lanes ? "lanes" : plan.copies == ir::outer_copies ? "tile" : "jammed");
      if (!plan.lockstep.apart.empty()) reached.insert("apart");
      if (!plan.lockstep.extremes.empty()) reached.insert("extreme");
      if (plan.own_bytes != nullptr) reached.insert("own arrays");
    }
  }
  CHECK(reached ==
        std::set<std::string>{"apart", "extreme", "jammed", "lanes", "own arrays", "tile"});
}

TEST_CASE("each lane of a batch agrees with dual numbers on random programs") {
  check_programs(Dialect::kernels, 15, batch_trials);
  check_programs(Dialect::arrays, 10, batch_trials);
  check_programs(Dialect::objects, 14, batch_trials);
  check_programs(Dialect::whole, 10, batch_trials);
}

TEST_CASE("every mode agrees with dual numbers on the derivatives of random programs") {
  check_programs(Dialect::kernels, 20, second_order_trials, true);
  check_programs(Dialect::arrays, 12, second_order_trials, true);
  check_programs(Dialect::objects, 12, second_order_trials, true);
  check_programs(Dialect::whole, 10, second_order_trials, true);
}

TEST_CASE("checkpointed loops agree with dual numbers on random programs") {
  check_programs(Dialect::kernels, 24, checkpointed_trials);
  check_programs(Dialect::arrays, 24, checkpointed_trials);
  check_programs(Dialect::objects, 16, checkpointed_trials);
  check_programs(Dialect::whole, 10, checkpointed_trials);
}

TEST_CASE("checkpointed loops agree with dual numbers on the derivatives of random programs") {
  check_programs(Dialect::kernels, 8, checkpointed_second_order_trials, true);
  check_programs(Dialect::arrays, 8, checkpointed_second_order_trials, true);
}

// In these, a parameter is active unless its name starts with `const`. Integers and sizes are 3.
TEST_CASE("the programs that once showed a fault are right in every mode") {
  for (const auto& file : std::filesystem::directory_iterator(ADJOIN_TESTS_DIR "/property/found")) {
    Program program{.text = read_file(file.path()), .size = 3};
    const ir::Module module = load(program.text);
    for (const ir::Value* value : module.find("main")->body.arguments) {
      Parameter& parameter = program.parameters.emplace_back(Parameter{.type = value->type});
      if (value->type.is_integer()) parameter.size = program.size;
      parameter.is_active = !value->name.starts_with("const");
    }
    std::vector<Trial> trials = interpreted_trials(1);
    for (std::uint64_t k = 0; k < 4; ++k) trials.push_back(native_trials(k).front());
    for (const Trial& trial : trials) {
      INFO(file.path().string(), ": ", trial.text());
      CHECK(fault_in(program, module, trial) == "");
    }
  }
}

TEST_CASE("random programs survive printing and parsing") {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    const std::string printed = print(load(generate(seed, Dialect::objects).text));
    CHECK(print(load(printed)) == printed);
  }
}

}  // namespace
}  // namespace adjoin::testing
