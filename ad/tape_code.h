// Carries out a TapePlan: emits the tape's writes and reads, and defines every placeholder.
//
// A region pushes its values at its end, and its twin pops them at its start. But a `for` with no
// other use of the tape inside it reserves an array for each value beforehand, indexed by the
// iteration: both loops can then vectorise, and the reverse one can be skipped or run upward.
#pragma once

#include <cstdint>

#include "ad/tape_plan.h"

namespace adjoin::ad {

struct TapeValues {
  ir::Value* forward = nullptr;
  ir::Value* reverse = nullptr;
};

// `next_slot` numbers the pushes of the whole module.
void emit_tape(const TapePlan& plan, const Reloads& reloads, Twins& twins, TapeValues tape,
               std::int64_t& next_slot);

}  // namespace adjoin::ad
