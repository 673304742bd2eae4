// The interpreter's values and memory.
#include "ir/interpreter/heap.h"

#include <algorithm>
#include <utility>

namespace adjoin::ir::interpreter {

std::span<Datum> Array::element(std::span<const std::int64_t> indices) const {
  std::int64_t at = offset;
  for (std::size_t axis = 0; axis < indices.size(); ++axis) at += indices[axis] * strides[axis];
  return std::span(buffer->cells).subspan(at * buffer->width, buffer->width);
}

std::vector<std::span<Datum>> Array::elements() const {
  std::vector<std::span<Datum>> all;
  if (buffer == nullptr || std::ranges::count(shape, 0) > 0) return all;
  Indices indices(shape.size());
  for (bool more = true; more;) {
    all.push_back(element(indices));
    more = false;
    for (std::size_t axis = shape.size(); !more && axis-- > 0;) {
      more = ++indices[axis] < shape[axis];
      if (!more) indices[axis] = 0;
    }
  }
  return all;
}

Datum Heap::make_array(const Type& type, const Indices& shape) {
  Array array{.shape = shape, .strides = Indices(shape.size())};
  const bool is_empty = std::ranges::count(shape, 0) > 0;
  std::int64_t count = 1;
  for (std::size_t k = 0; k < shape.size(); ++k) {
    const std::size_t axis = type.unit_axis() == 0 ? k : shape.size() - 1 - k;
    array.strides[axis] = count;
    count = is_empty ? 0 : count * shape[axis];
  }
  const std::size_t width = leaf_count(type.element());
  array.buffer = &buffers_.emplace_back(Buffer{type.element(), width, Data(count * width)});
  return make_view(std::move(array));
}

Datum Heap::make_object(const Layout& layout, const Indices& shape) {
  Object& object = objects_.emplace_back();
  object.layout = &layouts_.try_emplace(layout.name, layout).first->second;
  for (const Field& field : layout.fields) object.fields[field.name].resize(leaf_count(field.type));
  if (layout.array) object.elements = make_array(layout.array->type, shape).array;
  return {.object = &object};
}

Datum Heap::make_tape(Tape content) { return {.tape = &tapes_.emplace_back(std::move(content))}; }

Datum Heap::make_view(Array view) { return {.array = &arrays_.emplace_back(std::move(view))}; }

Datum Heap::assemble(const Type& type, std::span<const Datum> leaves) {
  if (!type.is_aggregate()) return leaves.front();
  return {.leaves = &aggregates_.emplace_back(leaves.begin(), leaves.end())};
}

Datum Heap::make_zero(const Datum& leaf, Copies& copies) {
  std::vector<Data*> unfinished;
  const Datum copy = zero_shell(leaf, copies, unfinished);
  while (!unfinished.empty()) {
    Data& cells = *unfinished.back();
    unfinished.pop_back();
    for (Datum& cell : cells) cell = zero_shell(cell, copies, unfinished);
  }
  return copy;
}

void Heap::clear_private_shadows() {
  const auto clear = [](Data& cells) {
    for (Datum& cell : cells) cell.real = cell.tangent = 0;
  };
  for (const auto& [primal, shadow] : private_shadows_.buffers) clear(shadow->cells);
  for (const auto& [primal, shadow] : private_shadows_.objects) {
    for (auto& [name, cells] : shadow->fields) clear(cells);
  }
}

// Copies what `leaf` points to, whose cells are left in `unfinished` as the original has them.
Datum Heap::zero_shell(const Datum& leaf, Copies& copies, std::vector<Data*>& unfinished) {
  if (leaf.object != nullptr) {
    Object*& copy = copies.objects[leaf.object];
    if (copy == nullptr) {
      copy = &objects_.emplace_back(*leaf.object);
      for (auto& [name, cells] : copy->fields) unfinished.push_back(&cells);
      copy->elements = zero_shell({.array = copy->elements}, copies, unfinished).array;
    }
    return {.object = copy};
  }
  if (leaf.array == nullptr || leaf.array->buffer == nullptr) return {.integer = leaf.integer};
  Buffer*& copy = copies.buffers[leaf.array->buffer];
  if (copy == nullptr) {
    copy = &buffers_.emplace_back(*leaf.array->buffer);
    unfinished.push_back(&copy->cells);
  }
  Array view = *leaf.array;
  view.buffer = copy;
  return make_view(std::move(view));
}

std::size_t leaf_count(const Type& type) {
  if (!type.is_aggregate()) return 1;
  std::size_t count = type.is(TypeKind::union_) ? 1 : 0;
  for (const Type& member : type.members()) count += leaf_count(member);
  return count;
}

Data leaves_of(const Type& type, const Datum& value) {
  if (!type.is_aggregate()) return {value};
  return value.leaves != nullptr ? *value.leaves : Data(leaf_count(type));
}

}  // namespace adjoin::ir::interpreter
