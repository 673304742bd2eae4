#include <algorithm>
#include <set>

#include "ir/analysis/extremes.h"
#include "ir/analysis/independence.h"
#include "ir/analysis/prover.h"
#include "ir/analysis/scratch.h"
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

constexpr int largest_loop = 600;  // in operations

class Localiser {
 public:
  Localiser(Function& fn, const Effects& effects)
      : fn_(fn),
        module_(effects),
        effects_(effects.in(fn)),
        forms_(fn),
        uses_(find_uses(fn, Doomed::counted)),
        independence_(effects, fn, forms_) {}

  void run() {
    visit(fn_.body);
    rebuild_all(fn_, fn_.body, [&](Op& op, Builder& b) {
      for (Op* allocation : guests_[&op]) shrink(*allocation, b);
      if (homes_[&op] == nullptr) b.append(&op);
    });
    for (Op* allocation : moved_) {
      allocation->flags.remove(Flag::zeroed);
      std::vector<Op*>& ops = homes_[allocation]->body().ops;
      ops.insert(ops.begin(), allocation);
    }
  }

 private:
  // Inner loops have the first choice.
  void visit(const Region& region) {
    if (region.ends_in_exit()) return;
    for (Op* op : region.ops) {
      for (const Region& inner : op->regions) visit(inner);
      const Span span = effects_.nesting.span(*op);
      if (op->is(Opcode::for_) && span.last - span.first <= largest_loop && has_loop(op->body())) {
        consider(*op);
      }
    }
  }

  void shrink(Op& allocation, Builder& b) {
    for (std::size_t axis = 0; Value* extent : extents_[&allocation]) {
      Value*& size = allocation.operands[axis++];
      if (extent != size) size = b.binary(Opcode::min, size, extent);
    }
  }

  // The end of a loop that sweeps this axis, if it is the size of an array and no access passes it.
  [[nodiscard]] Value* extent_used(const Op& allocation, const Op& loop, std::size_t axis) const {
    const std::vector<Use>& uses = uses_[allocation.result()];
    const Prover prover(forms_);
    for (const Use& store : uses) {
      if (!store.op->is(Opcode::store)) continue;
      const Value* index = store.op->indices()[axis];
      if (index->op == nullptr || !index->op->is(Opcode::for_) || index != index->op->index()) {
        continue;
      }
      Value* end = index->op->high();
      const auto is_below = [&](const Use& use) {
        return is_access(*use.op) &&
               prover.is_nonnegative(Linear::atom(end) - forms_.form(use.op->indices()[axis]) - 1);
      };
      if (end == allocation.operands[axis] ||
          (end->defined_by(Opcode::dim) != nullptr && !effects_.nesting.defines(loop, *end) &&
           std::ranges::all_of(uses, is_below))) {
        return end;
      }
    }
    return nullptr;
  }

  // If it is scratch, the sizes that an iteration needs.
  [[nodiscard]] std::optional<Values> scratch_extents(const Op& allocation, const Op& loop) const {
    const RootId root = module_.origins.of(allocation.result()).front();
    const auto is_inside = [&](const Use& use) {
      if (use.op == nullptr || !effects_.nesting.contains(loop, *use.op)) return false;
      // Code that can only fail was not examined. A cold copy of a loop reads what that loop does.
      const Op* around = effects_.nesting.loop(*use.op);
      return !effects_.nesting.is_doomed(*use.op) || around->has(Flag::cold);
    };
    const auto is_filled = [&](Filling filling) {
      return std::ranges::all_of(module_.origins.roots()[root].places, [&](PlaceId place) {
        return is_filled_before_use(effects_, forms_, place, loop, filling);
      });
    };
    if (!module_.is_confined(root) || !std::ranges::all_of(uses_[allocation.result()], is_inside)) {
      return std::nullopt;
    }
    if (is_filled(Filling::entire)) return allocation.operands;
    // Each iteration will zero a shadow, so the array must be no larger than what it fills.
    if (!is_filled(Filling::to_a_size)) return std::nullopt;
    Values extents;
    for (std::size_t axis = 0; axis < allocation.operands.size(); ++axis) {
      if (extents.emplace_back(extent_used(allocation, loop, axis)) == nullptr) return std::nullopt;
    }
    return extents;
  }

  void consider(Op& loop) {
    for (std::size_t k = 0; k < loop.results.size(); ++k) {
      if (loop.results[k]->type.is_float() && !carried_sum(uses_, loop, k) &&
          !find_extreme(uses_, loop, k)) {
        return;
      }
    }
    std::vector<Op*> scratch;
    std::set<const Op*> seen;
    std::vector<const Op*> others;
    bool is_plain = true;
    walk(loop.body(), [&](const Op& op) {
      is_plain &= op.effect() != Effect::opaque || op.is(Opcode::check);
      if (!is_access(op) || effects_.nesting.is_doomed(op)) return;
      Op* source = op.operands.front()->defined_by(Opcode::alloc);
      if (source != nullptr) {
        if (homes_[source] != nullptr || effects_.nesting.contains(loop, *source)) return;
        std::optional<Values> extents;
        if (seen.insert(source).second) extents = scratch_extents(*source, loop);
        if (extents) extents_[scratch.emplace_back(source)] = std::move(*extents);
      }
      if (std::ranges::count(scratch, source) == 0) others.push_back(&op);
    });
    if (!is_plain || scratch.empty() ||
        !independence_.are_apart(loop, others, Independence::Sums::commute)) {
      return;
    }
    for (Op* allocation : scratch) homes_[moved_.emplace_back(allocation)] = &loop;
    guests_[&loop] = std::move(scratch);
  }

  Function& fn_;
  const Effects& module_;
  const FunctionEffects& effects_;
  const LinearForms forms_;
  const ValueMap<std::vector<Use>> uses_;
  const Independence independence_;
  OpMap<Op*> homes_;
  OpMap<std::vector<Op*>> guests_;  // of each loop: the allocations whose home it is
  OpMap<Values> extents_;
  std::vector<Op*> moved_;
};

}  // namespace

void localise_scratch(Function& fn, const Effects& effects) { Localiser(fn, effects).run(); }

}  // namespace adjoin::ir
