// The passes by name, so that a test file can run one alone.
#pragma once

#include <span>
#include <string_view>

#include "ir/ir.h"

namespace adjoin::ir {

struct NamedPass {
  std::string_view name;
  // Takes the module's first function as its entry, with arguments that do not overlap.
  void (*run)(Module&);
};

std::span<const NamedPass> named_passes();

}  // namespace adjoin::ir
