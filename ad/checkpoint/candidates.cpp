#include "ad/checkpoint/candidates.h"

#include <algorithm>

#include "ir/clone.h"
#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

constexpr std::int64_t few_iterations = 64;

std::vector<const Op*> loops_of(const Module& module) {
  std::vector<const Op*> loops;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      if (is_loop(op.code)) loops.push_back(&op);
    });
  }
  return loops;
}

// Of a loop that has been differentiated. One whose sweeps were fused takes back all that it
// records.
bool grows_tape(const Op& loop, const std::unordered_set<const Op*>& older) {
  bool records = false;
  bool takes_back = false;
  walk(loop.body(), [&](const Op& op) {
    if (op.operands.empty()) return;
    const Value* first = op.operands.front();
    const bool is_added = !older.contains(&op);
    if (is_added && op.is(Opcode::store)) records |= first->defined_by(Opcode::reserve) != nullptr;
    if (!first->type.is(TypeKind::tape)) return;
    const bool pushes = op.is(Opcode::push) || op.is(Opcode::reserve);
    if (is_added) (pushes ? records : takes_back) = true;
    if (!is_added) records |= has_callee(op.code) || op.is(Opcode::dynamic);
  });
  return records && !takes_back;
}

// A loop's index, arithmetic on it, a view that moves with it, or the index of a loop whose bounds
// do.
class Moving {
 public:
  explicit Moving(const Op& loop) : values_{loop.index()} {
    walk(loop.body(), [&](const Op& op) {
      const bool follows = op.is(Opcode::add) || op.is(Opcode::sub) || op.is(Opcode::mul) ||
                           op.is(Opcode::div) || op.is(Opcode::floordiv) || op.is(Opcode::shr) ||
                           op.is(Opcode::wrap) || op.is(Opcode::pick) || op.is(Opcode::slice);
      if (follows && has_any(op.operands)) values_.insert(op.result());
      if (op.is(Opcode::for_) && (values_.contains(op.low()) || values_.contains(op.high()))) {
        values_.insert(op.index());
      }
    });
  }

  [[nodiscard]] bool moves(const Op& access) const {
    return values_.contains(access.operands.front()) || has_any(access.indices());
  }

 private:
  [[nodiscard]] bool has_any(const auto& values) const {
    return std::ranges::any_of(values, [&](const Value* value) { return values_.contains(value); });
  }

  std::unordered_set<const Value*> values_;
};

}  // namespace

Loops find_taping_loops(const Module& module, const Request& request, const Differentiate& trial) {
  Module copy = clone_module(module);
  std::unordered_set<const Op*> older;
  for (const auto& fn : copy.functions) {
    fn->is_passive = module.find(fn->name)->is_passive;
    walk(fn->body, [&](const Op& op) { older.insert(&op); });
  }
  Request asked = request;
  for (Function*& entry : asked.boundary.entries) entry = copy.find(entry->name);
  const std::vector<const Op*> originals = loops_of(module);
  const std::vector<const Op*> copies = loops_of(copy);
  trial(copy, asked);

  Loops taping;
  for (std::size_t k = 0; k < copies.size(); ++k) {
    if (grows_tape(*copies[k], older)) taping.insert(originals[k]);
  }
  return taping;
}

bool can_outrun_its_data(const Op& loop) {
  if (loop.is(Opcode::while_)) return true;
  if (loop.low()->is_constant() && loop.high()->is_constant() &&
      loop.high()->integer <= __int128{loop.low()->integer} + few_iterations) {
    return false;
  }
  // Most of the tape comes from the innermost loops. An element that stays the same in one, such as
  // a time step's forcing, does not bound it.
  const Moving outer(loop);
  bool walks_data = false;
  const auto look_in = [&](const Op& inner) {
    if (!is_loop(inner.code) || has_loop(inner.body())) return;
    const Moving own(inner.is(Opcode::for_) ? inner : loop);
    walk(inner.body(),
         [&](const Op& op) { walks_data |= is_access(op) && outer.moves(op) && own.moves(op); });
  };
  look_in(loop);
  walk(loop.body(), look_in);
  return !walks_data;
}

}  // namespace adjoin::ad
