#include "ad/activity.h"

#include <algorithm>
#include <set>

#include "ir/ties.h"
#include "rules/partial.h"

namespace adjoin::ad {

using namespace ir;

ActivityAnalysis::ActivityAnalysis(const Module& module, const Origins& origins,
                                   const Function& entry, const EntryActivity& activity)
    : module_(module),
      origins_(origins),
      nodes_(origins.places().size()),
      is_given_(origins.roots().size()),
      is_visible_(origins.roots().size()),
      dispatches_(activity.is_dispatched) {
  for (const auto& fn : module.functions) {
    if (!fn->is_passive) walk(fn->body, [&](const Op& op) { add_edges(op); });
  }
  seed(entry, activity);
  show_shadows_to_rules();
  find_shadows();
}

std::size_t ActivityAnalysis::node(const Value* value) {
  const auto [entry, is_new] = value_nodes_.try_emplace(value, nodes_.size());
  if (is_new) nodes_.emplace_back();
  return entry->second;
}

const ActivityAnalysis::Node* ActivityAnalysis::find(const Value* value) const {
  const auto found = value_nodes_.find(value);
  return found == value_nodes_.end() ? nullptr : &nodes_[found->second];
}

void ActivityAnalysis::connect(std::size_t from, std::size_t to) {
  nodes_[from].successors.push_back(to);
  nodes_[to].predecessors.push_back(from);
}

void ActivityAnalysis::add_edges(const Op& op) {
  const auto flow = [&](const Value* from, const Value* to) {
    if (from->type.is_float() && !from->is_constant()) connect(node(from), node(to));
  };
  if (is_tie(op)) ties_.emplace_back(&op, passive_call_);
  if (op.has(Flag::passive)) passive_call_ = &op;
  if (!is_passive_call(op)) for_each_handover(module_, op, flow);
  if (op.is(Opcode::push) || op.is(Opcode::pop)) add_tape_edges(op);
  if (op.is(Opcode::ne) && op.has(Flag::derived)) shortcuts_.insert(&op);
  dispatches_ |= op.is(Opcode::dynamic);
  if (op.is(Opcode::kernel)) add_kernel_edges(op);
  if (is_access_or_atomic(op)) {
    if (stores(op)) writes_.push_back(&op);
    const Value* moved = moved_value(op);
    if (!moved->type.is_float()) return;
    for (const PlaceId place : origins_.touched(op)) {
      if (loads(op)) connect(place, node(op.result()));
      if (stores(op) && !moved->is_constant()) connect(node(moved), place);
    }
  } else if (op.effect() == Effect::none) {
    for (std::size_t k = 0; k < op.operands.size(); ++k) {
      if (rules::has_partial(op, k)) flow(op.operands[k], op.result());
    }
  } else if (op.is(Opcode::host)) {
    for (const Value* result : op.results) node(result);
  }
}

void ActivityAnalysis::add_tape_edges(const Op& op) {
  const bool pushes = op.is(Opcode::push);
  const auto values = pushes ? std::span(op.operands).subspan(1) : std::span(op.results);
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (!values[k]->type.is_float() || values[k]->is_constant()) continue;
    const auto [entry, is_new] = slot_nodes_.try_emplace({op.number, k}, nodes_.size());
    if (is_new) nodes_.emplace_back();
    const std::size_t own = node(values[k]);
    connect(pushes ? own : entry->second, pushes ? entry->second : own);
  }
}

void ActivityAnalysis::add_kernel_edges(const Op& op) {
  const std::size_t own = nodes_.size();
  nodes_.emplace_back();
  for_each_kernel_place(origins_, op, [&](PlaceId place, Role role) {
    if (is_differentiated(role)) connect(place, own);
    if (role != Role::updated) return;
    connect(own, place);
    if (origins_.places()[place].root == world) kernels_into_world_.push_back(own);
  });
}

void ActivityAnalysis::spread(std::vector<std::size_t> from, bool Node::* mark,
                              std::vector<std::size_t> Node::* edges) {
  while (!from.empty()) {
    Node& next = nodes_[from.back()];
    from.pop_back();
    if (std::exchange(next.*mark, true)) continue;
    from.insert(from.end(), (next.*edges).begin(), (next.*edges).end());
  }
}

