// What is asked of a method, and compiling it.
#pragma once

#include <optional>
#include <string>

#include "ad/pipeline.h"
#include "runtime/code.h"

namespace adjoin::runtime {

struct Request {
  struct Dynamic {
    std::size_t arity = 0;
    ir::Flags flags;
  };

  ad::Signature signature;  // for the target of a `dynamic` operation, only `strict` counts
  ad::Sharing sharing = ad::Sharing::none;
  std::optional<Dynamic> dynamic;
};

// Leaves out what is the same throughout a session: that is store::Origin.
Key key_of(const Method& method, const Request& request);
// For people, such as "@f at f.ir:3, reverse (active, const)".
std::string describe(const Method& method, const Request& request);

// What the method's session makes of a request. Errors have their real positions.
ad::Program prepare(const Method& method, const Request& request);
jit::Options jit_options(const Method& method, const Request& request);
Compiled compile(const Method& method, const Request& request, bool with_lines,
                 jit::Stopwatch& stopwatch);
// For each of the program's locations.
std::vector<jit::SourcePlace> source_places(const Method& method, const ad::Program& program);

}  // namespace adjoin::runtime
