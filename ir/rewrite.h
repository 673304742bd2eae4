// What passes share: replacing values, and rebuilding a region one operation at a time.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "ir/ir.h"

namespace adjoin::ir {

// Replacements of values, applied to uses as a pass reaches them.
class Substitution {
 public:
  void replace(const Value* old, Value* with) {
    if (old != with) to_[old] = with;
  }
  void replace(const Values& old, const Values& with) {
    for (std::size_t k = 0; k < old.size(); ++k) replace(old[k], with[k]);
  }

  [[nodiscard]] Value* operator()(Value* value) const {
    while (Value* next = to_[value]) value = next;
    return value;
  }
  void apply(Values& values) const {
    for (Value*& value : values) value = (*this)(value);
  }
  void apply(Region& region) const {
    for (Op* op : region.ops) {
      apply(op->operands);
      for (Region& inner : op->regions) apply(inner);
    }
    apply(region.yields);
  }

 private:
  ValueMap<Value*> to_;
};

// Empties the region's list, and hands each operation that was in it to `visit`, with a builder
// that appends to the new list. What `visit` does not append is dropped.
template <class Visit>
void rebuild(Function& fn, Region& region, const Visit& visit) {
  Builder builder(fn, region.ops);
  for (Op* op : std::exchange(region.ops, {})) {
    builder.location = op->location;
    visit(*op, builder);
  }
}

// The same at every depth. An operation's regions are rebuilt before it is visited.
template <class Visit>
void rebuild_all(Function& fn, Region& region, const Visit& visit) {
  rebuild(fn, region, [&](Op& op, Builder& builder) {
    for (Region& inner : op.regions) rebuild_all(fn, inner, visit);
    visit(op, builder);
  });
}

inline void extend(Values& values, const Values& more) {
  values.insert(values.end(), more.begin(), more.end());
}

inline Values zeros(Function& fn, const std::vector<Type>& types) {
  Values values;
  values.reserve(types.size());
  for (const Type& type : types) values.push_back(fn.zero(type));
  return values;
}

// Keeps the rule that a region which ends in an exit yields zeros.
inline void clear_yields_after_exit(Function& fn, Region& region) {
  if (region.ends_in_exit()) region.yields = zeros(fn, types_of(region.yields));
}

// Drops the results, with their yields and carried values, for which `unwanted(k)` holds.
template <class Predicate>
void erase_results(Op& op, const Predicate& unwanted) {
  std::vector<bool> drop(op.results.size());
  for (std::size_t k = 0; k < drop.size(); ++k) drop[k] = unwanted(k);
  const auto filter = [&](Values& list) {
    const std::size_t first = list.size() - drop.size();
    std::size_t kept = first;
    for (std::size_t k = 0; k < drop.size(); ++k) {
      if (!drop[k]) list[kept++] = list[first + k];
    }
    list.resize(kept);
  };
  for (Region& region : op.regions) filter(region.yields);
  if (is_loop(op.code)) {
    filter(op.operands);
    filter(op.body().arguments);
  }
  filter(op.results);
}

// Makes the results of `from` the last ones of `to`, so that no use has to change, and gives `from`
// new ones.
inline void hand_over_results(Function& fn, Op& from, Op& to) {
  for (Value* result : std::exchange(from.results, {})) {
    fn.make_result(&from, result->type);
    result->op = &to;
    to.results.push_back(result);
  }
}

inline bool has_loop(const Region& region) {
  return std::ranges::any_of(region.ops, [](const Op* op) {
    return is_loop(op->code) || std::ranges::any_of(op->regions, has_loop);
  });
}

inline bool is_innermost_for(const Op& op) { return op.is(Opcode::for_) && !has_loop(op.body()); }

}  // namespace adjoin::ir
