// The forward sweep for the tape of an inner derivative: a tangent or shadow goes on the tape
// beside its value.
//
// A `push` and its `pop` may be far apart, and there may be several copies of each, so what has a
// derivative is decided for each slot. Slot s becomes 2s, and the shadow of its array 2s + 1.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>

#include "ir/builder.h"

namespace adjoin::ad {

class Derivatives;

class TapeTangents {
 public:
  TapeTangents(const ir::Module& module, std::function<bool(const ir::Value*)> has_derivative);

  // If it is a push, pop, reserve or take, appends it with its derivative, and gives true.
  bool derive(ir::Op& op, Derivatives& derivatives, ir::Builder& b) const;
  // The first slot that is left free.
  [[nodiscard]] std::int64_t end() const {
    return positions_.empty() ? 0 : 2 * (positions_.rbegin()->first + 1);
  }

 private:
  std::function<bool(const ir::Value*)> has_derivative_;
  std::map<std::int64_t, std::set<std::size_t>> positions_;
};

}  // namespace adjoin::ad
