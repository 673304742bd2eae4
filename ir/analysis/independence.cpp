#include "ir/analysis/independence.h"

#include <algorithm>

namespace adjoin::ir {
namespace {

constexpr std::size_t max_compared = 160;

}  // namespace

bool is_fixed_in(const Nesting& nesting, const Op& scope, const Linear& form) {
  return std::ranges::none_of(
      form.terms, [&](const Linear::Term& term) { return nesting.defines(scope, *term.first); });
}

bool Independence::are_apart(const Op& loop, const Op& write, const Op& other) const {
  if (!effects_.may_share(write, other, loop)) return true;
  const Value* array = write.operands.front();
  if (array != other.operands.front() || effects_.nesting.defines(loop, *array)) return false;
  const auto may_repeat = [&](RootId root) { return module_.may_repeat_elements(root); };
  if (std::ranges::any_of(module_.origins.of(array), may_repeat)) return false;
  for (std::size_t axis = 0; axis < write.indices().size(); ++axis) {
    const Linear index = forms_.form(write.indices()[axis]);
    const Linear gap = index - forms_.form(other.indices()[axis]);
    const Wide step = index.coefficient(loop.index());
    // Either they move on together, or the gap is one that no number of steps can close.
    const bool never_meet =
        step == 0 ? gap.constant != 0 : gap.constant == 0 || gap.constant % step != 0;
    if (gap.is_constant() && never_meet &&
        is_fixed_in(effects_.nesting, loop, index.with(loop.index(), Linear()))) {
      return true;
    }
  }
  return false;
}

bool Independence::are_apart(const Op& loop, const std::vector<const Op*>& accesses,
                             Sums sums) const {
  if (accesses.size() > max_compared) return false;
  return std::ranges::all_of(accesses, [&](const Op* write) {
    return write->effect() != Effect::writes || std::ranges::all_of(accesses, [&](const Op* other) {
             const bool both_add = write->is(Opcode::accumulate) && other->is(Opcode::accumulate);
             return (both_add && sums == Sums::commute) || are_apart(loop, *write, *other);
           });
  });
}

bool outlives_failure(const Origins& origins, const Op& access) {
  return access.effect() == Effect::writes &&
         std::ranges::any_of(origins.of(access.operands.front()), [&](RootId id) {
           const Root& root = origins.roots()[id];
           return root.allocation != nullptr ? root.is_visible && root.is_stored : !root.is_shadow;
         });
}

}  // namespace adjoin::ir
