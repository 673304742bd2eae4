// A breadth-first walk over a value and its shadow together. The regions are its queue, so a long
// list takes no stack.
#include "gc/reach.h"

#include <algorithm>
#include <string>

#include "gc/failure.h"
#include "gc/memory.h"

namespace adjoin::gc {
namespace {

std::string shape_text(const View& view) {
  std::string text;
  for (const Axis& axis : view.axes) text += (text.empty() ? "" : ", ") + std::to_string(axis.size);
  return "(" + text + ")";
}

const TypeInfo& opaque_layout() {
  static const TypeInfo layout{.record = {.size = 1}};
  return layout;
}

// How a view contradicts its type, or null.
const char* fault_of(const TypeInfo& type, const View& view) {
  bool empty = false;
  for (const Axis& axis : view.axes) {
    if (axis.size < 0) return "has a negative size";
    if (axis.size > ir::max_size) return "has an axis longer than 2^48";
    empty |= axis.size == 0;
  }
  if (empty || type.record.size == 0) return nullptr;
  // The null array of rank 0 has no size to say that it is empty.
  if (view.at.data == nullptr) return view.axes.empty() ? nullptr : "has elements, but null data";

  std::int64_t address_bits = address_of(view.at.data);
  for (int k = 0; const Axis& axis : view.axes) {
    const bool is_unit = k++ == type.unit_axis;
    if (axis.size == 1) continue;
    if (is_unit && axis.stride != type.record.size) {
      return "has a stride other than its element's size on the axis marked ::1";
    }
    std::int64_t span = 0;
    if (__builtin_mul_overflow(axis.size, axis.stride, &span) || span >= max_bytes ||
        span <= -max_bytes) {
      return "spans more than any memory";
    }
    address_bits |= axis.stride;
  }
  return (address_bits & (type.record.alignment - 1)) != 0 ? "is not aligned for its elements"
                                                           : nullptr;
}

}  // namespace

void check_array(const TypeInfo& type, const View& view, std::string_view what) {
  if (const char* fault = fault_of(type, view)) {
    throw Failure(ADJOIN_MISUSE,
                  "an array of type " + type.name + " in " + std::string(what) + " " + fault);
  }
}

std::size_t Reach::Visit::operator()(const Visit& visit) const {
  return std::hash<const void*>()(visit.primal) + visit.argument;
}

void Reach::add(const Record& record, const std::byte* primal, const std::byte* shadow,
                std::size_t argument, std::string_view name) {
  argument_ = argument;
  name_ = name;
  std::size_t next = regions_.size();
  scan(record, primal, shadow, false);
  for (; depth_ == Depth::all && next < regions_.size(); ++next) {
    const Region& region = regions_[next];
    if (region.primal.record->references.empty()) continue;
    const View& partner = region.has_shadow() ? region.shadow : region.primal;
    for_each_pair(region.primal.axes, partner.axes, [&](std::int64_t own, std::int64_t other) {
      scan(*region.primal.record, region.primal.at.data + own,
           region.has_shadow() ? partner.at.data + other : nullptr, true);
    });
  }
}

void Reach::scan(const Record& record, const std::byte* primal, const std::byte* shadow,
                 bool nested) {
  for (const Slot& slot : record.references) {
    const std::byte* partner =
        shadow != nullptr && slot.differentiable ? shadow + slot.offset : nullptr;
    if (slot.is_array()) {
      add_array(*slot.type, primal + slot.offset, partner, nested);
    } else {
      add_object(slot, load<void*>(primal + slot.offset), partner);
    }
  }
}

void Reach::add_array(const TypeInfo& type, const std::byte* primal, const std::byte* shadow,
                      bool nested) {
  Region region{View::of_array(type, primal, arena_),
                shadow != nullptr ? View::of_array(type, shadow, arena_) : View(), argument_};
  check_array(type, region.primal, name_);
  if (region.has_shadow() && fault_of(type, region.shadow) != nullptr) {
    check_array(type, region.shadow, "the shadow of " + std::string(name_));
  }
  if (nested && !region.primal.is_empty()) {
    const Visit visit{region.primal.at.data, region.shadow.at.data, &type, argument_};
    const auto [known, is_new] = seen_.emplace(visit, regions_.size());
    if (!is_new) {
      Region& earlier = regions_[known->second];
      if (earlier.primal.axes == region.primal.axes && earlier.shadow.axes == region.shadow.axes) {
        earlier.repeated = true;
        return;
      }
    }
  }
  add_elements(std::move(region));
}

void Reach::add_elements(Region region) {
  if (region.has_shadow()) {
    if (!std::ranges::equal(region.primal.axes, region.shadow.axes, {}, &Axis::size, &Axis::size)) {
      wrong_shadow("an array of shape " + shape_text(region.shadow) +
                   " where its primal has one of shape " + shape_text(region.primal));
    }
    if (region.shadow.is_empty() && !region.primal.is_empty()) wrong_shadow("a null array");
  }
  if (region.primal.is_empty()) return;
  if (!region.primal.record->references.empty()) {
    check_managed(region.primal.at.owner);
    if (region.has_shadow()) check_managed(region.shadow.at.owner);
  }
  regions_.push_back(std::move(region));
}

void Reach::add_object(const Slot& slot, void* primal, const std::byte* shadow_slot) {
  void* shadow = shadow_slot != nullptr ? load<void*>(shadow_slot) : nullptr;
  if (primal == nullptr) {
    if (shadow != nullptr) wrong_shadow("an object where its primal has null");
    return;
  }
  const TypeInfo* layout = layout_of(slot, primal);
  if (layout == nullptr) {
    // A method that is resolved later may declare its layout, and use the shadow that it has.
    layout = &opaque_layout();
    if (shadow == primal) shadow = nullptr;
    if (shadow == nullptr && shadow_slot != nullptr) collector_->assume_no_floats(primal);
  } else if (!layout->differentiable) {
    shadow = nullptr;
  } else if (shadow == nullptr && shadow_slot != nullptr) {
    wrong_shadow("null where its primal has a @" + layout->name);
  }
  if (shadow != nullptr) {
    check_managed(shadow);
    if (!collector_->same_type(primal, shadow)) wrong_shadow("an object of another type");
  }
  if (!seen_.emplace(Visit{primal, shadow, layout, argument_}, regions_.size()).second) return;

  const bool shadowed = shadow != nullptr;
  regions_.push_back({View::of_fields(*layout, primal),
                      shadowed ? View::of_fields(*layout, shadow) : View(), argument_, true});
  if (layout->storage) {
    add_elements({View::of_elements(*layout, primal, arena_),
                  shadowed && layout->elements->differentiable
                      ? View::of_elements(*layout, shadow, arena_)
                      : View(),
                  argument_});
  }
}

const TypeInfo* Reach::layout_of(const Slot& slot, void* object) const {
  check_managed(object);
  const TypeInfo* actual = collector_->layout_of(object);
  if (slot.type == nullptr) return actual;
  if (actual != nullptr && actual != slot.type) {
    throw Failure(ADJOIN_MISUSE, std::string(name_) + " holds a @" + actual->name +
                                     " where its type says @" + slot.type->name);
  }
  return slot.type;
}

void Reach::check_managed(const void* owner) const {
  if (collector_ != nullptr && collector_->manages(owner)) return;
  throw Failure(ADJOIN_MISUSE, std::string(name_) +
                                   " holds an object, or an array of references, that is not in "
                                   "the call's heap: make it with adjoin_heap_allocate");
}

void Reach::wrong_shadow(const std::string& how) const {
  throw Failure(ADJOIN_INVALID_SHADOW, "the shadow of " + std::string(name_) + " has " + how +
                                           ": give it the structure of its primal");
}

}  // namespace adjoin::gc
