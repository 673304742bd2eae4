// Both passes move sums that are flagged `reassoc`: nothing else in their loop sees that memory.
#include <map>
#include <unordered_set>

#include "ir/analysis/linear.h"
#include "ir/passes/vectorise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

bool can_move(const Op& op) { return op.is(Opcode::accumulate) && op.has(Flag::reassoc); }

// What a loop defines, and whether it always runs to its end.
struct LoopFacts {
  explicit LoopFacts(const Op& loop) {
    defined.insert(loop.body().arguments.begin(), loop.body().arguments.end());
    walk(loop.body(), [&](const Op& op) {
      defined.insert(op.results.begin(), op.results.end());
      const bool uses_tape = op.code >= Opcode::push && op.code <= Opcode::take;
      always_ends &= (op.effect() != Effect::opaque || uses_tape) && op.effect() != Effect::exits;
    });
  }

  std::unordered_set<const Value*> defined;
  bool always_ends = true;
};

class Splitter {
 public:
  Splitter(Op& loop, const LinearForms& forms, Builder& b)
      : loop_(loop), facts_(loop), forms_(forms), b_(b) {}

  void run() {
    std::vector<Op*> later;
    std::vector<const Op*> kept;
    for (Op* op : loop_.body().ops) {
      if (!facts_.always_ends || !can_move(*op) || !has_linear_address(*op)) continue;
      const bool conflicts =
          std::ranges::any_of(kept, [&](const Op* k) { return trails(*op, *k); });
      if (conflicts) {
        later.push_back(op);
      } else {
        kept.push_back(op);
      }
    }
    if (later.empty()) return b_.append(&loop_);

    Builder inside = b_.in(loop_.body());
    std::erase_if(loop_.body().ops, [&](Op* op) { return std::ranges::count(later, op) != 0; });
    std::map<Value*, Value*> scratch;
    for (const Op* op : later) {
      Value* term = op->operands.back();
      if (scratch.contains(term)) continue;
      Value* count = b_.trip_count(loop_.low(), loop_.high());
      scratch[term] = b_.op(Opcode::alloc, {count}, {dense_array(term->type, 1)})->result();
      inside.store(scratch[term], Values{inside.sub(loop_.index(), loop_.low())}, term);
    }
    b_.append(&loop_);
    for (const Op* op : later) add_later(*op, scratch[op->operands.back()]);
  }

 private:
  bool has_linear_address(const Op& op) {
    if (facts_.defined.contains(op.operands.front())) return false;
    return std::ranges::all_of(op.indices(), [&](Value* index) {
      return std::ranges::all_of(forms_.form(index).terms, [&](const Linear::Term& term) {
        return term.first == loop_.index() || !facts_.defined.contains(term.first);
      });
    });
  }

  // Whether `op` reaches, a few iterations apart, the elements that `other` does.
  bool trails(const Op& op, const Op& other) {
    if (op.operands[0] != other.operands[0] || op.leaf != other.leaf) return false;
    bool is_shifted = false;
    for (std::size_t axis = 0; axis < op.indices().size(); ++axis) {
      const Linear own = forms_.form(op.indices()[axis]);
      const Linear gap = own - forms_.form(other.indices()[axis]);
      const Wide step = own.coefficient(loop_.index());
      if (gap == Linear()) continue;
      if (!gap.is_constant() || step == 0 || gap.constant % step != 0) return false;
      is_shifted = true;
    }
    return is_shifted;
  }

  void add_later(const Op& op, Value* terms) {
    Op* loop = b_.make_for(loop_.low(), loop_.high());
    loop->number = loop_.number;
    Builder inside = b_.in(loop->body());
    Values operands{op.operands.front()};
    for (Value* index : op.indices()) {
      const Linear form = forms_.form(index).with(loop_.index(), Linear::atom(loop->index()));
      operands.push_back(form.emit(inside));
    }
    operands.push_back(inside.load(terms, Values{inside.sub(loop->index(), loop_.low())}));
    inside.copy(op, operands);
  }

  Op& loop_;
  LoopFacts facts_;
  const LinearForms& forms_;
  Builder& b_;
};

void sink_from(Op& loop, Builder& b) {
  const LoopFacts facts(loop);
  Function& fn = b.function();
  std::vector<Op*> sunk;
  const std::unordered_set<const Op*> unconditional(loop.body().ops.begin(), loop.body().ops.end());
  if (facts.always_ends) {
    rebuild_all(fn, loop.body(), [&](Op& op, Builder& inside) {
      const auto varies = [&](const Value* value) { return facts.defined.contains(value); };
      if (!can_move(op) || std::any_of(op.operands.begin(), op.operands.end() - 1, varies)) {
        return inside.append(&op);
      }
      Value* term = op.operands.back();
      Value* sum = op.operands.back() = b.var(fn.zero(term->type));
      inside.write(sum, inside.binary(Opcode::add, inside.read(sum), term, Flag::reassoc));
      sunk.push_back(&op);
    });
  }
  b.append(&loop);
  for (Op* op : sunk) {
    Value* sum = op->operands.back() = b.read(op->operands.back());
    op->flags.remove(Flag::reassoc);
    // If the loop added nothing, the element may not exist.
    Value* exists = unconditional.contains(op) ? b.binary(Opcode::lt, loop.low(), loop.high())
                                               : b.binary(Opcode::ne, sum, fn.zero(sum->type));
    b.when(exists, [&](Builder& some) { some.append(op); });
  }
}

}  // namespace

void split_accumulates(Function& fn) {
  const LinearForms forms(fn);
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    if (!is_innermost_for(op)) return b.append(&op);
    Splitter(op, forms, b).run();
  });
}

void sink_accumulates(Function& fn) {
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    if (!is_innermost_for(op)) return b.append(&op);
    sink_from(op, b);
  });
}

}  // namespace adjoin::ir
