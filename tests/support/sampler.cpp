// Makes arguments of any type for the interpreter, from a seed.
#include "tests/support/sampler.h"

#include <algorithm>
#include <utility>

namespace adjoin::testing {

using ir::TypeKind;
using ir::interpreter::leaves_of;

Datum Sampler::value(const ir::Type& type, const Indices& shape) {
  if (!share_objects) objects_.clear();
  return shape.empty() ? make(type, 0) : make_array(type, shape, 0);
}

Datum Sampler::make(const ir::Type& type, int depth) {
  if (type.is_float()) return {.real = random_.real()};
  if (type.is_integer()) return {.integer = random_.between(0, size_)};
  if (type.is(TypeKind::boolean)) return {.integer = random_.between(0, 1)};
  if (type.is(TypeKind::tape)) return heap_.make_tape();
  if (type.is(TypeKind::array)) return make_array(type, Indices(type.rank(), size_), depth);
  if (type.is_pointer()) {
    if (module_.layouts.empty() || random_.percent(35 * depth)) return {};
    return make_object(type.is(TypeKind::any) ? random_.among(module_.layouts).second
                                              : module_.layouts.at(type.layout()),
                       depth);
  }
  const int count = static_cast<int>(type.members().size());
  const bool is_union = type.is(TypeKind::union_);
  const int tag = is_union ? random_.between(0, count - 1) : 0;
  Data all(is_union ? 1 : 0, {.integer = tag});
  for (int k = 0; k < count; ++k) {
    const ir::Type& member = type.members()[k];
    const Datum datum = is_union && k != tag ? Datum() : make(member, depth);
    std::ranges::copy(leaves_of(member, datum), std::back_inserter(all));
  }
  return heap_.assemble(type, all);
}

// An axis that is not the unit one may skip elements, or run backwards.
Datum Sampler::make_array(const ir::Type& type, const Indices& shape, int depth) {
  Indices steps;
  Indices padded;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const bool is_dense = axis == type.unit_axis() || shape[axis] == 0 || random_.percent(60);
    steps.push_back(is_dense ? 1 : random_.among({2, -1}));
    padded.push_back(shape[axis] * std::abs(steps.back()));
  }
  const bool is_columns = type.unit_axis() == 0 || type.rank() == 0;
  const int unit_axis = is_columns ? type.unit_axis() : type.rank() - 1;
  const bool is_inner = type.unit_axis() > 0 && type.unit_axis() != unit_axis;
  if (is_inner) std::swap(padded[type.unit_axis()], padded.back());
  ir::interpreter::Array view =
      *heap_.make_array(ir::Type::array(type.element(), type.rank(), unit_axis), padded).array;
  if (is_inner) std::swap(view.strides[type.unit_axis()], view.strides.back());
  fill(*view.buffer, depth);
  view.shape = shape;
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (steps[axis] < 0) view.offset += (shape[axis] - 1) * view.strides[axis];
    view.strides[axis] *= steps[axis];
  }
  return heap_.make_view(std::move(view));
}

Datum Sampler::make_object(const ir::Layout& layout, int depth) {
  if (!objects_.empty() && random_.percent(40)) {
    const Datum earlier = random_.among(objects_);
    if (earlier.object->layout->name == layout.name) return earlier;
  }
  const Datum made =
      heap_.make_object(layout, Indices(layout.array ? layout.array->type.rank() : 0, size_));
  objects_.push_back(made);
  for (const ir::Field& field : layout.fields) {
    made.object->fields[field.name] = leaves_of(field.type, make(field.type, depth + 1));
  }
  if (layout.array) fill(*made.object->elements->buffer, depth + 1);
  return made;
}

void Sampler::fill(ir::interpreter::Buffer& buffer, int depth) {
  for (auto cell = buffer.cells.begin(); cell != buffer.cells.end();) {
    cell = std::ranges::copy(leaves_of(buffer.element, make(buffer.element, depth)), cell).out;
  }
}

}  // namespace adjoin::testing
