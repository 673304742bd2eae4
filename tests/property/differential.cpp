// Compares one way of differentiating a program with the interpreter's dual numbers.
//
// The inputs are the floats that active arguments reach on entry. The outputs are the same cells on
// exit, and all that the active arguments and the results have come to reach. Forward mode is
// compared output by output. Reverse mode is given weights w on the outputs, and for several
// directions v its gradient g must satisfy g . v = w . Jv, where the oracle supplies Jv.
#include "tests/property/differential.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "ir/clone.h"
#include "ir/verify.h"
#include "tests/property/engine.h"
#include "tests/property/oracle.h"
#include "tests/support/folder.h"
#include "tests/support/modules.h"

namespace adjoin::testing {
namespace {

using ad::Activity;
using ad::Mode;
using ir::interpreter::Cause;
using ir::interpreter::Failure;

void expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error(what);
}

void verify_after(const char* pass, const ir::Module& module) {
  try {
    verify(module);
  } catch (const ir::Error& error) {
    throw ir::Error(ir::Fault::internal, "after " + std::string(pass) + ": " + error.what(),
                    error.position());
  }
}

Activity activity_of(const ir::Module& module, const ir::Type& type, Mode mode) {
  if (mode == Mode::primal || !module.is_differentiable(type)) return Activity::constant;
  const auto all = leaves(type);
  const bool has_floats = std::ranges::any_of(all, &ir::Type::is_float, &ir::Leaf::type);
  if (mode == Mode::forward || !has_floats) return Activity::duplicated;
  return holds_references(type) ? Activity::mixed : Activity::active;
}

class Experiment {
 public:
  Experiment(const Program& program, const ir::Module& module, const Trial& trial,
             std::uint64_t budget, const std::string& cache, bool is_warm)
      : program_(program),
        module_(module),
        trial_(trial),
        world_(program, module, false),
        results_(module.find("main")->result_types()),
        random_(~program.seed),
        tolerance_(tolerance_of(program)) {
    for (int k = 0; k < (trial.mode >= Mode::reverse ? directions : 1); ++k) {
      expected_.push_back(run_oracle(program, module, k));
    }
    choose_signature();
    signature_.tape_budget = budget;
    const bool shares = std::ranges::any_of(
        program.parameters, [](const Parameter& one) { return one.same_as.has_value(); });
    ad::Options options{shares || trial.cautious ? ad::Sharing::possible : ad::Sharing::none,
                        trial.cautious, trial.optimise,
                        trial.cautious ? 80 : ad::Options().largest_function, trial.tuning};
    if (trial.verifies_passes && !trial.is_native) options.after_pass = verify_after;
    const Setting setting{module,      signature_,         options, world_.heap,
                          world_.host, trial.objects_move, cache,   is_warm};
    engine_ = trial.is_native ? make_native_engine(setting) : make_interpreted_engine(setting);
    if (trial.width > 1) {
      engine_ = make_lane_engine(std::move(engine_), setting, program.seed % trial.width);
    }
  }

  void run() {
    if (trial_.mode == Mode::reverse) return run_combined();
    if (trial_.mode == Mode::forward) set_shadows(direction(program_, world_, 0));
    Types types;
    for (std::size_t k = 0; k < results_.size(); ++k) {
      types.insert(types.end(), has_shadow(signature_.results[k]) ? 2 : 1, results_[k]);
    }
    if (!take_results(engine_->call(arguments(), types))) return;
    if (trial_.mode == Mode::forward) check_tangents();
    if (trial_.mode == Mode::split) run_pullbacks();
  }

 private:
  void choose_signature() {
    signature_.mode = trial_.mode;
    signature_.width = trial_.width;
    signature_.strict = trial_.strict;
    for (const Parameter& parameter : program_.parameters) {
      signature_.arguments.push_back(
          activity_of(module_, parameter.type, parameter.is_active ? trial_.mode : Mode::primal));
    }
    for (const ir::Type& type : results_) {
      const Activity activity = activity_of(module_, type, trial_.mode);
      const bool cannot_seed = trial_.mode == Mode::reverse && has_shadow(activity);
      signature_.results.push_back(cannot_seed ? Activity::constant : activity);
    }
    signature_.disposable_shadows = trial_.mode == Mode::reverse && trial_.promises;
    if (trial_.mode == Mode::split && trial_.promises) {
      signature_.unmodified.assign(signature_.arguments.size(), true);
    }
  }

