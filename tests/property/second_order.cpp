#include "tests/property/second_order.h"

#include <algorithm>
#include <functional>

#include "ir/text/print.h"
#include "tests/support/modules.h"

namespace adjoin::testing {
namespace {

using Names = std::vector<std::string>;

std::string listed(const Names& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return text;
}

bool holds_floats(const ir::Type& type) {
  return type.is(ir::TypeKind::array) && type.element().is_float();
}

// Loops over an array. `body` gets the subscript.
std::string for_each(const std::string& array, int rank,
                     const std::function<std::string(const std::string&)>& body) {
  std::string text;
  Names indices;
  for (int axis = 0; axis < rank; ++axis) {
    const std::string index = indices.emplace_back(array + ".i" + std::to_string(axis));
    text += index + ".n = dim #" + std::to_string(axis) + " " + array + "\n";
    text += "for " + index + " in 0 to " + index + ".n {\n";
  }
  text += body("[" + listed(indices) + "]");
  for (int axis = 0; axis < rank; ++axis) text += "}\n";
  return text;
}

// Adds the square of a float to %total.
std::string add_square(const std::string& x) {
  return x + ".w = convert " + x + " : f64\n" + x + ".old = read %total\n" + x + ".new = fma " + x +
         ".w, " + x + ".w, " + x + ".old\nwrite %total, " + x + ".new\n";
}

}  // namespace

Program with_inner_derivative(Program program, ad::Mode mode) {
  const bool forward = mode == ad::Mode::forward;
  const ir::Module module = load(program.text);
  Names parameters;
  Names active;
  Names zeros;
  Names operands;
  Types gradients;
  std::string letters;
  std::string tangents;
  for (const Parameter& parameter : program.parameters) {
    const std::string x = "%x" + std::to_string(parameters.size());
    parameters.push_back(x + ": " + parameter.type.text());
    operands.push_back(x);
    const bool is_active = parameter.is_active && module.is_differentiable(parameter.type);
    letters += is_active ? "d" : "c";
    if (!is_active) continue;
    active.push_back(x);
    zeros.push_back(x + ".d");
    gradients.push_back(parameter.type);
    // The tangent is the argument itself, so the outer derivative has to follow it too.
    operands.push_back(forward && parameter.type.is_float() ? x : x + ".d");
    if (!forward || !holds_floats(parameter.type)) continue;
    tangents += for_each(x, parameter.type.rank(), [&](const std::string& at) {
      return x + ".v = load " + x + at + "\nstore " + x + ".d" + at + ", " + x + ".v\n";
    });
  }
  letters += ":";
  Types types;
  std::vector<bool> is_derivative;
  for (const ir::Type& type : module.find("main")->result_types()) {
    const bool is_active = forward ? module.is_differentiable(type) : type.is_float();
    letters += is_active ? "d" : "c";
    types.insert(types.end(), forward && is_active ? 2 : 1, type);
    is_derivative.push_back(false);
    is_derivative.resize(types.size(), true);
    if (!forward && is_active) operands.push_back("0.75:" + type.text());
  }
  if (!forward) types.insert(types.end(), gradients.begin(), gradients.end());
  is_derivative.resize(types.size(), true);

  Names results;
  Names type_names;
  std::string sums;
  for (std::size_t k = 0; k < types.size(); ++k) {
    const std::string y = results.emplace_back("%y" + std::to_string(k));
    type_names.push_back(types[k].text());
    if (is_derivative[k] && types[k].is_float()) sums += add_square(y);
    if (!is_derivative[k] || !holds_floats(types[k])) continue;
    sums += for_each(y, types[k].rank(), [&](const std::string& at) {
      return y + ".v = load " + y + at + "\n" + add_square(y + ".v");
    });
  }
  program.text.replace(program.text.find("func @main"), 10, "func @inner");
  program.text += "func @main(" + listed(parameters) + ") -> f64, " + listed(type_names) + " {\n" +
                  listed(zeros) + " = make_zero " + listed(active) + "\n" + tangents +
                  listed(results) + " = autodiff." + (forward ? "forward" : "reverse") +
                  " @inner \"" + letters + "\"(" + listed(operands) + ")\n%total = var 1.0\n" +
                  sums + "%sum = read %total\n%size = log %sum\nreturn %size, " + listed(results) +
                  "\n}\n";
  return program;
}

Outcome run_autodiff(const ir::Module& module, const ir::Op& op, const Data& operands, Heap& heap,
                     const ir::interpreter::Environment& environment) {
  // The oracle runs many times on one module.
  static std::string last;
  static ad::Program derivative;
  if (std::string text = ir::print(module); text != last) {
    const bool forward = op.has(ir::Flag::forward);
    ad::Signature signature{.mode = forward ? ad::Mode::forward : ad::Mode::reverse};
    const std::size_t colon = op.activities.find(':');
    for (std::size_t k = 0; k < op.activities.size(); ++k) {
      const ad::Activity in_reverse = k < colon ? ad::Activity::mixed : ad::Activity::active;
      const ad::Activity active = forward ? ad::Activity::duplicated : in_reverse;
      if (k == colon) continue;
      (k < colon ? signature.arguments : signature.results)
          .push_back(op.activities[k] == 'd' ? active : ad::Activity::constant);
    }
    derivative = ad::prepare(module, op.symbol, signature,
                             {.sharing = ad::Sharing::possible, .optimise = false});
    last = std::move(text);
  }
  Data parts;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    std::ranges::copy(leaves_of(op.operands[k]->type, operands[k]), std::back_inserter(parts));
  }
  ir::interpreter::Environment inner = environment;
  inner.dynamic = [](const ir::Op&, const Data&) -> Outcome {
    return {.failure = ir::interpreter::Failure{.cause = ir::interpreter::Cause::unsupported}};
  };
  Outcome outcome = interpret(derivative.module, derivative.entry, parts, heap, inner);
  if (outcome.failure) return outcome;
  Data results;
  std::span<const Datum> rest = outcome.results;
  for (const ir::Value* result : op.results) {
    const std::size_t count = ir::interpreter::leaf_count(result->type);
    results.push_back(heap.assemble(result->type, rest.first(count)));
    rest = rest.subspan(count);
  }
  return {results};
}

}  // namespace adjoin::testing
