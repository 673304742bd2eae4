// All that the IR knows of a scalar math function or a library operation. The rows are in rules/.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace adjoin::ir {

enum class Cost : std::uint8_t {
  instruction,  // cheaper to compute again than to store
  call,
};

struct Value;

// A library operation as it is written: `name.option.option #axis operands`.
struct LibraryUse {
  std::string_view name;
  std::vector<std::string_view> options;
  std::optional<int> axis;
  std::span<Value* const> operands;
};

// A pure function from `arity` floats of one type to a float of that type.
struct Primitive {
  std::string_view name;
  int arity = 1;
  Cost cost = Cost::call;
  // An LLVM intrinsic ("llvm.sqrt"), or a C function on doubles whose twin on floats ends in "f".
  // "own." starts the name of one on doubles that is in rules/special.h.
  std::string_view lowering;
  double (*evaluate)(std::span<const double> arguments) = nullptr;
  // A library operation has only this and its name. The parser makes each use a call of the
  // function that this writes: its parameters' names, then any `-> T`, then its body. Throws Error.
  std::string (*write)(const LibraryUse& use) = nullptr;
};

// Finds a primitive by name, or gives null.
using PrimitiveLookup = std::function<const Primitive*(std::string_view name)>;

}  // namespace adjoin::ir
