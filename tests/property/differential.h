// Compares one way of differentiating a program with the interpreter's dual numbers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ad/pipeline.h"
#include "tests/property/program.h"

namespace adjoin::testing {

struct Trial {
  ad::Mode mode = ad::Mode::primal;
  bool is_native = false;
  bool optimise = true;
  // In combined mode the shadows are disposable. In split mode the arguments are promised to be
  // unmodified, and otherwise they are overwritten between the passes.
  bool promises = false;
  bool cautious = false;  // Sharing::possible, safepoints and outlining, though none is needed

  [[nodiscard]] std::string text() const;
};

enum class Behaviour : std::uint8_t {
  wild,  // too long, or its numbers too large, for a comparison to mean anything
  fails,
  flat,  // its result does not depend on its active arguments
  varies,
};

// `module` is the program's text, or a shrunken form of it.
Behaviour behaviour_of(const Program& program, const ir::Module& module);

// What the trial got wrong, or "" if nothing. The program must not be wild.
std::string fault_in(const Program& program, const ir::Module& module, const Trial& trial);

// Whether a change in the arguments' last digits moves the results by more than a test tolerates,
// as it does near a tie or a branch's edge. Rounding could then explain a difference.
bool is_ill_conditioned(const Program& program, const ir::Module& module);

}  // namespace adjoin::testing
