// Keeps a twin of the interpreter's memory in the layout of abi/adjoin.h.
#include "tests/property/mirror.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace adjoin::testing {
namespace {

using ir::Type;
using ir::TypeKind;

constexpr std::ptrdiff_t word = 8;

template <class T>
T read_as(const std::byte* from) {
  T value{};
  std::memcpy(static_cast<void*>(&value), from, sizeof(T));
  return value;
}

template <class T>
void store(std::byte* to, T value) {
  std::memcpy(to, static_cast<const void*>(&value), sizeof(T));
}

// An ADJOIN_ARRAY, with strides in bytes.
struct Descriptor {
  void* owner = nullptr;
  std::byte* data = nullptr;
  Indices shape;
  Indices strides;
};

Descriptor load_descriptor(const Type& type, const std::byte* from) {
  Descriptor array{read_as<void*>(from), read_as<std::byte*>(from + word)};
  for (int axis = 0; axis < type.rank(); ++axis) {
    array.shape.push_back(read_as<std::int64_t>(from + (word * (2 + axis))));
    array.strides.push_back(read_as<std::int64_t>(from + (word * (2 + type.rank() + axis))));
  }
  return array;
}

void store_descriptor(std::byte* to, const Descriptor& array) {
  store(to, array.owner);
  store(to + word, array.data);
  const std::ptrdiff_t rank = std::ssize(array.shape);
  for (std::ptrdiff_t axis = 0; axis < rank; ++axis) {
    store(to + (word * (2 + axis)), array.shape[axis]);
    store(to + (word * (2 + rank + axis)), array.strides[axis]);
  }
}

// The array inside an object, which the generator makes of rank 1 and not indirect.
std::vector<std::byte> inner_array(const ir::ArrayStorage& storage, std::byte* object) {
  std::vector<std::byte> bytes(storage.type.size());
  store_descriptor(bytes.data(), {object,
                                  object + storage.data_offset,
                                  {read_as<std::int64_t>(object + storage.shape_offset)},
                                  {storage.type.element().size()}});
  return bytes;
}

}  // namespace

void Mirror::follow_moves() {
  for (const auto& [owner, block] : std::exchange(blocks_, {})) {
    void* now = owners_[block.buffer] = native_.moved(owner);
    const auto shift = [&, old = static_cast<std::byte*>(owner)](std::byte* inside) {
      return static_cast<std::byte*>(now) + (inside - old);
    };
    blocks_[now] = {block.element, shift(block.start), shift(block.end), block.buffer};
  }
  for (auto [native, object] : std::exchange(objects_, {})) {
    twins_[object] = static_cast<std::byte*>(native_.moved(native));
    objects_[twins_[object]] = object;
  }
  surveyed_.clear();
}

// Calls visit(type, cell, address) on the memory that has a twin now.
template <class Visit>
void Mirror::for_each_cell(const Visit& visit) {
  for (const auto& [owner, block] : std::map(blocks_)) {
    if (block.buffer == nullptr) continue;
    const std::vector<ir::Leaf> parts = leaves(block.element);
    for (std::size_t k = 0; k < block.buffer->cells.size(); ++k) {
      const ir::Leaf& leaf = parts[k % parts.size()];
      std::byte* element = block.start + (k / parts.size() * block.element.size());
      visit(leaf.type, block.buffer->cells[k], element + leaf.offset);
    }
  }
  for (const auto& [native, object] : std::map(objects_)) {
    if (object == nullptr) continue;
    for (const ir::Field& field : object->layout->fields) {
      Datum* cell = object->fields.at(field.name).data();
      for (const ir::Leaf& leaf : leaves(field.type)) {
        visit(leaf.type, *cell++, native + field.offset + leaf.offset);
      }
    }
  }
}

void Mirror::write(const Type& type, const Datum& value, std::byte* to) {
  const Data parts = leaves_of(type, value);
  std::size_t k = 0;
  for (const ir::Leaf& leaf : leaves(type)) write_leaf(leaf.type, parts[k++], to + leaf.offset);
}

void Mirror::push() {
  for (std::size_t known = 0; known != blocks_.size() + objects_.size();) {
    known = blocks_.size() + objects_.size();
    for_each_cell(
        [&](const Type& type, Datum& cell, std::byte* to) { write_leaf(type, cell, to); });
  }
}

void Mirror::write_leaf(const Type& type, const Datum& leaf, std::byte* to) {
  std::memset(to, 0, type.size());
  if (type.is(TypeKind::f64)) {
    store(to, leaf.real);
  } else if (type.is(TypeKind::f32)) {
    store(to, static_cast<float>(leaf.real));
  } else if (type.is_scalar()) {
    std::memcpy(to, &leaf.integer, type.size());
  } else if (leaf.object != nullptr) {
    store(to, twin_of(*leaf.object));
  } else if (leaf.array != nullptr) {
    const std::int64_t size = type.element().size();
    Descriptor array{twin_of(*leaf.array->buffer), nullptr, leaf.array->shape, leaf.array->strides};
    array.data = blocks_.at(array.owner).start + (leaf.array->offset * size);
    for (std::int64_t& stride : array.strides) stride *= size;
    if (type.unit_axis() != ir::no_axis) array.strides[type.unit_axis()] = size;
    store_descriptor(to, array);
  }
}

void* Mirror::twin_of(Buffer& buffer) {
  void*& owner = owners_[&buffer];
  if (owner != nullptr) return owner;
  const auto count = static_cast<std::int64_t>(buffer.cells.size() / buffer.width);
  const Type type = Type::array(buffer.element, 1, 0);
  std::vector<std::byte> bytes(type.size());
  native_.allocate(type, {count}, bytes.data());
  const Descriptor made = load_descriptor(type, bytes.data());
  owner = made.owner;
  blocks_[owner] = {buffer.element, made.data, made.data + (count * made.strides[0]), &buffer};
  return owner;
}

