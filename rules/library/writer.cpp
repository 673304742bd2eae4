#include "rules/library/writer.h"

#include <algorithm>
#include <sstream>
#include <utility>

namespace adjoin::rules {
namespace {

using ir::Type;
using ir::TypeKind;

std::string replaced(std::string_view text, std::string_view old, const std::string& with) {
  std::string out;
  for (std::size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    out.append(text.substr(0, at)).append(with);
    text.remove_prefix(at + old.size());
  }
  return out.append(text);
}

std::string joined(const Writer::Names& names, const std::string& between = ", ") {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : between) + name;
  return text;
}

// clang-format off
std::string_view describe(char kind) {
  switch (kind) {
    case 's': return "one $T";
    case 'c': return "a pair of $T";
    case 'v': return "a vector of $T";
    case 'm': return "a matrix of $T";
    case 'x': return "a vector or a matrix of $T";
    case 'i': return "a vector of integers";
    case 'n': return "an i64";
    default: return "an array of $T";
  }
}
// clang-format on

bool lies_by_columns(const Type& array) { return array.unit_axis() == 0; }

}  // namespace

bool Writer::suits(const Type& type, char kind) {
  const int rank = type.is(TypeKind::array) ? type.rank() : 0;
  if (kind == 'n') return type.is(TypeKind::i64);
  if (kind == 'i') return rank == 1 && type.element().is_integer();
  const bool is_pair = type.is(TypeKind::tuple) && type.members().size() == 2 &&
                       type.members()[0] == type.members()[1];
  if (kind == 'c' ? !is_pair : (kind == 's') != (rank == 0)) return false;
  if ((kind == 'v' && rank != 1) || (kind == 'm' && rank != 2) || (kind == 'x' && rank > 2)) {
    return false;
  }
  const Type& own = kind == 's' ? type : kind == 'c' ? type.members()[0] : type.element();
  if (kind != 'e' && !own.is_float()) return false;
  if (!std::exchange(has_element_, true)) element_ = own;
  return own == element_;
}

void Writer::operands(std::string_view pattern) {
  std::istringstream words{std::string(pattern)};
  std::string kinds;
  for (std::string word; words >> word;) {
    parameters_.push_back("%" + word.substr(0, word.size() - 2));
    kinds += word.back();
  }
  if (kinds.size() != operand_count()) {
    refuse("takes " + joined(parameters_) + ", but has " + std::to_string(operand_count()) +
           " operands");
  }
  for (std::size_t k = 0; k < kinds.size(); ++k) {
    const Type& given = types_[parameters_[k]] = use_.operands[k]->type;
    if (suits(given, kinds[k])) continue;
    refuse("needs " + replaced(describe(kinds[k]), "$T", has_element_ ? element_.text() : "float") +
           " as operand " + std::to_string(k + 1) + ", but has " + given.text());
  }
}

bool Writer::is_literal(const Name& operand, std::int64_t number) const {
  const auto found = std::ranges::find(parameters_, operand);
  return use_.operands[found - parameters_.begin()]->is_constant(number);
}

bool Writer::option(std::string_view name) {
  known_options_.emplace(name);
  return std::ranges::find(use_.options, name) != use_.options.end();
}

std::string Writer::choice(std::initializer_list<std::string_view> names) {
  Names chosen;
  for (const std::string_view name : names) {
    if (option(name)) chosen.emplace_back(name);
  }
  if (chosen.size() != 1) refuse("needs one of ." + joined({names.begin(), names.end()}, ", ."));
  return chosen.front();
}

int Writer::axis(const Name& array) {
  takes_axis_ = true;
  if (!use_.axis || *use_.axis >= type(array).rank()) {
    refuse("needs `#` and an axis of " + type(array).text() + ", from 0");
  }
  return *use_.axis;
}

void Writer::refuse(const std::string& why) { throw ir::Error(ir::Fault::invalid_ir, why); }

void Writer::write(std::string_view lines) { text_.append(lines).append("\n"); }

Writer::Name Writer::value(const std::string& operation) {
  Name name = fresh();
  write(name + " = " + operation);
  return name;
}

Writer::Name Writer::dim(const Name& array, int axis) {
  return axis < type(array).rank() ? value("dim #" + std::to_string(axis) + " " + array) : "1";
}

Writer::Names Writer::shape(const Name& array) {
  Names sizes;
  for (int axis = 0; axis < type(array).rank(); ++axis) sizes.push_back(dim(array, axis));
  return sizes;
}

Writer::Name Writer::allocate(const Name& like, const Names& sizes, bool zeroed) {
  const int rank = type(like).rank();
  const Type made = Type::array(element_, rank, lies_by_columns(type(like)) ? 0 : rank - 1);
  Name name = value((zeroed ? "alloc.zeroed " : "alloc ") + joined(sizes) + " : " + made.text());
  types_[name] = made;
  return name;
}

void Writer::require_equal(const Name& size, const Name& other, const std::string& what) {
  const Name same = value("eq " + size + ", " + other);
  write("check #4 \"" + what + ": {} and {}\" " + joined({same, size, other}));
}

Writer::Name Writer::times(const Name& a, const Name& b) {
  const Name product = value("mul " + a + ", " + b);
  const Name is_zero = value("eq " + a + ", 0.0:$T");
  const Name is_lost = value("and " + is_zero + ", " + value("ne " + product + ", " + product));
  return value("select " + is_lost + ", 0.0:$T, " + product);
}

void Writer::for_each(const Name& array, const std::function<void(const Names&)>& body) {
  const Names sizes = shape(array);
  Names indices(sizes.size());
  for (std::size_t depth = 0; depth < sizes.size(); ++depth) {
    const std::size_t axis = lies_by_columns(type(array)) ? sizes.size() - 1 - depth : depth;
    indices[axis] = fresh();
    write("for " + indices[axis] + " in 0 to " + sizes[axis] + " {");
  }
  body(indices);
  for (std::size_t depth = 0; depth < sizes.size(); ++depth) write("}");
}

std::string Writer::at(const Name& array, const Names& indices) {
  return array + "[" + joined(indices) + "]";
}

std::string Writer::finish(const Name& result, const std::string& type) {
  for (const std::string_view given : use_.options) {
    if (!known_options_.contains(given)) refuse("does not take `." + std::string(given) + "`");
  }
  if (use_.axis && !takes_axis_) refuse("takes no axis");
  const std::string header = joined(parameters_, " ") + (result.empty() ? "" : " -> " + type);
  return replaced(header + " {\n" + text_ + "return " + result + "\n}\n", "$T", element_.text());
}

}  // namespace adjoin::rules
