// Checks one use of a library operation, and writes the text of its function.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/ir.h"

namespace adjoin::rules {

class Writer {
 public:
  using Name = std::string;  // of a value, with its `%`
  using Names = std::vector<Name>;

  explicit Writer(const ir::LibraryUse& use) : use_(use) {}

  // Names and checks the operands: "alpha:s a:m". All floats must have one type. The kinds are
  // s(calar), c(omplex), v(ector), m(atrix), x for either of those two, a(rray of any rank),
  // e for an array of any elements, i for a vector of integers, and n for an i64.
  void operands(std::string_view pattern);
  [[nodiscard]] std::size_t operand_count() const { return use_.operands.size(); }
  [[nodiscard]] const ir::Type& type(const Name& name) const { return types_.at(name); }
  [[nodiscard]] const ir::Type& element() const { return element_; }
  [[nodiscard]] bool is_literal(const Name& operand, std::int64_t number) const;

  bool option(std::string_view name);
  // The one of these options that the use must have.
  std::string choice(std::initializer_list<std::string_view> names);
  int axis(const Name& array);
  [[noreturn]] static void refuse(const std::string& why);

  // Appends lines, in which `$T` stands for the element type.
  void write(std::string_view lines);
  // Appends an operation, and names its result.
  Name value(const std::string& operation);
  Name dim(const Name& array, int axis);
  Names shape(const Name& array);
  // A dense array, which lies as `like` does.
  Name allocate(const Name& like, const Names& sizes, bool zeroed);
  // Fails with code 4 unless the two sizes are equal.
  void require_equal(const Name& size, const Name& other, const std::string& what);
  // a * b, but 0 if a is 0. Unlike `scale`, its derivative in `a` is then 0 if b is NaN.
  Name times(const Name& a, const Name& b);

  // Loops over the elements of an array, with its unit axis innermost.
  void for_each(const Name& array, const std::function<void(const Names& indices)>& body);
  static std::string at(const Name& array, const Names& indices);

  // The function's text, with that result if there is one.
  std::string finish(const Name& result = {}, const std::string& type = "$T");

 private:
  [[nodiscard]] bool suits(const ir::Type& type, char kind);
  Name fresh() { return "%t" + std::to_string(serial_++); }

  const ir::LibraryUse& use_;
  ir::Type element_ = ir::TypeKind::f64;
  bool has_element_ = false;
  bool takes_axis_ = false;
  std::map<Name, ir::Type> types_;
  Names parameters_;
  std::set<std::string, std::less<>> known_options_;
  std::string text_;
  int serial_ = 0;
};

// A row of a table of operations.
template <std::string (*function)(Writer&)>
constexpr ir::Primitive operation(std::string_view name) {
  return {.name = name, .write = [](const ir::LibraryUse& use) {
            Writer writer(use);
            return function(writer);
          }};
}

}  // namespace adjoin::rules
