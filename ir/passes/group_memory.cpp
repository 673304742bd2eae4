#include "ir/passes/group_memory.h"

#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

constexpr double unknown_count = 32;

class ByteEstimate {
 public:
  ByteEstimate(const Nesting& nesting, const Op& loop, Builder& b)
      : nesting_(nesting), loop_(loop), b_(b) {}

  // What is on the tape is kept for each run of a region, and an `alloc` only for the current one.
  Value* of(const Region& region, Opcode kind) {
    Value* total = nullptr;
    for (const Op* op : region.ops) {
      if (op->is(kind)) {
        Value* bytes = real(op->result()->type.element().size());
        for (Value* size : op->operands) {
          if (size->type.is_integer()) bytes = b_.mul(bytes, count(size));
        }
        total = sum(total, bytes);
      } else if (op->is(Opcode::push) && kind == Opcode::reserve) {
        total = sum(total, real(8 * (std::ssize(op->operands) - 1)));
      }
      for (const Region& inner : op->regions) {
        Value* bytes = inner.ends_in_exit() ? nullptr : of(inner, kind);
        if (bytes != nullptr && kind == Opcode::reserve && is_loop(op->code)) {
          bytes = b_.mul(bytes, iterations(*op));
        }
        total = sum(total, bytes);
      }
    }
    return total;
  }

  Value* sum(Value* x, Value* y) {
    return x != nullptr && y != nullptr ? b_.add(x, y) : x != nullptr ? x : y;
  }

  Value* count(Value* number) {
    return is_known(number) ? b_.convert(number, TypeKind::f64) : real(unknown_count);
  }

 private:
  Value* real(double number) { return b_.function().real(number); }
  [[nodiscard]] bool is_known(const Value* value) const { return !nesting_.defines(loop_, *value); }

  Value* iterations(const Op& inner) {
    if (!inner.is(Opcode::for_) || !is_known(inner.high())) return real(unknown_count);
    return !is_known(inner.low())
               ? count(inner.high())
               : b_.convert(b_.trip_count(inner.low(), inner.high()), TypeKind::f64);
  }

  const Nesting& nesting_;
  const Op& loop_;
  Builder& b_;
};

}  // namespace

// The checks of the loads have not been made yet, so the copy keeps within the array by itself.
void pack_row(Function& fn, Op& loop, const Row& row, Lockstep& lockstep) {
  std::vector<Op*> start;
  const Op& first = *row.loads.front();
  Builder b(fn, start, first.location);
  Value* array = first.operands.front();
  Value* zero = b.integer(0);
  Value* length =
      b.binary(Opcode::max, b.binary(Opcode::min, row.end, b.dim(array, row.axis)), zero);
  Values operands = first.operands;
  for (std::size_t axis = 0; axis < first.indices().size(); ++axis) {
    if (axis == row.axis) continue;
    Value* size = b.dim(array, static_cast<int>(axis));
    length = b.select(b.binary(Opcode::gt, size, zero), length, zero);
    Value*& index = operands[1 + axis];
    const bool varies = index == loop.index();
    Value* exists = b.binary(Opcode::lt, index, size, Flag::unsigned_);
    index = b.select(exists, index, zero);
    if (varies) lockstep.spreads[exists] = lockstep.spreads[index] = Spread::varying;
  }
  Value* copy =
      b.op(Opcode::alloc, {length}, {dense_array(first.result()->type, 1)}, Flag::scoped)->result();
  Op* copying = b.make_for(zero, length);
  Builder inside = b.in(copying->body());
  operands[1 + row.axis] = copying->index();
  Value* element = inside.copy(first, operands)->result();
  inside.store(copy, Values{copying->index()}, element);
  lockstep.spreads[copy] = Spread::own;
  lockstep.spreads[element] = Spread::varying;

  for (Op* load : row.loads) {
    load->operands = {copy, load->indices()[row.axis]};
    load->alias_class = 0;
  }
  loop.body().ops.insert(loop.body().ops.begin(), start.begin(), start.end());
}

Value* estimate_own_bytes(const Nesting& nesting, const Op& loop, const std::vector<Row>& rows,
                          Builder& b) {
  ByteEstimate estimate(nesting, loop, b);
  Value* total = estimate.of(loop.body(), Opcode::alloc);
  total = estimate.sum(total, estimate.of(loop.body(), Opcode::reserve));
  for (const Row& row : rows) {
    Value* element = b.function().real(row.loads.front()->result()->type.size());
    total = estimate.sum(total, b.mul(estimate.count(row.end), element));
  }
  return total;
}

}  // namespace adjoin::ir
