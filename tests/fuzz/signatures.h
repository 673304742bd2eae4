// What to ask of a module that nothing is known about.
#pragma once

#include <algorithm>
#include <string>

#include "ad/signature.h"
#include "tests/support/random.h"

namespace adjoin::fuzz {

// @main, or an empty name for the first function.
inline std::string entry_of(const ir::Module& module) {
  return module.find("main") != nullptr ? "main" : "";
}

// The one that differentiates a value of this type, if any does.
inline ad::Activity activity_for(const ir::Module& module, const ir::Type& type, ad::Mode mode) {
  bool by_value = false;
  bool in_memory = false;
  for (const ir::Leaf& leaf : ir::leaves(type)) {
    (leaf.type.is_float() ? by_value : in_memory) |= module.is_differentiable(leaf.type);
  }
  if (mode == ad::Mode::primal || (!by_value && !in_memory)) return ad::Activity::constant;
  if (mode == ad::Mode::forward || !by_value) return ad::Activity::duplicated;
  return in_memory ? ad::Activity::mixed : ad::Activity::active;
}

inline ad::Signature choose_signature(const ir::Module& module, const ir::Function& fn,
                                      ad::Mode mode, testing::Random& random) {
  ad::Signature signature{.mode = mode,
                          .strict = random.percent(15),
                          .disposable_shadows = random.percent(50),
                          .width = mode != ad::Mode::primal && random.percent(12) ? 2U : 1U,
                          .tape_budget = random.percent(12) ? 1U << 20 : 0U,
                          .measures_tape = random.percent(5)};
  for (const ir::Value* parameter : fn.body.arguments) {
    ad::Activity activity = activity_for(module, parameter->type, mode);
    if (activity == ad::Activity::duplicated && random.percent(10)) {
      activity = ad::Activity::duplicated_no_need;
    }
    signature.arguments.push_back(random.percent(85) ? activity : ad::Activity::constant);
    if (mode == ad::Mode::split) signature.unmodified.push_back(random.percent(30));
  }
  for (const ir::Type& type : fn.result_types()) {
    const ad::Activity activity = activity_for(module, type, mode);
    const bool can_be_seeded = mode != ad::Mode::reverse || !ad::has_shadow(activity);
    signature.results.push_back(can_be_seeded && random.percent(90) ? activity
                                                                    : ad::Activity::constant);
  }
  return signature;
}

}  // namespace adjoin::fuzz
