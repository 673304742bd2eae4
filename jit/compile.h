// From a program in core form to a relocatable object, which holds no address and no location.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ad/pipeline.h"
#include "jit/contract.h"
#include "jit/stopwatch.h"

namespace adjoin::jit {

struct Options {
  bool strict = false;
  bool host_collector = false;  // and otherwise objects live in a gc::Heap
  bool objects_move = false;
  bool write_barrier = false;
  bool sanitize_threads = false;  // the runtime is built with ThreadSanitizer, so the code is too
  bool measures_tape = false;
};

// How the C ABI calls one of the program's entry functions. The runtime gathers the arguments in a
// frame, where a collector can update them, and the results are left there too.
struct Boundary {
  std::string function;
  // Where in the frame that function's parameters and results lie.
  std::vector<ir::Leaf> parameters;
  std::vector<ir::Leaf> results;
  // The lists of the native entry point.
  std::vector<ir::Type> native_arguments;
  std::size_t native_results = 0;
};

// Whether the native entry point takes an argument of this type by value.
inline bool is_passed_by_value(const ir::Type& type) {
  return !type.is_aggregate() && !type.is(ir::TypeKind::array);
}

struct TypeUse {
  ir::Type type;
  bool tested = false;  // by `isa`, which needs to know its host type
};

struct Object {
  std::string bytes;
  // For each boundary, its Run function and its native entry point. Without boundaries, the
  // program's entry and then its pullback, if it has one.
  std::vector<std::string> exports;
  std::vector<SiteInfo> sites;
  std::vector<TypeUse> types;
  bool makes_private_shadows = false;  // or may call code that does
};

// What one of a program's locations stands for in the host's source. The line is 0 if unknown.
struct SourcePlace {
  ir::SourcePosition position;
  std::string function;
};

// All throw ir::Error, and need a stack in proportion to how deeply the program nests.
// Given a place for each location, the object has a table of lines, for debuggers and profilers.
Object compile(const ad::Program& program, const Options& options,
               std::span<const Boundary> boundaries = {}, Stopwatch* stopwatch = nullptr,
               std::span<const SourcePlace> places = {});

// The code, after LLVM's passes, for people to read.
enum class Listing : std::uint8_t { llvm, assembly };
std::string listing(const ad::Program& program, const Options& options, Listing form);

// What LLVM's vectoriser made of each loop that it looked at. Those are the innermost ones that
// were not unrolled or removed first.
struct Verdict {
  int lanes = 0;  // 0 if it was not vectorised
  std::string obstacle;
};
using Verdicts = std::unordered_map<const ir::Op*, Verdict>;
Verdicts find_verdicts(const ad::Program& program, const Options& options);

}  // namespace adjoin::jit
