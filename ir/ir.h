// Modules, functions, regions, operations and values: structured SSA.
//
// A function owns its operations and values, which never move. A pass edits the lists of operations
// in place; what it leaves out is simply unreachable. There are no use lists and no parent links to
// keep up to date: a pass that needs them computes them (see nesting.h).
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "ir/error.h"
#include "ir/opcode.h"
#include "ir/primitive.h"
#include "ir/type.h"

namespace adjoin::ir {

struct Op;

// An index into Module::locations. 0 is "unknown".
using LocationId = std::uint32_t;

struct Location {
  SourcePosition position;
  LocationId inlined_at = 0;  // the call through which this code was reached
  bool from_host = false;     // written with `at`, rather than a position in the IR text itself
};

enum class ValueKind : std::uint8_t { constant, result, argument };

struct Value {
  Type type;
  ValueKind kind = ValueKind::result;
  std::uint32_t id = 0;  // dense within the function
  Op* op = nullptr;      // whose result or region argument it is; null for parameters and constants
  // A constant belongs to no region. A bool is 0 or 1, an integer is sign-extended, and an f32 is
  // already rounded. A constant of any other type is that type's zero.
  std::int64_t integer = 0;
  double real = 0;
  std::string name;  // a hint for printing; a parameter's appears in errors

  [[nodiscard]] bool is_constant() const { return kind == ValueKind::constant; }
  [[nodiscard]] bool is_constant(std::int64_t number) const {
    return is_constant() && type.is_scalar() &&
           (type.is_float() ? real == static_cast<double>(number) : integer == number);
  }
  // The operation that computes this value, if it has that opcode.
  [[nodiscard]] Op* defined_by(Opcode code) const;
};

using Values = std::vector<Value*>;

// A region that ends in an exit still has yields of the right types, which are zeros.
struct Region {
  Values arguments;
  std::vector<Op*> ops;
  Values yields;

  [[nodiscard]] bool ends_in_exit() const;
};

inline constexpr int whole = -1;

// The first operands of `parallel`, and the first parameters of its function, after any tape.
namespace chunk {
inline constexpr std::size_t low = 0;
inline constexpr std::size_t high = 1;
inline constexpr std::size_t count = 2;   // an operand
inline constexpr std::size_t halo = 3;    // an operand: iterations this near never run at once
inline constexpr std::size_t number = 2;  // a parameter
inline constexpr std::size_t slot = 3;    // a parameter: no chunks that run at once have the same
inline constexpr std::size_t captures = 4;
}  // namespace chunk

struct Op {
  Opcode code = Opcode::add;
  Flags flags;
  std::uint32_t id = 0;  // dense within the function
  LocationId location = 0;
  Values operands;
  Values results;
  std::vector<Region> regions;

  std::string symbol;       // a function, layout, field, host name or message
  std::string activities;   // of autodiff; or the roles of a checkpointed call (see segment.h)
  std::int64_t number = 0;  // an axis, member, alternative, failure code or tape slot
  int leaf = whole;         // which leaf of the element or field is accessed
  Op* target = nullptr;     // of break, continue and rethrow
  const Primitive* primitive = nullptr;
  // Accesses in different non-zero classes never touch the same live memory (see passes/finish.h).
  std::uint32_t alias_class = 0;

  [[nodiscard]] bool is(Opcode other) const { return code == other; }
  [[nodiscard]] bool has(Flag flag) const { return flags.has(flag); }
  [[nodiscard]] Effect effect() const { return effect_of(code); }
  [[nodiscard]] Value* result() const { return results.front(); }
  [[nodiscard]] Region& body() { return regions.front(); }
  [[nodiscard]] const Region& body() const { return regions.front(); }

  // The indices of an operation on an element.
  [[nodiscard]] std::span<Value* const> indices() const;

  // A loop's carried values, the same in number as its results: on entry, at the start of an
  // iteration, and at the end of one.
  [[nodiscard]] Value*& initial(std::size_t k) { return operands[from_end(operands, k)]; }
  [[nodiscard]] Value* initial(std::size_t k) const { return operands[from_end(operands, k)]; }
  [[nodiscard]] Value* carried(std::size_t k) const {
    return body().arguments[from_end(body().arguments, k)];
  }
  [[nodiscard]] Value*& next(std::size_t k) { return body().yields[from_end(body().yields, k)]; }
  [[nodiscard]] Value* next(std::size_t k) const {
    return body().yields[from_end(body().yields, k)];
  }

  // Of a `for`.
  [[nodiscard]] Value* low() const { return operands[0]; }
  [[nodiscard]] Value* high() const { return operands[1]; }
  [[nodiscard]] Value* index() const { return body().arguments[0]; }

