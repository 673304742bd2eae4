// The reference interpreter: runs surface or core form on dual numbers, as the oracle for tests.
//
// It shares nothing with ad/ or with the partials in rules/, or a wrong rule would agree with
// itself. What would be undefined in compiled code is thrown as an Error with Fault::internal, so
// that a faulty pass is caught where its output goes wrong. Unspecified floats are NaN.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "ir/interpreter/heap.h"
#include "ir/ir.h"

namespace adjoin::ir::interpreter {

enum class Cause : std::uint8_t {
  program,  // the only one that a handler sees
  task,     // the same, on its way out from a spawned function
  unsupported,
  exhausted,  // of memory, stack or steps
};

struct Failure {
  Cause cause = Cause::program;
  std::int64_t code = 0;
  std::string message;
  Datum value;
  SourcePosition position;
};

struct Outcome {
  Data results;
  std::optional<Failure> failure;
};

// Each is needed only if the program asks for it.
struct Environment {
  // The partial of a primitive with respect to one of its arguments.
  std::function<double(const Primitive&, std::span<const double> arguments, std::size_t which)>
      slope;
  // These run a `host` and a `dynamic` operation. If it is `.caught`, they may give all its
  // results, or leave the catching to the interpreter. The second also runs an `autodiff`.
  std::function<Outcome(const Op&, const Data& operands)> host;
  std::function<Outcome(const Op&, const Data& operands)> dynamic;

  std::int64_t max_steps = 100'000'000;
};

// `module` must verify, and `arguments` have the types of the function's parameters.
Outcome interpret(const Module& module, const std::string& function, const Data& arguments,
                  Heap& heap, const Environment& environment = {});

}  // namespace adjoin::ir::interpreter
