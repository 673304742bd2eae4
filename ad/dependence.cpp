#include "ad/dependence.h"

#include <algorithm>
#include <set>

#include "ir/analysis/independence.h"
#include "ir/analysis/scratch.h"
#include "ir/rewrite.h"
#include "ir/ties.h"

namespace adjoin::ad {

using namespace ir;

namespace {

bool is_scratch(const Primal& primal, PlaceId place, const Op& op) {
  const RootId root = primal.origins.places()[place].root;
  const Op* allocation = primal.origins.roots()[root].allocation;
  if (!primal.module_effects.is_confined(root)) return false;
  if (primal.nesting.contains(op, *allocation)) return true;
  const Span span = primal.nesting.span(op);
  if (!primal.effects.readers(place, {span.last + 1, primal.nesting.end()}).empty()) return false;
  return is_filled_before_use(primal.effects, primal.forms, place, op, Filling::as_read);
}

}  // namespace

bool keeps_derivatives_to_itself(const Primal& primal, Op& op, int end) {
  std::set<PlaceId> read;
  std::set<PlaceId> written;
  bool dispatches = false;
  walk(op, [&](const Op& inner) {
    if (!primal.is_original(inner) || primal.nesting.is_doomed(inner)) return;
    dispatches |= inner.is(Opcode::dynamic) || takes_turns(inner) || ties_memory(inner);
    for_each_kernel_place(primal.origins, inner, [&](PlaceId place, Role role) {
      (is_written(role) ? written : read).insert(place);
    });
    if (has_callee(inner.code)) {
      const Summary& summary = primal.module_effects.summary(inner);
      read.insert(summary.reads.begin(), summary.reads.end());
      written.insert(summary.writes.begin(), summary.writes.end());
      dispatches |= summary.runs_unseen_code || summary.is_ordered || summary.ties_memory;
    } else if (is_access_or_atomic(inner)) {
      const std::vector<PlaceId>& places = primal.origins.touched(inner);
      (stores(inner) ? written : read).insert(places.begin(), places.end());
    }
  });
  const Span later{primal.nesting.span(op).last + 1, end};
  const auto is_final = [&](PlaceId place) {
    return !primal.activity.is_active(place) || !primal.effects.is_written(place, later);
  };
  const auto is_private = [&](PlaceId place) {
    return !primal.activity.is_active(place) || is_scratch(primal, place, op);
  };
  return !dispatches && std::ranges::all_of(read, is_final) &&
         std::ranges::all_of(written, is_private);
}

bool has_independent_iterations(const Primal& primal, const Op& loop) {
  for (std::size_t k = 0; k < loop.results.size(); ++k) {
    if (primal.carries_active(loop, k) && !carried_sum(primal.uses, loop, k)) return false;
  }
  std::vector<const Op*> accesses;
  bool is_plain = true;
  walk(loop.body(), [&](const Op& op) {
    if (!primal.is_original(op) || primal.nesting.is_doomed(op)) return;
    is_plain &= !has_callee(op.code) && !op.is(Opcode::dynamic) && !takes_turns(op) &&
                !is_atomic(op.code) && !op.is(Opcode::kernel) && op.effect() != Effect::allocates;
    if (is_access(op) && primal.activity.touches_active(op)) accesses.push_back(&op);
  });
  return is_plain && Independence(primal.module_effects, primal.fn, primal.forms)
                         .are_apart(loop, accesses, Independence::Sums::commute);
}

}  // namespace adjoin::ad
