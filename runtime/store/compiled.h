// Compiled code as bytes. Only the build that wrote them reads them, so the form may change freely.
#pragma once

#include <string>
#include <string_view>

#include "runtime/code.h"

namespace adjoin::runtime::store {

std::string encode(const Compiled& compiled);
// Throws Damaged.
Compiled decode(std::string_view bytes);

}  // namespace adjoin::runtime::store
