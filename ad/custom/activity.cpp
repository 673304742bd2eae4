// The part of the activity analysis that concerns custom rules. A rule's code is not looked into:
// all that it is given may flow to all that it gives or writes.
#include "ad/activity.h"

#include <map>
#include <set>

#include "ir/ties.h"

namespace adjoin::ad {

using namespace ir;

namespace {

std::vector<bool> reached_from(std::span<Value* const> values, const Module& module,
                               const Origins& origins) {
  std::vector<bool> reached(origins.roots().size());
  for (const Value* value : values) {
    if (module.is_differentiable(value->type)) origins.mark_reachable(origins.of(value), reached);
  }
  return reached;
}

// The roots that a function, or any that it calls, can write.
std::vector<bool> written_by(const std::string& name, const Module& module,
                             const Origins& origins) {
  std::vector<bool> is_written(origins.roots().size());
  std::set<std::string> seen{name};
  for (std::vector<std::string> pending{name}; !pending.empty();) {
    const Function& fn = *module.find(pending.back());
    pending.pop_back();
    walk(fn.body, [&](const Op& op) {
      if (names_function(op) && !is_tie(op) && seen.insert(op.symbol).second) {
        pending.push_back(op.symbol);
      }
      if (writes_world(op)) is_written[world] = true;
      for_each_kernel_place(origins, op, [&](PlaceId place, Role role) {
        if (ir::is_written(role)) is_written[origins.places()[place].root] = true;
      });
      if (op.effect() != Effect::writes && !writes_foreign(op)) return;
      for (const PlaceId place : origins.touched(op)) {
        is_written[origins.places()[place].root] = true;
      }
    });
  }
  return is_written;
}

}  // namespace

std::vector<std::size_t> ActivityAnalysis::connect_ties() {
  std::map<std::string, std::vector<bool>> writes;
  std::vector<std::size_t> hubs;
  for (const auto& [tie, call] : ties_) {
    std::vector<bool>& is_written = writes[call->symbol];
    if (is_written.empty()) is_written = written_by(call->symbol, module_, origins_);
    const std::size_t hub = hubs.emplace_back(nodes_.size());
    nodes_.emplace_back();
    for (const Value* argument : tied_arguments(*tie)) {
      if (argument->type.is_float() && !argument->is_constant()) connect(node(argument), hub);
    }
    for (const Value* result : tie->results) {
      if (result->type.is_float()) connect(hub, node(result));
    }
    const std::vector<bool> given = reached_from(tied_arguments(*tie), module_, origins_);
    const std::vector<bool> made = reached_from(tie->results, module_, origins_);
    for (PlaceId place = 0; place < origins_.places().size(); ++place) {
      const RootId root = origins_.places()[place].root;
      if (given[root]) connect(place, hub);
      if (made[root] || (given[root] && is_written[root])) connect(hub, place);
    }
  }
  return hubs;
}

void ActivityAnalysis::show_shadows_to_rules() {
  for (const auto& [tie, call] : ties_) {
    Values shown = tie->results;
    shown.insert(shown.end(), tied_arguments(*tie).begin(), tied_arguments(*tie).end());
    const std::vector<bool> reached = reached_from(shown, module_, origins_);
    for (RootId root = 0; root < reached.size(); ++root) {
      if (reached[root]) is_visible_[root] = true;
    }
    if (reached[world]) world_has_nulls_ = false;
  }
}

}  // namespace adjoin::ad
