// What a program should do.
#include "tests/property/oracle.h"

#include <algorithm>
#include <cmath>

#include "tests/property/second_order.h"
#include "tests/support/slopes.h"

namespace adjoin::testing {

using ir::interpreter::Cause;
using ir::interpreter::Failure;

World::World(const Program& program, const ir::Module& module, bool is_oracle) {
  Sampler sampler(module, heap, program.seed, program.size);
  Sampler twin(module, heap, program.seed, program.size);
  Data copies;
  Heap::Copies zeros;
  for (const Parameter& parameter : program.parameters) {
    copies.push_back(twin.value(parameter.type, parameter.shape));
    Datum value = sampler.value(parameter.type, parameter.shape);
    if (parameter.size) value.integer = *parameter.size;
    if (const auto same = parameter.same_as) {
      const bool is_copy = is_oracle && parameter.is_active != program.parameters[*same].is_active;
      value = is_copy ? copies[*same] : arguments.values[*same];
    }
    arguments.add(parameter.type, value);
    Data parts = leaves_of(parameter.type, value);
    for (Datum& part : parts) part = heap.make_zero(part, zeros);
    shadows.push_back(heap.assemble(parameter.type, parts));
    // Such a copy is left out, so that both kinds of world list the same cells.
    if (!parameter.same_as) memory.add(parameter.type, value);
    starts.push_back(active.cells().size());
    if (!parameter.is_active) continue;
    active.add(parameter.type, value, is_oracle ? nullptr : &shadows.back());
  }
  for (const Cell& cell : active.cells()) {
    // A float that is zero belongs to an alternative that its union does not hold.
    is_input.push_back(cell.type.is_float() && cell.primal->real != 0);
  }
  is_by_value.resize(is_input.size());
  for (std::size_t k = 0; k < starts.size(); ++k) {
    if (!program.parameters[k].is_active) continue;
    const std::size_t count = ir::interpreter::leaf_count(arguments.types[k]);
    std::fill_n(is_by_value.begin() + static_cast<std::ptrdiff_t>(starts[k]), count, true);
  }
}

Vector direction(const Program& program, const World& world, int number) {
  Random random(program.seed * directions + number);
  Vector v;
  for (const bool is_input : world.is_input) v.push_back(is_input ? random.real() : 0);
  return v;
}

Expectation run_oracle(const Program& program, const ir::Module& module, int number, double nudge) {
  World world(program, module, true);
  Random random(number);
  for (const Cell& cell : world.memory.cells()) cell.primal->real *= 1 + (nudge * random.real());
  const Vector v = direction(program, world, number);
  for (std::size_t k = 0; k < v.size(); ++k) world.active.cells()[k].primal->tangent = v[k];
  Data arguments = world.arguments.values;
  for (std::size_t k = 0; k < arguments.size(); ++k) {
    if (!program.parameters[k].is_active) continue;
    arguments[k] = world.gather(world.arguments.types[k], world.starts[k], &Cell::primal);
  }

  ir::interpreter::Environment environment{.slope = slope, .max_steps = 300'000};
  environment.host = [&](const ir::Op& op, const Data& x) { return world.host.call(op, x); };
  environment.dynamic = [&](const ir::Op& op, const Data& x) -> Outcome {
    if (op.is(ir::Opcode::autodiff)) return run_autodiff(module, op, x, world.heap, environment);
    const std::string layout = x[0].object != nullptr ? x[0].object->layout->name : "";
    const std::string method = resolve(module, op.symbol, layout);
    if (method.empty()) return {.failure = Failure{.code = ir::failure::no_method}};
    return interpret(module, method, x, world.heap, environment);
  };
  const Outcome outcome = interpret(module, "main", arguments, world.heap, environment);

  world.memory.refresh();
  world.active.refresh();
  const Types results = module.find("main")->result_types();
  std::vector<std::size_t> starts;
  for (std::size_t k = 0; k < outcome.results.size(); ++k) {
    starts.push_back(world.active.cells().size());
    world.memory.add(results[k], outcome.results[k]);
    world.active.add(results[k], outcome.results[k]);
  }
  return {outcome.failure,
          world.host.log,
          world.memory.snapshot(),
          world.active.snapshot().tangents,
          starts,
          outcome.failure ? 0 : outcome.results[0].tangent};
}

Behaviour behaviour_of(const Program& program, const ir::Module& module) {
  constexpr double largest_tame = 1e4;
  const Expectation expected = run_oracle(program, module, 0);
  const auto is_tame = [](double x) { return std::abs(x) < largest_tame; };
  if ((expected.failure && expected.failure->cause != Cause::program) ||
      !std::ranges::all_of(expected.memory.reals, is_tame) ||
      !std::ranges::all_of(expected.memory.tangents, is_tame)) {
    return Behaviour::wild;
  }
  if (expected.failure) return Behaviour::fails;
  return expected.result_tangent != 0 ? Behaviour::varies : Behaviour::flat;
}

bool is_ill_conditioned(const Program& program, const ir::Module& module) {
  const double tolerance = tolerance_of(program) / 4;
  const auto is_near = [&](double a, double b) { return is_close(a, b, tolerance); };
  for (int number = 0; number < 8; ++number) {
    const Expectation plain = run_oracle(program, module, number);
    const Expectation nudged = run_oracle(program, module, number, program.has_f32 ? 5e-7 : 1e-14);
    if (!difference(plain.memory, nudged.memory, tolerance).empty() ||
        !std::ranges::equal(plain.tangents, nudged.tangents, is_near)) {
      return true;
    }
  }
  return false;
}

}  // namespace adjoin::testing
