#include <algorithm>
#include <map>

#include "ir/analysis/origins.h"
#include "ir/analysis/uses.h"
#include "ir/passes/lower.h"
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// One object may hold another, which is free only once the first has gone.
constexpr int max_replacements = 3;

bool replace_once(Function& fn) {
  const auto uses = find_uses(fn, Doomed::counted);
  const auto is_field_access = [](const Use& use) {
    return use.region == nullptr && use.index == 0 && is_access(*use.op);
  };
  OpMap<const Op*> parallel_loops;  // the innermost around each operation
  walk(fn.body, [&](Op& loop) {
    if (loop.has(Flag::parallel)) walk(loop, [&](const Op& op) { parallel_loops[&op] = &loop; });
  });
  OpMap<Value*> variables;  // of each get and set that is to go
  bool changed = false;
  const auto declare = [&](Op& op, Builder& b) {
    // Tasks that write one object do so under a lock, which would not guard a variable.
    const auto is_shared = [&](const Use& use) {
      return use.op->is(Opcode::set) && parallel_loops[use.op] != parallel_loops[&op];
    };
    if (!op.is(Opcode::new_) || !std::ranges::all_of(uses[op.result()], is_field_access) ||
        std::ranges::any_of(uses[op.result()], is_shared)) {
      return b.append(&op);
    }
    std::map<std::pair<std::string, int>, Value*> fields;
    for (const Use& use : uses[op.result()]) {
      Value*& variable = fields[{use.op->symbol, use.op->leaf}];
      if (variable == nullptr) variable = b.var(fn.zero(moved_value(*use.op)->type));
      variables[use.op] = variable;
    }
    changed = true;
  };
  rebuild_all(fn, fn.body, declare);
  if (!changed) return false;
  walk(fn.body, [&](Op& op) {
    if (variables[&op] == nullptr) return;
    op.code = op.is(Opcode::get) ? Opcode::read : Opcode::write;
    op.operands.front() = variables[&op];
  });
  promote_variables(fn);
  simplify(fn);
  return true;
}

}  // namespace

void replace_objects(Function& fn) {
  for (int round = 0; round < max_replacements && replace_once(fn); ++round) {
  }
}

}  // namespace adjoin::ir
