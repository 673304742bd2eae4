#include <algorithm>

#include "ir/passes/fold.h"
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"
#include "ir/scoped_table.h"

namespace adjoin::ir {
namespace {

constexpr int max_rounds = 6;
constexpr std::size_t max_speculated = 8;

bool is_cheap(const Op* op) {
  if (op->is(Opcode::primitive)) return op->primitive->cost == Cost::instruction;
  const bool divides = op->code >= Opcode::div && op->code <= Opcode::floormod;
  return op->effect() == Effect::none && !divides;
}

// Whether it is better to run both sides of an `if`, and select.
bool can_speculate(const Op& op) {
  const auto is_small = [](const Region& region) {
    return region.ops.size() <= max_speculated && std::ranges::all_of(region.ops, is_cheap);
  };
  return op.results.size() <= max_speculated && std::ranges::all_of(op.regions, is_small) &&
         std::ranges::all_of(op.results, [](const Value* v) { return v->type.is_scalar(); });
}

// One walk in program order. It knows, of each bool, whether a dominating test has decided it; and
// of each float, whether one has shown that it is not zero.
class Simplifier {
 public:
  explicit Simplifier(Function& fn) : fn_(fn) {}

  // Gives whether control flow changed, which is when another walk may find more.
  bool run() {
    visit(fn_.body, nullptr, false);
    if (changed_) substitution_.apply(fn_.body);
    return changed_;
  }

 private:
  void assume(Value* value, bool truth, int depth = 0) {
    if (value->is_constant() || known_[value] || depth > 8) return;
    known_[value] = truth;
    assumed_.push_back(value);
    const Op* op = value->kind == ValueKind::result ? value->op : nullptr;
    if (op == nullptr || value->type.is_float() || op->has(Flag::derived)) return;
    if (op->is(Opcode::not_) || op->is(truth ? Opcode::and_ : Opcode::or_)) {
      for (Value* part : op->operands) assume(part, truth != op->is(Opcode::not_), depth + 1);
    } else if (op->is(truth ? Opcode::ne : Opcode::eq) && op->operands[0]->type.is_float() &&
               op->operands[1]->is_constant(0)) {
      assume(op->operands[0], true, depth + 1);
    }
  }

  void resolve(Values& values) {
    for (Value*& value : values) {
      value = substitution_(value);
      if (!value->type.is(TypeKind::boolean)) continue;
      if (const std::optional<bool> truth = known_[value]) value = fn_.boolean(*truth);
    }
  }

  void visit(Region& region, Value* condition, bool truth) {
    const std::size_t table_mark = table_.mark();
    const std::size_t assumed_mark = assumed_.size();
    if (condition != nullptr) assume(condition, truth);
    visit_all(std::exchange(region.ops, {}), region);
    resolve(region.yields);
    clear_yields_after_exit(fn_, region);
    table_.forget_since(table_mark);
    for (; assumed_.size() > assumed_mark; assumed_.pop_back()) known_[assumed_.back()].reset();
  }

  void visit_all(const std::vector<Op*>& ops, Region& into) {
    for (Op* op : ops) {
      if (into.ends_in_exit()) return;
      resolve(op->operands);
      if (op->is(Opcode::if_)) {
        visit_if(*op, into);
      } else if (is_loop(op->code)) {
        visit_loop(*op, into);
      } else if (op->is(Opcode::check)) {
        visit_check(*op, into);
      } else {
        visit_plain(*op, into);
      }
    }
  }

  void visit_plain(Op& op, Region& into) {
    if (op.is(Opcode::scale) && known_[op.operands[0]]) op.code = Opcode::mul;
    std::vector<Op*> needed;
    Builder b(fn_, needed, op.location);
    Value* folded = fold(op, b);
    visit_all(needed, into);
    if (folded != nullptr) return substitution_.replace(op.result(), folded);
    if (!needed.empty()) resolve(op.operands);
    // Each `site` names a line of its own.
    if (op.effect() <= Effect::view && !op.is(Opcode::site)) {
      const OpKey key{op.code,   op.flags.bits(), op.number,        op.primitive,
                      op.symbol, op.operands,     op.result()->type};
      if (const Op* same = table_.find(key)) {
        return substitution_.replace(op.result(), same->result());
      }
      table_.set(key, &op);
    }
    into.ops.push_back(&op);
  }