std::byte* Mirror::twin_of(Object& object) {
  std::byte*& native = twins_[&object];
  if (native != nullptr) return native;
  const Indices shape = object.elements != nullptr ? object.elements->shape : Indices();
  native_.allocate(Type::object(object.layout->name), shape, static_cast<void*>(&native));
  objects_[native] = &object;
  if (const auto& storage = object.layout->array) {
    Buffer* buffer = object.elements->buffer;
    std::byte* data = native + storage->data_offset;
    owners_[buffer] = native;
    blocks_[native] = {buffer->element, data, data + (shape[0] * buffer->element.size()), buffer};
  }
  return native;
}

// Several views of one new allocation must come back as views of one buffer, so its extent is
// found before any of them is read.
void Mirror::survey(const Type& type, const std::byte* from) {
  for (const ir::Leaf& leaf : leaves(type)) {
    if (leaf.type.is(TypeKind::array)) survey_array(leaf.type, from + leaf.offset);
    if (leaf.type.is_pointer()) survey_object(read_as<std::byte*>(from + leaf.offset));
  }
}

void Mirror::survey_array(const Type& type, const std::byte* from) {
  const Descriptor array = load_descriptor(type, from);
  if (array.data == nullptr) return;
  if (array.owner == nullptr) throw std::runtime_error("error: an array has lost its owner");
  const bool is_empty = std::ranges::count(array.shape, 0) > 0;
  std::byte* start = array.data;
  std::byte* end = array.data + (is_empty ? 0 : type.element().size());
  for (std::size_t axis = 0; axis < array.shape.size() && !is_empty; ++axis) {
    (array.strides[axis] < 0 ? start : end) += (array.shape[axis] - 1) * array.strides[axis];
  }
  Block& block = blocks_.try_emplace(array.owner, Block{type.element(), start, end}).first->second;
  if (is_empty) return;
  if (block.buffer != nullptr) {
    if (start >= block.start && end <= block.end) return;
    throw std::runtime_error("error: an array reaches outside its owner's known elements");
  }
  const bool was_empty = block.start == block.end;
  block.start = was_empty ? start : std::min(block.start, start);
  block.end = was_empty ? end : std::max(block.end, end);
  if (!holds_references(type.element())) return;
  for (std::byte *at = block.start, *last = block.end; at < last; at += type.element().size()) {
    if (surveyed_.insert(at).second) survey(type.element(), at);
  }
}

void Mirror::survey_object(std::byte* native) {
  if (native == nullptr || !objects_.try_emplace(native, nullptr).second) return;
  const ir::Layout& layout = module_.layouts.at(native_.layout_of(native));
  for (const ir::Field& field : layout.fields) survey(field.type, native + field.offset);
  if (layout.array) survey_array(layout.array->type, inner_array(*layout.array, native).data());
}

// Gives what the survey found its place in the interpreter's heap.
void Mirror::adopt() {
  for (auto& [owner, block] : blocks_) {
    if (block.buffer != nullptr) continue;
    const std::int64_t count = (block.end - block.start) / block.element.size();
    block.buffer = heap_.make_array(Type::array(block.element, 1, 0), {count}).array->buffer;
    owners_[block.buffer] = owner;
    native_.keep(owner);
  }
  for (auto& [native, object] : objects_) {
    if (object != nullptr) continue;
    const ir::Layout& layout = module_.layouts.at(native_.layout_of(native));
    object = heap_.make_object(layout, Indices(layout.array ? 1 : 0)).object;
    if (const auto& storage = layout.array) {
      object->elements = read_array(storage->type, inner_array(*storage, native).data()).array;
    }
    twins_[object] = native;
    native_.keep(native);
  }
}

void Mirror::pull() {
  for_each_cell([&](const Type& type, Datum&, std::byte* from) { survey(type, from); });
  adopt();
  for_each_cell(
      [&](const Type& type, Datum& cell, std::byte* from) { cell = read_leaf(type, from); });
}

Datum Mirror::read(const Type& type, const std::byte* from) {
  Data parts;
  for (const ir::Leaf& leaf : leaves(type))
    parts.push_back(read_leaf(leaf.type, from + leaf.offset));
  return heap_.assemble(type, parts);
}

Datum Mirror::read_leaf(const Type& type, const std::byte* from) {
  if (type.is(TypeKind::f64)) return {.real = read_as<double>(from)};
  if (type.is(TypeKind::f32)) return {.real = read_as<float>(from)};
  if (type.is(TypeKind::i64)) return {.integer = read_as<std::int64_t>(from)};
  if (type.is_scalar()) return {.integer = read_as<std::uint8_t>(from)};  // a bool or a small tag
  if (type.is(TypeKind::array)) return read_array(type, from);
  auto* native = read_as<std::byte*>(from);
  return {.object = native != nullptr ? objects_.at(native) : nullptr};
}

Datum Mirror::read_array(const Type& type, const std::byte* from) {
  Descriptor array = load_descriptor(type, from);
  if (array.data == nullptr) return {};
  const Block& block = blocks_.at(array.owner);
  const std::int64_t size = type.element().size();
  for (std::int64_t& stride : array.strides) stride /= size;
  return heap_.make_view(
      {block.buffer, (array.data - block.start) / size, array.shape, array.strides});
}

}  // namespace adjoin::testing
