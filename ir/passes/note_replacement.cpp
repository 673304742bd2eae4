// Each merge gets a twin, which merges a bool in the same way.
#include "ir/passes/note_replacement.h"

#include <functional>

#include "ir/analysis/uses.h"
#include "ir/rewrite.h"

namespace adjoin::ir {

void note_replacement(Function& fn, Op& loop, const Values& unchanged) {
  ValueMap<Value*> flags;
  OpMap<Op*> selects;
  const auto flag_of = [&](const Value* v) {
    return flags[v] != nullptr ? flags[v] : fn.boolean(true);
  };
  std::vector<std::function<void()>> connections;
  for (const Value* value : unchanged) {
    if (flags[value] != nullptr) continue;
    Op& op = *value->op;
    if (op.is(Opcode::select)) {
      Op* twin = selects[&op] = fn.make_op(Opcode::select, op.location);
      flags[value] = fn.make_result(twin, TypeKind::boolean);
      connections.emplace_back([&, twin] {
        twin->operands = {op.operands[0], flag_of(op.operands[1]), flag_of(op.operands[2])};
      });
      continue;
    }
    const std::size_t k = result_position(*value);
    const std::size_t added = op.results.size();
    if (is_loop(op.code)) {
      add_carried(fn, op, fn.boolean(false));
      flags[op.carried(k)] = op.carried(added);
    } else {
      fn.make_result(&op, TypeKind::boolean);
      for (Region& region : op.regions) region.yields.push_back(fn.boolean(false));
    }
    flags[op.results[k]] = op.results[added];
    connections.emplace_back([&, k, added] {
      if (is_loop(op.code)) {
        if (&op != &loop) op.initial(added) = flag_of(op.initial(k));
        op.next(added) = flag_of(op.next(k));
      }
      for (Region& region : op.regions) {
        if (!is_loop(op.code)) region.yields[added] = flag_of(region.yields[k]);
        clear_yields_after_exit(fn, region);
      }
    });
  }
  for (const auto& connect : connections) connect();
  rebuild_all(fn, loop.body(), [&](Op& op, Builder& b) {
    b.append(&op);
    if (selects[&op] != nullptr) b.append(selects[&op]);
  });
}

}  // namespace adjoin::ir
