#include "ad/foreign.h"

#include <algorithm>

#include "ir/text/lexer.h"

namespace adjoin::ad {

using namespace ir;

namespace {

// The headers of a function around the call, and of a forward rule for it.
std::string rule_to_write(const Op& call, const ActivityAnalysis& activity) {
  std::string name = call.symbol;
  std::ranges::replace_if(name, [](char byte) { return !text::is_name_byte(byte); }, '_');
  std::string parameters;
  std::string paired;
  std::string activities;
  for (std::size_t k = 0; k < call.operands.size(); ++k) {
    const Value* operand = call.operands[k];
    const std::string declared = "x" + std::to_string(k) + ": " + operand->type.text();
    const std::string comma = k == 0 ? "" : ", ";
    const bool is_active = activity.is_varied(operand);
    parameters.append(comma).append("%").append(declared);
    paired.append(comma).append("%").append(declared).append(is_active ? ", %d" + declared : "");
    activities += comma + (is_active ? "active" : "const");
  }
  std::string result;
  std::string tangent;
  if (!call.results.empty()) {
    result = " -> " + call.result()->type.text();
    if (call.result()->type.is_float()) tangent = ", " + call.result()->type.text();
  }
  return "  func @" + name + "(" + parameters + ")" + result + " { ... }\n  func @" + name +
         ".forward(" + paired + ")" + result + tangent + " { ... }\n  rule @" + name + "(" +
         activities + ") forward @" + name + ".forward";
}

}  // namespace

void refuse_if_active_foreign(const Op& call, const ActivityAnalysis& activity,
                              const Derivatives& derivatives, Builder& b) {
  if (call.has(Flag::reads) && (call.results.empty() || !activity.is_useful(call.result()))) return;
  for (Value* operand : call.operands) {
    if (!activity.is_varied(operand)) continue;
    const auto refuse = [&](Builder& reached) {
      reached.op(Opcode::unsupported, {})->symbol =
          "cannot differentiate the call to the C function \"" + call.symbol +
          "\"\nIt is given data that has a derivative. Use stop_gradient if that should count as a "
          "constant, or make the call in a function that has a rule:\n" +
          rule_to_write(call, activity);
    };
    // An array may turn out to be a constant, with no shadow.
    const bool may_be_constant =
        activity.has_shadow(operand) && activity.shadow_may_be_null(operand);
    b.when(may_be_constant ? b.unary(Opcode::not_, b.unary(Opcode::is_null, derivatives(operand)))
                           : b.function().boolean(true),
           refuse);
  }
}

}  // namespace adjoin::ad
