// Where in a function each place is read and written, so that "is this memory written between here
// and there?" is a binary search. Code that can only fail is left out, since nothing runs after it;
// so a pass must leave such code alone.
//
// In a program without races, another task's write can only show after a *barrier*: a lock, a wait
// or an atomic that is not relaxed. So a barrier counts as a write of every *volatile* place, one
// that another task, or another of the host's threads, may write.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "ir/analysis/concurrency.h"
#include "ir/analysis/nesting.h"
#include "ir/analysis/origins.h"

namespace adjoin::ir {

// What a call of a function can do to memory that outlives it.
struct Summary {
  std::set<PlaceId> reads;
  std::set<PlaceId> writes;
  bool runs_unseen_code = false;
  bool ties_memory = false;  // see ties.h
  bool has_barrier = false;
  bool is_ordered = false;  // its reverse has to take turns with other tasks
};

class FunctionEffects;

// A snapshot of a module in core form.
class Effects {
 public:
  Effects(const Module& module, const Boundary& boundary);
  Effects(const Effects&) = delete;
  Effects& operator=(const Effects&) = delete;
  ~Effects();

  const Origins origins;
  const Concurrency concurrency;

  [[nodiscard]] const FunctionEffects& in(const Function& fn) const { return *functions_.at(&fn); }
  [[nodiscard]] const Summary& summary(const Op& call) const;
  // Whether any code in the module can write it.
  [[nodiscard]] bool is_ever_written(PlaceId place) const { return is_written_[place]; }
  [[nodiscard]] bool is_volatile(PlaceId place) const { return is_volatile_[place]; }
  [[nodiscard]] bool writes_world() const { return writes_world_; }
  // Whether a root is an array that is only loaded from and stored to, by the name that `alloc`
  // gave.
  [[nodiscard]] bool is_confined(RootId root) const { return is_confined_[root]; }
  // Whether two indices of an array in this root can name one element, through a stride of zero.
  [[nodiscard]] bool may_repeat_elements(RootId root) const { return may_repeat_[root]; }
  // Whether two parameters of a parallel loop's chunk or of a segment, which have a root in common,
  // never refer to the same memory.
  [[nodiscard]] bool are_distinct_parameters(const Value* a, const Value* b) const;

 private:
  void find_confined();
  void find_repeating();
  void summarise();
  void find_volatile(const Boundary& boundary);
  void compare_chunk_parameters();
  void compare_segment_parameters();

  const Module& module_;
  std::vector<bool> is_written_;
  std::vector<bool> is_volatile_;
  std::vector<bool> is_confined_;
  std::vector<bool> may_repeat_;
  bool writes_world_ = false;
  std::map<const Function*, Summary> summaries_;
  std::map<std::pair<const Value*, const Value*>, bool> are_distinct_;
  std::map<const Function*, std::unique_ptr<FunctionEffects>> functions_;
};

class FunctionEffects {
 public:
  FunctionEffects(const Effects& module, Function& fn);

  const Nesting nesting;

  // The accesses and calls within `span` that can write or read a place. An accumulate does both.
  [[nodiscard]] std::span<const Op* const> writers(PlaceId place, Span span) const;
  [[nodiscard]] std::span<const Op* const> readers(PlaceId place, Span span) const;
  [[nodiscard]] bool is_written(PlaceId place, Span span) const;

  // Whether what `access` touches can be written within `span`.
  [[nodiscard]] bool is_written(const Op& access, Span span) const;
  // The same during one run of `scope`, which is outside the definition of the accessed reference.
  // Here two buffers that a loop swaps are told apart.
  [[nodiscard]] bool is_written_during(const Op& access, const Op& scope) const;
  // Whether two accesses in one run of `scope` can touch the same array or object.
  [[nodiscard]] bool may_share(const Op& access, const Op& other, const Op& scope) const;
  // Whether two references that are both visible at some point differ there.
  [[nodiscard]] bool are_distinct(const Value* a, const Value* b) const;
  // The positions that can run after `from` and before the next `to`, which it dominates.
  [[nodiscard]] Span between(const Op& from, const Op& to) const;

 private:
  using Ops = std::vector<const Op*>;
  using Pairs = std::set<std::pair<const Value*, const Value*>>;

  [[nodiscard]] std::span<const Op* const> within(const Ops& ops, Span span) const;
  [[nodiscard]] bool is_written_by_others(PlaceId place, Span span) const;
  bool are_distinct(const Value* a, const Value* b, Pairs& assumed) const;

  const Effects& module_;
  const Origins& origins_;
  std::unordered_map<PlaceId, Ops> writers_;
  std::unordered_map<PlaceId, Ops> readers_;
  Ops unseen_;
  Ops barriers_;
};

}  // namespace adjoin::ir
