// How large a module may be. Passes recurse over regions and types, and make a value of each leaf,
// so these bound the stack and the time that any text can cost.
#pragma once

#include <cstddef>
#include <cstdint>

namespace adjoin::ir {

inline constexpr std::size_t max_text_bytes = std::size_t{1} << 28;
inline constexpr std::size_t max_tokens = std::size_t{1} << 25;
inline constexpr std::size_t max_token_bytes = std::size_t{1} << 16;  // a name, number or string
// Each operation counts as one, and as the parts of the types of its operands and results.
inline constexpr std::int64_t max_program_size = std::int64_t{1} << 24;
inline constexpr int max_nesting = 1000;  // of regions, and of types
inline constexpr int max_type_parts = 1 << 16;
inline constexpr int max_alternatives = 255;
inline constexpr std::size_t max_layouts = 1 << 12;
inline constexpr std::size_t max_fields = 1 << 14;  // of one layout
inline constexpr std::int64_t max_layout_size = std::int64_t{1} << 30;

}  // namespace adjoin::ir
