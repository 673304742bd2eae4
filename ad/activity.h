// Which values and which memory carry a derivative, over a whole module.
//
// A float, or a place in memory, is *varied* if it can depend on an input that is differentiated,
// *useful* if an output that is differentiated can depend on it, and *active* if both. Each is one
// search of the data-flow graph.
//
// A reference has a shadow if any memory that it can point to needs one. Where it can also point to
// memory that does not, the shadow is null at run time and each use tests for that. Constant memory
// that does need one, such as a scratch buffer, gets a private shadow on entry.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ad/signature.h"
#include "ir/analysis/origins.h"

namespace adjoin::ad {

// The activity of each parameter and result of the entry function, which are leaves.
struct EntryActivity {
  std::vector<Activity> parameters;
  std::vector<Activity> results;
  bool is_dispatched = false;  // it is the target of a dynamic call
};

class ActivityAnalysis {
 public:
  ActivityAnalysis(const ir::Module& module, const ir::Origins& origins, const ir::Function& entry,
                   const EntryActivity& activity);

  [[nodiscard]] bool is_active(const ir::Value* value) const;
  [[nodiscard]] bool is_active(ir::PlaceId place) const { return nodes_[place].is_active(); }
  // Whether an access moves a float to or from an active place.
  [[nodiscard]] bool touches_active(const ir::Op& access) const;
  // Of a kernel's operand: whether its elements can be active.
  [[nodiscard]] bool holds_active(const ir::Value* array) const;
  // Of a reference: whether it can reach varied memory.
  [[nodiscard]] bool is_varied(const ir::Value* value) const;
  [[nodiscard]] bool is_useful(const ir::Value* value) const;
  // Whether it is a `ne.derived` of a varied float, which must also hold if a derivative differs.
  [[nodiscard]] bool is_shortcut(const ir::Op& op) const;

  [[nodiscard]] bool has_shadow(const ir::Value* value) const;
  [[nodiscard]] bool shadow_may_be_null(const ir::Value* reference) const;
  // Whether the host may see its shadow, which must then have the primal's lengths and tags.
  [[nodiscard]] bool shadow_is_visible(const ir::Value* reference) const;
  // Of a constant parameter: whether it needs a private shadow, rather than a null one.
  [[nodiscard]] bool needs_private_shadow(const ir::Value* parameter) const;

 private:
  struct Node {
    std::vector<std::size_t> successors;
    std::vector<std::size_t> predecessors;
    bool is_varied = false;
    bool is_useful = false;

    [[nodiscard]] bool is_active() const { return is_varied && is_useful; }
  };

  // The first nodes are the places.
  std::size_t node(const ir::Value* value);
  [[nodiscard]] const Node* find(const ir::Value* value) const;
  void connect(std::size_t from, std::size_t to);
  void add_edges(const ir::Op& op);
  void add_tape_edges(const ir::Op& op);
  void add_kernel_edges(const ir::Op& op);
  void spread(std::vector<std::size_t> from, bool Node::* mark,
              std::vector<std::size_t> Node::* edges);
  void seed(const ir::Function& entry, const EntryActivity& activity);
  void find_shadows();
  // In custom/activity.cpp. The first gives a node for each tie, through which its data flows.
  std::vector<std::size_t> connect_ties();
  void show_shadows_to_rules();
  [[nodiscard]] bool reaches(const ir::Value* value, const std::vector<bool>& given,
                             bool Node::* mark) const;

  const ir::Module& module_;
  const ir::Origins& origins_;
  std::vector<Node> nodes_;
  std::unordered_map<const ir::Value*, std::size_t> value_nodes_;
  std::map<std::pair<std::int64_t, std::size_t>, std::size_t> slot_nodes_;
  std::unordered_set<const ir::Op*> shortcuts_;
  std::vector<const ir::Op*> writes_;
  // Each tie, with the call of its rule, which is the last passive one before it.
  std::vector<std::pair<const ir::Op*, const ir::Op*>> ties_;
  const ir::Op* passive_call_ = nullptr;
  std::vector<std::size_t> kernels_into_world_;  // their nodes
  // For each root.
  std::vector<bool> is_given_;    // it comes with a shadow
  std::vector<bool> is_visible_;  // its shadow reaches the caller
  std::vector<bool> needs_shadow_;
  bool dispatches_ = false;
  bool world_has_nulls_ = true;
};

}  // namespace adjoin::ad
