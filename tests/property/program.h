// A random program, and what a caller must know to give it arguments.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/type.h"

namespace adjoin::testing {

struct Parameter {
  ir::Type type;
  std::vector<std::int64_t> shape;   // of an array
  std::optional<std::int64_t> size;  // the value of an integer that arrays' shapes depend on
  bool is_active = false;
  std::optional<std::size_t> same_as;  // an earlier parameter that is given the same memory
};

// Its entry is @main. The methods of `dynamic "f"` are @f.<the layout of its first operand>.
struct Program {
  std::uint64_t seed = 0;
  std::string text;
  std::vector<Parameter> parameters;
  int size = 0;  // of the arrays inside objects and aggregates
  bool has_f32 = false;
};

enum class Dialect : std::uint8_t {
  kernels,  // loop nests over arrays, in the shapes that the optimiser looks for
  arrays,   // the same among any structured control, mutation and calls
  objects,  // and objects, unions, handlers, dynamic calls, aliasing and basic blocks
  nests,    // kernels on long axes, with a loop whose iterations can run in lockstep
  whole,    // `arrays` or `objects`, with the library, tasks, atomics, locks and custom rules
  windows,  // `whole`, with views whose rows overlap
};

Program generate(std::uint64_t seed, Dialect dialect);

}  // namespace adjoin::testing
