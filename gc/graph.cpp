#include "gc/graph.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <unordered_set>

#include "gc/memory.h"

namespace adjoin::gc {
namespace {

class Walk {
 public:
  Walk(std::vector<Graph::Part>& parts, const Collector* collector)
      : parts_(parts), collector_(collector) {}

  void follow(std::span<const Slot> slots, const std::byte* value) {
    for (const Slot& slot : slots) {
      if (slot.is_array()) {
        add_array(*slot.type, View::of_array(*slot.type, value + slot.offset));
      } else if (void* object = load<void*>(value + slot.offset)) {
        add_object(slot.type != nullptr ? slot.type : collector_->layout_of(object), object);
      }
    }
  }

 private:
  void add_array(const TypeInfo& type, View view) {
    if (view.is_empty()) return;
    std::vector<std::int64_t> key{address_of(view.at.data), address_of(type.flat)};
    for (const Axis& axis : view.axes) key.insert(key.end(), {axis.size, axis.stride});
    if (arrays_.insert(std::move(key)).second) {
      parts_.push_back({Graph::Kind::array, &type, std::move(view)});
    }
  }

  void add_object(const TypeInfo* layout, void* object) {
    if (layout == nullptr || !objects_.insert(object).second) return;
    parts_.push_back({Graph::Kind::fields, layout, View::of_fields(*layout, object)});
    if (!layout->storage) return;
    parts_.push_back({Graph::Kind::elements, layout, View::of_elements(*layout, object)});
  }

  std::vector<Graph::Part>& parts_;
  const Collector* collector_;
  std::unordered_set<const void*> objects_;
  std::set<std::vector<std::int64_t>> arrays_;
};

// The two may be one.
template <class Float>
void move_run(std::byte* from, std::byte* to, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes; at += sizeof(Float)) {
    const auto moved = load<Float>(from + at);
    store(from + at, Float{});
    store(to + at, load<Float>(to + at) + moved);
  }
}

void move_run(const Slot& slot, std::byte* from, std::byte* to, std::int64_t bytes) {
  (slot.size == sizeof(float) ? move_run<float> : move_run<double>)(from, to, bytes);
}

}  // namespace

Graph::Graph(std::span<const Slot> slots, const std::byte* value, const Collector* collector) {
  Walk walk(parts, collector);
  walk.follow(slots, value);
  for (std::size_t next = 0; next < parts.size(); ++next) {  // NOLINT(*-loop-convert): it grows
    if (parts[next].view.record->references.empty()) continue;
    const View view = parts[next].view;
    for_each_element(view, [&](std::byte* at) { walk.follow(view.record->references, at); });
  }
}

void move_floats(const View& from, const View& to) {
  const Record& record = *from.record;
  if (record.floats.size() == 1 && record.size == record.floats[0].size &&
      same_strides(from.axes, to.axes) && is_contiguous(from)) {
    const Range range = from.range();
    const std::int64_t first = range.low - address_of(from.at.data);
    return move_run(record.floats[0], from.at.data + first, to.at.data + first,
                    range.high - range.low);
  }
  for_each_pair(from.axes, to.axes, [&](std::int64_t source, std::int64_t target) {
    for (const Slot& slot : record.floats) {
      move_run(slot, from.at.data + source + slot.offset, to.at.data + target + slot.offset,
               slot.size);
    }
  });
}

bool is_contiguous(const View& view) {
  std::vector<Axis> axes(view.axes.begin(), view.axes.end());
  std::ranges::sort(axes, {}, [](const Axis& axis) { return std::abs(axis.stride); });
  std::int64_t filled = view.record->size;
  for (const Axis& axis : axes) {
    if (axis.size > 1 && std::abs(axis.stride) != filled) return false;
    filled *= axis.size;
  }
  return true;
}

}  // namespace adjoin::gc
