#include "ir/passes/group_memory.h"

#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

constexpr int most_steps_to_bound = 40;

// It works in floats, which cannot wrap.
class ByteBound {
 public:
  ByteBound(const Nesting& nesting, const Op& loop, const Lockstep& lockstep, Builder& b)
      : nesting_(nesting), loop_(loop), lockstep_(lockstep), b_(b) {}

  [[nodiscard]] bool is_known() const { return is_known_; }

  Value* of_iteration(const std::vector<Row>& rows) {
    Value* total = of(loop_.body(), Opcode::alloc);
    total = sum(total, of(loop_.body(), Opcode::reserve));
    for (const Row& row : rows) {
      Value* element = real(row.loads.front()->result()->type.size());
      total = sum(total, b_.mul(count(form_of(row.end)), element));
    }
    return total;
  }

 private:
  // What is on the tape is kept for each run of a region, and an `alloc` only for the current one.
  Value* of(const Region& region, Opcode kind) {
    Value* total = nullptr;
    for (const Op* op : region.ops) {
      if (lockstep_.apart.contains(op)) continue;  // It needs no more than in the plain loop.
      if (op->is(kind)) {
        Value* bytes = real(op->result()->type.element().size());
        for (Value* size : op->operands) {
          if (size->type.is_integer()) bytes = b_.mul(bytes, count(form_of(size)));
        }
        total = sum(total, bytes);
      } else if (op->is(Opcode::push) && kind == Opcode::reserve) {
        total = sum(total, real(Wide{8} * (std::ssize(op->operands) - 1)));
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
    if (x == nullptr) return y;
    return y == nullptr ? x : b_.add(x, y);
  }

  Value* real(Wide number) { return b_.function().real(static_cast<double>(number)); }

  Value* unknown() {
    is_known_ = false;
    return real(0);
  }

  static Linear form_of(Value* value) {
    return value->is_constant() ? Linear(value->integer) : Linear::atom(value);
  }

  Value* iterations(const Op& inner) {
    return inner.is(Opcode::for_) ? count(form_of(inner.high()) - form_of(inner.low())) : unknown();
  }

  Value* count(const Linear& form) {
    steps_ = 0;
    return b_.binary(Opcode::max, most(form), real(0));
  }

  // Replaces the atoms that the loop defines, the latest first, so that those they share cancel.
  Value* most(const Linear& form) {
    Value* latest = nullptr;
    for (const auto& [atom, factor] : form.terms) {
      if (nesting_.defines(loop_, *atom) &&
          (latest == nullptr || nesting_.position(*atom->op) > nesting_.position(*latest->op))) {
        latest = atom;
      }
    }
    if (latest != nullptr) {
      return ++steps_ > most_steps_to_bound ? unknown() : most_without(form, latest);
    }
    Value* total = real(form.constant);
    for (const auto& [atom, factor] : form.terms) {
      total = b_.add(total, b_.mul(real(factor), b_.convert(atom, TypeKind::f64)));
    }
    return total;
  }

  Value* most_without(const Linear& form, Value* atom) {
    const Op& op = *atom->op;
    const Wide factor = form.coefficient(atom);
    const auto operand = [&](std::size_t k) { return form_of(op.operands[k]); };
    const auto with = [&](const Linear& other) { return most(form.with(atom, other)); };
    const auto either = [&](Opcode choice, const Linear& one, const Linear& other) {
      Value* first = with(one);
      return b_.binary(choice, first, with(other));
    };
    switch (op.code) {
      case Opcode::for_:
        if (atom != op.index()) return unknown();
        return with(factor > 0 ? operand(1) - 1 : operand(0));
      case Opcode::add:
        return with(operand(0) + operand(1));
      case Opcode::sub:
        return with(operand(0) - operand(1));
      case Opcode::min:
      case Opcode::max:
        return either(op.is(Opcode::max) == (factor > 0) ? Opcode::max : Opcode::min, operand(0),
                      operand(1));
      case Opcode::select:
        return either(Opcode::max, operand(1), operand(2));
      case Opcode::floormod:
        return either(Opcode::max, operand(1), Linear());
      case Opcode::floordiv:
      case Opcode::shr:
      case Opcode::mul: {
        Value* size = magnitude(operand(0));
        if (op.is(Opcode::mul)) size = b_.mul(size, magnitude(operand(1)));
        Value* rest = with(Linear());
        return b_.add(rest, b_.mul(real(factor > 0 ? factor : -factor), size));
      }
      default:
        return unknown();
    }
  }

  Value* magnitude(const Linear& form) {
    Value* above = most(form);
    return b_.binary(Opcode::max, above, most(Linear() - form));
  }

  const Nesting& nesting_;
  const Op& loop_;
  const Lockstep& lockstep_;
  Builder& b_;
  int steps_ = 0;
  bool is_known_ = true;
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

bool can_bound_own_bytes(Function& fn, const Nesting& nesting, const Op& loop,
                         const Lockstep& lockstep) {
  std::vector<Op*> nowhere;
  Builder b(fn, nowhere);
  ByteBound bound(nesting, loop, lockstep, b);
  bound.of_iteration({});
  return bound.is_known();
}

Value* bound_own_bytes(const Nesting& nesting, const Op& loop, const Lockstep& lockstep,
                       const std::vector<Row>& rows, Builder& b) {
  return ByteBound(nesting, loop, lockstep, b).of_iteration(rows);
}

}  // namespace adjoin::ir
