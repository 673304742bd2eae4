#include "ir/analysis/origins.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <set>

#include "ir/segment.h"
#include "ir/ties.h"

namespace adjoin::ir {
namespace {

// Adds `more` to `roots`, and gives those that are new.
Roots merge(Roots& roots, const Roots& more) {
  Roots added;
  std::ranges::set_difference(more, roots, std::back_inserter(added));
  if (added.empty()) return added;
  Roots all;
  std::ranges::merge(roots, added, std::back_inserter(all));
  roots = std::move(all);
  return added;
}

bool calls_unseen_code(const Module& module) {
  const auto is_reference = [](const Value* value) { return value->type.is_reference(); };
  bool found = false;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      // `host.reads` keeps nothing, so only a reference that it returns could be any at all.
      found |= writes_world(op) ||
               (op.is(Opcode::host) && std::ranges::any_of(op.results, is_reference));
    });
  }
  return found;
}

}  // namespace

// Inclusion constraints between sets of roots, solved with a worklist that passes on only what is
// new.
class Origins::Solver {
 public:
  Solver(Origins& result, const Module& module, const Boundary& boundary)
      : result_(result), module_(module), boundary_(boundary) {}

  void run() {
    result_.roots_.push_back({.is_visible = true, .is_stored = true});
    const Values& parameters = boundary_.entries.front()->body.arguments;
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      if (!parameters[k]->type.is_reference()) continue;
      add(node(parameters[k]), {route(boundary_.arguments[k], "#" + std::to_string(k))});
    }
    for (const auto& fn : module_.functions) walk(fn->body, [&](Op& op) { constrain(op); });
    for (const Function* entry : boundary_.entries) {
      for (const Value* result : entry->body.yields) flow(result, returned_);
    }
    solve();
    close_shadows();
    publish();
    publish_unseen_numbers();
    publish_host_reads();
  }

 private:
  struct Node {
    Roots roots;
    Roots fresh;  // not yet passed on
    std::vector<Node*> successors;
    std::vector<const Op*> accesses;  // that load or store references through this one
  };

  Node& node(const Value* value) { return value_nodes_[value]; }

  void add(Node& to, const Roots& roots) {
    const Roots added = merge(to.roots, roots);
    if (to.fresh.empty() && !added.empty()) pending_.push_back(&to);
    merge(to.fresh, added);
  }

  void connect(Node& from, Node& to) {
    from.successors.push_back(&to);
    add(to, from.roots);
  }

  void flow(const Value* from, Node& to) {
    if (from->type.is_reference() && !from->is_constant()) connect(node(from), to);
  }

  void flow(const Value* from, const Value* to) {
    if (to->type.is_reference()) flow(from, node(to));
  }

  RootId new_root(Root root) {
    result_.roots_.push_back(std::move(root));
    return static_cast<RootId>(result_.roots_.size() - 1);
  }

  RootId route(int argument, const std::string& last_step) {
    if (argument == no_argument || boundary_.may_overlap || result_.is_open_) return world;
    auto [entry, is_new] = routes_.try_emplace({argument, last_step});
    if (is_new)
      entry->second = new_root({.argument = argument,
                                .is_visible = true,
                                .is_shadow = argument >= boundary_.first_shadow});
    return entry->second;
  }

  // Arrays of different numbers share a key, since arguments may view one buffer as both.
  static std::string key_of(const Op& access) {
    const Type& container = access.operands.front()->type;
    const std::string leaf = "#" + std::to_string(access.leaf);
    if (container.is(TypeKind::object)) return container.layout() + " " + access.symbol + leaf;
    return moved_value(access)->type.is_reference() ? container.element().text() + leaf : "";
  }

  PlaceId place(RootId root, const Op& access) {
    const std::string key = key_of(access);
    auto [entry, is_new] = place_ids_.try_emplace({root, key}, result_.places_.size());
    if (!is_new) return entry->second;
    result_.places_.push_back({.root = root});
    result_.roots_[root].places.push_back(entry->second);
    Node& contents = place_nodes_.emplace_back();
    // In an open world even a local's contents are the world's, since they joined it when stored.
    const bool holds_outsiders = result_.roots_[root].allocation == nullptr || result_.is_open_;
    if (root == shadow_root_) {
      connect(shadows_, contents);
    } else if (moved_value(access)->type.is_reference() && holds_outsiders) {
      add(contents, {route(result_.roots_[root].argument, key)});
    }
    return entry->second;
  }

  void constrain(Op& op) {
    for_each_handover(module_, op, [&](const Value* from, const Value* to) { flow(from, to); });
    if (is_access_or_atomic(op)) return constrain_access(op);
    if (op.code >= Opcode::foreign && op.code <= Opcode::with_pullback) return constrain_rule(op);
    if (op.is(Opcode::kernel)) return kernels_.push_back(&op);
    if (is_checkpointed_call(op)) {
      for (const Value* result : op.results) flow(result, taped_);
    } else if (op.is(Opcode::spawn) || is_lock(op.code)) {
      // The runtime keeps these, perhaps for longer than their region lasts.
      for (const Value* operand : op.operands) flow(operand, stored_);
    } else if (op.is(Opcode::push)) {
      for (std::size_t k = 1; k < op.operands.size(); ++k) {
        flow(op.operands[k], slots_[{op.number, k - 1}]);
        flow(op.operands[k], taped_);
      }
    } else if (op.is(Opcode::pop)) {
      for (std::size_t k = 0; k < op.results.size(); ++k) {
        if (op.results[k]->type.is_reference())
          connect(slots_[{op.number, k}], node(op.results[k]));
      }
    } else if (op.is(Opcode::take)) {
      connect(slots_[{op.number, 0}], node(op.result()));
    } else if (op.effect() == Effect::allocates || op.is(Opcode::reserve)) {
      add(node(op.result()), {new_root({.allocation = &op})});
      if (op.is(Opcode::reserve)) flow(op.result(), slots_[{op.number, 0}]);
    } else if (op.effect() == Effect::none || op.effect() == Effect::view) {
      for (const Value* operand : op.operands) flow(operand, op.result());
    } else if (!has_callee(op.code) && !op.is(Opcode::watch) && !op.is(Opcode::hold) &&
               !op.is(Opcode::survey) && op.regions.empty()) {
      constrain_unseen(op);
    }
  }

  void constrain_access(const Op& op) {
    accesses_.push_back(&op);
    const Value* moved = moved_value(op);
    if (!moved->type.is_reference()) return;
    if (stores(op)) flow(moved, stored_);
    if (!result_.is_open_) return node(op.operands.front()).accesses.push_back(&op);
    if (loads(op)) add(node(op.result()), {world});
  }

  // The host, a dynamic call, an error's value, or a private shadow.
  void constrain_unseen(const Op& op) {
    if (op.is(Opcode::host)) host_calls_.push_back(&op);
    for (const Value* operand : op.operands) {
      flow(operand, stored_);
      flow(operand, returned_);
    }
    for (const Value* result : op.results) {
      if (!result->type.is_reference()) continue;
      // A private shadow is like one more argument, which overlaps as its primal does.
      const int argument = op.is(Opcode::private_shadow) ? private_argument(op) : no_argument;
      add(node(result), {route(argument, "#" + std::to_string(op.id))});
    }
  }

  // A foreign call, or one of the operations around a custom rule. Shadows do not exist yet, so the
  // ones that rules see have one root between them, besides those that rules make.
  void constrain_rule(const Op& op) {
    if (op.is(Opcode::foreign)) foreign_calls_.push_back(&op);
    const auto derive = [&](const Value* primal, const Value* derivative) {
      if (!primal->type.is_reference()) return;
      if (!module_.is_differentiable(primal->type)) return flow(primal, derivative);
      if (shadows_.roots.empty()) {
        if (!result_.is_open_) shadow_root_ = new_root({.is_stored = true});
        add(shadows_, {shadow_root_.value_or(world)});
      }
      connect(shadows_, node(derivative));
    };
    for (std::size_t k = 0; op.is(Opcode::derivative_of) && k < op.results.size(); ++k) {
      derive(op.operands[k], op.results[k]);
    }
    if (!is_tie(op)) return;
    has_ties_ = true;
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      flow(op.operands[k], op.results[k]);
      if (!module_.is_differentiable(op.results[k]->type)) continue;
      flow(tied_derivatives(op)[k], result_.is_open_ ? stored_ : made_shadows_);
    }
    if (!op.is(Opcode::with_pullback)) return;
    auto parameter = module_.find(op.symbol)->body.arguments.begin();
    for (const Value* shadow : tied_derivatives(op)) flow(shadow, *parameter++);
    for (const Value* argument : tied_arguments(op)) derive(argument, *parameter++);
    for (const Value* residual : tied_residuals(op)) flow(residual, *parameter++);
  }

  // A rule may be given any part of a shadow that another made.
  void close_shadows() {
    for (std::size_t known = 0; shadow_root_ && known != shadows_.roots.size(); solve()) {
      known = shadows_.roots.size();
      add(shadows_, made_shadows_.roots);
      for (const RootId root : Roots(shadows_.roots)) {
        for (const PlaceId place : result_.roots_[root].places) {
          add(shadows_, place_nodes_[place].roots);
        }
      }
    }
  }

  PlaceId numbers_of(RootId root) {
    auto [entry, is_new] = place_ids_.try_emplace({root, ""}, result_.places_.size());
    if (is_new) {
      result_.places_.push_back({.root = root});
      result_.roots_[root].places.push_back(entry->second);
    }
    return entry->second;
  }

  // C functions, kernels and rules can use memory that no access names, which needs a place all the
  // same.
  void publish_unseen_numbers() {
    for (RootId root = 0; has_ties_ && root < result_.roots_.size(); ++root) numbers_of(root);
    for (const Op* kernel : kernels_) {
      for (const Value* array : kernel->operands) {
        std::vector<PlaceId>& numbers = result_.numbers_[array] = {};
        for (const RootId root : result_.of(array)) numbers.push_back(numbers_of(root));
      }
    }
    for (const Op* call : foreign_calls_) {
      std::vector<PlaceId>& touched = result_.touched_[call];
      for (const Value* operand : call->operands) {
        for (const RootId root : result_.of(operand)) touched.push_back(numbers_of(root));
      }
    }
  }

  // The host may look at all that it can reach from its operands.
  void publish_host_reads() {
    for (const Op* call : host_calls_) {
      std::vector<bool> is_reached(result_.roots_.size());
      for (const Value* operand : call->operands) {
        result_.mark_reachable(result_.of(operand), is_reached);
      }
      std::vector<PlaceId>& touched = result_.touched_[call];
      for (RootId root = 0; root < is_reached.size(); ++root) {
        if (!is_reached[root]) continue;
        const std::vector<PlaceId>& places = result_.roots_[root].places;
        touched.insert(touched.end(), places.begin(), places.end());
      }
    }
  }

  int private_argument(const Op& op) {
    const int count = boundary_.arguments.empty() ? 0 : std::ranges::max(boundary_.arguments) + 1;
    // In a batch, each lane's is made from the last one's.
    if (const Op* last = op.operands.front()->defined_by(Opcode::private_shadow)) {
      const int argument = private_argument(*last);
      return argument == no_argument ? no_argument : count + argument;
    }
    const Values& parameters = boundary_.entries.front()->body.arguments;
    const auto found = std::ranges::find(parameters, op.operands.front());
    if (found == parameters.end()) return no_argument;
    return count + boundary_.arguments[found - parameters.begin()];
  }

  void solve() {
    while (!pending_.empty()) {
      Node& next = *pending_.front();
      pending_.pop_front();
      const Roots fresh = std::exchange(next.fresh, {});
      for (const Op* access : next.accesses) {
        for (const RootId root : fresh) {
          Node& contents = place_nodes_[place(root, *access)];
          if (loads(*access)) connect(contents, node(access->result()));
          if (stores(*access)) flow(moved_value(*access), contents);
        }
      }
      for (Node* successor : next.successors) add(*successor, fresh);
    }
  }

  // In an open world, what was stored or returned has joined it.
  [[nodiscard]] Roots final_roots(Roots roots) const {
    const auto has_joined = [&](RootId root) {
      return std::ranges::binary_search(stored_.roots, root) ||
             std::ranges::binary_search(returned_.roots, root);
    };
    if (result_.is_open_ && std::erase_if(roots, has_joined) > 0) merge(roots, {world});
    return roots;
  }

  void publish() {
    for (const auto& [value, solved] : value_nodes_) {
      result_.origins_[value] = final_roots(solved.roots);
    }
    for (const Op* access : accesses_) {
      std::vector<PlaceId>& touched = result_.touched_[access];
      for (const RootId root : result_.of(access->operands.front())) {
        touched.push_back(place(root, *access));
      }
    }
    for (std::size_t k = 0; k < place_nodes_.size(); ++k) {
      result_.places_[k].contents = final_roots(place_nodes_[k].roots);
    }
    for (const RootId root : stored_.roots) result_.roots_[root].is_stored = true;
    for (const RootId root : taped_.roots) result_.roots_[root].is_taped = true;
    Roots outside = returned_.roots;
    for (RootId root = 0; root < result_.roots_.size(); ++root) {
      if (result_.roots_[root].is_visible) outside.push_back(root);
    }
    std::vector<bool> is_visible(result_.roots_.size());
    result_.mark_reachable(outside, is_visible);
    for (RootId root = 0; root < is_visible.size(); ++root) {
      result_.roots_[root].is_visible = is_visible[root];
    }
  }

  Origins& result_;
  const Module& module_;
  const Boundary& boundary_;
  std::unordered_map<const Value*, Node> value_nodes_;
  std::deque<Node> place_nodes_;
  std::map<std::pair<std::int64_t, std::size_t>, Node> slots_;
  Node stored_;
  Node taped_;
  Node returned_;
  Node shadows_;
  Node made_shadows_;
  std::optional<RootId> shadow_root_;
  bool has_ties_ = false;
  std::vector<const Op*> foreign_calls_;
  std::vector<const Op*> host_calls_;
  std::deque<Node*> pending_;
  std::vector<const Op*> accesses_;
  std::vector<const Op*> kernels_;
  std::map<std::pair<int, std::string>, RootId> routes_;
  std::map<std::pair<RootId, std::string>, PlaceId> place_ids_;
};

Origins::Origins(const Module& module, const Boundary& boundary)
    : is_open_(boundary.is_open || calls_unseen_code(module)) {
  Solver(*this, module, boundary).run();
}

const Roots& Origins::of(const Value* reference) const {
  static const Roots none;
  const auto found = origins_.find(reference);
  return found == origins_.end() ? none : found->second;
}

const std::vector<PlaceId>& Origins::touched(const Op& access) const {
  return touched_.at(&access);
}

const std::vector<PlaceId>& Origins::numbers(const Value* array) const {
  return numbers_.at(array);
}

void Origins::mark_reachable(const Roots& from, std::vector<bool>& marks) const {
  Roots pending = from;
  while (!pending.empty()) {
    const RootId root = pending.back();
    pending.pop_back();
    if (marks[root]) continue;
    marks[root] = true;
    for (const PlaceId place : roots_[root].places) {
      pending.insert(pending.end(), places_[place].contents.begin(), places_[place].contents.end());
    }
  }
}

}  // namespace adjoin::ir
