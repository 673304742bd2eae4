#include "ad/reload.h"

#include <algorithm>
#include <map>

#include "ad/footprint.h"
#include "ir/passes/fold_references.h"
#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

bool outlasts_function(const Primal& primal, PlaceId place) {
  const RootId root = primal.origins.places()[place].root;
  if (primal.timing == Timing::at_once || primal.module_effects.is_confined(root)) return true;
  if ((*primal.caller_may_write)[root]) return false;
  if (primal.timing == Timing::after_return) return true;
  if (primal.launch == nullptr) {
    return !primal.module_effects.is_ever_written(place) &&
           !primal.module_effects.is_volatile(place);
  }
  const Nesting& nesting = primal.launcher->nesting;
  const Op* outermost = primal.launch;
  while (nesting.loop(*outermost) != nullptr) outermost = nesting.loop(*outermost);
  return !primal.launcher->effects.is_written(place,
                                              {nesting.position(*outermost), nesting.end()}) &&
         outlasts_function(*primal.launcher, place);
}

// A snapshot copies more than was read, and another task may be writing the rest.
bool may_be_in_use(const Primal& primal, const Op& load) {
  const Effects& effects = primal.module_effects;
  if (!primal.shares(load.operands.front())) return false;
  if (primal.launch == nullptr || effects.concurrency.runs_beside_others(primal.launcher->fn)) {
    return std::ranges::any_of(primal.origins.touched(load), [&](PlaceId place) {
      return effects.is_ever_written(place) || effects.is_volatile(place);
    });
  }
  return primal.launcher->effects.is_written(load, primal.launcher->nesting.span(*primal.launch));
}

// The loads of one array in one loop that one copy would serve.
struct Group {
  Footprint footprint;
  std::vector<const Op*> loads;
};

// The footprint in the outermost loop that leaves the memory alone, and in which it is known.
std::optional<Footprint> widest_footprint(const Primal& primal, const FusionPlan& fusion,
                                          const Op& load) {
  std::optional<Footprint> best;
  for (const Op* loop = primal.nesting.loop(load); loop != nullptr;
       loop = primal.nesting.loop(*loop)) {
    if (fusion.is_fused(*loop) || primal.nesting.defines(*loop, *load.operands.front()) ||
        primal.effects.is_written_during(load, *loop)) {
      break;
    }
    if (std::optional<Footprint> found = footprint_of(primal, load, *loop)) best = std::move(found);
  }
  return best;
}

Value* size_of(Value* array, int axis, Builder& b) {
  Value* size = b.dim(array, axis);
  while (Op* op = size->defined_by(Opcode::dim)) {
    Value* simpler = fold_references(*op, b);
    if (simpler == nullptr) break;
    size = simpler;
  }
  return size;
}

// The footprint may pass the array's ends, where a loop did not run or a test kept it in.
Snapshot measure(const Group& group, Builder& b) {
  Snapshot snapshot{.scope = group.footprint.scope, .load = group.loads.front()};
  int axis = 0;
  for (const std::optional<Extent>& extent : group.footprint.axes) {
    Value* first = b.integer(0);
    Value* end = size_of(snapshot.load->operands.front(), axis++, b);
    if (extent) {
      first = b.binary(Opcode::max, extent->first.emit(b), first);
      end = b.binary(Opcode::min, (extent->last + 1).emit(b), end);
    }
    snapshot.first.push_back(first);
    snapshot.sizes.push_back(b.trip_count(first, end));
  }
  return snapshot;
}

}  // namespace

bool stays_the_same(const Primal& primal, const FusionPlan& fusion, const Op& op,
                    const std::vector<PlaceId>& places) {
  const Nesting& nesting = primal.nesting;
  Span window{nesting.position(op) + 1, nesting.end()};
  for (const Op* outer = nesting.parent(op); outer != nullptr; outer = nesting.parent(*outer)) {
    if (fusion.is_fused(*outer)) {
      window.last = nesting.span(*outer).last;
      break;
    }
    if (is_loop(outer->code)) window.first = nesting.position(*outer);
  }
  return std::ranges::all_of(places, [&](PlaceId place) {
    return !primal.effects.is_written(place, window) && outlasts_function(primal, place);
  });
}

Reloads::Reloads(const Primal& primal, const FusionPlan& fusion) {
  std::map<const Op*, std::vector<Group>> groups;
  walk(primal.fn.body, [&](const Op& op) {
    if (op.effect() != Effect::reads || !primal.is_original(op) || primal.nesting.is_doomed(op)) {
      return;
    }
    is_stable_[&op] = stays_the_same(primal, fusion, op, primal.origins.touched(op));
    if (is_stable_[&op] || op.indices().empty() || !op.result()->type.is_scalar()) return;
    if (may_be_in_use(primal, op)) return;
    const std::optional<Footprint> footprint = widest_footprint(primal, fusion, op);
    if (!footprint) return;
    std::vector<Group>& siblings = groups[footprint->scope];
    for (Group& group : siblings) {
      const Op& other = *group.loads.front();
      if (other.operands[0] == op.operands[0] && other.leaf == op.leaf &&
          absorb(group.footprint, *footprint)) {
        return group.loads.push_back(&op);
      }
    }
    siblings.push_back({*footprint, {&op}});
  });

  rebuild_all(primal.fn, primal.fn.body, [&](Op& op, Builder& b) {
    if (const auto found = groups.find(&op); found != groups.end()) {
      for (const Group& group : found->second) {
        if (!group.footprint.is_reused && group.loads.size() == 1) continue;
        const Snapshot& snapshot = snapshots_.emplace_back(measure(group, b));
        for (const Op* load : group.loads) snapshot_[load] = &snapshot;
      }
    }
    b.append(&op);
  });
}

}  // namespace adjoin::ad