 private:
  [[nodiscard]] std::size_t from_end(const Values& list, std::size_t k) const {
    return list.size() - results.size() + k;
  }
};

inline Op* Value::defined_by(Opcode code) const {
  return kind == ValueKind::result && op != nullptr && op->is(code) ? op : nullptr;
}

class Function {
 public:
  explicit Function(std::string function_name) : name(std::move(function_name)) {}
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  std::string name;
  Region body;  // its arguments are the parameters, and its yields the results
  LocationId location = 0;
  bool never_inline = false;
  bool is_passive = false;  // the differentiation that is under way leaves it alone

  [[nodiscard]] std::vector<Type> result_types() const;

  // These create things that are in no region yet.
  Op* make_op(Opcode code, LocationId at);
  Value* make_result(Op* op, const Type& type);  // appended to the operation's results
  Value* make_argument(Op* op, Region& region, const Type& type);  // appended to the region's
  Value* add_parameter(const Type& type, std::string parameter_name = {});

  // Equal scalar constants are one value.
  Value* integer(std::int64_t number, const Type& type = TypeKind::i64);
  Value* real(double number, const Type& type = TypeKind::f64);
  Value* boolean(bool truth);
  Value* zero(const Type& type);
  Value* constant_like(const Value& foreign);  // another function's constant

  [[nodiscard]] std::size_t value_count() const { return values_.size(); }
  [[nodiscard]] std::size_t op_count() const { return ops_.size(); }

 private:
  Value* make_value(const Type& type, ValueKind kind, Op* op);
  Value* constant(const Type& type, std::int64_t integer, double real);

  std::deque<Op> ops_;
  std::deque<Value> values_;
  std::map<std::tuple<TypeKind, std::int64_t, std::string>, Value*> constants_;
};

struct Field {
  std::string name;
  Type type;
  std::int64_t offset = 0;

  bool operator==(const Field&) const = default;
};

// Where a host's array object keeps its sizes and its dense elements.
struct ArrayStorage {
  Type type;                      // its unit axis is the last (row-major) or the first
  std::int64_t shape_offset = 0;  // of one i64 for each axis
  std::int64_t data_offset = 0;   // of the elements, or of a pointer to them
  bool indirect = false;

  bool operator==(const ArrayStorage&) const = default;
};

struct Layout {
  std::string name;
  std::int64_t size = 0;  // not counting an array's elements
  std::vector<Field> fields;
  std::optional<ArrayStorage> array;
  LocationId location = 0;

  [[nodiscard]] const Field* find(const std::string& field) const;
};

// A custom derivative, as functions of the module. A part that it lacks has no name.
struct Rule {
  std::string function;
  bool is_inactive = false;
  std::vector<bool> active;  // for each parameter
  std::string forward;
  std::string augmented;
  std::string reverse;
  LocationId location = 0;
};

class Module {
 public:
  std::vector<std::unique_ptr<Function>> functions;  // change through the methods below
  std::map<std::string, Layout> layouts;
  std::vector<Rule> rules;
  std::vector<Location> locations{1};
  // While it is parsed: the function made for each text of a library operation.
  std::map<std::string, std::string> library_instances;

  [[nodiscard]] Function* find(const std::string& name) const;
  // Adds an empty function, called `name` or, if that is taken, something like it.
  Function& add_function(const std::string& name);
  // Drops every function that `entries` cannot reach, by calls or through rules.
  void keep_reachable(const std::vector<Function*>& entries);

  LocationId add_location(Location location);
  [[nodiscard]] const SourcePosition& position(LocationId id) const {
    return locations[id].position;
  }

  // What a load, store, accumulate, get or set touches: its type, and its offset from the start of
  // the element or object.
  [[nodiscard]] Leaf accessed(const Op& op) const;

  // Whether a float can be reached from a value of this type.
  [[nodiscard]] bool is_differentiable(const Type& type) const;

 private:
  std::map<std::string, Function*> by_name_;
};

std::vector<Type> types_of(std::span<Value* const> values);

// Calls `visit` on every operation, each before those nested in it.
template <class Visit>
void walk(const Region& region, const Visit& visit) {
  for (Op* op : region.ops) {
    visit(*op);
    for (const Region& inner : op->regions) walk(inner, visit);
  }
}

// The same for an operation and all that is nested in it.
template <class Visit>
void walk(Op& op, const Visit& visit) {
  visit(op);
  for (const Region& inner : op.regions) walk(inner, visit);
}

// A table over one function's values or operations, which grows as the function does.
template <class Key, class T>
class DenseMap {
 public:
  // References stay valid as the table grows.
  T& operator[](const Key* key) {
    if (key->id >= items_.size()) items_.resize(key->id + 1);
    return items_[key->id];
  }
  const T& operator[](const Key* key) const {
    return key->id < items_.size() ? items_[key->id] : absent_;
  }

 private:
  std::deque<T> items_;
  T absent_{};
};

template <class T>
using ValueMap = DenseMap<Value, T>;
template <class T>
using OpMap = DenseMap<Op, T>;

}  // namespace adjoin::ir
