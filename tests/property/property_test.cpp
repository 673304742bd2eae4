// Random programs, differentiated in every mode, against the interpreter's dual numbers.
//
// ADJOIN_PROPERTY_SEED is the first seed, and ADJOIN_PROPERTY_COUNT how many each test tries.
#include <doctest/doctest.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/text/print.h"
#include "tests/property/differential.h"
#include "tests/property/oracle.h"
#include "tests/property/second_order.h"
#include "tests/property/shrink.h"
#include "tests/support/modules.h"

namespace adjoin::testing {
namespace {

using ad::Mode;

constexpr int max_reports = 3;

std::uint64_t setting(const char* name, std::uint64_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : usual;
}

// The unoptimised trials come first, so that a fault is blamed on the simplest pipeline that has
// it.
std::vector<Trial> interpreted_trials(std::uint64_t seed) {
  std::vector<Trial> trials;
  for (const bool optimise : {false, true}) {
    const bool cautious = seed % 4 == 0;
    for (const Mode mode : {Mode::primal, Mode::forward, Mode::reverse, Mode::split}) {
      trials.push_back({.mode = mode, .optimise = optimise, .cautious = cautious});
    }
    if (!optimise) continue;
    trials.push_back({.mode = Mode::reverse, .promises = true, .cautious = cautious});
    if (seed % 2 == 1) trials.push_back({.mode = Mode::split, .promises = true});
  }
  return trials;
}

// Compiling is slow, so each program gets one of these.
std::vector<Trial> native_trials(std::uint64_t seed) {
  const std::vector<Trial> all{{.mode = Mode::forward},
                               {.mode = Mode::reverse},
                               {.mode = Mode::split},
                               {.mode = Mode::reverse, .promises = true},
                               {.mode = Mode::split, .promises = true}};
  Trial trial = all[seed % all.size()];
  trial.is_native = true;
  trial.cautious = seed % 3 == 0;
  trial.objects_move = seed % 2 == 0;
  return {trial};
}

// One trial of each program is on machine code, for every so many programs.
std::vector<Trial> higher_trials(std::uint64_t seed) {
  std::vector<Trial> trials{{.mode = Mode::forward, .optimise = seed % 5 != 0},
                            {.mode = Mode::reverse, .promises = seed % 3 != 0},
                            {.mode = Mode::split, .cautious = seed % 4 == 0}};
  if (seed % 7 == 0) trials.push_back(native_trials(seed / 7).front());
  return trials;
}

std::vector<Trial> batch_trials(std::uint64_t seed) {
  std::vector<Trial> trials = higher_trials(seed);
  for (Trial& trial : trials) trial.width = 2 + (seed / 3 % 2);
  return trials;
}

// Some of them in batches, as a Hessian is.
std::vector<Trial> second_order_trials(std::uint64_t seed) {
  return seed % 5 == 4 ? batch_trials(seed) : higher_trials(seed);
}

// Only machine code takes checkpoints. The interpreter sees that each pass leaves valid IR.
std::vector<Trial> checkpointed_trials(std::uint64_t seed) {
  Trial trial{.mode = seed % 2 == 0 ? Mode::reverse : Mode::split,
              .promises = seed / 2 % 3 == 0,
              .cautious = seed % 7 == 0,
              .objects_move = seed / 2 % 2 == 0,
              .width = seed % 11 == 3 ? 2U : 1U,
              .marks_loops = seed % 9 != 8,
              .is_short_of_room = seed % 5 != 0};
  std::vector<Trial> trials{trial};
  trial.is_native = true;
  trials.push_back(trial);
  return trials;
}

// Forward mode over a gradient that takes checkpoints, as in a product with a Hessian.
std::vector<Trial> checkpointed_second_order_trials(std::uint64_t seed) {
  std::vector<Trial> trials = checkpointed_trials(seed);
  for (Trial& trial : trials) {
    if (seed % 4 != 1) trial.mode = Mode::forward;
  }
  return trials;
}

// Each arrangement wherever it is allowed, and each other transformation for speed off in turn.
ad::Tuning tuning_of(std::uint64_t seed) {
  const std::vector<ir::PlanningOptions> plannings{
      {.may_jam = false, .trusts_costs = false},
      {.may_tile = false, .may_use_lanes = false, .trusts_costs = false},
      {.may_use_lanes = false, .trusts_costs = false},
      {.may_jam = false, .may_pack = false, .trusts_costs = false},
      {}};
  return {.finds_winners = seed % 7 != 1,
          .localises_scratch = seed % 7 != 2,
          .plans_loops = seed % 11 != 3,
          .planning = plannings[seed % plannings.size()]};
}

std::vector<Trial> tuned_trials(std::uint64_t seed) {
  Trial trial{.mode = Mode::reverse, .promises = true, .tuning = tuning_of(seed)};
  if (seed % 3 == 0) {
    trial.mode = std::array{Mode::primal, Mode::forward, Mode::reverse, Mode::split}[seed / 3 % 4];
    trial.promises = false;
  }
  Trial native = trial;
  native.is_native = true;
  native.cautious = seed % 13 == 0;
  return {trial, native};
}

// Of what batches, checkpoints and inner derivatives say that they cannot do.
bool is_refusal(const std::string& fault) {
  const auto says = [&](const char* words) { return fault.find(words) != std::string::npos; };
  return says("batch of derivatives through a dynamic call") || says("in an inner gradient") ||
         (says("cannot checkpoint this loop") && !says("did not repeat"));
}

std::string describe_arguments(const Program& program) {
  std::string text;
  for (const Parameter& parameter : program.parameters) {
    text += parameter.size        ? std::to_string(*parameter.size)
            : parameter.is_active ? "active"
                                  : "constant";
    if (parameter.same_as) text += " (the same as #" + std::to_string(*parameter.same_as) + ")";
    text += ", ";
  }
  return text.substr(0, text.size() - 2);
}

std::string report(const Program& program, const Trial& trial, const std::string& fault) {
  const auto kind_of = [](const std::string& text) { return text.substr(0, text.find(':')); };
  const std::string smallest = shrink(program.text, [&](const ir::Module& module) {
    try {
      return behaviour_of(program, module) != Behaviour::wild &&
             kind_of(fault_in(program, module, trial)) == kind_of(fault) &&
             !is_ill_conditioned(program, module);
    } catch (const ir::Error&) {
      return false;  // shrinking made the program itself undefined
    }
  });
  return "seed " + std::to_string(program.seed) + ", " + trial.text() + "\n" +
         fault_in(program, load(smallest), trial) + "\narguments: " + describe_arguments(program) +
         "\n" + smallest;
}

void check_programs(Dialect dialect, std::uint64_t usual_count,
                    std::vector<Trial> (*trials)(std::uint64_t), bool is_nested = false) {
  const std::uint64_t first = setting("ADJOIN_PROPERTY_SEED", 0);
  const std::uint64_t count = setting("ADJOIN_PROPERTY_COUNT", usual_count);
  std::map<Behaviour, std::uint64_t> tally;
  int reports = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    CAPTURE(seed);
    Program program = generate(seed, dialect);
    if (is_nested) {
      program = with_inner_derivative(program, seed % 4 == 1 ? Mode::forward : Mode::reverse);
    }
    REQUIRE_MESSAGE(complaint(program.text) == "", program.text);
    const ir::Module module = load(program.text);
    Behaviour behaviour = behaviour_of(program, module);
    for (const Trial& trial : trials(seed)) {
      if (behaviour == Behaviour::wild) break;
      const std::string fault = fault_in(program, module, trial);
      if (fault.empty()) continue;
      if (is_refusal(fault)) {
        behaviour = Behaviour::flat;
      } else if (!fault.starts_with("error") && is_ill_conditioned(program, module)) {
        behaviour = Behaviour::wild;
      } else if (reports++ < max_reports) {
        FAIL_CHECK(report(program, trial, fault));
      } else {
        FAIL_CHECK(trial.text(), ": ", fault);
      }
      break;
    }
    ++tally[behaviour];
  }
  // The programs must be worth comparing.
  CHECK(tally[Behaviour::varies] >= count / 6);
  if (count < 30) return;
  CHECK(tally[Behaviour::varies] > count / 3);
  CHECK(tally[Behaviour::wild] < count / 8);
  CHECK(tally[Behaviour::fails] > 0);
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
}

TEST_CASE("every mode agrees with dual numbers on the derivatives of random programs") {
  check_programs(Dialect::kernels, 20, second_order_trials, true);
  check_programs(Dialect::arrays, 12, second_order_trials, true);
  check_programs(Dialect::objects, 12, second_order_trials, true);
}

TEST_CASE("checkpointed loops agree with dual numbers on random programs") {
  check_programs(Dialect::kernels, 24, checkpointed_trials);
  check_programs(Dialect::arrays, 24, checkpointed_trials);
  check_programs(Dialect::objects, 16, checkpointed_trials);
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
