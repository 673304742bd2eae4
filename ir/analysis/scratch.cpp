#include "ir/analysis/scratch.h"

#include <algorithm>

#include "ir/analysis/independence.h"
#include "ir/analysis/prover.h"

namespace adjoin::ir {
namespace {

constexpr std::size_t max_scratch_accesses = 64;

bool is_inside(const Nesting& nesting, const Op& op, const Region* region) {
  const Op* outer = &op;
  while (outer != nullptr && nesting.region(*outer) != region) outer = nesting.parent(*outer);
  return outer != nullptr;
}

// Whether `store`, with the loops around it that have ended, has just written every element that
// `read` can touch. Both name one `alloc`.
bool store_covers(const Nesting& nesting, const LinearForms& forms, const Op& store, const Op& read,
                  Filling filling) {
  if (!store.is(Opcode::store) || store.leaf != read.leaf) return false;
  std::vector<const Op*> loops;
  const Op* top = &store;
  while (!is_inside(nesting, read, nesting.region(*top))) {
    top = nesting.parent(*top);
    if (!top->is(Opcode::for_)) return false;
    loops.push_back(top);
  }
  const Prover prover(forms);
  const Values& sizes = store.operands.front()->op->operands;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    Linear low = forms.form(store.indices()[axis]);
    Linear high = low + 1;
    const auto sweeps = [&](const Op* loop) { return low.coefficient(loop->index()) == 1; };
    if (const auto found = std::ranges::find_if(loops, sweeps); found != loops.end()) {
      const Op& loop = **found;
      high = low.with(loop.index(), forms.form(loop.high()));
      low = low.with(loop.index(), forms.form(loop.low()));
      loops.erase(found);
    }
    if (!is_fixed_in(nesting, *top, low) || !is_fixed_in(nesting, *top, high)) return false;
    // The read is in bounds, so the array's own ends will do.
    const Linear index = forms.form(read.indices()[axis]);
    const Linear size = forms.form(sizes[axis]);
    const auto reaches = [&](const Linear& past_end, const Linear& past_index,
                             bool may_fall_short) {
      return prover.is_nonnegative(past_end) ||
             (may_fall_short && prover.is_nonnegative(past_index));
    };
    const bool is_size = high.constant == 0 && high.terms.size() == 1 &&
                         high.terms.front().first->defined_by(Opcode::dim) != nullptr;
    const bool is_free = filling == Filling::as_read;
    if (!reaches(Linear() - low, index - low, is_free) ||
        !reaches(high - size, high - index - 1,
                 is_free || (filling == Filling::to_a_size && is_size))) {
      return false;
    }
  }
  return loops.empty();  // Any other might not have run at all.
}

}  // namespace

bool is_filled_before_use(const FunctionEffects& effects, const LinearForms& forms, PlaceId place,
                          const Op& scope, Filling filling) {
  const Nesting& nesting = effects.nesting;
  const Span span = nesting.span(scope);
  const auto reads = effects.readers(place, span);
  return reads.size() <= max_scratch_accesses && std::ranges::all_of(reads, [&](const Op* read) {
           const auto stores = effects.writers(place, {span.first, nesting.position(*read) - 1});
           return std::ranges::any_of(stores.last(std::min(stores.size(), max_scratch_accesses)),
                                      [&](const Op* store) {
                                        return store_covers(nesting, forms, *store, *read, filling);
                                      });
         });
}

}  // namespace adjoin::ir
