#include "ir/type.h"

#include <algorithm>
#include <array>
#include <utility>

namespace adjoin::ir {

struct Type::Parts {
  std::vector<Type> members;  // or the one element type
  std::string layout;
  int rank = 0;
  int unit_axis = no_axis;
  // Of an aggregate, worked out once so that deep types cost no more than wide ones.
  std::vector<std::int64_t> offsets;
  std::int64_t size = 0;
  std::int64_t alignment = 1;

  void place_members(std::int64_t start) {
    const auto round_up = [](std::int64_t n, std::int64_t unit) {
      return (n + unit - 1) / unit * unit;
    };
    size = start;
    for (const Type& member : members) {
      alignment = std::max(alignment, member.alignment());
      offsets.push_back(round_up(size, member.alignment()));
      size = offsets.back() + member.size();
    }
    size = round_up(size, alignment);
  }
};

Type::Type(TypeKind kind, Parts parts)
    : kind_(kind), parts_(std::make_shared<const Parts>(std::move(parts))) {}

Type Type::tuple(std::vector<Type> members) {
  Parts parts{.members = std::move(members)};
  parts.place_members(0);
  return {TypeKind::tuple, std::move(parts)};
}

Type Type::union_of(std::vector<Type> alternatives) {
  Parts parts{.members = std::move(alternatives)};
  parts.place_members(1);
  return {TypeKind::union_, std::move(parts)};
}

Type Type::array(Type element, int rank, int unit_axis) {
  return {TypeKind::array, {.members = {std::move(element)}, .rank = rank, .unit_axis = unit_axis}};
}

Type Type::object(std::string layout) { return {TypeKind::object, {.layout = std::move(layout)}}; }

Type Type::variable(Type content) {
  return {TypeKind::variable, {.members = {std::move(content)}}};
}

int Type::bits() const { return is(TypeKind::boolean) ? 1 : static_cast<int>(8 * size()); }
const std::vector<Type>& Type::members() const { return parts_->members; }
const Type& Type::element() const { return parts_->members.front(); }
int Type::rank() const { return parts_->rank; }
int Type::unit_axis() const { return parts_->unit_axis; }
const std::string& Type::layout() const { return parts_->layout; }

std::int64_t Type::size() const {
  switch (kind_) {
    case TypeKind::boolean:
    case TypeKind::i8:
      return 1;
    case TypeKind::i16:
      return 2;
    case TypeKind::i32:
    case TypeKind::f32:
      return 4;
    case TypeKind::tuple:
    case TypeKind::union_:
      return parts_->size;
    case TypeKind::array:
      return 16 + (std::int64_t{16} * rank());
    default:
      return 8;
  }
}

std::int64_t Type::alignment() const {
  return is_aggregate() ? parts_->alignment : std::min<std::int64_t>(size(), 8);
}

std::int64_t Type::member_offset(std::size_t member) const { return parts_->offsets[member]; }

std::string Type::text() const {
  std::string out;
  switch (kind_) {
    case TypeKind::tuple:
    case TypeKind::union_:
      for (const Type& member : members()) out += (out.empty() ? "" : ", ") + member.text();
      return (is(TypeKind::tuple) ? "(" : "union(") + out + ")";
    case TypeKind::array:
      for (int axis = 0; axis < rank(); ++axis) {
        out += std::string(axis > 0 ? ", " : "") + (axis == unit_axis() ? "::1" : ":");
      }
      return element().text() + "[" + out + "]";
    case TypeKind::object:
      return "@" + layout();
    case TypeKind::any:
      return "any";
    case TypeKind::tape:
      return "tape";
    case TypeKind::variable:
      return "var(" + element().text() + ")";
    default:
      constexpr std::array names{"bool", "i8", "i16", "i32", "i64", "f32", "f64"};
      return names[static_cast<std::size_t>(kind_)];
  }
}

bool Type::operator==(const Type& other) const {
  if (kind_ != other.kind_) return false;
  if (parts_ == other.parts_) return true;
  return parts_ && other.parts_ && rank() == other.rank() && unit_axis() == other.unit_axis() &&
         layout() == other.layout() && members() == other.members();
}

namespace {

void add_leaves(const Type& type, std::int64_t offset, std::vector<Leaf>& out) {
  if (!type.is_aggregate()) {
    out.push_back({type, offset});
    return;
  }
  if (type.is(TypeKind::union_)) out.push_back({TypeKind::i8, offset});
  for (std::size_t k = 0; k < type.members().size(); ++k) {
    add_leaves(type.members()[k], offset + type.member_offset(k), out);
  }
}

}  // namespace

std::vector<Leaf> leaves(const Type& type) {
  std::vector<Leaf> out;
  add_leaves(type, 0, out);
  return out;
}

bool holds_references(const Type& type) {
  if (!type.is_aggregate()) return type.is_reference();
  return std::ranges::any_of(type.members(), holds_references);
}

}  // namespace adjoin::ir
