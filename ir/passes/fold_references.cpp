#include "ir/passes/fold_references.h"

#include <algorithm>
#include <optional>

#include "ir/analysis/uses.h"

namespace adjoin::ir {
namespace {

constexpr std::size_t max_arrays_examined = 32;

// A size: an integer, or else an axis of an array about which nothing more is known.
struct Size {
  Value* value = nullptr;
  int axis = no_axis;

  bool operator==(const Size&) const = default;
};

// One step towards where a size came from, or nothing.
std::optional<Size> source_of(const Size& size, Function& fn) {
  const Op* op = size.value->kind == ValueKind::result ? size.value->op : nullptr;
  if (size.axis == no_axis) {
    if (op == nullptr || !op->is(Opcode::dim)) return std::nullopt;
    return Size{op->operands[0], static_cast<int>(op->number)};
  }
  if (size.value->is_constant()) return Size{fn.integer(0)};
  if (op == nullptr) return std::nullopt;
  const auto axis = static_cast<int>(op->number);
  switch (op->code) {
    case Opcode::alloc:
      return Size{op->operands[size.axis]};
    case Opcode::reshape:
    case Opcode::reserve:
    case Opcode::take:
      return Size{op->operands[size.axis + 1]};
    case Opcode::elements:
      if (const Op* made = op->operands[0]->defined_by(Opcode::new_)) {
        return Size{made->operands[size.axis]};
      }
      return std::nullopt;
    case Opcode::cast:
      return Size{op->operands[0], size.axis};
    case Opcode::pick:
      return Size{op->operands[0], size.axis >= axis ? size.axis + 1 : size.axis};
    case Opcode::slice:
      return size.axis == axis ? Size{op->operands[2]} : Size{op->operands[0], size.axis};
    case Opcode::shear:
      if (size.axis == axis) return std::nullopt;
      return Size{op->operands[0], size.axis};
    case Opcode::transpose: {
      const bool is_swapped = size.axis == axis || size.axis == axis + 1;
      return Size{op->operands[0], is_swapped ? (2 * axis) + 1 - size.axis : size.axis};
    }
    default:
      return std::nullopt;
  }
}

// The one size that an array has on every path to it, such as through a swap of two buffers. Every
// path starts there, so it is defined before the array is.
std::optional<Size> common_size(const Size& start, Function& fn) {
  std::vector<Size> seen{start};
  std::optional<Size> common;
  for (std::size_t next = 0; next < seen.size(); ++next) {
    const Size size = seen[next];
    std::vector<Size> sources;
    if (const std::optional<Size> source = source_of(size, fn)) {
      sources.push_back(*source);
    } else if (size.axis != no_axis) {
      for (Value* array : merged_values(*size.value)) sources.push_back({array, size.axis});
      // A size from the one living side of a branch is not known outside it.
      if (sources.size() == 1) return std::nullopt;
    }
    if (sources.empty() && std::exchange(common, size)) return std::nullopt;
    for (const Size& source : sources) {
      if (std::ranges::find(seen, source) == seen.end()) seen.push_back(source);
    }
    if (seen.size() > max_arrays_examined) return std::nullopt;
  }
  return common;
}

Value* fold_dim(const Op& op, Builder& b) {
  const Size asked{op.operands[0], static_cast<int>(op.number)};
  std::optional<Size> size = source_of(asked, b.function());

  if (!size && asked.value->op != nullptr) {
    size = common_size(asked, b.function());
  }
  if (!size || size == asked) return nullptr;
  return size->axis == no_axis ? size->value : b.dim(size->value, size->axis);
}

// Makes an access through a view an access to the array that is viewed.
bool look_through_view(Op& op, Builder& b) {
  Value*& array = op.operands.front();
  const Op* view = array->kind == ValueKind::result ? array->op : nullptr;
  if (view == nullptr || view->code < Opcode::pick || view->code > Opcode::cast) return false;
  array = view->operands[0];
  const auto index = op.operands.begin() + 1 + view->number;
  if (view->is(Opcode::pick)) {
    op.operands.insert(index, view->operands[1]);
  } else if (view->is(Opcode::transpose)) {
    std::iter_swap(index, index + 1);
  } else if (view->is(Opcode::shear)) {
    *index = b.binary(Opcode::add, *index, op.operands[array->type.rank()], Flag::exact);
  } else if (view->is(Opcode::slice)) {
    // Both the slice and the access are in bounds, so nothing wraps.
    Value* steps = b.binary(Opcode::mul, *index, view->operands[3], Flag::exact);
    *index = b.binary(Opcode::add, view->operands[1], steps, Flag::exact);
  }
  return true;
}

Value* fold_test(const Op& op, Builder& b) {
  Value* x = op.operands[0];
  const bool asks_null = op.is(Opcode::is_null);
  if (x->is_constant()) return b.function().boolean(asks_null);
  if (const Op* cast = x->defined_by(Opcode::cast)) return b.copy(op, cast->operands)->result();
  if (asks_null) {
    return x->defined_by(Opcode::new_) != nullptr ? b.function().boolean(false) : nullptr;
  }
  if (x->type.is(TypeKind::any)) return nullptr;
  if (x->type.layout() != op.symbol) return b.function().boolean(false);
  return b.unary(Opcode::not_, b.unary(Opcode::is_null, x));
}

Value* fold_cast(const Op& op, Builder& b) {
  Value* x = op.operands[0];
  const Type& to = op.result()->type;
  if (x->type == to) return x;
  if (x->is_constant()) return b.function().zero(to);
  const Op* inner = x->defined_by(Opcode::cast);
  return inner != nullptr && inner->operands[0]->type == to ? inner->operands[0] : nullptr;
}

}  // namespace

Value* fold_references(Op& op, Builder& b) {
  switch (op.code) {
    case Opcode::dim:
      return fold_dim(op, b);
    case Opcode::is_null:
    case Opcode::isa:
      return fold_test(op, b);
    case Opcode::cast:
      return fold_cast(op, b);
    case Opcode::load:
    case Opcode::store:
    case Opcode::accumulate:
      while (look_through_view(op, b)) {
      }
      return nullptr;
    default:
      return nullptr;
  }
}

}  // namespace adjoin::ir
