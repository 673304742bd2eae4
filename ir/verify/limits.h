// How large a module may be. Passes recurse over regions and types, and make a value of each leaf,
// so these bound the stack and the time that any text can cost.
#pragma once

#include <cstdint>

namespace adjoin::ir {

inline constexpr int max_nesting = 1000;  // of regions, and of types
inline constexpr int max_type_parts = 1 << 16;
inline constexpr int max_alternatives = 255;
inline constexpr std::int64_t max_layout_size = std::int64_t{1} << 30;

}  // namespace adjoin::ir
