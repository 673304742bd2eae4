#include "ir/analysis/prover.h"

#include <algorithm>
#include <ranges>

namespace adjoin::ir {
namespace {

constexpr int max_proof_depth = 5;
constexpr int max_steps = 80;
constexpr std::size_t max_facts_tried = 8;
// Each step multiplies coefficients; this keeps five of them far inside 128 bits.
constexpr Wide max_multiplier = 256;

Wide magnitude(Wide x) { return x < 0 ? -x : x; }

}  // namespace

void Prover::assume_nonnegative(const Linear& form) {
  for (const auto& [atom, factor] : form.terms) {
    facts_[atom].push_back(form);
    filed_.push_back(atom);
  }
}

void Prover::forget_since(std::size_t mark) {
  for (; filed_.size() > mark; filed_.pop_back()) facts_[filed_.back()].pop_back();
}

void Prover::assume_entered(const Op& counted_loop) {
  assume_nonnegative(forms_.form(counted_loop.high()) - forms_.form(counted_loop.low()) - 1);
}

void Prover::assume(Value* condition, bool truth) {
  std::vector<std::pair<Value*, bool>> pending{{condition, truth}};
  for (int steps = 0; !pending.empty() && steps < max_steps; ++steps) {
    const auto [value, holds] = pending.back();
    pending.pop_back();
    const Op* op = value->kind == ValueKind::result ? value->op : nullptr;
    if (op == nullptr) continue;
    if (op->is(Opcode::not_) || op->is(holds ? Opcode::and_ : Opcode::or_)) {
      for (Value* part : op->operands) pending.emplace_back(part, holds != op->is(Opcode::not_));
    }
    if (!is_comparison(op->code) || !op->operands[0]->type.is(TypeKind::i64)) continue;
    const Linear a = forms_.form(op->operands[0]);
    const Linear b = forms_.form(op->operands[1]);
    if (op->has(Flag::unsigned_)) {
      if (!op->is(Opcode::lt) || !holds || !is_nonnegative(b)) continue;
      assume_nonnegative(a);
    }
    if (op->is(Opcode::eq) || op->is(Opcode::ne)) {
      if (holds == op->is(Opcode::eq)) {
        assume_nonnegative(a - b);
        assume_nonnegative(b - a);
      } else if (is_nonnegative(a - b)) {
        assume_nonnegative(a - b - 1);
      } else if (is_nonnegative(b - a)) {
        assume_nonnegative(b - a - 1);
      }
      continue;
    }
    const bool is_less = (op->is(Opcode::lt) || op->is(Opcode::le)) == holds;
    const bool is_strict = (op->is(Opcode::lt) || op->is(Opcode::gt)) == holds;
    assume_nonnegative((is_less ? b - a : a - b) - (is_strict ? 1 : 0));
  }
}

std::vector<Linear> Prover::facts_about(Value* atom, bool wants_lower_bound) const {
  std::vector<Linear> facts;
  const Linear self = Linear::atom(atom);
  if (const Op* op = atom->op) {
    const auto operand = [&](std::size_t k) { return forms_.form(op->operands[k]); };
    if (op->is(Opcode::for_) && atom == op->index()) {
      facts.push_back(wants_lower_bound ? self - operand(0) : operand(1) - self - 1);
    } else if (op->is(Opcode::max)) {
      facts = {self - operand(0), self - operand(1)};
    } else if (op->is(Opcode::min)) {
      facts = {operand(0) - self, operand(1) - self};
    } else if (op->is(Opcode::floordiv) && op->operands[1]->is_constant() &&
               op->operands[1]->integer > 0 && op->operands[1]->integer <= max_multiplier) {
      const Wide divisor = op->operands[1]->integer;
      const Linear remainder = operand(0).plus(self, -divisor);
      facts = {remainder, Linear(divisor - 1) - remainder};
    }
  }
  const std::vector<Linear>& told = facts_[atom];
  facts.insert(facts.end(), told.rbegin(),
               told.rbegin() + static_cast<std::ptrdiff_t>(std::min(told.size(), max_facts_tried)));
  std::erase_if(facts, [&](const Linear& fact) {
    const Wide factor = fact.coefficient(atom);
    return factor == 0 || (factor > 0) != wants_lower_bound || magnitude(factor) > max_multiplier;
  });
  return facts;
}

bool Prover::prove(const Linear& form, int depth, int& fuel) const {
  if (--fuel < 0) return false;
  if (forms_.interval(form).least >= 0) return true;
  if (depth == max_proof_depth) return false;
  // Later atoms first: their bounds are in terms of earlier ones.
  for (const auto& [atom, factor] : std::views::reverse(form.terms)) {
    if (fuel <= 0) break;
    if (magnitude(factor) > max_multiplier) continue;
    const auto holds_with = [&, atom = atom](const Linear& bound) {
      return prove(form.with(atom, bound), depth + 1, fuel);
    };
    for (const Linear& fact : facts_about(atom, factor > 0)) {
      // In integers, k * form > -k is as good as form >= 0.
      const Wide k = magnitude(fact.coefficient(atom));
      const Linear rest = Linear(k - 1).plus(form, k).plus(fact, -magnitude(factor));
      if (prove(rest, depth + 1, fuel)) return true;
    }
    if (const Op* choice = atom->defined_by(factor > 0 ? Opcode::min : Opcode::max)) {
      if (holds_with(forms_.form(choice->operands[0])) &&
          holds_with(forms_.form(choice->operands[1]))) {
        return true;
      }
    }
    if (const Op* modulo = atom->defined_by(Opcode::floormod)) {
      const Linear last = forms_.form(modulo->operands[1]) - 1;
      if (prove(last, depth + 1, fuel) && holds_with(factor > 0 ? Linear() : last)) {
        return true;
      }
    }
  }
  return false;
}

bool Prover::is_nonnegative(const Linear& form) const {
  int fuel = max_steps;
  return prove(form, 0, fuel);
}

}  // namespace adjoin::ir
