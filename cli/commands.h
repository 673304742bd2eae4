// What each command does. They print to `out`, and throw what failure.h declares.
#pragma once

#include <ostream>

#include "method.h"
#include "options.h"

namespace adjoin::cli {

void run(const Method& method, const Options& options, std::ostream& out);
void grad(const Method& method, const Options& options, std::ostream& out);
void emit(const Method& method, const Options& options, std::ostream& out);

}  // namespace adjoin::cli
