// The check of tests/support/rule_table.h, and its engine on the interpreter.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "ad/pipeline.h"
#include "ir/builder.h"
#include "ir/interpreter/interpreter.h"
#include "ir/verify.h"
#include "tests/support/modules.h"
#include "tests/support/random.h"
#include "tests/support/rule_table.h"

namespace adjoin::testing {
namespace {

using ad::Mode;
using ir::interpreter::Data;
using ir::interpreter::Datum;

void append(Numbers& to, const Numbers& more) { to.insert(to.end(), more.begin(), more.end()); }

double dot(const Numbers& a, const Numbers& b) {
  double sum = 0;
  for (std::size_t k = 0; k < a.size(); ++k) sum += a[k] * b.at(k);
  return sum;
}

void check_close(const Numbers& got, const Numbers& wanted, double tolerance) {
  REQUIRE(got.size() == wanted.size());
  const double size = std::sqrt(dot(wanted, wanted));
  for (std::size_t k = 0; k < got.size(); ++k) {
    INFO("output ", k, " is ", got[k], ", not ", wanted[k]);
    REQUIRE(std::abs(got[k] - wanted[k]) <= tolerance * (size + 1e-3));
  }
}

// The cells of an array that the interpreter holds, in the table's order.
std::vector<Datum*> cells_of(const Datum& array) {
  ir::interpreter::Array turned = *array.array;
  std::ranges::reverse(turned.shape);
  std::ranges::reverse(turned.strides);
  std::vector<Datum*> cells;
  for (const std::span<Datum> element : turned.elements()) cells.push_back(element.data());
  return cells;
}

Datum make(ir::interpreter::Heap& heap, const RuleOperand& operand, const Numbers& numbers) {
  if (operand.shape.empty()) return {.real = numbers.front()};
  const ir::Type element = operand.is_integer ? ir::TypeKind::i32 : ir::TypeKind::f64;
  const int rank = static_cast<int>(operand.shape.size());
  const Datum array = heap.make_array(ir::dense_array(element, rank), operand.shape);
  for (std::size_t k = 0; Datum* cell : cells_of(array)) {
    if (operand.is_integer) cell->integer = std::llround(numbers[k]);
    if (!operand.is_integer) cell->real = numbers[k];
    ++k;
  }
  return array;
}

void interpret(const ir::Module& module, const std::string& function, Mode mode,
               const std::vector<RuleOperand>& operands, RuleState& state) {
  ir::interpreter::Heap heap;
  Data arguments;
  std::vector<std::pair<Datum, Numbers*>> arrays;
  std::vector<Numbers*> gradients;
  const auto pass = [&](const RuleOperand& operand, Numbers& numbers) {
    arguments.push_back(make(heap, operand, numbers));
    if (!operand.shape.empty()) arrays.emplace_back(arguments.back(), &numbers);
  };
  for (std::size_t k = 0; k < operands.size(); ++k) {
    pass(operands[k], state.primals[k]);
    if (mode == Mode::primal || state.shadows[k].empty()) continue;
    if (mode == Mode::reverse && operands[k].shape.empty()) {
      gradients.push_back(&state.shadows[k]);
    } else {
      pass(operands[k], state.shadows[k]);
    }
  }
  for (const double seed : state.result_shadows) {
    if (mode == Mode::reverse) arguments.push_back({.real = seed});
  }
  const auto outcome = ir::interpreter::interpret(module, function, arguments, heap);
  REQUIRE_MESSAGE(!outcome.failure, outcome.failure->message);
  auto next = outcome.results.begin();
  for (std::size_t k = 0; k < state.results.size(); ++k) {
    state.results[k] = next++->real;
    if (mode == Mode::forward) state.result_shadows[k] = next++->real;
  }
  for (Numbers* gradient : gradients) *gradient = {next++->real};
  for (const auto& [array, numbers] : arrays) {
    numbers->clear();
    for (const Datum* cell : cells_of(array)) {
      numbers->push_back(cell->real + static_cast<double>(cell->integer));
    }
  }
}

}  // namespace

void check_rule(const std::vector<RuleOperand>& operands, const std::vector<bool>& active,
                std::size_t result_count, const RuleEngine& engine, const RuleEngine& exact,
                double tolerance) {
  Random random(1);
  const auto start = [&] {
    RuleState state{.results = Numbers(result_count), .result_shadows = Numbers(result_count)};
    for (std::size_t k = 0; k < operands.size(); ++k) {
      state.primals.push_back(operands[k].numbers);
      state.shadows.emplace_back(active[k] ? operands[k].numbers.size() : 0);
      for (double& number : state.shadows.back()) number = random.real();
    }
    for (double& seed : state.result_shadows) seed = random.real();
    return state;
  };
  // The results, and then the arrays: all, or the active ones.
  const auto outputs = [&](Numbers all, const std::vector<Numbers>& arrays, bool only_active) {
    for (std::size_t k = 0; k < operands.size(); ++k) {
      if (!operands[k].shape.empty() && (active[k] || !only_active)) append(all, arrays[k]);
    }
    return all;
  };

  RuleState directions = start();
  for (std::size_t k = 0; k < operands.size(); ++k) {  // A step must suit a float's size.
    if (!active[k] || !operands[k].shape.empty()) continue;
    directions.shadows[k][0] *= std::max(std::abs(operands[k].numbers[0]), 0.05);
  }
  const auto moved = [&](double step) {
    RuleState state = directions;
    for (std::size_t k = 0; k < operands.size(); ++k) {
      for (std::size_t i = 0; i < state.shadows[k].size(); ++i) {
        state.primals[k][i] += step * state.shadows[k][i];
      }
    }
    exact(Mode::primal, state);
    return outputs(state.results, state.primals, step != 0);
  };
  constexpr double step = 2e-6;
  Numbers slopes = moved(step);
  for (std::size_t k = 0; const double below : moved(-step)) {
    slopes[k] = (slopes[k] - below) / (2 * step);
    ++k;
  }
  const Numbers values = moved(0);

  RuleState forward = directions;
  engine(Mode::forward, forward);
  check_close(outputs(forward.results, forward.primals, false), values, tolerance);
  const Numbers tangents = outputs(forward.result_shadows, forward.shadows, true);
  check_close(tangents, slopes, tolerance);

  RuleState reverse = start();
  const Numbers seeds = outputs(reverse.result_shadows, reverse.shadows, true);
  engine(Mode::reverse, reverse);
  check_close(outputs(reverse.results, reverse.primals, false), values, tolerance);
  double pulled_back = 0;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    pulled_back += dot(reverse.shadows[k], directions.shadows[k]);
  }
  const double size = std::sqrt(dot(seeds, seeds) * dot(tangents, tangents));
  INFO("reverse gives ", pulled_back, ", and forward ", dot(seeds, tangents));
  CHECK(std::abs(pulled_back - dot(seeds, tangents)) <= tolerance * 0.02 * (size + 1e-3));
}

ad::Signature signature_of(const std::vector<RuleOperand>& operands, const RuleState& state,
                           Mode mode) {
  using enum ad::Activity;
  const ad::Activity of_float = mode == Mode::forward ? duplicated : active;
  ad::Signature signature{.mode = mode};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const ad::Activity own = operands[k].shape.empty() ? of_float : duplicated;
    signature.arguments.push_back(state.shadows[k].empty() ? constant : own);
  }
  signature.results.assign(state.results.size(), of_float);
  return signature;
}

RuleEngine interpreted(const std::string& text, const std::string& function,
                       const std::vector<RuleOperand>& operands) {
  const auto source = std::make_shared<ir::Module>(load(text));
  return [=](Mode mode, RuleState& state) {
    if (mode == Mode::primal) return interpret(*source, function, mode, operands, state);
    ad::Signature signature = signature_of(operands, state, mode);
    signature.disposable_shadows = true;
    const ad::Program program = ad::prepare(*source, function, signature);
    ir::verify_core(program.module);
    interpret(program.module, program.entry, mode, operands, state);
  };
}

}  // namespace adjoin::testing
