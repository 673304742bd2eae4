// A value is *linear* if it is a + b * index, with a and b defined outside the loop. A comparison
// of such values, or a test that their sum does not overflow, holds throughout the loop if it holds
// at both ends. The test at the ends is *exact* if the loop is sure to fail when it does not hold.
// Then the copy with the checks is cold, and never has to be differentiated.
#include <array>

#include "ir/clone.h"
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

enum class Shape : std::uint8_t { invariant, linear, other };

class CheckHoisting {
 public:
  CheckHoisting(Function& fn, Op& loop, Substitution& substitution)
      : fn_(fn), loop_(loop), substitution_(substitution) {}

  // Appends the loop, or what replaces it.
  void run(Builder& b) {
    if (!survey()) return b.append(&loop_);
    Op* checked = Cloner(fn_).clone(loop_);
    Value* is_safe = test_ends(b);
    for (Op* check : checks_) check->operands.front() = fn_.boolean(true);
    if (is_exact_) {
      checked->flags.add(Flag::cold);
      b.when(b.unary(Opcode::not_, is_safe), [&](Builder& failing) {
        failing.append(checked);
        failing.op(Opcode::unreachable, {});
      });
      return b.append(&loop_);
    }
    Op* choice = b.make_if(is_safe);
    hand_over_results(fn_, loop_, *choice);
    choice->regions = {{.ops = {&loop_}, .yields = loop_.results},
                       {.ops = {checked}, .yields = checked->results}};
  }

 private:
  Shape shape(const Value* value) {
    const auto found = shapes_.find(value);
    return found == shapes_.end() ? Shape::invariant : found->second;
  }

  bool keeps_linear(Opcode code, const Values& operands) {
    const Shape a = shape(operands.front());
    const Shape b = shape(operands.back());
    if (a == Shape::other || b == Shape::other) return false;
    if (code == Opcode::wrap) return b == Shape::invariant;
    if (code == Opcode::mul) return a == Shape::invariant || b == Shape::invariant;
    return code == Opcode::add || code == Opcode::sub;
  }

  bool is_decided_at_ends(const Op& check) {
    const Value* condition = check.operands.front();
    if (shape(condition) == Shape::invariant) return true;
    if (condition->kind != ValueKind::result) return false;
    const Op* test = condition->op;
    if (test->is(Opcode::not_)) {
      test = test->operands[0]->op;
      return test != nullptr && is_overflow_test(test->code) &&
             keeps_linear(tested_by(test->code), test->operands);
    }
    if (test->code < Opcode::lt || test->code > Opcode::ge) return false;
    if (!test->has(Flag::unsigned_)) return keeps_linear(Opcode::sub, test->operands);
    // A size is never negative, so this is a test for one interval.
    return test->is(Opcode::lt) && check.number == failure::bounds &&
           keeps_linear(Opcode::wrap, test->operands);
  }

  // Finds the checks that can go. A loop that calls anything gains too little to be copied.
  bool survey() {
    for (const Value* argument : loop_.body().arguments) shapes_[argument] = Shape::other;
    shapes_[loop_.index()] = Shape::linear;
    bool is_plain = true;
    walk(loop_.body(), [&](Op& op) {
      is_plain &= op.effect() != Effect::opaque || op.is(Opcode::check);
      const bool is_linear = op.effect() == Effect::none && op.result()->type.is(TypeKind::i64) &&
                             op.operands.size() == 2 && keeps_linear(op.code, op.operands);
      for (const Value* result : op.results) {
        shapes_[result] = is_linear ? Shape::linear : Shape::other;
      }
      if (op.is(Opcode::check) && is_decided_at_ends(op)) checks_.push_back(&op);
    });
    const auto at_top = std::ranges::count_if(loop_.body().ops, [&](const Op* op) {
      return op->is(Opcode::check) && is_decided_at_ends(*op);
    });
    is_exact_ = std::cmp_equal(at_top, checks_.size());
    return is_plain && !checks_.empty();
  }

  // Computes a value of the loop's body for the first or last index.
  Value* at_end(Value* value, int end, Builder& b) {
    if (shape(value) == Shape::invariant) return value;
    if (const auto found = ends_[end].find(value); found != ends_[end].end()) return found->second;
    const Op& op = *value->op;
    Values operands;
    for (Value* operand : op.operands) operands.push_back(at_end(operand, end, b));
    if (op.is(Opcode::wrap)) {
      require(b.binary(Opcode::ge, operands[0], b.integer(0)), b);
      substitution_.replace(value, op.operands[0]);
      is_exact_ = false;
      return ends_[end][value] = operands[0];
    }
    // A value that wraps is not linear. An exact product may still do so, after a check has failed.
    if (op.code <= Opcode::mul && (op.is(Opcode::mul) || !op.has(Flag::exact))) {
      Value* wraps = b.binary(overflow_test(op.code), operands[0], operands[1]);
      require(b.unary(Opcode::not_, wraps), b);
      is_exact_ &= op.has(Flag::exact);
    }
    Op* copy = b.copy(op, operands);
    copy->flags.remove(Flag::exact);
    return ends_[end][value] = copy->result();
  }

  void require(Value* condition, Builder& b) { all_ = b.binary(Opcode::and_, all_, condition); }

  Value* test_ends(Builder& b) {
    ends_[0][loop_.index()] = loop_.low();
    ends_[1][loop_.index()] = b.sub(loop_.high(), b.integer(1));
    all_ = fn_.boolean(true);
    for (const Op* check : checks_) {
      for (const int end : {0, 1}) require(at_end(check->operands.front(), end, b), b);
    }
    return b.binary(Opcode::or_, b.binary(Opcode::ge, loop_.low(), loop_.high()), all_);
  }

  Function& fn_;
  Op& loop_;
  Substitution& substitution_;
  std::unordered_map<const Value*, Shape> shapes_;
  std::vector<Op*> checks_;
  std::array<std::unordered_map<const Value*, Value*>, 2> ends_;
  Value* all_ = nullptr;
  bool is_exact_ = true;
};

void visit(Function& fn, Region& region, Substitution& substitution) {
  rebuild(fn, region, [&](Op& op, Builder& b) {
    if (is_innermost_for(op) && !op.body().ends_in_exit()) {
      return CheckHoisting(fn, op, substitution).run(b);
    }
    for (Region& inner : op.regions) {
      if (!inner.ends_in_exit()) visit(fn, inner, substitution);
    }
    b.append(&op);
  });
}

}  // namespace

void hoist_checks(Function& fn) {
  Substitution substitution;
  visit(fn, fn.body, substitution);
  substitution.apply(fn.body);
}

}  // namespace adjoin::ir
