// Loads by which each iteration of a loop reads its own row of an array, many times over.
//
// In lanes such a load is a gather. So the row is *packed*: copied once to an array of the
// iteration's own, where the lanes lie side by side.
#pragma once

#include <vector>

#include "ir/analysis/effects.h"

namespace adjoin::ir {

struct Row {
  std::vector<Op*> loads;
  std::size_t axis = 0;  // that it lies along
  Value* end = nullptr;  // of the part that is read, which is known before the loop
};

std::vector<Row> find_rows(const Effects& effects, const Function& fn, const Op& loop);

}  // namespace adjoin::ir
