// Reads a literal as a value of a known type. The type guides the reading, so "3" is a float where
// one is wanted, and JSON's brackets serve for a tuple too.
#include <algorithm>
#include <charconv>
#include <cstring>

#include "failure.h"
#include "value.h"

namespace adjoin::cli {
namespace {

using Kind = Type::Kind;

constexpr std::string_view spaces = " \t\r\n";
constexpr std::string_view delimiters = " \t\r\n,()[]";
constexpr std::int64_t unknown_size = -1;

class LiteralReader {
 public:
  LiteralReader(std::string_view text, const std::string& source, Arena& arena)
      : text_(text), source_(source), arena_(arena) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    if (text_.starts_with(byte_order_mark)) text_.remove_prefix(byte_order_mark.size());
  }

  Value read_all(const Type& type) {
    const Value value{&type, arena_.zeroed(type.size)};
    read(value);
    skip_spaces();
    if (next_ < text_.size()) fail_expecting("the end");
    return value;
  }

 private:
  void read(Value value) {
    skip_spaces();
    if (value.type->kind == Kind::tuple) return read_tuple(value);
    if (value.type->kind == Kind::array) return read_array(value);
    if (value.type->kind == Kind::boolean) {
      if (word() != "true" && word() != "false") fail_expecting("true or false");
      store(value, word() == "true");
    } else if (value.type->kind == Kind::integer) {
      store_integer(value, number<std::int64_t>("an integer"));
    } else if (value.type->size == sizeof(float)) {
      store(value, number<float>("a number"));
    } else {
      store(value, number<double>("a number"));
    }
    next_ += word().size();
  }

  template <class T>
  static void store(Value value, T content) {
    std::memcpy(value.bytes, &content, value.type->size);  // little-endian, so it can narrow
  }

  void store_integer(Value value, std::int64_t integer) const {
    const std::size_t bits = 8 * value.type->size;
    const std::int64_t sign = integer >> (bits - 1);
    if (sign != 0 && sign != -1)
      fail(std::string(word()) + " does not fit i" + std::to_string(bits));
    store(value, integer);
  }

  template <class T>
  T number(const std::string& expected) const {
    std::string_view digits = word();
    if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
    T result{};
    const char* first = digits.data();
    const auto [end, problem] = std::from_chars(first, first + digits.size(), result);
    if (problem == std::errc::invalid_argument || end != first + digits.size()) {
      fail_expecting(expected);
    }
    if (problem != std::errc{}) fail(std::string(word()) + " is out of its type's range");
    return result;
  }

  void read_tuple(Value tuple) {
    const std::size_t count = tuple.type->parts.size();
    const std::string members = "the " + std::to_string(count) + " members of a tuple";
    const bool square = skip('[');
    if (!square && !skip('(')) fail_expecting("'(' and " + members);
    for (std::size_t k = 0; k < count; ++k) {
      read(tuple.member(k));
      if (!skip(',') && k + 1 < count) fail_expecting("',' between " + members);
    }
    if (!skip(square ? ']' : ')')) fail_expecting("the end of " + members);
  }

  // Elements are read in row-major order, and then placed as the type's unit axis requires.
  void read_array(Value array) {
    const Type& type = *array.type;
    std::vector<std::byte> packed;
    std::ranges::fill(array.shape(), unknown_size);
    read_axis(array, 0, packed);
    std::ranges::replace(array.shape(), unknown_size, 0);

    auto stride = static_cast<std::int64_t>(type.element().size);
    const auto place = [&](std::size_t axis) {
      array.strides()[axis] = stride;
      stride *= std::max<std::int64_t>(array.shape()[axis], 1);
    };
    if (type.unit_axis) place(*type.unit_axis);
    for (std::size_t axis = type.rank; axis-- > 0;) {
      if (axis != type.unit_axis) place(axis);
    }
    array.data() = arena_.zeroed(packed.size());
    const std::byte* from = packed.data();
    for (Value element : elements_of(array)) {
      std::copy_n(from, element.type->size, element.bytes);
      from += element.type->size;
    }
  }

  void read_axis(Value array, std::size_t axis, std::vector<std::byte>& packed) {
    if (axis == array.type->rank) {
      const std::size_t start = packed.size();
      packed.resize(start + array.type->element().size);
      return read({&array.type->element(), packed.data() + start});
    }
    if (!skip('[')) fail_expecting("'[' of an array of rank " + std::to_string(array.type->rank));
    const std::size_t opening = next_ - 1;
    std::int64_t count = 0;
    for (bool more = true; !skip(']'); more = skip(','), ++count) {
      if (!more) fail_expecting("',' or ']'");
      read_axis(array, axis + 1, packed);
    }
    std::int64_t& size = array.shape()[axis];
    if (size != unknown_size && size != count) {
      next_ = opening;
      fail("this row has length " + std::to_string(count) + ", but those before it have " +
           std::to_string(size));
    }
    size = count;
  }

  void skip_spaces() { next_ = std::min(text_.find_first_not_of(spaces, next_), text_.size()); }

  bool skip(char mark) {
    skip_spaces();
    if (!text_.substr(next_).starts_with(mark)) return false;
    ++next_;
    return true;
  }

  // The next word, or one delimiter, or nothing at the end.
  [[nodiscard]] std::string_view word() const {
    const std::string_view rest = text_.substr(next_);
    return rest.substr(0, std::max<std::size_t>(rest.find_first_of(delimiters), 1));
  }

  [[noreturn]] void fail_expecting(const std::string& expected) const {
    const std::string found = "'" + std::string(word().substr(0, 40)) + "'";
    fail("expected " + expected + ", but found " + (word().empty() ? "the end" : found));
  }

  [[noreturn]] void fail(const std::string& cause) const {
    const std::string_view before = text_.substr(0, next_);
    const std::size_t line_start = before.rfind('\n') + 1;  // npos wraps to 0
    throw InputError(source_ + ":" + std::to_string(std::ranges::count(before, '\n') + 1) + ":" +
                         std::to_string(next_ - line_start + 1),
                     cause);
  }

  std::string_view text_;
  const std::string& source_;
  Arena& arena_;
  std::size_t next_ = 0;
};

}  // namespace

Value parse_literal(std::string_view text, const std::string& source, const Type& type,
                    Arena& arena) {
  return LiteralReader(text, source, arena).read_all(type);
}

}  // namespace adjoin::cli
