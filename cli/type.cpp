// Reads types. The text comes from the library, so it is known to be well formed.
#include "type.h"

#include <algorithm>
#include <string>
#include <utility>

namespace adjoin::cli {
namespace {

using Kind = Type::Kind;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

bool skip(std::string_view& text, std::string_view token) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  if (!text.starts_with(token)) return false;
  text.remove_prefix(token.size());
  return true;
}

Type read_type(std::string_view& text);

Type read_members(std::string_view& text, Kind kind) {
  Type type{.kind = kind};
  while (!skip(text, ")")) {
    Type member = read_type(text);
    member.offset = round_up(type.size, member.alignment);
    type.size = member.offset + member.size;
    type.alignment = std::max(type.alignment, member.alignment);
    type.parts.push_back(std::move(member));
    skip(text, ",");
  }
  type.size = round_up(type.size, type.alignment);
  return type;
}

Type read_name(std::string_view& text) {
  const std::string name(text.substr(0, text.find_first_of(",)[")));
  text.remove_prefix(name.size());
  if (name == "bool") return {.kind = Kind::boolean, .size = 1};
  if (name[0] != 'i' && name[0] != 'f') return {};
  const std::size_t size = std::stoul(name.substr(1)) / 8;
  return {.kind = name[0] == 'f' ? Kind::real : Kind::integer, .size = size, .alignment = size};
}

Type read_axes(std::string_view& text, Type element) {
  constexpr std::size_t word = 8;
  Type type{.kind = Kind::array, .alignment = word, .parts = {std::move(element)}};
  for (; !skip(text, "]"); ++type.rank) {
    if (skip(text, "::1")) type.unit_axis = type.rank;
    skip(text, ":");
    skip(text, ",");
  }
  type.size = word * (2 + 2 * type.rank);
  return type;
}

Type read_type(std::string_view& text) {
  Type type = skip(text, "(")        ? read_members(text, Kind::tuple)
              : skip(text, "union(") ? read_members(text, Kind::opaque)
                                     : read_name(text);
  while (skip(text, "[")) type = read_axes(text, std::move(type));
  return type;
}

bool holds_arrays(const Type& type) {
  return type.kind == Kind::array || std::ranges::any_of(type.parts, holds_arrays);
}

}  // namespace

bool Type::has_literals() const {
  // An array of references must live in a heap, like an object.
  if (kind == Kind::opaque || (kind == Kind::array && holds_arrays(element()))) return false;
  return std::ranges::all_of(parts, &Type::has_literals);
}

Type parse_type(std::string_view text) { return read_type(text); }

}  // namespace adjoin::cli
