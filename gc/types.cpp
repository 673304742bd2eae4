// Builds descriptors from the IR's types, and keeps layouts and host types one to one.
#include "gc/types.h"

#include <algorithm>
#include <mutex>

#include "gc/failure.h"

namespace adjoin::gc {
namespace {

bool same_layout(const ir::Layout& a, const ir::Layout& b) {
  return a.size == b.size && a.fields == b.fields && a.array == b.array;
}

bool names_array(const std::string& name) { return name.ends_with(']'); }

}  // namespace

void TypeTable::declare(const ir::Module& module) {
  const std::unique_lock lock(mutex_);
  std::vector<const ir::Layout*> added;
  for (const auto& [name, layout] : module.layouts) {
    const auto known = declared_.layouts.find(name);
    if (known == declared_.layouts.end()) {
      check_new(module, layout);
      added.push_back(&layout);
    } else if (!same_layout(known->second, layout)) {
      throw ir::Error(ir::Fault::invalid_ir,
                      "the layout @" + name +
                          " differs from the one that an earlier method declared: give it another "
                          "name",
                      module.position(layout.location));
    }
  }
  // Layouts refer to each other, so all must exist before any is described.
  for (const ir::Layout* layout : added) {
    declared_.layouts.emplace(layout->name, *layout);
    add(layout->name);
  }
  for (const ir::Layout* layout : added) describe(*layout);
}

void TypeTable::check_new(const ir::Module& module, const ir::Layout& layout) const {
  if (layout.array && movement_.objects && layout.array->indirect == movement_.elements) {
    throw ir::Error(
        ir::Fault::invalid_ir,
        "the elements of @" + layout.name +
            (movement_.elements ? " lie outside it, which ADJOIN_ELEMENTS_MOVE rules out"
                                : " move with it, so the session needs ADJOIN_ELEMENTS_MOVE"),
        module.position(layout.location));
  }
  const auto bound = bindings_.find(layout.name);
  if (bound != bindings_.end() && module.is_differentiable(ir::Type::object(layout.name))) {
    check_not_assumed(layout.name, bound->second);
  }
}

void TypeTable::check_not_assumed(const std::string& name, const void* host_type) const {
  if (!assumed_.contains(host_type)) return;
  throw Failure(ADJOIN_MISUSE,
                "an object of the type of @" + name +
                    " was taken to hold no floats, because its layout was not known: declare and "
                    "bind a layout before the first call that can reach such an object");
}

void TypeTable::bind(const std::string& name, void* host_type) {
  const std::unique_lock lock(mutex_);
  if (const auto bound = bindings_.find(name); bound != bindings_.end()) {
    if (bound->second == host_type) return;
    throw Failure(ADJOIN_MISUSE, name + " is already bound to another host type");
  }
  const auto known = types_.find(name);
  if (!names_array(name)) {
    if (known != types_.end() && known->second.differentiable) check_not_assumed(name, host_type);
    const auto [other, is_new] = layout_names_.emplace(host_type, name);
    if (!is_new) {
      throw Failure(ADJOIN_MISUSE,
                    "cannot bind " + name + ": that host type already stands for " + other->second);
    }
    if (known != types_.end()) layouts_[host_type] = &known->second;
  }
  bindings_[name] = host_type;
  if (known != types_.end()) known->second.host_type = host_type;
}

const TypeInfo& TypeTable::info(const ir::Type& array_or_object) {
  const std::unique_lock lock(mutex_);
  return intern(array_or_object);
}

Record TypeTable::record(const ir::Type& type) {
  const std::unique_lock lock(mutex_);
  return describe(type);
}

const TypeInfo* TypeTable::find(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  const auto known = types_.find(name);
  return known == types_.end() ? nullptr : &known->second;
}

const TypeInfo* TypeTable::layout_of(const void* host_type) const {
  const std::shared_lock lock(mutex_);
  const auto known = layouts_.find(host_type);
  return known == layouts_.end() ? nullptr : known->second;
}

void TypeTable::assume_no_floats(const void* host_type) {
  const std::unique_lock lock(mutex_);
  assumed_.insert(host_type);
}

TypeInfo& TypeTable::add(const std::string& name) {
  TypeInfo& info = types_[name];
  info.name = name;
  if (const auto bound = bindings_.find(name); bound != bindings_.end()) {
    info.host_type = bound->second;
    if (!names_array(name)) layouts_[bound->second] = &info;
  }
  return info;
}

void TypeTable::describe(const ir::Layout& layout) {
  TypeInfo& info = types_.at(layout.name);
  info.differentiable = declared_.is_differentiable(ir::Type::object(layout.name));
  info.reference = describe(ir::Type::object(layout.name));
  info.object_size = layout.size;
  info.storage = layout.array;
  if (layout.array) info.elements = &intern(layout.array->type);
  // An object is at least a byte, so that it overlaps itself, but it ends where its elements start.
  info.record.size = std::max<std::int64_t>(layout.size, 1);
  if (layout.array && !layout.array->indirect) {
    info.record.size = std::min(info.record.size, layout.array->data_offset);
  }
  for (const ir::Field& field : layout.fields) add_leaves(info.record, field.type, field.offset);
}

const TypeInfo& TypeTable::intern(const ir::Type& type) {
  const bool is_object = type.is(ir::TypeKind::object);
  const std::string name = is_object ? type.layout() : type.text();
  if (const auto known = types_.find(name); known != types_.end()) return known->second;
  if (is_object) throw Failure(ADJOIN_MISUSE, "no method has declared the layout @" + name);

  Record element = describe(type.element());
  TypeInfo& info = add(name);
  info.record = std::move(element);
  info.differentiable = info.record.differentiable;
  info.is_array = true;
  info.rank = type.rank();
  info.unit_axis = type.unit_axis();
  info.flat = &intern(ir::Type::array(type.element(), 1, 0));
  info.reference = describe(type);
  return info;
}

Record TypeTable::describe(const ir::Type& type) {
  Record record{.size = type.size()};
  add_leaves(record, type, 0);
  return record;
}

void TypeTable::add_leaves(Record& record, const ir::Type& type, std::int64_t offset) {
  record.alignment = std::max(record.alignment, type.alignment());
  for (const ir::Leaf& leaf : ir::leaves(type)) {
    Slot slot{offset + leaf.offset, leaf.type.size()};
    if (leaf.type.is_reference()) {
      if (!leaf.type.is(ir::TypeKind::any)) slot.type = &intern(leaf.type);
      slot.differentiable = declared_.is_differentiable(leaf.type);
      record.references.push_back(slot);
    } else {
      slot.differentiable = leaf.type.is_float();
      (slot.differentiable ? record.floats : record.integers).push_back(slot);
    }
    record.differentiable |= slot.differentiable;
  }
}

}  // namespace adjoin::gc
