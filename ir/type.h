// The IR's types, and how each lies in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace adjoin::ir {

enum class TypeKind : std::uint8_t {
  boolean,
  i8,
  i16,
  i32,
  i64,
  f32,
  f64,
  tuple,
  union_,
  array,
  object,  // a reference to an object with a declared layout, or null
  any,     // a reference to an object of any layout, or null
  tape,
  variable,  // a mutable local: the result of `var`
};

inline constexpr int max_rank = 32;
// Along one axis. The runtime refuses more, so that sums of sizes are known not to overflow.
inline constexpr std::int64_t max_size = std::int64_t{1} << 48;
inline constexpr int no_axis = -1;

// An immutable value that compares by structure. An object type holds only its layout's name, so
// recursive layouts need no cycles, and types need no table that outlives a module.
class Type {
 public:
  // Implicit, for the kinds that have no parts.
  Type(TypeKind kind = TypeKind::boolean) : kind_(kind) {}  // NOLINT(*-explicit-*)

  static Type tuple(std::vector<Type> members);
  static Type union_of(std::vector<Type> alternatives);
  // `unit_axis` is the axis along which elements are known to be adjacent, or no_axis.
  static Type array(Type element, int rank, int unit_axis);
  static Type object(std::string layout);
  static Type variable(Type content);

  [[nodiscard]] TypeKind kind() const { return kind_; }
  [[nodiscard]] bool is(TypeKind kind) const { return kind_ == kind; }
  [[nodiscard]] bool is_integer() const { return kind_ >= TypeKind::i8 && kind_ <= TypeKind::i64; }
  [[nodiscard]] bool is_float() const { return is(TypeKind::f32) || is(TypeKind::f64); }
  [[nodiscard]] bool is_scalar() const { return kind_ <= TypeKind::f64; }
  [[nodiscard]] bool is_aggregate() const { return is(TypeKind::tuple) || is(TypeKind::union_); }
  [[nodiscard]] bool is_pointer() const { return is(TypeKind::object) || is(TypeKind::any); }
  [[nodiscard]] bool is_reference() const { return is(TypeKind::array) || is_pointer(); }

  [[nodiscard]] int bits() const;                          // of a scalar; 1 for bool
  [[nodiscard]] const std::vector<Type>& members() const;  // of a tuple or a union
  [[nodiscard]] const Type& element() const;               // of an array or a variable
  [[nodiscard]] int rank() const;
  [[nodiscard]] int unit_axis() const;
  [[nodiscard]] const std::string& layout() const;

  // In memory, a tuple is a C struct. A union is a struct of an 8-bit tag and then every
  // alternative. An array is {owner, data, shape[rank], strides[rank]}, in 8-byte words.
  [[nodiscard]] std::int64_t size() const;
  [[nodiscard]] std::int64_t alignment() const;
  [[nodiscard]] std::int64_t member_offset(std::size_t member) const;

  [[nodiscard]] std::string text() const;
  bool operator==(const Type& other) const;

 private:
  struct Parts;
  Type(TypeKind kind, Parts parts);

  TypeKind kind_;
  std::shared_ptr<const Parts> parts_;
};

// A scalar or a reference inside a value, and its distance in bytes from the value's start.
struct Leaf {
  Type type;
  std::int64_t offset = 0;
};

// The leaves of a type in memory order; a union's tag is its first.
std::vector<Leaf> leaves(const Type& type);

bool holds_references(const Type& type);

}  // namespace adjoin::ir