  [[nodiscard]] const std::vector<Cell>& cells() const { return world_.active.cells(); }

  [[nodiscard]] double shadow_of(std::size_t cell) const {
    return cells()[cell].shadow != nullptr ? cells()[cell].shadow->real : 0;
  }

  void set_shadows(const Vector& values) {
    for (std::size_t k = 0; k < std::min(values.size(), cells().size()); ++k) {
      if (cells()[k].shadow != nullptr && cells()[k].type.is_float()) {
        cells()[k].shadow->real = values[k];
      }
    }
  }

  TypedData arguments() {
    TypedData list;
    for (std::size_t k = 0; k < signature_.arguments.size(); ++k) {
      const ir::Type& type = world_.arguments.types[k];
      list.add(type, world_.arguments.values[k]);
      if (!has_shadow(signature_.arguments[k])) continue;
      list.add(type, world_.gather(type, world_.starts[k], &Cell::shadow));
    }
    return list;
  }

  // Checks the primal side of a call, lists its outputs, and says whether it succeeded.
  bool take_results(const Outcome& outcome) {
    const Expectation& expected = expected_.front();
    const auto ending = [](const std::optional<Failure>& failure) {
      if (!failure) return std::string("success");
      if (failure->cause != Cause::program) return "an error: " + failure->message;
      const bool is_foreign =
          failure->code == ir::failure::host || failure->code == ir::failure::no_method;
      return "code " + std::to_string(failure->code) +
             (is_foreign ? "" : " on line " + std::to_string(failure->position.line));
    };
    expect(ending(outcome.failure) == ending(expected.failure),
           "ending: " + ending(outcome.failure) + ", but should be " + ending(expected.failure));
    check_host_log();
    world_.memory.refresh();
    // In the other modes, the shadows' structure need not be that of the primals by now.
    const bool shadows_follow = trial_.mode == Mode::forward || trial_.mode == Mode::split;
    if (shadows_follow && !outcome.failure) world_.active.refresh();
    const Datum* next = outcome.results.data();
    for (std::size_t k = 0; k < results_.size() && !outcome.failure; ++k) {
      const Datum& primal = *next++;
      const Datum* shadow = has_shadow(signature_.results[k]) ? next++ : nullptr;
      world_.memory.add(results_[k], primal);
      result_starts_.push_back(cells().size());
      if (shadows_follow) world_.active.add(results_[k], primal, shadow);
    }
    const std::string wrong = difference(world_.memory.snapshot(), expected.memory, tolerance_);
    expect(wrong.empty(), "primal: " + wrong);
    return !outcome.failure;
  }

  void check_host_log() const {
    expect(world_.host.log == expected_.front().host_log,
           "host calls:" + world_.host.log + ", but should be" + expected_.front().host_log);
  }

  void check_tangents() const {
    const Vector& tangents = expected_.front().tangents;
    expect(tangents.size() == cells().size(), "tangent: the outputs have another structure");
    for (std::size_t k = 0; k < tangents.size(); ++k) {
      if (!cells()[k].type.is_float() || is_close(shadow_of(k), tangents[k], tolerance_)) continue;
      expect(false, "tangent: cell " + std::to_string(k) + " has " + std::to_string(shadow_of(k)) +
                        ", but should have " + std::to_string(tangents[k]));
    }
  }

  Vector choose_weights(std::size_t count) {
    Vector weights(count);
    for (double& weight : weights) weight = random_.percent(15) ? 0 : random_.real();
    return weights;
  }

