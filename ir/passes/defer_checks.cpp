#include <bit>
#include <limits>

#include "ir/analysis/independence.h"
#include "ir/analysis/steps.h"
#include "ir/clone.h"
#include "ir/passes/vectorise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

constexpr std::size_t max_deferred_accesses = 64;

// No index was proved in bounds by such a test, so it is safe to run on after it has failed.
bool tests_floats(const Value* condition, int depth = 0) {
  const Op* op = condition->kind == ValueKind::result ? condition->op : nullptr;
  if (op == nullptr || depth > 4) return false;
  if (is_comparison(op->code)) return op->operands.front()->type.is_float();
  return op->code >= Opcode::and_ && op->code <= Opcode::not_ &&
         std::ranges::all_of(op->operands,
                             [&](const Value* part) { return tests_floats(part, depth + 1); });
}

// The loop's checks, or none if anything else in it keeps it from vectorising.
std::vector<Op*> deferrable_checks(const Op& loop) {
  std::vector<Op*> checks;
  bool is_plain = !loop.has(Flag::cold) && !loop.has(Flag::down);
  walk(loop.body(), [&](Op& op) {
    if (op.is(Opcode::check) && op.operands.size() == 1 && tests_floats(op.operands.front())) {
      checks.push_back(&op);
    } else {
      is_plain &= op.effect() <= Effect::writes || op.effect() == Effect::nested;
    }
  });
  return is_plain ? checks : std::vector<Op*>();
}

// Appends the loop without its checks, and gives whether any would have failed.
Value* note_failures(Op& loop, Builder& b) {
  Value* failed = b.var(b.function().boolean(false));
  rebuild_all(b.function(), loop.body(), [&](Op& op, Builder& inside) {
    if (!op.is(Opcode::check)) return inside.append(&op);
    Value* fails = inside.unary(Opcode::not_, op.operands.front());
    inside.write(failed, inside.binary(Opcode::or_, inside.read(failed), fails));
  });
  b.append(&loop);
  return b.read(failed);
}

// The first failure has the least stamp: its iteration, and then its place in the body. An
// iteration that passes has a great one, whose place is that of no check.
void defer_several(Op& loop, const std::vector<Op*>& checks, Builder& b) {
  const auto period = static_cast<std::int64_t>(std::bit_ceil(checks.size() + 1));
  Value* passes = b.integer((std::int64_t{1} << 62) - 1);
  Value* first = b.var(b.integer(std::numeric_limits<std::int64_t>::max()));
  std::vector<Op*> start;
  Value* own = Builder(b.function(), start, loop.location).var(passes);
  std::int64_t place = 0;
  rebuild_all(b.function(), loop.body(), [&](Op& op, Builder& inside) {
    if (!op.is(Opcode::check)) return inside.append(&op);
    Value* mark = inside.select(op.operands.front(), passes, b.integer(place++));
    inside.write(own, inside.binary(Opcode::min, inside.read(own), mark));
  });
  loop.body().ops.insert(loop.body().ops.begin(), start.front());
  Builder end = b.in(loop.body());
  Value* iteration = end.mul(end.sub(loop.index(), loop.low()), b.integer(period));
  Value* stamp = end.add(iteration, end.read(own));
  end.write(first, end.binary(Opcode::min, end.read(first), stamp));
  b.append(&loop);
  Value* guilty = b.binary(Opcode::and_, b.read(first), b.integer(period - 1));
  place = 0;
  for (Op* check : checks) {
    check->operands.front() = b.binary(Opcode::ne, guilty, b.integer(place++));
    b.append(check);
  }
}

void defer(Op& loop, const std::vector<Op*>& checks, Builder& b) {
  if (checks.size() > 1) return defer_several(loop, checks, b);
  Op& check = *checks.front();
  check.operands.front() = b.unary(Opcode::not_, note_failures(loop, b));
  b.append(&check);
}

// Runs the loop without its writes, to learn whether it can run without its checks.
void rehearse(Op& loop, const std::vector<Op*>& checks, Builder& b) {
  Function& fn = b.function();
  Op* checked = Cloner(fn).clone(loop);
  checked->flags.add(Flag::cold);
  Op* rehearsal = Cloner(fn).clone(loop);
  rebuild_all(fn, rehearsal->body(), [](Op& op, Builder& inside) {
    if (op.effect() != Effect::writes) inside.append(&op);
  });
  Value* fails = note_failures(*rehearsal, b);
  for (Op* check : checks) check->operands.front() = fn.boolean(true);
  Op* choice = b.make_if(fails);
  hand_over_results(fn, loop, *choice);
  choice->regions = {{.ops = {checked}, .yields = checked->results},
                     {.ops = {&loop}, .yields = loop.results}};
}

class Deferral {
 public:
  Deferral(const Function& fn, const Effects& effects)
      : module_(effects), origins_(effects.origins), effects_(effects.in(fn)) {}

  void visit(Op& op, Builder& b) {
    std::vector<Op*> checks;
    if (is_innermost_for(op) && !effects_.nesting.is_doomed(op)) checks = deferrable_checks(op);
    if (checks.empty()) return b.append(&op);
    std::vector<const Op*> accesses;
    walk(op.body(), [&](const Op& inner) {
      if (is_access(inner)) accesses.push_back(&inner);
    });
    if (std::ranges::none_of(accesses,
                             [&](const Op* a) { return outlives_failure(origins_, *a); })) {
      defer(op, checks, b);
    } else if (accesses.size() <= max_deferred_accesses && !reads_own_writes(op, accesses)) {
      rehearse(op, checks, b);
    } else {
      b.append(&op);
    }
  }

 private:
  bool reads_own_writes(const Op& loop, const std::vector<const Op*>& accesses) {
    const std::vector<const Op*> stepping = stepping_accesses(loop);
    const auto updates_in_place = [&](const Op& read, const Op& write) {
      return std::ranges::count(stepping, &write) != 0 &&
             effects_.nesting.position(read) < effects_.nesting.position(write) &&
             std::equal(read.operands.begin(), read.operands.end(), write.operands.begin(),
                        write.operands.end() - 1) &&
             std::ranges::none_of(
                 origins_.of(read.operands.front()),
                 [&](RootId root) { return module_.may_repeat_elements(root); });
    };
    for (const Op* read : accesses) {
      for (const Op* write : accesses) {
        if (read->effect() == Effect::reads && write->effect() == Effect::writes &&
            effects_.may_share(*read, *write, loop) && !updates_in_place(*read, *write)) {
          return true;
        }
      }
    }
    return false;
  }

  const Effects& module_;
  const Origins& origins_;
  const FunctionEffects& effects_;
};

}  // namespace

void defer_checks(Function& fn, const Effects& effects) {
  Deferral deferral(fn, effects);
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) { deferral.visit(op, b); });
}

}  // namespace adjoin::ir
