#include "ad/footprint.h"

#include <algorithm>

#include "ir/analysis/independence.h"

namespace adjoin::ad {

using namespace ir;

namespace {

constexpr Wide max_stride = 4;
constexpr Wide max_shift = 16;

// Replaces the indices of `loops`, innermost first, by their bounds; and counts a use of each.
std::optional<Extent> extent_of(const Primal& primal, Value* index, const Op& scope,
                                const std::vector<const Op*>& loops, std::vector<int>& uses) {
  Extent extent{primal.forms.form(index), primal.forms.form(index)};
  for (std::size_t k = 0; k < loops.size(); ++k) {
    const Op& loop = *loops[k];
    if (!loop.is(Opcode::for_)) continue;
    const Wide in_first = extent.first.coefficient(loop.index());
    const Wide in_last = extent.last.coefficient(loop.index());
    if (in_first == 0 && in_last == 0) continue;
    if (std::max({in_first, -in_first, in_last, -in_last}) > max_stride) return std::nullopt;
    ++uses[k];
    const Linear low = primal.forms.form(loop.low());
    const Linear high = primal.forms.form(loop.high()) - 1;
    extent = {extent.first.with(loop.index(), in_first > 0 ? low : high),
              extent.last.with(loop.index(), in_last > 0 ? high : low)};
  }
  if (!is_fixed_in(primal.nesting, scope, extent.first) ||
      !is_fixed_in(primal.nesting, scope, extent.last)) {
    return {};
  }
  return extent;
}

}  // namespace

std::optional<Footprint> footprint_of(const Primal& primal, const Op& load, const Op& scope) {
  const Nesting& nesting = primal.nesting;
  std::vector<const Op*> loops;
  bool may_skip_loop = false;
  for (const Op* outer = &load; outer != &scope;) {
    outer = nesting.parent(*outer);
    if (is_loop(outer->code)) loops.push_back(outer);
    may_skip_loop |= outer->is(Opcode::if_) && !loops.empty();
  }

  Footprint footprint{.scope = &scope};
  std::vector<int> uses(loops.size());
  std::size_t long_axes = 0;
  bool is_tight = true;
  for (Value* index : load.indices()) {
    const auto& extent = footprint.axes.emplace_back(extent_of(primal, index, scope, loops, uses));
    is_tight &= extent.has_value();
    long_axes += !extent || extent->first != extent->last ? 1 : 0;
  }
  is_tight &= std::ranges::max(uses) <= 1 && (!may_skip_loop || long_axes <= 1);
  footprint.is_reused = loops.size() > long_axes;
  if (is_tight) return footprint;

  // A copy that is made once in a call can be loose, if the alternative is a tape for a loop nest.
  const bool runs_once = primal.timing != Timing::after_callers && nesting.loop(scope) == nullptr;
  footprint.is_reused = true;
  return runs_once && loops.size() >= 2 ? std::optional(footprint) : std::nullopt;
}

bool absorb(Footprint& into, const Footprint& other) {
  Footprint both = into;
  for (std::size_t axis = 0; axis < both.axes.size(); ++axis) {
    std::optional<Extent>& own = both.axes[axis];
    const std::optional<Extent>& added = other.axes[axis];
    if (!own || !added) {
      own.reset();
      continue;
    }
    const Linear before = own->first - added->first;
    const Linear beyond = added->last - own->last;
    for (const Linear& gap : {before, beyond}) {
      if (!gap.is_constant() || gap.constant > max_shift || gap.constant < -max_shift) return false;
    }
    if (before.constant > 0) own->first = added->first;
    if (beyond.constant > 0) own->last = added->last;
  }
  both.is_reused |= other.is_reused;
  into = std::move(both);
  return true;
}

}  // namespace adjoin::ad
