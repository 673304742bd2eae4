#include "ir/analysis/vector_safety.h"

#include <algorithm>
#include <utility>

namespace adjoin::ir {

// Jamming `a[i + j] += x` would make each j wait for the one before. So would `a[i, j] += x` with
// `a[i + 1, j + 1] += y`, and LLVM has been told that they do not.
bool VectorSafety::survives_jamming(const Op& loop, const Lockstep& lockstep,
                                    const Loops& independent) const {
  bool keeps = true;
  std::vector<const Op*> sums;
  walk_live(loop.body(), [&](const Op& op) {
    const Op* inner = nesting_.loop(op);
    if (!op.is(Opcode::accumulate) || !independent.contains(inner) || inner == &loop ||
        lockstep.spread(op.operands.front()) == Spread::own) {
      return;
    }
    keeps &= std::ranges::none_of(op.indices(), [&](Value* index) {
      return !lockstep.is_uniform(index) && nesting_.defines(*inner, *index);
    });
    for (const Op* earlier : sums) {
      keeps &= nesting_.loop(*earlier) != inner || can_jam_sums(loop, *earlier, op, lockstep);
    }
    sums.push_back(&op);
  });
  return keeps;
}

// Whether all the copies of two sums are as independent as one copy of each.
bool VectorSafety::can_jam_sums(const Op& loop, const Op& a, const Op& b,
                                const Lockstep& lockstep) const {
  const Op& inner = *nesting_.loop(a);
  if (!effects_.in(fn_).may_share(a, b, inner)) return true;
  if (lockstep.are_uniform(a.indices()) && lockstep.are_uniform(b.indices())) return true;
  // The inner loop is independent, so they name one array.
  for (std::size_t axis = 0; axis < a.indices().size(); ++axis) {
    // An index that any loop in a tile could move would not keep them apart.
    if (differ_on(a, b, axis) && is_fixed_in(nesting_, loop, forms_.form(a.indices()[axis]))) {
      return true;
    }
  }
  const auto unit = static_cast<std::size_t>(a.operands.front()->type.unit_axis());
  return is_contiguous(inner, a) && is_contiguous(inner, b) &&
         forms_.form(a.indices()[unit]) == forms_.form(b.indices()[unit]);
}

bool VectorSafety::differ_on(const Op& a, const Op& b, std::size_t axis) const {
  const Linear gap = forms_.form(a.indices()[axis]) - forms_.form(b.indices()[axis]);
  return gap.is_constant() && gap.constant != 0;
}

// Whether each iteration touches the number next to the last one's.
bool VectorSafety::is_contiguous(const Op& loop, const Op& access) const {
  const Type& array = access.operands.front()->type;
  if (array.unit_axis() == no_axis || !array.element().is_scalar()) return false;
  for (std::size_t axis = 0; axis < access.indices().size(); ++axis) {
    const Linear index = forms_.form(access.indices()[axis]);
    const Wide step = index.coefficient(loop.index());
    const Linear rest = index.with(loop.index(), Linear());
    const bool is_unit = std::cmp_equal(axis, array.unit_axis());
    if (step * step != (is_unit ? 1 : 0) || !is_fixed_in(nesting_, loop, rest)) return false;
  }
  return true;
}

// In an independent loop LLVM looks for no dependence, not even within one iteration, when it
// brings strided accesses together. So none of those may follow a write of its element.
bool VectorSafety::may_swap_wrongly(const Op& loop, const Op& first, const Op& later) const {
  if (!stores(first) || !effects_.in(fn_).may_share(first, later, loop)) return false;
  for (std::size_t axis = 0; axis < first.indices().size(); ++axis) {
    if (differ_on(first, later, axis)) return false;
  }
  return !is_contiguous(loop, first) || !is_contiguous(loop, later);
}

bool VectorSafety::is_independent(const Op& loop) const {
  std::vector<const Op*> accesses;
  bool is_plain = true;
  walk(loop.body(), [&](const Op& op) {
    is_plain &= (op.effect() <= Effect::writes || op.is(Opcode::if_)) && !op.has(Flag::shared) &&
                std::ranges::all_of(op.results, [](const Value* v) { return v->type.is_scalar(); });
    if (!is_access(op)) return;
    is_plain &= moved_value(op)->type.is_scalar();
    accesses.push_back(&op);
  });
  if (!is_plain || !independence_.are_apart(loop, accesses, Independence::Sums::conflict)) {
    return false;
  }
  for (std::size_t k = 0; k < accesses.size(); ++k) {
    const auto swaps = [&](const Op* first) {
      return may_swap_wrongly(loop, *first, *accesses[k]);
    };
    if (std::ranges::any_of(std::span(accesses).first(k), swaps)) return false;
  }
  return true;
}

}  // namespace adjoin::ir