  void visit_check(Op& op, Region& into) {
    Value* condition = op.operands.front();
    if (condition->is_constant(1)) return;
    if (condition->is_constant(0)) {
      op.code = Opcode::fail;
      op.operands.erase(op.operands.begin());
      changed_ = true;
    }
    into.ops.push_back(&op);
    assume(condition, true);
  }

  // Puts the contents of one of the operation's regions in its place.
  void open(const Op& op, Region& region, Region& into) {
    changed_ = true;
    visit_all(std::exchange(region.ops, {}), into);
    const std::size_t first = region.yields.size() - op.results.size();
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      substitution_.replace(op.results[k], substitution_(region.yields[first + k]));
    }
  }

  void visit_if(Op& op, Region& into) {
    Value* condition = op.operands.front();
    if (condition->is_constant())
      return open(op, op.regions[condition->is_constant(1) ? 0 : 1], into);
    for (const int side : {0, 1}) {
      const bool is_plain = side == 0 && op.results.empty() && op.regions[1].ops.empty() &&
                            !(op.body().ends_in_exit() && op.body().ops[0]->is(Opcode::fail));
      if (op.regions[side].ends_in_exit() && !is_plain) return separate_failure(op, side, into);
    }
    if (can_speculate(op)) return speculate(op, into);
    // The first side of a `linear` one may be run even if the condition is false.
    visit(op.regions[0], op.has(Flag::linear) ? nullptr : condition, true);
    visit(op.regions[1], condition, false);
    erase_results(op, [&](std::size_t k) {
      Value* yielded = op.regions[0].yields[k];
      if (yielded == op.regions[1].yields[k]) substitution_.replace(op.results[k], yielded);
      return yielded == op.regions[1].yields[k];
    });
    into.ops.push_back(&op);
    changed_ |= can_speculate(op) || op.regions[1].ends_in_exit();
    if (op.body().ends_in_exit()) assume(condition, false);
  }

  // A side that can only fail becomes a guard, and the other side plain code after it.
  void separate_failure(Op& op, int side, Region& into) {
    std::vector<Op*> guard;
    Builder b(fn_, guard, op.location);
    Value* condition = op.operands.front();
    std::vector<Op*>& failing = op.regions[side].ops;
    if (Op* fail = failing.front(); fail->is(Opcode::fail)) {
      fail->code = Opcode::check;
      fail->operands.insert(fail->operands.begin(),
                            side == 0 ? b.unary(Opcode::not_, condition) : condition);
      b.append(fail);
    } else {
      b.make_if(side == 0 ? condition : b.unary(Opcode::not_, condition))->body().ops = failing;
    }
    visit_all(guard, into);
    open(op, op.regions[1 - side], into);
  }

  void speculate(Op& op, Region& into) {
    changed_ = true;
    std::vector<Op*> ops = op.regions[0].ops;
    Builder b(fn_, ops, op.location);
    for (Op* other : op.regions[1].ops) b.append(other);
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      substitution_.replace(op.results[k], b.select(op.operands[0], op.regions[0].yields[k],
                                                    op.regions[1].yields[k]));
    }
    visit_all(ops, into);
  }

  static bool never_runs(const Op& loop) {
    if (!loop.is(Opcode::for_)) return false;
    const Value* low = loop.low();
    const Value* high = loop.high();
    return low == high ||
           (low->is_constant() && high->is_constant() && low->integer >= high->integer);
  }

  void visit_loop(Op& op, Region& into) {
    if (op.is(Opcode::while_) && op.body().yields.front()->is_constant(0)) {
      substitution_.replace(op.body().arguments, op.operands);
      return open(op, op.body(), into);
    }
    const bool is_idle = never_runs(op);
    if (!is_idle) visit(op.body(), nullptr, false);
    erase_results(op, [&](std::size_t k) {
      if (!is_idle && op.next(k) != op.carried(k) && op.next(k) != op.initial(k)) return false;
      substitution_.replace(op.carried(k), op.initial(k));
      substitution_.replace(op.results[k], op.initial(k));
      changed_ = true;
      return true;
    });
    if (!is_idle) into.ops.push_back(&op);
  }

  Function& fn_;
  Substitution substitution_;
  ScopedTable table_;
  ValueMap<std::optional<bool>> known_;
  Values assumed_;
  bool changed_ = false;
};

}  // namespace

void simplify(Function& fn) {
  for (int round = 0; round < max_rounds; ++round) {
    const bool changed = Simplifier(fn).run();
    remove_dead_code(fn);
    if (!changed) break;
  }
}

}  // namespace adjoin::ir
