#include "ir/analysis/extremes.h"

#include <algorithm>

namespace adjoin::ir {
namespace {

using Uses = ValueMap<std::vector<Use>>;

// Whether `op` gives what the loop carries on at `k`, and nothing else.
bool is_only_carried_on(const Uses& uses, const Op& op, const Op& loop, std::size_t k) {
  return op.results.size() == 1 && loop.next(k) == op.result() && uses[op.result()].size() == 1;
}

// Notes what `test` compares with the best so far.
bool read_test(const Op& test, const Value* best, Extreme& extreme) {
  if (!test.is(Opcode::gt) && !test.is(Opcode::lt)) return false;
  const bool best_is_second = test.operands[1] == best;
  extreme.candidate = test.operands[best_is_second ? 0 : 1];
  extreme.is_maximum = test.is(Opcode::gt) == best_is_second;
  extreme.wins = test.result();
  return true;
}

bool find_companions(const Uses& uses, const Op& loop, const Op& update, Extreme& extreme) {
  for (const Use& use : uses[extreme.wins]) {
    if (use.region == nullptr && use.op == &update) continue;
    if (use.region != nullptr || !use.op->is(Opcode::select) || use.index != 0) return false;
    const Value* kept = use.op->operands[2];
    if (kept->op != &loop || kept == loop.index() || !kept->type.is_scalar()) return false;
    const std::size_t k = result_position(*kept);
    if (uses[kept].size() != 1 || !is_only_carried_on(uses, *use.op, loop, k)) return false;
    extreme.companions.push_back(k);
  }
  return true;
}

}  // namespace

std::optional<Extreme> find_extreme(const Uses& uses, const Op& loop, std::size_t k) {
  const Value* best = loop.carried(k);
  const Op* update = loop.next(k)->kind == ValueKind::result ? loop.next(k)->op : nullptr;
  if (!loop.is(Opcode::for_) || !best->type.is_float() || update == nullptr ||
      !is_only_carried_on(uses, *update, loop, k)) {
    return std::nullopt;
  }
  Extreme extreme{.position = k};
  for (const Use& use : uses[best]) {
    if (use.region != nullptr) return std::nullopt;
    if (use.op == update) continue;
    if (extreme.wins != nullptr || !read_test(*use.op, best, extreme)) return std::nullopt;
  }
  if (update->is(Opcode::max) || update->is(Opcode::min)) {
    if (extreme.wins == nullptr) {
      extreme.candidate = update->operands[1];
      extreme.is_maximum = update->is(Opcode::max);
    }
    if (update->operands[0] != best || update->operands[1] != extreme.candidate ||
        extreme.is_maximum != update->is(Opcode::max)) {
      return std::nullopt;
    }
  } else if (!update->is(Opcode::select) || update->operands[0] != extreme.wins ||
             update->operands[1] != extreme.candidate || update->operands[2] != best) {
    return std::nullopt;
  }
  if (extreme.candidate == best) return std::nullopt;
  if (extreme.wins != nullptr && !find_companions(uses, loop, *update, extreme)) return {};
  return extreme;
}

}  // namespace adjoin::ir
