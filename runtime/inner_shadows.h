// What an `autodiff` operation needs of the runtime, since it enters a derivative without a thunk.
// Both take the frame of jit::SiteInfo, and throw gc::Failure.
#pragma once

#include <cstddef>

#include "runtime/call.h"

namespace adjoin::runtime {

void run_make_zero(Call& call, const jit::Site& site, std::byte* frame);

// Checks shadows as a thunk's entry does, and answers whether any memory is shared.
void run_survey(Call& call, const jit::Site& site, std::byte* frame);

}  // namespace adjoin::runtime
