// Which values of a differentiated module differ between the lanes of a batch.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/analysis/origins.h"

namespace adjoin::ad {

// Whether it asks about a reference what every lane would answer alike.
bool asks_of_structure(const ir::Op& op);

class WideValues {
 public:
  // `sources` are the entries' shadows and seeds, and `sinks` the shadows that they return. Throws
  // Fault::unsupported.
  WideValues(const ir::Module& module, const ir::Boundary& boundary, const ir::Values& sources,
             const ir::Values& sinks);

  [[nodiscard]] bool operator()(const ir::Value* value) const { return wide_.contains(value); }
  // Of the values that `push` and `pop` move, or at position 0 the array of a `reserve`.
  [[nodiscard]] bool in_slot(std::int64_t slot, std::size_t position) const;
  // Whether an operation that only computes, reads or writes must run once for each lane.
  [[nodiscard]] bool repeats(const ir::Op& op) const;

 private:
  using Slot = std::pair<std::int64_t, std::size_t>;

  void connect(const ir::Op& op);
  void mark(const ir::Value* value);
  void spread();
  void widen_targets(const ir::Op& op);
  void widen_sources(const ir::Value* reference, const ir::Op* write, bool is_target);
  void check_control(const ir::Op& op) const;
  [[noreturn]] void refuse(const ir::Op* op, const char* what) const;

  const ir::Module& module_;
  std::unordered_map<const ir::Value*, std::vector<const ir::Value*>> successors_;
  // Of a reference: those that it may be, or be a view of.
  std::unordered_map<const ir::Value*, std::vector<const ir::Value*>> same_as_;
  std::set<std::pair<const ir::Value*, bool>> traced_;
  std::vector<std::pair<const ir::Value*, const ir::Op*>> written_;  // that must prove to be wide
  std::map<Slot, ir::Value> slots_;  // each stands for what passes through it
  std::unordered_set<const ir::Value*> wide_;
  std::vector<const ir::Value*> pending_;
};

}  // namespace adjoin::ad
