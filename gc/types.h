// What the runtime knows of types: where each keeps its floats and references, and what the host
// calls it. A session has one table, and its entries last as long as it does.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "gc/fork.h"
#include "ir/ir.h"

namespace adjoin::gc {

struct TypeInfo;

struct Slot {
  std::int64_t offset = 0;
  std::int64_t size = 0;
  const TypeInfo* type = nullptr;  // of an array or an object; null for `any` and scalars
  bool differentiable = false;

  [[nodiscard]] bool is_array() const;
};

// The leaves of a value, of an array's element, or of an object's fields.
struct Record {
  std::int64_t size = 0;
  std::int64_t alignment = 1;
  std::vector<Slot> floats;
  std::vector<Slot> integers;  // with bools and tags
  std::vector<Slot> references;
  bool differentiable = false;

  [[nodiscard]] bool is_all_floats() const { return integers.empty() && references.empty(); }
};

// A layout or an array type.
struct TypeInfo {
  std::string name;
  std::atomic<void*> host_type = nullptr;
  Record record;     // the fields, or one element
  Record reference;  // of a value of this type
  bool differentiable = false;

  // Of an array type.
  bool is_array = false;
  int rank = 0;
  int unit_axis = ir::no_axis;
  const TypeInfo* flat = nullptr;  // the dense vector of the same elements

  // Of a layout.
  std::int64_t object_size = 0;
  std::optional<ir::ArrayStorage> storage;
  const TypeInfo* elements = nullptr;  // the type of that storage
};

inline bool Slot::is_array() const { return type != nullptr && type->is_array; }

// What the host's collector does to memory.
struct Movement {
  bool objects = false;
  bool elements = false;
};

// Any thread may use it. Its methods throw Failure or ir::Error.
class TypeTable {
 public:
  explicit TypeTable(Movement movement = {}) : movement_(movement) {}

  // Adds the module's layouts: all of them, or none if one contradicts what is known.
  void declare(const ir::Module& module);
  // `name` is a layout's, which may be declared later, or the canonical text of an array type.
  void bind(const std::string& name, void* host_type);

  const TypeInfo& info(const ir::Type& array_or_object);
  Record record(const ir::Type& type);
  [[nodiscard]] const TypeInfo* find(std::string_view name) const;
  [[nodiscard]] const TypeInfo* layout_of(const void* host_type) const;

  // Notes that an object with no known layout was given no shadow of its own. That would be wrong
  // if it had floats, so from now on its type cannot be given a layout that has.
  void assume_no_floats(const void* host_type);

 private:
  void check_new(const ir::Module& module, const ir::Layout& layout) const;
  void check_not_assumed(const std::string& name, const void* host_type) const;
  void describe(const ir::Layout& layout);
  TypeInfo& add(const std::string& name);
  const TypeInfo& intern(const ir::Type& type);
  Record describe(const ir::Type& type);
  void add_leaves(Record& record, const ir::Type& type, std::int64_t offset);

  Movement movement_;
  mutable SessionMutex mutex_;
  ir::Module declared_;  // only its layouts
  std::map<std::string, TypeInfo, std::less<>> types_;
  std::map<std::string, void*> bindings_;
  std::unordered_map<const void*, std::string> layout_names_;
  std::unordered_map<const void*, const TypeInfo*> layouts_;
  std::set<const void*> assumed_;
};

}  // namespace adjoin::gc
