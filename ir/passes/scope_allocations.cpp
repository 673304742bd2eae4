#include <algorithm>

#include "ir/passes/finish.h"

namespace adjoin::ir {
namespace {

void visit(const Region& region, const Origins& origins) {
  std::vector<RootId> yielded;
  for (const Value* value : region.yields) {
    yielded.insert(yielded.end(), origins.of(value).begin(), origins.of(value).end());
  }
  std::ranges::sort(yielded);
  // A tape that is made here is also used up here. One with a higher number is not the only one.
  const bool outlives_tape = std::ranges::any_of(
      region.ops, [](const Op* op) { return op->is(Opcode::new_tape) && op->leaf <= 0; });
  for (Op* op : region.ops) {
    for (const Region& inner : op->regions) visit(inner, origins);
    if (!op->is(Opcode::alloc) || holds_references(op->result()->type.element())) continue;
    const RootId id = origins.of(op->result()).front();
    const Root& root = origins.roots()[id];
    if (!root.is_stored && !root.is_visible && (!root.is_taped || outlives_tape) &&
        !std::ranges::binary_search(yielded, id)) {
      op->flags.add(Flag::scoped);
    }
  }
}

}  // namespace

void scope_allocations(Function& fn, const Origins& origins) { visit(fn.body, origins); }

}  // namespace adjoin::ir
