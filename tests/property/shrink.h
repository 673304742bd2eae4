// Makes a failing program small enough to read.
#pragma once

#include <functional>
#include <string>

#include "ir/ir.h"

namespace adjoin::testing {

// Removes operations from `text`, one at a time, for as long as `still_fails` holds of what is
// left.
std::string shrink(const std::string& text,
                   const std::function<bool(const ir::Module&)>& still_fails);

}  // namespace adjoin::testing
