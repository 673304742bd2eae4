#include "ad/dependence.h"

#include <algorithm>
#include <set>

#include "ir/analysis/prover.h"
#include "ir/rewrite.h"
#include "ir/ties.h"

namespace adjoin::ad {

using namespace ir;

namespace {

constexpr std::size_t max_accesses = 64;

bool is_inside(const Nesting& nesting, const Op& op, const Region* region) {
  const Op* outer = &op;
  while (outer != nullptr && nesting.region(*outer) != region) outer = nesting.parent(*outer);
  return outer != nullptr;
}

// Whether `store`, with the loops around it that have ended, has just written every element that
// `read` can touch. Both name one `alloc`.
bool covers(const Primal& primal, const Op& store, const Op& read) {
  const Nesting& nesting = primal.nesting;
  if (!store.is(Opcode::store) || store.leaf != read.leaf) return false;
  std::vector<const Op*> loops;
  const Op* top = &store;
  while (!is_inside(nesting, read, nesting.region(*top))) {
    top = nesting.parent(*top);
    if (!top->is(Opcode::for_)) return false;
    loops.push_back(top);
  }
  const Prover prover(primal.forms);
  const Values& sizes = store.operands.front()->op->operands;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    Linear low = primal.forms.form(store.indices()[axis]);
    Linear high = low + 1;
    const auto sweeps = [&](const Op* loop) { return low.coefficient(loop->index()) == 1; };
    if (const auto found = std::ranges::find_if(loops, sweeps); found != loops.end()) {
      const Op& loop = **found;
      high = low.with(loop.index(), primal.forms.form(loop.high()));
      low = low.with(loop.index(), primal.forms.form(loop.low()));
      loops.erase(found);
    }
    if (!primal.is_fixed_in(*top, low) || !primal.is_fixed_in(*top, high)) return false;
    // The read is in bounds, so the array's own ends will do.
    const Linear index = primal.forms.form(read.indices()[axis]);
    const Linear size = primal.forms.form(sizes[axis]);
    if (!prover.is_nonnegative(Linear() - low) && !prover.is_nonnegative(index - low)) return false;
    if (!prover.is_nonnegative(high - size) && !prover.is_nonnegative(high - index - 1))
      return false;
  }
  return loops.empty();  // Any other might not have run at all.
}

bool is_scratch(const Primal& primal, PlaceId place, const Op& op) {
  const RootId root = primal.origins.places()[place].root;
  const Op* allocation = primal.origins.roots()[root].allocation;
  if (!primal.module_effects.is_confined(root)) return false;
  if (primal.nesting.contains(op, *allocation)) return true;
  const Span span = primal.nesting.span(op);
  if (!primal.effects.readers(place, {span.last + 1, primal.nesting.end()}).empty()) return false;
  const auto reads = primal.effects.readers(place, span);
  return reads.size() <= max_accesses && std::ranges::all_of(reads, [&](const Op* read) {
           const auto stores =
               primal.effects.writers(place, {span.first, primal.nesting.position(*read) - 1});
           return std::ranges::any_of(
               stores.last(std::min(stores.size(), max_accesses)),
               [&](const Op* store) { return covers(primal, *store, *read); });
         });
}

// Whether two accesses to one array meet only within an iteration.
bool moves_in_step(const Primal& primal, const Op& loop, const Op& a, const Op& b) {
  if (a.operands.front() != b.operands.front() || primal.nesting.defines(loop, *a.operands[0])) {
    return false;
  }
  for (std::size_t axis = 0; axis < a.indices().size(); ++axis) {
    const Linear index = primal.forms.form(a.indices()[axis]);
    if (index.coefficient(loop.index()) != 0 && index == primal.forms.form(b.indices()[axis]) &&
        primal.is_fixed_in(loop, index.with(loop.index(), Linear()))) {
      return true;
    }
  }
  return false;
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
  if (!is_plain || accesses.size() > max_accesses) return false;
  for (const Op* write : accesses) {
    if (write->effect() != Effect::writes) continue;
    for (const Op* other : accesses) {
      if (write->is(Opcode::accumulate) && other->is(Opcode::accumulate)) continue;
      if (!primal.effects.may_share(*write, *other, loop)) continue;
      // An argument in the world may overlap itself, through a stride of zero.
      const bool may_repeat = primal.origins.of(write->operands.front()).front() == world;
      if (may_repeat || !moves_in_step(primal, loop, *write, *other)) return false;
    }
  }
  return true;
}

}  // namespace adjoin::ad
