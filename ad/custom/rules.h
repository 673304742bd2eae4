// Custom rules, which are turned into code so that every pass and analysis sees what they do.
//
// A function with rules becomes a *switch*: a chain of `covers` tests, with a branch for each way
// in which a rule can serve, and its own body last. Just before differentiation each call picks a
// branch. A rule's code is called `.passive`: it runs as it is, on the derivatives that
// `derivative_of` hands it, and `with_derivative` or `with_pullback` ties what it gives to the
// results. Those marks are then erased, and leave plain code that can be differentiated again. The
// switches that a rule's own code calls are still whole then, so their rules hold at every order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ad/activity.h"
#include "ir/ir.h"

namespace adjoin::ad {

// How a branch uses its rule. `covers` is numbered by its place in the chain, and by this.
enum class Service : std::uint8_t { forward, reverse, transposed };
inline constexpr std::int64_t service_count = 3;
inline Service service_of(const ir::Op& covers) {
  return static_cast<Service>(covers.number % service_count);
}

// Before lowering: replaces the module's rules by switches.
void expand_rules(ir::Module& module);

// Before differentiating: picks a branch for each call, and gives passive code functions of its
// own.
void choose_rules(ir::Module& module, const ir::Boundary& boundary, const EntryActivity& activity,
                  Mode mode);

// Then: copies the arrays among a rule's residuals that may be overwritten before its reverse runs.
void protect_residuals(ir::Module& module, const ir::Boundary& boundary, Mode mode);

// After differentiating: erases the marks, and lets the rules' code be inlined.
void finish_rules(ir::Module& module);

// Once nothing more will be differentiated: makes each switch that is left take its body.
void drop_rules(ir::Module& module, const ir::Boundary& boundary);

}  // namespace adjoin::ad
