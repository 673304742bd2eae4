// The *chain* is every value that is the carried one, combined with terms that do not depend on it.
#include "ir/analysis/reductions.h"

#include <algorithm>
#include <unordered_set>

namespace adjoin::ir {
namespace {

// If `select` keeps `running` unless another value is beyond it, whether that is a max or a min.
std::optional<Opcode> extremum(const Op& select, const Value* running) {
  if (!select.is(Opcode::select)) return std::nullopt;
  const Value* condition = select.operands[0];
  const Op* test = condition->kind == ValueKind::result ? condition->op : nullptr;
  if (test == nullptr || test->code < Opcode::lt || test->code > Opcode::ge ||
      test->has(Flag::unsigned_) ||
      (running != select.operands[1] && running != select.operands[2]) ||
      !std::ranges::is_permutation(test->operands, std::span(select.operands).subspan(1))) {
    return std::nullopt;
  }
  const bool first_is_greater = test->code >= Opcode::gt;
  return first_is_greater == (test->operands[0] == select.operands[1]) ? Opcode::max : Opcode::min;
}

// Whether, in such a `select`, a tie replaces the running value.
bool tie_replaces(const Op& select, const Value* running) {
  const Op& test = *select.operands[0]->op;
  return (test.is(Opcode::le) || test.is(Opcode::ge)) == (running == select.operands[2]);
}

class ChainTracer {
 public:
  ChainTracer(const ValueMap<std::vector<Use>>& uses, const Op& loop, std::size_t k)
      : uses_(uses), loop_(loop), k_(k) {}

  Reduction trace() {
    if (uses_[loop_.carried(k_)].empty()) return {};
    join(loop_.carried(k_));
    for (std::size_t next = 0; next < members_.size();) {
      const Value* member = members_[next++];
      for (const Use& use : uses_[member]) {
        if (!follow(*member, use)) return {.obstacle = use.op};
      }
    }
    const auto is_member = [&](const Value* value) { return seen_.contains(value); };
    if (!found_.code && is_member(loop_.next(k_))) return {.unchanged = members_};
    for (const Value* member : std::span(members_).subspan(1)) {
      const bool is_link = links_.contains(member->op);
      if (is_link ? std::ranges::count_if(member->op->operands, is_member) != 1
                  : !std::ranges::all_of(merged_values(*member), is_member)) {
        return {.obstacle = member->op};
      }
    }
    if (is_member(loop_.next(k_)) && found_.code) return found_;
    return {.obstacle = members_.size() > 1 ? members_.back()->op : &loop_};
  }

 private:
  void join(Value* value) {
    if (seen_.insert(value).second) members_.push_back(value);
  }

  bool link(const Op& op, Opcode code, bool is_reversed) {
    if (!found_.code) found_.is_reversed = is_reversed;
    if (found_.code.value_or(code) != code) return false;
    found_.code = code;
    links_.insert(&op);
    join(op.result());
    return true;
  }

  bool follow_yield(const Use& use) {
    if (use.op == &loop_) return use.index == k_;
    const std::size_t conditions = use.region->yields.size() - use.op->results.size();
    if (use.index < conditions) return false;
    join(use.op->results[use.index - conditions]);
    if (is_loop(use.op->code)) join(use.op->carried(use.index - conditions));
    return true;
  }

  bool follow(const Value& member, const Use& use) {
    const Op& op = *use.op;
    if (use.region != nullptr) return follow_yield(use);
    if (is_loop(op.code)) {
      const std::size_t bounds = op.operands.size() - op.results.size();
      if (use.index < bounds) return false;
      join(op.carried(use.index - bounds));
      join(op.results[use.index - bounds]);
      return true;
    }
    if (is_comparison(op.code)) {
      return std::ranges::all_of(uses_[op.result()], [&](const Use& user) {
        return user.region == nullptr && extremum(*user.op, &member).has_value();
      });
    }
    if (const std::optional<Opcode> code = extremum(op, &member)) {
      return link(op, *code, tie_replaces(op, &member));
    }
    switch (op.code) {
      case Opcode::select:
        join(op.result());
        return use.index != 0;
      case Opcode::sub:
        return use.index == 0 && link(op, Opcode::add, false);
      case Opcode::add:
      case Opcode::mul:
      case Opcode::min:
      case Opcode::max:
      case Opcode::and_:
      case Opcode::or_:
      case Opcode::xor_:
        return link(op, op.code, use.index == 1);
      default:
        found_.is_checked = true;
        return is_overflow_test(op.code);
    }
  }

  const ValueMap<std::vector<Use>>& uses_;
  const Op& loop_;
  std::size_t k_;
  Values members_;
  std::unordered_set<const Value*> seen_;
  std::unordered_set<const Op*> links_;  // the operations that bring in a term
  Reduction found_;
};

}  // namespace

Reduction find_reduction(const ValueMap<std::vector<Use>>& uses, const Op& loop, std::size_t k) {
  return ChainTracer(uses, loop, k).trace();
}

}  // namespace adjoin::ir
