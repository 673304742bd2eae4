// Whether several iterations of a `for` can run in lockstep, each operation for all of them before
// the next; and what then differs between them.
//
// The iterations must meet in memory only to add to it, and carry only reductions. A branch or loop
// whose course differs between them runs *apart*: for one after another. If a check fails in any,
// the plain loop starts again from the first of them, and so raises the error that it always would.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/analysis/extremes.h"
#include "ir/analysis/independence.h"

namespace adjoin::ir {

enum class Spread : std::uint8_t {
  uniform,      // the same in each iteration
  consecutive,  // an integer that is one more in each
  varying,
  own,  // an array that each makes for itself
};

struct Lockstep {
  std::unordered_map<const Value*, Spread> spreads;  // but for those that are uniform
  std::unordered_set<const Op*> apart;
  // Each carried value is in one of these. A fold is by `add`, or by `min`, `max`, `and` or `or`.
  std::map<std::size_t, Opcode> folds;
  std::vector<Extreme> extremes;

  [[nodiscard]] Spread spread(const Value* value) const {
    const auto found = spreads.find(value);
    return found == spreads.end() ? Spread::uniform : found->second;
  }
  [[nodiscard]] bool is_uniform(const Value* value) const { return !spreads.contains(value); }
  [[nodiscard]] bool are_uniform(std::span<Value* const> values) const;
  // Whether all the iterations touch the same element.
  [[nodiscard]] bool has_one_address(const Op& access) const;
  // Whether neighbouring iterations touch neighbouring elements, if own arrays are interleaved.
  [[nodiscard]] bool is_adjacent(const Op& access) const;
};

// An `if` that only fails, as a `check` does.
inline bool is_guard(const Op& op) {
  return op.is(Opcode::if_) && op.body().ends_in_exit() && op.regions[1].ops.empty() &&
         op.results.empty();
}

inline bool can_stop(const Op& op) { return op.is(Opcode::check) || is_guard(op); }

class LockstepAnalysis {
 public:
  // `slot_uses` counts the operations on each slot of the tape, in the whole module.
  LockstepAnalysis(const Effects& effects, const Function& fn, const Independence& independence,
                   const ValueMap<std::vector<Use>>& uses,
                   const std::map<std::int64_t, int>& slot_uses);

  [[nodiscard]] std::optional<Lockstep> of(const Op& loop) const;

 private:
  bool find_reductions(const Op& loop, Lockstep& lockstep) const;
  [[nodiscard]] bool keeps_tape_to_itself(const Op& op) const;
  [[nodiscard]] bool can_start_again(const Op& loop, const std::vector<const Op*>& accesses) const;

  const Origins& origins_;
  const Nesting& nesting_;
  const Independence& independence_;
  const std::map<std::int64_t, int>& slot_uses_;
  const ValueMap<std::vector<Use>>& uses_;
};

// As `walk`, but it does not enter the regions that can only fail.
template <class Visit>
void walk_live(const Region& region, const Visit& visit) {
  for (const Op* op : region.ops) {
    visit(*op);
    for (const Region& inner : op->regions) {
      if (!inner.ends_in_exit()) walk_live(inner, visit);
    }
  }
}

}  // namespace adjoin::ir
