// Finds what keeps a loop from being replayed on copies of its state.
#pragma once

#include <optional>
#include <string>

#include "ad/activity.h"
#include "ir/analysis/effects.h"

namespace adjoin::ad {

struct Obstacle {
  ir::LocationId location = 0;
  std::string message;  // the cause, and a way out
};

// A snapshot of a module in core form.
class Obstacles {
 public:
  Obstacles(const ir::Module& module, const ir::Boundary& boundary, const EntryActivity& leaves);

  [[nodiscard]] std::optional<Obstacle> find(const ir::Function& fn, ir::Op& loop) const;

 private:
  // How the loop comes to run an operation.
  struct Route {
    bool in_rule = false;
    bool in_task = false;

    auto operator<=>(const Route&) const = default;
  };

  [[nodiscard]] const char* object_to(const ir::Op& op, Route route) const;
  [[nodiscard]] bool borrows_shadowed_memory(const ir::Op& op) const;
  [[nodiscard]] bool changes_shared_memory(const ir::Function& fn, const ir::Op& loop) const;

  const ir::Module& module_;
  const ir::Effects effects_;
  const ActivityAnalysis activity_;
  std::vector<bool> is_given_derivatives_;  // for each root
};

// Whether it is a call whose outcome a replay is told, so that it runs only once.
bool is_recorded(const ir::Op& op);

}  // namespace adjoin::ad
