// The names through which an object refers to all that is outside it.
#pragma once

#include <string_view>

namespace adjoin::jit::symbols {

inline constexpr std::string_view sites = "adjoin.sites";

// Prefixes. An index into Object::types follows the first two.
inline constexpr std::string_view type = "type.";            // a gc::TypeInfo
inline constexpr std::string_view host_type = "host_type.";  // the word in it that holds that
inline constexpr std::string_view routine = "adjoin.";
inline constexpr std::string_view foreign = "foreign.";  // a C function that the host has named
// A C function under a name that LLVM does not know, so that it keeps the vector variants that we
// declare, and neither rewrites it nor folds it with another libm's rounding.
inline constexpr std::string_view math = "math.";

// Of the object's own symbols for the functions of the program.
inline constexpr std::string_view function = "fn.";

}  // namespace adjoin::jit::symbols