  // The seeds of the results that are passed by value, whose leaves are at `starts` in `weights`.
  TypedData seeds(const Vector& weights, const std::vector<std::size_t>& starts) {
    TypedData list;
    for (std::size_t k = 0; k < results_.size(); ++k) {
      if (!is_by_value(signature_.results[k])) continue;
      Data parts;
      for (const ir::Leaf& leaf : leaves(results_[k])) {
        const std::size_t cell = starts[k] + parts.size();
        const bool is_listed = cell < cells().size() && !leaf.type.is_float();
        const Datum* given = !is_listed                        ? nullptr
                             : cells()[cell].shadow != nullptr ? cells()[cell].shadow
                                                               : cells()[cell].primal;
        parts.push_back(given != nullptr ? *given
                                         : Datum{.real = leaf.type.is_float() ? weights[cell] : 0});
      }
      list.add(results_[k], world_.heap.assemble(results_[k], parts));
    }
    return list;
  }

  [[nodiscard]] Types gradient_types() const {
    Types types;
    for (std::size_t k = 0; k < signature_.arguments.size(); ++k) {
      if (is_by_value(signature_.arguments[k])) types.push_back(world_.arguments.types[k]);
    }
    return types;
  }

  void check_gradient(const Vector& weights, std::span<const Datum> returned) {
    Vector gradient;
    for (std::size_t k = 0; k < world_.is_input.size(); ++k) gradient.push_back(shadow_of(k));
    for (std::size_t k = 0; k < signature_.arguments.size(); ++k) {
      if (!is_by_value(signature_.arguments[k])) continue;
      std::size_t cell = world_.starts[k];
      for (const Datum& leaf : leaves_of(world_.arguments.types[k], returned.front())) {
        gradient[cell++] = leaf.real;
      }
      returned = returned.subspan(1);
    }
    for (int number = 0; number < directions; ++number) {
      const Vector v = direction(program_, world_, number);
      double found = 0;
      double wanted = 0;
      double size = 1;
      for (std::size_t k = 0; k < v.size(); ++k) found += v[k] == 0 ? 0 : gradient[k] * v[k];
      for (std::size_t k = 0; k < weights.size(); ++k) {
        const double term = weights[k] * expected_[number].tangents[k];
        wanted += term;
        size = std::hypot(size, term);
      }
      expect(std::abs(found - wanted) <= tolerance_ * size,
             "gradient: its product with a direction is " + std::to_string(found) +
                 ", but should be " + std::to_string(wanted));
    }
  }

  // The floats of an argument itself are no outputs: nothing can write them.
  void drop_by_value(Vector& weights) const {
    for (std::size_t k = 0; k < world_.is_by_value.size(); ++k) {
      if (world_.is_by_value[k]) weights[k] = 0;
    }
  }

  void run_combined() {
    const Expectation& expected = expected_.front();
    Vector weights = choose_weights(cells().size());
    drop_by_value(weights);
    set_shadows(weights);
    Vector before;
    for (std::size_t k = 0; k < cells().size(); ++k) before.push_back(shadow_of(k));
    // Memory that is new on exit cannot be seeded, and results by value can.
    std::vector<std::size_t> starts = expected.result_starts;
    weights.resize(expected.tangents.size());
    for (std::size_t k = 0; k < results_.size(); ++k) {
      const std::size_t count = ir::interpreter::leaf_count(results_[k]);
      if (expected.failure) starts.push_back(weights.size());
      weights.resize(std::max(weights.size(), starts[k] + count));
      if (!is_by_value(signature_.results[k])) continue;
      for (std::size_t j = 0; j < count; ++j) weights[starts[k] + j] = random_.real();
    }

    TypedData list = arguments();
    const TypedData given = seeds(weights, starts);
    for (std::size_t k = 0; k < given.types.size(); ++k) list.add(given.types[k], given.values[k]);
    Types types = results_;
    std::ranges::copy(gradient_types(), std::back_inserter(types));
    const Outcome outcome = engine_->call(list, types);
    if (take_results(outcome)) {
      check_gradient(weights, std::span(outcome.results).subspan(results_.size()));
    } else if (!signature_.disposable_shadows) {
      for (std::size_t k = 0; k < before.size(); ++k) {
        expect(shadow_of(k) == before[k], "failure: the failed call changed a shadow");
      }
    }
  }

