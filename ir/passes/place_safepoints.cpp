#include "ir/analysis/linear.h"
#include "ir/analysis/nesting.h"
#include "ir/analysis/steps.h"
#include "ir/passes/finish.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

constexpr std::size_t deepest_counted_nest = 6;

class SafepointPlacer {
 public:
  explicit SafepointPlacer(Function& fn) : fn_(fn), nesting_(fn), forms_(fn) {}

  // A region has one safepoint, at its end, for the loops in it that have none and for `work`.
  void visit(Region& region, Value* work, LocationId location) {
    rebuild(fn_, region, [&](Op& op, Builder& b) {
      std::vector<const Op*> nest{&op};
      if (is_innermost_for(op) || (op.is(Opcode::for_) && is_one_pass(op.body(), nest))) {
        Value* count = work_of(op, b);
        work = work == nullptr ? count : b.add(work, count);
        location = op.location;
        visit_doomed(op);
      } else {
        for (Region& inner : op.regions) {
          visit(inner, is_loop(op.code) ? fn_.integer(1) : nullptr, op.location);
        }
      }
      b.append(&op);
    });
    if (work != nullptr && !region.ends_in_exit()) {
      Builder(fn_, region.ops, location).op(Opcode::safepoint, {work});
    }
  }

 private:
  void visit_doomed(Op& op) {
    for (Region& region : op.regions) {
      if (region.ends_in_exit()) {
        visit(region, nullptr, op.location);
      } else {
        for (Op* inner : region.ops) visit_doomed(*inner);
      }
    }
  }

  // Whether each loop of the nest moves the access along an axis of its own.
  [[nodiscard]] bool sweeps(const Op& access, const std::vector<const Op*>& nest) const {
    if (!is_access(access) || nesting_.defines(*nest.front(), *access.operands.front())) return {};
    return std::ranges::all_of(nest, [&](const Op* loop) {
      return std::ranges::any_of(access.indices(), [&](Value* index) {
        const Linear form = forms_.form(index);
        return form.coefficient(loop->index()) != 0 &&
               std::ranges::all_of(form.terms, [&](const Linear::Term& term) {
                 return term.first == loop->index() ||
                        !nesting_.defines(*nest.front(), *term.first);
               });
      });
    });
  }

  // Whether a nest of loops, like an innermost one, takes no more than a pass over some arrays.
  bool is_one_pass(const Region& region, std::vector<const Op*>& nest) const {
    if (region.ends_in_exit()) return true;
    if (nest.size() > deepest_counted_nest || !is_short(*nest.back())) return false;
    return std::ranges::all_of(region.ops, [&](const Op* op) {
      const auto is_inner_pass = [&](const Region& inner) { return is_one_pass(inner, nest); };
      if (op->is(Opcode::if_)) return std::ranges::all_of(op->regions, is_inner_pass);
      if (!op->is(Opcode::for_)) return op->effect() <= Effect::writes || op->is(Opcode::check);
      if (nesting_.defines(*nest.front(), *op->low()) ||
          nesting_.defines(*nest.front(), *op->high())) {
        return false;
      }
      nest.push_back(op);
      const auto is_sweep = [&](const Op* inner) { return sweeps(*inner, nest); };
      const bool passes = is_one_pass(op->body(), nest) &&
                          (!is_innermost_for(*op) || std::ranges::any_of(op->body().ops, is_sweep));
      nest.pop_back();
      return passes;
    });
  }

  // Null for none.
  Value* work_of(const Op& op, Builder& b) {
    Value* each = nullptr;
    for (const Region& region : op.regions) {
      if (region.ends_in_exit()) continue;
      for (const Op* inner : region.ops) {
        Value* more = work_of(*inner, b);
        if (more != nullptr) each = each == nullptr ? more : b.add(each, more);
      }
    }
    if (!op.is(Opcode::for_)) return each;
    Value* count = b.trip_count(op.low(), op.high());
    return each == nullptr ? count : b.mul(count, b.add(each, b.integer(1)));
  }

  Function& fn_;
  const Nesting nesting_;
  const LinearForms forms_;
};

}  // namespace

void place_safepoints(Function& fn) {
  bool calls = false;
  walk(fn.body, [&](const Op& op) { calls |= has_callee(op.code) || op.is(Opcode::dynamic); });
  // A kernel counts its own work, of which there can be too much to wait for the end of a loop.
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    b.append(&op);
    if (op.is(Opcode::kernel)) b.op(Opcode::safepoint, {fn.integer(1)});
  });
  SafepointPlacer(fn).visit(fn.body, calls ? fn.integer(1) : nullptr, fn.location);
}

}  // namespace adjoin::ir
