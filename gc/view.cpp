// Reads and writes views in the forms that the ABI and the host's layouts give them.
#include "gc/view.h"

#include <algorithm>

#include "gc/failure.h"
#include "gc/memory.h"

namespace adjoin::gc {
namespace {

constexpr std::size_t word = sizeof(std::int64_t);

}  // namespace

View View::of_array(const TypeInfo& type, const std::byte* value, Arena* arena) {
  const auto rank = static_cast<std::size_t>(type.rank);
  View view{load<Reference>(value), &type.record, Axes(rank, arena)};
  const std::byte* sizes = value + sizeof(Reference);
  for (std::size_t k = 0; k < rank; ++k) {
    view.axes[k] = {load<std::int64_t>(sizes + (k * word)),
                    load<std::int64_t>(sizes + ((rank + k) * word))};
  }
  return view;
}

View View::of_fields(const TypeInfo& layout, void* object) {
  return {Reference::to_object(object), &layout.record, {}};
}

View View::of_elements(const TypeInfo& layout, void* object, Arena* arena) {
  const ir::ArrayStorage& storage = layout.storage.value();
  const TypeInfo& type = *layout.elements;
  auto* start = static_cast<std::byte*>(object);
  std::byte* data = start + storage.data_offset;
  View view{{object, storage.indirect ? load<std::byte*>(data) : data},
            &type.record,
            Axes(static_cast<std::size_t>(type.rank), arena)};
  for (std::size_t k = 0; k < view.axes.size(); ++k) {
    view.axes[k].size = load<std::int64_t>(start + storage.shape_offset + (k * word));
  }
  make_dense(type, view.axes);
  return view;
}

void View::write(std::byte* value) const {
  store(value, at);
  std::byte* sizes = value + sizeof(Reference);
  for (std::size_t k = 0; k < axes.size(); ++k) {
    store(sizes + (k * word), axes[k].size);
    store(sizes + ((axes.size() + k) * word), axes[k].stride);
  }
}

bool View::is_empty() const {
  return at.data == nullptr || record->size == 0 ||
         std::ranges::any_of(axes, [](const Axis& axis) { return axis.size == 0; });
}

Range View::range() const {
  Range range{address_of(at.data), address_of(at.data) + record->size};
  for (const Axis& axis : axes) {
    (axis.stride < 0 ? range.low : range.high) += (axis.size - 1) * axis.stride;
  }
  return range;
}

std::vector<std::int64_t> View::shape() const {
  std::vector<std::int64_t> sizes;
  sizes.reserve(axes.size());
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

void make_dense(const TypeInfo& type, std::span<Axis> axes) {
  auto stride = static_cast<std::uint64_t>(type.record.size);
  const auto place = [&](Axis& axis) {
    axis.stride = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(axis.size);
  };
  if (type.unit_axis != ir::no_axis) place(axes[static_cast<std::size_t>(type.unit_axis)]);
  for (int step = 0; step < type.rank; ++step) {
    const int k = type.unit_axis == 0 ? step : type.rank - 1 - step;
    if (k != type.unit_axis) place(axes[static_cast<std::size_t>(k)]);
  }
}

std::int64_t dense_bytes(const TypeInfo& type, std::span<const std::int64_t> shape) {
  std::int64_t bytes = std::ranges::find(shape, 0) == shape.end() ? type.record.size : 0;
  for (const std::int64_t size : shape) {
    if (size < 0 || size > ir::max_size || __builtin_mul_overflow(bytes, size, &bytes) ||
        bytes >= max_bytes) {
      throw Failure(ADJOIN_OUT_OF_MEMORY, "out of memory: the array is too large to allocate");
    }
  }
  return bytes;
}

bool same_strides(std::span<const Axis> a, std::span<const Axis> b) {
  return std::ranges::equal(a, b, [](const Axis& x, const Axis& y) {
    return x.size == y.size && (x.size <= 1 || x.stride == y.stride);
  });
}

}  // namespace adjoin::gc
