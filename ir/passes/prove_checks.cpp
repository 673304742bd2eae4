// A test is decided with the facts that hold where it is computed, so they hold at all of its uses.
#include "ir/analysis/prover.h"
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

class CheckProver {
 public:
  explicit CheckProver(Function& fn) : fn_(fn), prover_(forms_) {}

  void visit(Region& region) {
    rebuild(fn_, region, [&](Op& op, Builder& b) {
      substitution_.apply(op.operands);
      if (op.effect() == Effect::none && !op.operands.empty() &&
          op.operands.front()->type.is(TypeKind::i64)) {
        if (Value* known = decide(op)) return substitution_.replace(op.result(), known);
      }
      forms_.add(op);
      b.append(&op);
      visit_regions(op);
      if (op.is(Opcode::check)) prover_.assume(op.operands.front(), true);
      if (op.is(Opcode::if_) && op.body().ends_in_exit()) prover_.assume(op.operands[0], false);
    });
    substitution_.apply(region.yields);
  }

 private:
  void visit_regions(Op& op) {
    for (Region& inner : op.regions) {
      const std::size_t mark = prover_.mark();
      if (op.is(Opcode::if_)) prover_.assume(op.operands.front(), &inner == &op.body());
      if (op.is(Opcode::for_)) prover_.assume_entered(op);
      visit(inner);
      prover_.forget_since(mark);
    }
  }

  bool holds(const Linear& nonnegative) { return prover_.is_nonnegative(nonnegative); }

  bool cannot_wrap(Opcode code, Value* a, Value* b) {
    const Interval all = Interval::of(TypeKind::i64);
    if (forms_.combined_interval(code, a, b).is_within(all)) return true;
    const std::optional<Linear> result = forms_.combine(code, a, b);
    return result && holds(*result - all.least) && holds(Linear(all.most) - *result);
  }

  // Gives what the operation's result must be; or null, perhaps having simplified the operation.
  Value* decide(Op& op) {
    Value* first = op.operands.front();
    Value* second = op.operands.back();
    if (op.code <= Opcode::mul) {
      if (!op.has(Flag::exact) && cannot_wrap(op.code, first, second)) op.flags.add(Flag::exact);
      return nullptr;
    }
    if (is_overflow_test(op.code)) {
      return cannot_wrap(tested_by(op.code), first, second) ? fn_.boolean(false) : nullptr;
    }
    const Linear a = forms_.form(first);
    const Linear b = forms_.form(second);
    if (op.is(Opcode::wrap)) {
      if (holds(a)) return first;
      if (holds(Linear(-1) - a) && holds(b)) {
        op.code = Opcode::add;
        op.flags = Flag::exact;
      }
    } else if (op.is(Opcode::min) || op.is(Opcode::max)) {
      if (holds(b - a)) return op.is(Opcode::min) ? first : second;
      if (holds(a - b)) return op.is(Opcode::min) ? second : first;
    } else if (is_comparison(op.code)) {
      if (op.has(Flag::unsigned_) && !(holds(a) && holds(b))) return nullptr;
      op.flags.remove(Flag::unsigned_);
      if (const std::optional<bool> truth = compare(op.code, a - b)) return fn_.boolean(*truth);
    }
    return nullptr;
  }

  std::optional<bool> compare(Opcode code, const Linear& difference) {
    const Linear opposite = Linear() - difference;
    if (code == Opcode::eq || code == Opcode::ne) {
      if (difference == Linear()) return code == Opcode::eq;
      if (holds(difference - 1) || holds(opposite - 1)) return code == Opcode::ne;
      return std::nullopt;
    }
    const Linear& margin = code == Opcode::gt || code == Opcode::ge ? difference : opposite;
    const Linear needed = margin - (code == Opcode::lt || code == Opcode::gt ? 1 : 0);
    if (holds(needed)) return true;
    if (holds(Linear(-1) - needed)) return false;
    return std::nullopt;
  }

  Function& fn_;
  LinearForms forms_;
  Prover prover_;
  Substitution substitution_;
};

}  // namespace

void prove_checks(Function& fn) { CheckProver(fn).visit(fn.body); }

}  // namespace adjoin::ir
