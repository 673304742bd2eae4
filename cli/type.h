// The types that a literal can spell, laid out as "Values" in adjoin.h says.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace adjoin::cli {

struct Type {
  // Unions, objects, `any` and tapes are opaque: they have no literals.
  enum class Kind : std::uint8_t { boolean, integer, real, tuple, array, opaque };

  Kind kind = Kind::opaque;
  std::size_t size = 0;
  std::size_t alignment = 1;
  std::size_t offset = 0;   // within the enclosing tuple
  std::vector<Type> parts;  // a tuple's members, a union's alternatives, or an array's element
  std::size_t rank = 0;
  std::optional<std::size_t> unit_axis;

  [[nodiscard]] const Type& element() const { return parts.front(); }
  [[nodiscard]] bool has_literals() const;
};

// Reads a type as the library prints it.
Type parse_type(std::string_view text);

}  // namespace adjoin::cli
