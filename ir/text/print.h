// Writes a module as text that `parse` reads back to the same module.
#pragma once

#include <string>

#include "ir/ir.h"

namespace adjoin::ir {

// With both off, the text depends only on what the module computes, so it can be hashed.
struct PrintOptions {
  bool locations = true;  // those that the host gave
  bool names = true;      // of values; otherwise they are numbered
};

std::string print(const Module& module, PrintOptions options = {});

}  // namespace adjoin::ir
