#include "ir/analysis/rows.h"

#include <algorithm>
#include <optional>

namespace adjoin::ir {
namespace {

constexpr std::size_t most_rows = 8;

// The inner loop whose index this is, if it runs from about 0 to an end that is known outside.
const Op* sweep_of(const Nesting& nesting, const Op& loop, const Value* index) {
  const Op* inner = index->kind == ValueKind::argument ? index->op : nullptr;
  const bool sweeps = inner != nullptr && inner->is(Opcode::for_) && inner->index() == index &&
                      (inner->low()->is_constant(0) || inner->low()->is_constant(1)) &&
                      !nesting.defines(loop, *inner->high());
  return sweeps ? inner : nullptr;
}

std::optional<Row> row_of(const Nesting& nesting, const Op& loop, Op& load) {
  std::optional<Row> row;
  for (std::size_t axis = 0; axis < load.indices().size(); ++axis) {
    const Value* index = load.indices()[axis];
    if (index == loop.index() || !nesting.defines(loop, *index)) continue;
    const Op* sweep = sweep_of(nesting, loop, index);
    if (sweep == nullptr || row) return std::nullopt;
    row = {.loads = {&load}, .axis = axis, .end = sweep->high()};
  }
  const bool is_own = std::ranges::count(load.indices(), loop.index()) != 0;
  const bool is_across = row && load.operands.front()->type.unit_axis() != no_axis &&
                         load.indices()[load.operands.front()->type.unit_axis()] == loop.index();
  return is_own && !is_across ? row : std::nullopt;
}

bool is_same_row(const Row& a, const Row& b) {
  Values operands = b.loads.front()->operands;
  if (a.axis != b.axis || a.end != b.end) return false;
  operands[1 + a.axis] = a.loads.front()->operands[1 + a.axis];
  return operands == a.loads.front()->operands;
}

}  // namespace

std::vector<Row> find_rows(const Effects& effects, const Function& fn, const Op& loop) {
  const FunctionEffects& own = effects.in(fn);
  // A row is copied whether or not its iteration reads it, so no other task may be writing it.
  const auto is_quiet = [&](PlaceId place) {
    return !effects.is_volatile(place) && !own.is_written(place, own.nesting.span(loop)) &&
           !(effects.concurrency.runs_beside_others(fn) && effects.is_ever_written(place));
  };
  std::vector<Row> rows;
  walk(loop.body(), [&](Op& op) {
    if (!op.is(Opcode::load) || own.nesting.is_doomed(op) ||
        !op.operands.front()->type.element().is_float() ||
        own.nesting.defines(loop, *op.operands.front()) ||
        !std::ranges::all_of(effects.origins.touched(op), is_quiet)) {
      return;
    }
    const std::optional<Row> row = row_of(own.nesting, loop, op);
    if (!row) return;
    const auto same =
        std::ranges::find_if(rows, [&](const Row& r) { return is_same_row(r, *row); });
    if (same != rows.end()) {
      same->loads.push_back(&op);
    } else if (rows.size() < most_rows) {
      rows.push_back(*row);
    }
  });
  std::erase_if(rows, [&](const Row& row) {
    return row.loads.size() == 1 &&
           own.nesting.loop(*own.nesting.loop(*row.loads.front())) == &loop;
  });
  return rows;
}

}  // namespace adjoin::ir
