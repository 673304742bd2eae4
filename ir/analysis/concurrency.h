// Which functions can run beside other tasks, and which memory those tasks can share.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "ir/analysis/origins.h"

namespace adjoin::ir {

using FunctionSet = std::set<const Function*>;

// The functions that have such an operation, in themselves or in what they call or launch.
FunctionSet that_reach(const Module& module, const std::function<bool(const Op&)>& wanted);
// Those, and all that they call or launch.
FunctionSet with_callees(const Module& module, FunctionSet functions);
FunctionSet launched_functions(const Module& module);

// What an operation does to the order between tasks, by itself.
bool acquires(const Op& op);
bool releases(const Op& op);
// Whether its reverse has to wait for other tasks' reverses, or they for it.
bool takes_turns(const Op& op);
// Whether it may have to wait for another task, in either sweep.
bool may_wait(const Op& op);

// A snapshot of a module in core form.
class Concurrency {
 public:
  Concurrency(const Module& module, const Origins& origins, const Boundary& boundary);

  [[nodiscard]] bool runs_beside_others(const Function& fn) const {
    return concurrent_.contains(&fn);
  }
  [[nodiscard]] bool is_shared(RootId root) const { return is_shared_[root]; }
  [[nodiscard]] bool is_shared(const Value* reference) const;
  // Whether these accesses touch one element only if they have the same indices.
  [[nodiscard]] bool are_aligned(std::span<const Op* const> accesses) const;
  // Whether tasks can outlast the operation that starts them.
  [[nodiscard]] bool is_unstructured() const { return is_unstructured_; }
  // Whether the module's caller has tasks of its own.
  [[nodiscard]] bool has_unseen_tasks() const { return has_unseen_tasks_; }

 private:
  // How the references to a root can differ, from least to most.
  enum class Views : std::uint8_t { whole, parts, repeating };

  void find_views(const Module& module, const Boundary& boundary);

  const Origins& origins_;
  std::vector<Views> views_;
  FunctionSet concurrent_;
  std::vector<bool> is_shared_;
  bool is_unstructured_;
  bool has_unseen_tasks_;
};

}  // namespace adjoin::ir
