#include "ir/passes/registry.h"

#include <array>
#include <numeric>

#include "ir/passes/finish.h"
#include "ir/passes/lower.h"
#include "ir/passes/optimise.h"
#include "ir/passes/tasks.h"
#include "ir/passes/vectorise.h"

namespace adjoin::ir {
namespace {

template <void (*... passes)(Function&)>
void on_each(Module& module) {
  for (const auto& fn : module.functions) (passes(*fn), ...);
}

template <void (*pass)(Function&, const Effects&)>
void with_effects(Module& module) {
  Boundary boundary{.entries = {module.functions.front().get()}};
  boundary.arguments.resize(boundary.entries.front()->body.arguments.size());
  std::iota(boundary.arguments.begin(), boundary.arguments.end(), 0);
  const Effects effects(module, boundary);
  for (const auto& fn : module.functions) pass(*fn, effects);
}

void inline_into_first(Module& module) { inline_calls(module, {module.functions.front().get()}); }
void defer(Function& fn, const Effects& effects) {
  defer_checks(fn, effects);
  promote_variables(fn);
}
void scope(Function& fn, const Effects& effects) { scope_allocations(fn, effects.origins); }

constexpr auto passes = std::to_array<NamedPass>({
    {"lower_tapes", lower_tapes},
    {"lower_tasks", lower_tasks},
    {"expand_checks", on_each<expand_checks>},
    {"lower_handlers", [](Module& module) { lower_handlers(module); }},
    {"lower_exits", on_each<lower_exits>},
    {"flatten_aggregates", on_each<flatten_aggregates>},
    {"promote_variables", on_each<promote_variables>},
    {"simplify", on_each<simplify>},
    {"remove_dead_code", on_each<remove_dead_code>},
    {"inline_calls", inline_into_first},
    {"replace_objects", on_each<replace_objects>},
    {"prove_checks", on_each<prove_checks, simplify>},
    {"hoist_invariants", on_each<hoist_invariants>},
    {"hoist_loads", with_effects<hoist_loads>},
    {"forward_loads", with_effects<forward_loads>},
    {"outline_tasks",
     [](Module& module) { outline_tasks(module, {.entries = {module.functions.front().get()}}); }},
    {"hoist_checks", on_each<hoist_checks, simplify>},
    {"recognise_accumulates", with_effects<recognise_accumulates>},
    {"localise_scratch", with_effects<localise_scratch>},
    {"remove_dead_stores", with_effects<remove_dead_stores>},
    {"split_accumulates", on_each<split_accumulates, simplify>},
    {"strip_loops", on_each<strip_loops>},
    {"defer_checks", with_effects<defer>},
    {"sink_accumulates", on_each<sink_accumulates, promote_variables>},
    {"mark_reductions", on_each<mark_reductions>},
    {"place_safepoints", on_each<place_safepoints>},
    {"scope_allocations", with_effects<scope>},
});

}  // namespace

std::span<const NamedPass> named_passes() { return passes; }

}  // namespace adjoin::ir
