// Values in the memory that the C ABI reads and writes, and their literals.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "type.h"

namespace adjoin::cli {

// Owns values until the command ends.
class Arena {
 public:
  std::byte* zeroed(std::size_t size) { return blocks_.emplace_back(size + 1).data(); }

 private:
  std::deque<std::vector<std::byte>> blocks_;
};

// A value that something else owns.
struct Value {
  const Type* type;
  std::byte* bytes;

  [[nodiscard]] Value member(std::size_t k) const {
    return {&type->parts[k], bytes + type->parts[k].offset};
  }

  // The fields of an ADJOIN_ARRAY.
  [[nodiscard]] void* owner() const { return *reinterpret_cast<void**>(bytes); }
  [[nodiscard]] std::byte*& data() const { return reinterpret_cast<std::byte**>(bytes)[1]; }
  [[nodiscard]] std::span<std::int64_t> shape() const { return words(2); }
  [[nodiscard]] std::span<std::int64_t> strides() const { return words(2 + type->rank); }

 private:
  [[nodiscard]] std::span<std::int64_t> words(std::size_t first) const {
    return {reinterpret_cast<std::int64_t*>(bytes) + first, type->rank};
  }
};

// Throws an InputError that names `source`, and the line and column within `text`.
Value parse_literal(std::string_view text, const std::string& source, const Type& type,
                    Arena& arena);

// Floats are given with the fewest digits that read back to the same number.
std::string format_literal(Value value);

// The elements of an array, with the last index varying fastest.
std::vector<Value> elements_of(Value array);

// Sets every float that `value` reaches to zero.
void clear_floats(Value value);

// Adds each float of `source` to its counterpart. False if two arrays differ in shape.
[[nodiscard]] bool add_floats(Value target, Value source);

// Gives up the counts that a call's result holds on its arrays.
void release_arrays(Value value);

}  // namespace adjoin::cli
