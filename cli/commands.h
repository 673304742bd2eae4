// What each command does. They print to `out`, and throw what failure.h declares.
#pragma once

#include <ostream>

#include "method.h"
#include "options.h"

namespace adjoin::cli {

// Differentiates what --wrt says, and every result that holds floats.
Signature choose_signature(const Method& method, const Options& options, adjoin_mode mode);

void run(const Method& method, const Options& options, std::ostream& out);
void grad(const Method& method, const Options& options, std::ostream& out);
void explain(const Method& method, const Options& options, std::ostream& out);
void emit(const Method& method, const Options& options, std::ostream& out);
void precompile(const Options& options, std::ostream& out);
void cache(CacheAction action, std::ostream& out);

}  // namespace adjoin::cli
