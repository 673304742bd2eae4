// Lowers `reshape` and `can_reshape`, without branches.
//
// The source's axes fall into *runs*, within each of which the elements are evenly spaced in
// row-major order. A view exists if no axis of it straddles two runs. Axes are placed by their
// *weight*: how many elements one step along them passes.
#include <llvm/IR/Intrinsics.h>

#include <span>
#include <vector>

#include "jit/lower/operations.h"

namespace adjoin::jit {
namespace {

using llvm::Value;

struct Count {
  std::vector<Value*> weights;
  Value* total;
  Value* is_empty;
  Value* is_valid;  // the sizes are in range, and their product did not wrap
};

Count weigh(Unit& unit, std::span<Value* const> sizes) {
  llvm::IRBuilder<>& b = unit.builder;
  Count made{std::vector<Value*>(sizes.size()), unit.integer(1), b.getFalse(), b.getTrue()};
  Value* wraps = b.getFalse();
  for (std::size_t axis = sizes.size(); axis-- > 0;) {
    made.weights[axis] = made.total;
    Value* product =
        b.CreateBinaryIntrinsic(llvm::Intrinsic::umul_with_overflow, made.total, sizes[axis]);
    made.total = b.CreateExtractValue(product, 0);
    wraps = b.CreateOr(wraps, b.CreateExtractValue(product, 1));
    made.is_empty = b.CreateOr(made.is_empty, b.CreateIsNull(sizes[axis]));
    made.is_valid =
        b.CreateAnd(made.is_valid, b.CreateICmpULE(sizes[axis], unit.integer(ir::max_size)));
  }
  made.is_valid = b.CreateAnd(made.is_valid, b.CreateOr(made.is_empty, b.CreateNot(wraps)));
  return made;
}

struct View {
  std::vector<Value*> strides;
  Value* exists;
};

View find_view(Unit& unit, const ir::Type& type, const Parts& source, const Parts& sizes,
               int unit_axis) {
  llvm::IRBuilder<>& b = unit.builder;
  Value* one = unit.integer(1);
  Value* element = unit.integer(type.element().size());
  const Count from = weigh(unit, std::span(source).subspan(part::size(0), type.rank()));
  const Count to = weigh(unit, sizes);

  // For each new axis, the stride and the weight at the start of the run that it begins in.
  std::vector<Value*> strides(sizes.size(), element);
  std::vector<Value*> starts(sizes.size(), one);
  Value* fits = b.getTrue();
  Value* expected = nullptr;  // the stride that would continue the run
  for (int axis = type.rank(); axis-- > 0;) {
    Value* size = source[part::size(axis)];
    Value* stride = source[part::stride(type, axis)];
    Value* weight = from.weights[axis];
    Value* matters = b.CreateICmpNE(size, one);
    Value* is_first = b.CreateICmpEQ(weight, one);
    Value* breaks = expected == nullptr ? b.getTrue() : b.CreateICmpNE(stride, expected);
    Value* starts_run = b.CreateAnd(matters, b.CreateOr(is_first, breaks));
    Value* is_boundary = is_first;
    for (std::size_t k = 0; k < sizes.size(); ++k) {
      is_boundary = b.CreateOr(is_boundary, b.CreateICmpEQ(to.weights[k], weight));
      Value* takes = b.CreateAnd(starts_run, b.CreateICmpUGE(to.weights[k], weight));
      strides[k] = b.CreateSelect(takes, stride, strides[k]);
      starts[k] = b.CreateSelect(takes, weight, starts[k]);
    }
    fits = b.CreateAnd(fits, b.CreateOr(is_boundary, b.CreateNot(starts_run)));
    Value* next = b.CreateMul(stride, size);
    expected = expected == nullptr ? next : b.CreateSelect(matters, next, expected);
  }
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    Value* divisor = b.CreateBinaryIntrinsic(llvm::Intrinsic::umax, starts[k], one);
    strides[k] = b.CreateMul(strides[k], b.CreateUDiv(to.weights[k], divisor));
  }
  if (unit_axis != ir::no_axis) {
    Value* is_adjacent = b.CreateICmpEQ(strides[unit_axis], element);
    fits = b.CreateAnd(fits, b.CreateOr(is_adjacent, b.CreateICmpEQ(sizes[unit_axis], one)));
    strides[unit_axis] = element;
  }
  Value* agrees = b.CreateAnd({from.is_valid, to.is_valid, b.CreateICmpEQ(from.total, to.total)});
  return {strides, b.CreateAnd(agrees, b.CreateOr(fits, from.is_empty))};
}

}  // namespace

void lower_reshape(Emitter& emitter, const ir::Op& op) {
  const Parts source = emitter.use(op.operands.front());
  Parts sizes;
  for (const ir::Value* size : std::span(op.operands).subspan(1)) {
    sizes.push_back(emitter.scalar(size));
  }
  const ir::Type& type = op.operands.front()->type;
  if (op.is(ir::Opcode::can_reshape)) {
    const int unit = op.number == 0 ? ir::no_axis : static_cast<int>(std::ssize(sizes) - op.number);
    emitter.define(op.result(), {find_view(emitter.unit, type, source, sizes, unit).exists});
    return;
  }
  const View view = find_view(emitter.unit, type, source, sizes, op.result()->type.unit_axis());
  Parts parts{source[part::owner], source[part::data]};
  parts.append(sizes);
  parts.append(view.strides.begin(), view.strides.end());
  emitter.define(op.result(), parts);
}

}  // namespace adjoin::jit
