// An object's shadow is found by its address, and an array's by the block of memory it lies in.
#include "gc/zero_shadows.h"

#include <algorithm>
#include <cstring>

#include "gc/failure.h"

namespace adjoin::gc {
namespace {

[[noreturn]] void cannot_mirror() {
  throw Failure(ADJOIN_UNSUPPORTED,
                "cannot make shadows for arrays that overlap in this way: pass copies, or views of "
                "one array with one element type");
}

void zero_floats(const Record& record, std::byte* value) {
  for (const Slot& slot : record.floats) {
    std::memset(value + slot.offset, 0, static_cast<std::size_t>(slot.size));
  }
}

Reference reference_to(std::intptr_t address, const Reference& nearby) {
  return {nearby.owner, nearby.data + (address - address_of(nearby.data))};
}

// Whether the host could be asked for this very array.
bool is_allocatable(const TypeInfo& type, const View& view) {
  Axes dense = view.axes;
  make_dense(type, dense);
  return (type.unit_axis <= 0 || type.unit_axis == type.rank - 1) && same_strides(dense, view.axes);
}

}  // namespace

void ZeroShadows::expect(const Reach& reach) {
  std::vector<std::pair<Range, Reference>> arrays;
  for (const Region& region : reach.regions()) {
    if (region.is_object || region.has_shadow() || !region.primal.record->differentiable) continue;
    arrays.emplace_back(region.primal.range(), region.primal.at);
  }
  std::ranges::sort(arrays, {}, [](const auto& array) { return array.first.low; });
  for (std::size_t first = 0; first < arrays.size();) {
    Range range = arrays[first].first;
    std::size_t end = first + 1;
    for (; end < arrays.size() && arrays[end].first.low < range.high; ++end) {
      range.high = std::max(range.high, arrays[end].first.high);
    }
    expected_.add(reference_to(range.low, arrays[first].second), range.high - range.low,
                  end > first + 1);
    first = end;
  }
}

void ZeroShadows::replace(const Record& record, std::byte* value, Collector& collector,
                          void* host) {
  collector_ = &collector;
  host_ = host;
  zero_floats(record, value);
  value_ = {{nullptr, value}, &record};
  try {
    for (queue_.push_back(value_); !queue_.empty();) {
      current_ = queue_.back();
      queue_.pop_back();
      for (const Slot& slot : current_.record->references) {
        if (slot.differentiable) finish(slot);
      }
    }
  } catch (...) {
    value_ = {};  // it is on the caller's stack
    throw;
  }
  value_ = current_ = {};
  array_.at = {};
}

void ZeroShadows::finish(const Slot& slot) {
  const auto address = [&] { return current_.at.data + slot.offset; };
  if (slot.is_array()) {
    array_ = View::of_array(*slot.type, address());
    shadow_array(*slot.type);
    array_.write(address());
  } else {
    void* shadow = shadow_of(load<void*>(address()), slot.type);
    store(address(), shadow);
  }
  collector_->write_barrier(host_, current_.at.owner, load<void*>(address()));
}

void* ZeroShadows::shadow_of(void* object, const TypeInfo* declared) {
  if (object == nullptr) return nullptr;
  if (const auto* known = objects_.find(object)) return known->value.shadow;
  const TypeInfo* layout = declared != nullptr ? declared : collector_->layout_of(object);
  if (layout == nullptr) collector_->assume_no_floats(object);
  if (layout == nullptr || !layout->differentiable) return object;

  std::vector<std::int64_t> shape;
  if (layout->storage) shape = View::of_elements(*layout, object).shape();
  auto& entry = objects_.add(Reference::to_object(object), 1, {nullptr, layout});
  const Reference shadow = collector_->allocate(host_, *layout, shape, Fill::zeros);
  entry.value.shadow = shadow.owner;
  copy(layout->record, entry.start.data, shadow);
  if (layout->storage) shadow_elements(*layout, entry.start.owner, shadow.owner);
  return shadow.owner;
}

void ZeroShadows::shadow_elements(const TypeInfo& layout, void* primal, void* shadow) {
  const View elements = View::of_elements(layout, primal);
  if (elements.is_empty()) return;
  const Range range = elements.range();
  // The host has given the shadow elements of its own, so they cannot be shared.
  if (blocks_.find(range) != nullptr) cannot_mirror();
  fill(blocks_.add(elements.at, range.high - range.low, {View::of_elements(layout, shadow).at}),
       elements, *layout.elements);
}

void ZeroShadows::shadow_array(const TypeInfo& type) {
  if (array_.at.data == nullptr) return;
  if (array_.is_empty()) {
    make_dense(type, array_.axes);
    array_.at = collector_->allocate(host_, type, array_.shape(), Fill::zeros);
    return;
  }
  // A view of an array object lies in the shadow of that object.
  const TypeInfo* owner =
      array_.at.owner != nullptr ? collector_->layout_of(array_.at.owner) : nullptr;
  if (owner != nullptr && owner->storage) shadow_of(array_.at.owner, owner);

  BlockEntry* block = blocks_.find(array_.range());
  if (block == nullptr) block = &make_block(type);
  if (!block->range().contains(array_.range())) cannot_mirror();
  array_ = fill(*block, array_, type);
}

ZeroShadows::BlockEntry& ZeroShadows::make_block(const TypeInfo& type) {
  Range range = array_.range();
  const auto* expected = expected_.find(range);
  const bool dense = purpose_ == Purpose::one_value && (expected == nullptr || !expected->value);
  if (!dense) {
    const std::span<std::byte> all = collector_->elements_of(array_.at.owner);
    const Range owned{address_of(all.data()), address_of(all.data() + all.size())};
    if (expected != nullptr && expected->range().contains(range)) range = expected->range();
    if (owned.contains(range)) range = owned;
    if (blocks_.find(range) != nullptr) cannot_mirror();
  }
  View shadow = array_;
  if (dense) make_dense(type, shadow.axes);
  const bool as_itself = range == array_.range() && is_allocatable(type, shadow);
  // Starting at the same place within a word keeps wider elements in the block aligned.
  const std::int64_t skew = as_itself || dense ? 0 : range.low % 8;
  const std::int64_t bytes = dense ? dense_bytes(type, array_.shape()) : range.high - range.low;
  const std::int64_t count = (skew + bytes + type.record.size - 1) / type.record.size;

  BlockEntry& block =
      blocks_.add(reference_to(range.low, array_.at), range.high - range.low, {{}, dense});
  block.value.start = as_itself ? collector_->allocate(host_, type, array_.shape(), Fill::zeros)
                                : collector_->allocate(host_, *type.flat, {&count, 1}, Fill::zeros);
  block.value.start.data += skew;
  return block;
}

// Gives the shadow of a view in the block, and starts the elements that no earlier view had.
View ZeroShadows::fill(BlockEntry& block, const View& primal, const TypeInfo& type) {
  Block& memory = block.value;
  const Record& record = type.record;
  View shadow{memory.start, &record, primal.axes};
  if (memory.dense) {
    make_dense(type, shadow.axes);
  } else {
    shadow.at.data += primal.at.data - block.start.data;
  }
  if (memory.record == nullptr && record.is_all_floats()) return shadow;
  if (memory.record == nullptr) memory.record = &type.flat->record;
  if (memory.record != &type.flat->record) cannot_mirror();

  for_each_pair(primal.axes, shadow.axes, [&](std::int64_t from, std::int64_t to) {
    const std::int64_t offset = shadow.at.data + to - memory.start.data;
    // The collector looks for references only in whole elements.
    if (!record.references.empty() && offset % record.size != 0) cannot_mirror();
    const auto index = static_cast<std::size_t>(offset / record.alignment);
    if (index >= memory.filled.size()) memory.filled.resize(index + 1);
    if (memory.filled[index]) return;
    memory.filled[index] = true;
    copy(record, primal.at.data + from, {shadow.at.owner, shadow.at.data + to});
  });
  return shadow;
}

void ZeroShadows::copy(const Record& record, const std::byte* from, Reference to) {
  copy_structure(record, from, to, collector_, host_);
  if (!record.references.empty()) queue_.push_back({to, &record});
}

void ZeroShadows::zero_again() {
  for (const auto& entry : objects_.entries()) {
    zero_floats(entry.value.layout->record, static_cast<std::byte*>(entry.value.shadow));
  }
  for (const BlockEntry& entry : blocks_.entries()) {
    const Block& block = entry.value;
    if (block.record == nullptr) {
      std::memset(block.start.data, 0, static_cast<std::size_t>(entry.bytes));
      continue;
    }
    const auto step = static_cast<std::size_t>(block.record->alignment);
    for (std::size_t k = 0; k < block.filled.size(); ++k) {
      if (block.filled[k]) zero_floats(*block.record, block.start.data + (k * step));
    }
  }
}

void ZeroShadows::trace(Tracer& tracer) {
  expected_.trace_keys(tracer);
  objects_.trace_keys(tracer);
  blocks_.trace_keys(tracer);
  for (auto& entry : objects_.entries()) tracer.trace(entry.value.shadow);
  for (auto& entry : blocks_.entries()) tracer.trace(entry.value.start);
  if (value_.record != nullptr) tracer.trace(*value_.record, value_.at.data);
  for (Unfinished& unfinished : queue_) tracer.trace(unfinished.at);
  tracer.trace(current_.at);
  tracer.trace(array_.at);
}

}  // namespace adjoin::gc
