// Walks over values: printing, seeding and releasing them.
#include "value.h"

#include <adjoin.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

namespace adjoin::cli {
namespace {

using Kind = Type::Kind;

template <class T>
T& as(Value value) {
  return *reinterpret_cast<T*>(value.bytes);
}

template <class Real>
std::string format_real(Real number) {
  std::array<char, 32> buffer{};
  std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), number).ptr);
  if (text == "-nan") return "nan";
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

std::string format_integer(Value value) {
  switch (value.type->size) {
    case 1:
      return std::to_string(as<std::int8_t>(value));
    case 2:
      return std::to_string(as<std::int16_t>(value));
    case 4:
      return std::to_string(as<std::int32_t>(value));
    default:
      return std::to_string(as<std::int64_t>(value));
  }
}

std::string format_axis(Value array, std::size_t axis, std::byte* first) {
  if (axis == array.type->rank) return format_literal({&array.type->element(), first});
  std::string text = "[";
  for (std::int64_t i = 0; i < array.shape()[axis]; ++i) {
    if (i > 0) text += ", ";
    text += format_axis(array, axis + 1, first + i * array.strides()[axis]);
  }
  return text + "]";
}

void collect_elements(Value array, std::size_t axis, std::byte* first, std::vector<Value>& found) {
  if (axis == array.type->rank) {
    found.push_back({&array.type->element(), first});
    return;
  }
  for (std::int64_t i = 0; i < array.shape()[axis]; ++i) {
    collect_elements(array, axis + 1, first + i * array.strides()[axis], found);
  }
}

// A tuple's members, or an array's elements.
std::vector<Value> parts_of(Value value) {
  if (value.type->kind == Kind::array) return elements_of(value);
  std::vector<Value> members;
  members.reserve(value.type->parts.size());
  for (std::size_t k = 0; k < value.type->parts.size(); ++k) members.push_back(value.member(k));
  return members;
}

bool is_null_scalar_array(Value array) { return array.type->rank == 0 && array.data() == nullptr; }

}  // namespace

std::string format_literal(Value value) {
  switch (value.type->kind) {
    case Kind::boolean:
      return as<bool>(value) ? "true" : "false";
    case Kind::integer:
      return format_integer(value);
    case Kind::real:
      return value.type->size == 4 ? format_real(as<float>(value)) : format_real(as<double>(value));
    case Kind::array:
      return is_null_scalar_array(value) ? "null" : format_axis(value, 0, value.data());
    default:
      std::string text;
      for (Value member : parts_of(value)) {
        text += (text.empty() ? "" : ", ") + format_literal(member);
      }
      return "(" + text + ")";
  }
}

std::vector<Value> elements_of(Value array) {
  std::vector<Value> elements;
  if (!is_null_scalar_array(array)) collect_elements(array, 0, array.data(), elements);
  return elements;
}

void clear_floats(Value value) {
  if (value.type->kind == Kind::real) std::memset(value.bytes, 0, value.type->size);
  for (Value part : parts_of(value)) clear_floats(part);
}

bool add_floats(Value target, Value source) {
  const Type& type = *target.type;
  if (type.kind == Kind::real && type.size == 4) as<float>(target) += as<float>(source);
  if (type.kind == Kind::real && type.size == 8) as<double>(target) += as<double>(source);
  const std::vector<Value> targets = parts_of(target);
  const std::vector<Value> sources = parts_of(source);
  // The literal of an empty array cannot show its whole shape.
  if (type.kind == Kind::array && !targets.empty() &&
      !std::ranges::equal(target.shape(), source.shape())) {
    return false;
  }
  return std::ranges::equal(targets, sources, add_floats);
}

void release_arrays(Value value) {
  if (value.type->kind == Kind::array) {
    adjoin_array_release(value.owner());
  } else {
    for (Value member : parts_of(value)) release_arrays(member);
  }
}

}  // namespace adjoin::cli
