// Compares one way of differentiating a program with the interpreter's dual numbers.
#pragma once

#include <string>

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
  bool objects_move = false;
  std::size_t width = 1;          // of a batch, one lane of which is compared
  bool marks_loops = false;       // most loops are checkpointed on request
  bool is_short_of_room = false;  // the tape has the least budget that the runtime asks for
  bool strict = false;
  bool is_cached = false;       // it runs again in a new session, which must compile nothing
  bool verifies_passes = true;  // each one, and not only the last, unless it is native
  ad::Tuning tuning;

  [[nodiscard]] std::string text() const;
};

// What the trial got wrong, or "" if nothing. `module` is the program's text, or a shrunken form of
// it, and must not be wild.
std::string fault_in(const Program& program, const ir::Module& module, const Trial& trial);

}  // namespace adjoin::testing