void ActivityAnalysis::seed(const Function& entry, const EntryActivity& activity) {
  std::vector<std::size_t> sources;
  // A rule that runs is given exact derivatives, whatever becomes of its results.
  std::vector<std::size_t> sinks = connect_ties();
  const auto note = [&](const Values& values, const std::vector<Activity>& activities,
                        std::vector<std::size_t>& floats) {
    Roots roots;
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (activities[k] == Activity::constant || values[k]->is_constant()) continue;
      if (values[k]->type.is_float()) floats.push_back(node(values[k]));
      if (!module_.is_differentiable(values[k]->type)) continue;
      roots.insert(roots.end(), origins_.of(values[k]).begin(), origins_.of(values[k]).end());
    }
    return roots;
  };
  Roots given = note(entry.body.arguments, activity.parameters, sources);
  const Roots returned = note(entry.body.yields, activity.results, sinks);
  for (const Op* test : shortcuts_) {
    for (const Value* compared : test->operands) sinks.push_back(node(compared));
  }
  if (dispatches_) given.push_back(world);
  world_has_nulls_ = !dispatches_ && returned.empty();

  // What an argument holds on entry came with it; what is stored there later did not.
  std::set<int> given_arguments;
  for (const RootId root : given) given_arguments.insert(origins_.roots()[root].argument);
  origins_.mark_reachable(given, is_visible_);
  for (RootId id = 0; id < is_given_.size(); ++id) {
    const Root& root = origins_.roots()[id];

    is_given_[id] =
        is_visible_[id] && root.allocation == nullptr && given_arguments.contains(root.argument);
  }
  origins_.mark_reachable(returned, is_visible_);
  for (PlaceId place = 0; place < origins_.places().size(); ++place) {
    const RootId root = origins_.places()[place].root;
    if (is_given_[root]) sources.push_back(place);
    if (is_visible_[root]) sinks.push_back(place);
  }
  spread(sources, &Node::is_varied, &Node::successors);
  spread(sinks, &Node::is_useful, &Node::predecessors);
}

void ActivityAnalysis::find_shadows() {
  needs_shadow_ = is_visible_;
  std::vector<Roots> holders(needs_shadow_.size());
  Roots pending;
  for (PlaceId id = 0; id < origins_.places().size(); ++id) {
    const Place& place = origins_.places()[id];
    if (is_active(id)) needs_shadow_[place.root] = true;
    for (const RootId held : place.contents) holders[held].push_back(place.root);
  }
  for (RootId root = 0; root < needs_shadow_.size(); ++root) {
    if (needs_shadow_[root]) pending.push_back(root);
  }
  // A shadow is found through the shadow of whatever holds its primal.
  while (!pending.empty()) {
    const RootId root = pending.back();
    pending.pop_back();
    for (const RootId holder : holders[root]) {
      if (!needs_shadow_[holder]) pending.push_back(holder);
      needs_shadow_[holder] = true;
    }
  }
  // Constant parts of the world can do without shadows as long as no derivative is stored there.
  for (const std::size_t kernel : kernels_into_world_)
    world_has_nulls_ &= !nodes_[kernel].is_varied;
  for (const Op* write : writes_) {
    const Value* moved = moved_value(*write);
    const bool stores_derivative =
        has_shadow(moved) || (moved->type.is_float() && is_varied(moved));
    const Roots& targets = origins_.of(write->operands.front());
    if (stores_derivative && !targets.empty() && targets.front() == world) world_has_nulls_ = false;
  }
}

bool ActivityAnalysis::is_active(const Value* value) const {
  const Node* found = value->type.is_float() ? find(value) : nullptr;
  return found != nullptr && found->is_active();
}

bool ActivityAnalysis::touches_active(const Op& access) const {
  return moved_value(access)->type.is_float() &&
         std::ranges::any_of(origins_.touched(access), [&](PlaceId p) { return is_active(p); });
}

bool ActivityAnalysis::holds_active(const Value* array) const {
  return std::ranges::any_of(origins_.numbers(array), [&](PlaceId p) { return is_active(p); });
}

bool ActivityAnalysis::reaches(const Value* value, const std::vector<bool>& given,
                               bool Node::* mark) const {
  if (!value->type.is_reference()) return find(value) != nullptr && find(value)->*mark;
  if (!module_.is_differentiable(value->type)) return false;
  std::vector<bool> reached(given.size());
  origins_.mark_reachable(origins_.of(value), reached);
  for (RootId root = 0; root < reached.size(); ++root) {
    const auto is_marked = [&](PlaceId place) { return nodes_[place].*mark; };
    if (!reached[root]) continue;
    if (given[root] || std::ranges::any_of(origins_.roots()[root].places, is_marked)) return true;
  }
  return false;
}

bool ActivityAnalysis::is_varied(const Value* value) const {
  return reaches(value, is_given_, &Node::is_varied);
}

bool ActivityAnalysis::is_useful(const Value* value) const {
  return reaches(value, is_visible_, &Node::is_useful);
}

bool ActivityAnalysis::is_shortcut(const Op& op) const {
  return shortcuts_.contains(&op) && (is_active(op.operands[0]) || is_active(op.operands[1]));
}

bool ActivityAnalysis::has_shadow(const Value* value) const {
  return value->type.is_reference() &&
         std::ranges::any_of(origins_.of(value), [&](RootId r) { return needs_shadow_[r]; }) &&
         module_.is_differentiable(value->type);
}

bool ActivityAnalysis::shadow_may_be_null(const Value* reference) const {
  return std::ranges::any_of(origins_.of(reference), [&](RootId root) {
    return !needs_shadow_[root] || (root == world && world_has_nulls_);
  });
}

bool ActivityAnalysis::shadow_is_visible(const Value* reference) const {
  return std::ranges::any_of(origins_.of(reference), [&](RootId r) { return is_visible_[r]; });
}

bool ActivityAnalysis::needs_private_shadow(const Value* parameter) const {
  return has_shadow(parameter) && !shadow_may_be_null(parameter);
}

}  // namespace adjoin::ad
