// The host that both engines and the oracle offer to a program.
#include "tests/property/engine.h"

#include <cmath>

namespace adjoin::testing {

std::optional<std::int64_t> Host::call(const std::string& name, std::int64_t argument) {
  log += " " + name + "(" + std::to_string(argument) + ")";
  const std::int64_t answer = (argument + ++calls_) % 4;
  if (name == "risky" && answer == 0) return std::nullopt;
  return answer;
}

Outcome Host::call(const ir::Op& op, const Data& operands) {
  if (op.is(ir::Opcode::foreign)) {
    const Datum& x = operands.front();
    return {{{.real = std::sin(x.real), .tangent = x.tangent * std::cos(x.real)}}};
  }
  if (const auto answer = call(op.symbol, operands.front().integer)) return {{{*answer}}};
  return {.failure = ir::interpreter::Failure{.code = ir::failure::host}};
}

std::string resolve(const ir::Module& module, const std::string& name, const std::string& layout) {
  const std::string method = name + "." + layout;
  return module.find(method) != nullptr ? method : "";
}

}  // namespace adjoin::testing