  void run_pullbacks() {
    expect(expected_.front().tangents.size() == cells().size(),
           "gradient: the outputs have another structure");
    if (!trial_.promises) scribble();
    const Snapshot left = world_.memory.snapshot();
    for (int round = 0; round < 2; ++round) {
      Vector weights = choose_weights(cells().size());
      drop_by_value(weights);
      set_shadows(weights);
      const Outcome outcome = engine_->pull_back(seeds(weights, result_starts_), gradient_types());
      expect(!outcome.failure,
             "pullback: it failed: " + outcome.failure.value_or(Failure()).message);
      try {
        check_gradient(weights, outcome.results);
      } catch (const std::runtime_error& error) {
        expect(false, (round == 0 ? "" : "retained ") + std::string(error.what()));
      }
      const std::string wrong = difference(world_.memory.snapshot(), left, 0);
      expect(wrong.empty(), "pullback: it wrote primal memory: " + wrong);
      check_host_log();
    }
  }

  // Spoils all the primal memory that the caller can reach.
  void scribble() const {
    for (const Cell& cell : world_.memory.cells()) {
      *cell.primal = {.integer = cell.type.is(ir::TypeKind::i64) ? -999 : 0};
      if (cell.type.is_float()) cell.primal->real = std::numeric_limits<double>::quiet_NaN();
    }
  }

  const Program& program_;
  const ir::Module& module_;
  const Trial& trial_;
  World world_;
  Types results_;
  Random random_;
  double tolerance_;
  std::vector<Expectation> expected_;  // for each direction
  ad::Signature signature_;
  std::unique_ptr<Engine> engine_;
  std::vector<std::size_t> result_starts_;  // of each result's leaves in World::active
};

ir::Module with_marked_loops(const ir::Module& module, std::uint64_t seed) {
  ir::Module marked = clone_module(module);
  Random random(seed);
  for (const auto& fn : marked.functions) {
    walk(fn->body, [&](ir::Op& op) {
      if (!is_loop(op.code) || !random.percent(80)) return;
      op.body().ops.insert(op.body().ops.begin(), fn->make_op(ir::Opcode::checkpoint, op.location));
    });
  }
  return marked;
}

std::string fault_with_budget(const Program& program, const ir::Module& module, const Trial& trial,
                              std::uint64_t budget, const std::string& cache) {
  try {
    Experiment(program, module, trial, budget, cache, false).run();
    if (trial.is_cached) Experiment(program, module, trial, budget, cache, true).run();
  } catch (const ir::Error& error) {
    return "error: " + describe(error);
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

// What an error says that the budget should be, or 0.
std::uint64_t budget_asked_for(std::string fault) {
  std::erase(fault, ',');
  for (const std::string words : {"this loop which needs ", "the tape needs at least "}) {
    const std::size_t at = fault.find(words);
    if (at != std::string::npos) return std::stoull(fault.substr(at + words.size()));
  }
  return 0;
}

}  // namespace

std::string Trial::text() const {
  constexpr std::array modes{"primal", "forward", "combined reverse", "split reverse"};
  return modes[static_cast<std::size_t>(mode)] +
         std::string(is_native ? ", native" : ", interpreted") + (optimise ? "" : ", unoptimised") +
         (promises ? ", with promises" : "") + (cautious ? ", cautious" : "") +
         (objects_move ? ", moving" : "") + (width > 1 ? ", in a batch" : "") +
         (marks_loops ? ", checkpointed" : "") + (is_short_of_room ? ", short of room" : "") +
         (strict ? ", strict" : "") + (is_cached ? ", cold and from the cache" : "");
}

std::string fault_in(const Program& program, const ir::Module& module, const Trial& trial) {
  std::optional<ir::Module> marked;
  if (trial.marks_loops) marked = with_marked_loops(module, program.seed);
  // The same code is tried with one budget after another.
  std::optional<Folder> folder;
  if (trial.is_native && (trial.is_cached || trial.is_short_of_room)) folder.emplace();
  const std::string cache = folder ? folder->path : "";
  for (std::uint64_t budget = trial.is_short_of_room ? 1 : 0;;) {
    const std::string fault =
        fault_with_budget(program, marked ? *marked : module, trial, budget, cache);
    const std::uint64_t asked = budget_asked_for(fault);
    if (asked <= budget) return fault;
    budget = std::max(asked, budget + (budget / 4));
  }
}

}  // namespace adjoin::testing
