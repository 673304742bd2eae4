// Every rule, as a small function with a point at which to check it; and the check.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ad/signature.h"

namespace adjoin::testing {

using Numbers = std::vector<double>;

struct RuleOperand {
  std::string name;
  std::vector<std::int64_t> shape;  // empty for a float
  bool is_integer = false;          // a vector of i32
  Numbers numbers;                  // with the first axis changing fastest
};

struct RuleCase {
  std::string operation;  // a primitive's name, or a library operation's
  std::string body;       // with `$T` for the type of floats. It defines %y, or is given a zero
  std::vector<RuleOperand> operands;
  // The same call in BLAS or LAPACK: the routine without its first letter, and then its arguments.
  std::string reference;

  [[nodiscard]] std::string text(const std::string& type = "f64") const;
};

// A case for each point of each scalar rule, and at least one for each library operation.
std::vector<RuleCase> rule_table();

// What a call is given, and what it leaves.
struct RuleState {
  std::vector<Numbers> primals;
  // Tangents or adjoints, empty for a constant. In reverse mode a float's becomes its gradient.
  std::vector<Numbers> shadows;
  Numbers results;
  Numbers result_shadows;
};

// Runs a function in the primal, forward or reverse mode.
using RuleEngine = std::function<void(ad::Mode mode, RuleState& state)>;

// Checks forward mode against a central difference of `exact`, and reverse mode against forward,
// for random tangents and adjoints of the active operands and of `result_count` results.
void check_rule(const std::vector<RuleOperand>& operands, const std::vector<bool>& active,
                std::size_t result_count, const RuleEngine& engine, const RuleEngine& exact,
                double tolerance = 2e-6);

// The signature that suits the state's shadows.
ad::Signature signature_of(const std::vector<RuleOperand>& operands, const RuleState& state,
                           ad::Mode mode);

// Differentiates a function of the text, and runs it in the interpreter.
RuleEngine interpreted(const std::string& text, const std::string& function,
                       const std::vector<RuleOperand>& operands);

}  // namespace adjoin::testing
