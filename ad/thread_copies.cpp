#include "ad/thread_copies.h"

#include <algorithm>

namespace adjoin::ad {

using namespace ir;

namespace {

// In elements, over all copies.
constexpr double always_made = 1 << 14;
constexpr double never_made = 1 << 27;
// An atomic add costs as much as zeroing and merging this many elements.
constexpr double elements_per_atomic = 8;
// Copies of fewer elements are this many copies apart, so that they share no cache line.
constexpr std::int64_t spacing = 16;

bool is_column_major(const Type& array) { return array.unit_axis() == 0 && array.rank() > 1; }
int axis_of_copies(const Type& array) { return is_column_major(array) ? array.rank() : 0; }

Value* size_of(Value* array, Builder& b) {
  Value* size = b.function().real(1);
  for (Value* length : b.shape(array)) size = b.mul(size, b.convert(length, TypeKind::f64));
  return size;
}

Value* place_of(Value* array, Value* copy, Builder& b) {
  Value* is_tiny = b.binary(Opcode::lt, size_of(array, b), b.function().real(spacing));
  return b.mul(copy, b.select(is_tiny, b.integer(spacing), b.integer(1)));
}

Value* copy_at(Value* array, Value* copies, Value* copy, Builder& b) {
  const int axis = axis_of_copies(array->type);
  const Values operands{copies, place_of(array, copy, b)};
  Op* view = b.op(Opcode::pick, operands, {view_type(Opcode::pick, copies->type, axis, operands)},
                  Flag::unchecked);
  view->number = axis;
  if (view->result()->type == array->type) return view->result();
  return b.op(Opcode::cast, view->results, {array->type}, Flag::unchecked)->result();
}

}  // namespace

bool can_copy(const Type& array) {
  return array.element().is_float() && array.rank() < max_rank &&
         (array.unit_axis() <= 0 || array.unit_axis() == array.rank() - 1);
}

ThreadCopies::ThreadCopies(Value* array, Value* slots, Value* work, Builder& b) : array_(array) {
  Function& fn = b.function();
  Value* wanted =
      b.select(b.unary(Opcode::is_null, array), b.integer(0), b.trip_count(b.integer(1), slots));
  Value* elements = b.mul(size_of(array, b), b.convert(wanted, TypeKind::f64));
  // One thread zeroes and merges, while all would share the atomic adds.
  Value* worth = b.binary(Opcode::div, b.mul(work, fn.real(elements_per_atomic)),
                          b.convert(slots, TypeKind::f64));
  worth = b.binary(Opcode::min, b.binary(Opcode::max, fn.real(always_made), worth),
                   fn.real(never_made));
  are_made = b.binary(Opcode::le, elements, worth);
  count_ = b.select(are_made, wanted, b.integer(0));

  const Type& type = array->type;
  Values sizes = b.shape(array);
  sizes.insert(sizes.begin() + axis_of_copies(type), place_of(array, count_, b));
  const int unit = is_column_major(type) ? 0 : type.rank();
  arrays =
      b.op(Opcode::alloc, sizes, {Type::array(type.element(), type.rank() + 1, unit)}, Flag::zeroed)
          ->result();
}

Value* ThreadCopies::choose(Value* array, Value* copies, Value* slot, Builder& b) {
  Value* count = b.dim(copies, axis_of_copies(array->type));
  Op* choice = b.make_if(b.binary(Opcode::gt, b.binary(Opcode::min, slot, count), b.integer(0)),
                         {array->type});
  Builder own = b.in(choice->regions[0]);
  choice->regions[0].yields = {copy_at(array, copies, own.sub(slot, b.integer(1)), own)};
  choice->regions[1].yields = {array};
  return choice->result();
}

void ThreadCopies::merge(Builder& b) const {
  const bool is_reversed = is_column_major(array_->type);
  Op* loop = b.make_for(b.integer(0), count_);
  Builder each = b.in(loop->body());
  Value* copy = copy_at(array_, arrays, loop->index(), each);
  Values sizes = each.shape(array_);
  if (is_reversed) std::ranges::reverse(sizes);
  each.for_each_index(sizes, [&](Builder& inside, Values indices) {
    if (is_reversed) std::ranges::reverse(indices);
    inside.accumulate(array_, indices, inside.load(copy, indices));
  });
}

}  // namespace adjoin::ad
