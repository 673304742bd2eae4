#include "ir/analysis/uses.h"

#include <algorithm>
#include <unordered_set>

#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// Keeps the work linear when thousands of loops add into one total.
constexpr std::size_t max_sum_length = 512;

void add_uses(Region& region, Op* owner, Doomed doomed, ValueMap<std::vector<Use>>& uses) {
  if (doomed == Doomed::ignored && owner != nullptr && region.ends_in_exit()) return;
  for (Op* op : region.ops) {
    for (std::size_t k = 0; k < op->operands.size(); ++k) {
      uses[op->operands[k]].push_back({op, nullptr, k});
    }
    for (Region& inner : op->regions) add_uses(inner, op, doomed, uses);
  }
  for (std::size_t k = 0; k < region.yields.size(); ++k) {
    uses[region.yields[k]].push_back({owner, &region, k});
  }
}

class SumTracer {
 public:
  explicit SumTracer(const ValueMap<std::vector<Use>>& uses) : uses_(uses) {}

  std::optional<RunningSum> trace(Value* start) {
    join(start);
    int other_uses = 0;
    for (std::size_t next = 0; next < members_.size();) {
      if (next > max_sum_length) return std::nullopt;
      for (const Use& use : uses_[members_[next++]]) {
        if (follow(use)) continue;
        ends_.push_back(use);
        if (use.region == nullptr && ++other_uses > 1) return std::nullopt;
      }
    }
    // A yield of a loop that the sum entered is no end.
    std::erase_if(ends_, [&](const Use& use) {
      return use.region != nullptr && use.op != nullptr && entered(use);
    });
    if (ends_.size() != 1) return std::nullopt;
    RunningSum sum{.end = ends_.front()};
    for (const Value* member : std::span(members_).subspan(1)) {
      const auto inside = [&](const Value* value) { return seen_.contains(value); };
      const Values merged = merged_values(*member);
      if (!std::ranges::all_of(merged, inside)) return std::nullopt;
      if (!merged.empty()) continue;
      if (std::ranges::all_of(member->op->operands, inside)) return std::nullopt;
      sum.additions.push_back(member->op);
    }
    return sum;
  }

 private:
  void join(Value* value) {
    if (seen_.insert(value).second) members_.push_back(value);
  }

  bool entered(const Use& yield) {
    const std::size_t extra = yield.region->yields.size() - yield.op->results.size();
    return yield.index >= extra && seen_.contains(yield.op->results[yield.index - extra]);
  }

  bool follow(const Use& use) {
    Op* op = use.op;
    if (op == nullptr) return false;
    if (use.region != nullptr) {
      // Only a branch that the sum entered from outside hands it on.
      const bool is_entered = op->is(Opcode::if_) && !starts_inside(*op);
      if (is_entered) join(op->results[use.index]);
      return is_entered;
    }
    if (is_loop(op->code)) {
      const std::size_t k = use.index - (op->operands.size() - op->results.size());
      join(op->carried(k));
      join(op->results[k]);
      return true;
    }
    const bool adds = op->is(Opcode::add) || (op->is(Opcode::sub) && use.index == 0);
    if (adds) join(op->result());
    return adds;
  }

  bool starts_inside(const Op& branch) {
    return std::ranges::any_of(branch.regions, [&](const Region& region) {
      return std::ranges::find(region.ops, members_.front()->op) != region.ops.end();
    });
  }

  const ValueMap<std::vector<Use>>& uses_;
  Values members_;
  std::unordered_set<const Value*> seen_;
  std::vector<Use> ends_;
};

}  // namespace

ValueMap<std::vector<Use>> find_uses(Function& fn, Doomed doomed) {
  ValueMap<std::vector<Use>> uses;
  add_uses(fn.body, nullptr, doomed, uses);
  return uses;
}

std::optional<RunningSum> trace_sum(const ValueMap<std::vector<Use>>& uses, Value* start) {
  if (!start->type.is_float()) return std::nullopt;
  return SumTracer(uses).trace(start);
}

std::optional<RunningSum> carried_sum(const ValueMap<std::vector<Use>>& uses, const Op& loop,
                                      std::size_t k) {
  std::optional<RunningSum> sum = trace_sum(uses, loop.carried(k));
  const std::size_t own_yield = loop.body().yields.size() - loop.results.size() + k;
  if (sum && sum->end.region == &loop.body() && sum->end.index == own_yield) return sum;
  return std::nullopt;
}

std::size_t result_position(const Value& value) {
  const Op& op = *value.op;
  const Values& list = value.kind == ValueKind::result ? op.results : op.body().arguments;
  return op.results.size() - static_cast<std::size_t>(list.end() - std::ranges::find(list, &value));
}

Values free_values(const Region& body) {
  std::unordered_set<const Value*> known(body.arguments.begin(), body.arguments.end());
  Values used;
  walk(body, [&](const Op& op) {
    known.insert(op.results.begin(), op.results.end());
    extend(used, op.operands);
    for (const Region& inner : op.regions) {
      known.insert(inner.arguments.begin(), inner.arguments.end());
      extend(used, inner.yields);
    }
  });
  extend(used, body.yields);
  std::erase_if(used,
                [&](Value* value) { return value->is_constant() || !known.insert(value).second; });
  return used;
}

Values merged_values(const Value& value) {
  const Op* op = value.op;
  if (op == nullptr) return {};
  if (op->is(Opcode::select)) return {op->operands[1], op->operands[2]};
  if (op->regions.empty() || (op->is(Opcode::for_) && &value == op->index())) return {};
  const std::size_t k = result_position(value);
  if (k == op->results.size()) return {};  // A pass has just removed it.
  if (is_loop(op->code)) return {op->initial(k), op->next(k)};
  Values merged;
  for (const Region& region : op->regions) {
    if (!region.ends_in_exit()) merged.push_back(region.yields[k]);
  }
  return merged;
}

}  // namespace adjoin::ir
