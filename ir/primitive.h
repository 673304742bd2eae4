// All that the IR knows of a scalar math function. The rows are in rules/.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

namespace adjoin::ir {

enum class Cost : std::uint8_t {
  instruction,  // cheaper to compute again than to store
  call,
};

// A pure function from `arity` floats of one type to a float of that type.
struct Primitive {
  std::string_view name;
  int arity = 1;
  Cost cost = Cost::call;
  // An LLVM intrinsic ("llvm.sqrt"), or a C function on doubles whose twin on floats ends in "f".
  std::string_view lowering;
  double (*evaluate)(std::span<const double> arguments) = nullptr;
};

// Finds a primitive by name, or gives null.
using PrimitiveLookup = std::function<const Primitive*(std::string_view name)>;

}  // namespace adjoin::ir
