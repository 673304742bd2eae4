// Every row of tests/support/rule_table.cpp, in the interpreter. tests/runtime/blas_test.cpp runs
// the same rows as machine code.
#include <doctest/doctest.h>

#include <set>

#include "ad/pipeline.h"
#include "ir/text/print.h"
#include "rules/library/library.h"
#include "rules/scalar.h"
#include "tests/support/modules.h"
#include "tests/support/random.h"
#include "tests/support/rule_table.h"

namespace adjoin::testing {
namespace {

std::vector<bool> floats_among(const std::vector<RuleOperand>& operands) {
  std::vector<bool> floats;
  floats.reserve(operands.size());
  for (const RuleOperand& each : operands) floats.push_back(!each.is_integer);
  return floats;
}

TEST_CASE("the table has every operation of the library") {
  std::set<std::string> listed;
  for (const RuleCase& row : rule_table()) listed.insert(row.operation);
  for (const auto table :
       {rules::complex_operations(), rules::dense_operations(), rules::indexed_operations()}) {
    for (const ir::Primitive& each : table) {
      CHECK_MESSAGE(listed.contains(std::string(each.name)), std::string(each.name));
    }
  }
}

TEST_CASE("each rule agrees with finite differences and with itself, for every activity") {
  for (const RuleCase& row : rule_table()) {
    const RuleEngine engine = interpreted(row.text(), "f", row.operands);
    const std::size_t count = row.operands.size();
    for (unsigned choice = 1; choice < 1U << count; ++choice) {
      std::vector<bool> active;
      bool is_possible = true;
      for (std::size_t k = 0; k < count; ++k) {
        active.push_back((choice >> k & 1U) != 0);
        is_possible &= !active[k] || !row.operands[k].is_integer;
      }
      INFO(row.text(), "at ", row.operands[0].numbers[0], ", with the active operands' bits ",
           choice);
      if (is_possible) check_rule(row.operands, active, 1, engine, engine);
    }
  }
}

TEST_CASE("each rule's reverse sweep can be printed, read, and differentiated in both modes") {
  for (const RuleCase& row : rule_table()) {
    // There the first derivative is chosen, and has no derivative of its own.
    if (row.operation == "pow" && row.operands[1].numbers[0] == 0) continue;
    Random random(3);
    std::vector<RuleOperand> operands;
    RuleState state{.results = {0}};
    std::size_t results = 1;
    for (const RuleOperand& each : row.operands) {
      operands.push_back(each);
      state.shadows.push_back(each.is_integer ? Numbers() : each.numbers);
      results += each.shape.empty() ? 1 : 0;
      if (each.is_integer || each.shape.empty()) continue;
      for (double& number : operands.emplace_back(each).numbers) number = random.real();
    }
    operands.push_back({.name = "seed", .numbers = {0.75}});
    const ad::Program first =
        ad::prepare(load(row.text()), "f", signature_of(row.operands, state, ad::Mode::reverse));
    const RuleEngine engine = interpreted(ir::print(first.module), first.entry, operands);
    INFO(row.text(), "at ", row.operands[0].numbers[0]);
    check_rule(operands, floats_among(operands), results, engine, engine);
  }
}

}  // namespace
}  // namespace adjoin::testing
