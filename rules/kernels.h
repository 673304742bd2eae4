// The derivative of each kernel, for both modes.
//
// A rule is a list of kernels that turns the tangents of the operands before the operation into
// those after it. Each step is linear, so the reverse rule is the same list backwards, with each
// step transposed. The steps are ordinary IR, and can be differentiated again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "ir/builder.h"

namespace adjoin::rules {

enum class Direction : std::uint8_t { forward, reverse };

// What a rule runs on: for each operand, or null.
struct KernelArguments {
  ir::Values primals;  // as the operation left them
  ir::Values shadows;
  std::vector<bool> may_be_null;  // of a shadow, at run time
  std::vector<bool> is_shared;    // other tasks may be adding to that shadow
  ir::Value* info = nullptr;      // the operation's result
};

// The operands whose primals are needed, if those have shadows.
std::vector<std::size_t> primals_needed(const ir::Op& op, const std::vector<bool>& has_shadow);

void emit_kernel_rule(ir::Builder& b, const ir::Op& op, const KernelArguments& arguments,
                      Direction direction);

// Loops over an array, with its unit axis innermost.
void for_each_element(ir::Builder& b, ir::Value* array,
                      const std::function<void(ir::Builder&, const ir::Values& indices)>& body);

}  // namespace adjoin::rules
