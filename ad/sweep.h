// Which sweep a loop belongs to, as Op::number of the loop has it. Only explanations read it.
#pragma once

#include <cstdint>

namespace adjoin::ad::in_sweep {

inline constexpr std::int64_t reverse = 1;
inline constexpr std::int64_t both = 2;

}  // namespace adjoin::ad::in_sweep
