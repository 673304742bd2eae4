#include "ir/kernel/kernel.h"

#include <algorithm>

#include "ir/error.h"

namespace adjoin::ir {
namespace {

// In the order of the enumerators.
constexpr std::array<std::string_view, 9> names{
    "clear", "add", "product", "solve", "permute", "lu_solve", "cholesky", "lu", "eigen"};
constexpr std::array<std::string_view, 9> roles{"w",    "wr", "wrr", "wr", "wp",
                                                "wrcp", "w",  "wq",  "ww"};
constexpr std::array<std::string_view, 3> triangles{"all", "lower", "upper"};
constexpr std::array<std::string_view, 5> shapes{"", ".strict", ".unit", ".half", ".symmetric"};

bool consume(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

// The longest of these words that the text starts with.
template <class Enum, std::size_t size>
bool consume(std::string_view& text, const std::array<std::string_view, size>& words, Enum& which) {
  std::size_t best = size;
  for (std::size_t k = 0; k < size; ++k) {
    if (text.starts_with(words[k]) && (best == size || words[k].size() > words[best].size())) {
      best = k;
    }
  }
  if (best == size) return false;
  which = static_cast<Enum>(best);
  return consume(text, words[best]);
}

bool suits(const Kernel& kernel, std::size_t operand) {
  using enum KernelKind;
  const Form& form = kernel.forms[operand];
  if (form.is_whole() && form.shape != Shape::plain) return false;
  const bool is_triangle = !form.is_whole() && form.shape == Shape::plain;
  if (kernel.kind <= product) return operand > 0 || form.shape != Shape::unit;
  if (kernel.kind == solve && operand == 1) return is_triangle || form.shape == Shape::unit;
  if (kernel.kind == cholesky) return is_triangle && form.triangle == Triangle::lower;
  if (kernel.kind == eigen && operand == 0) return is_triangle && !form.is_transposed;
  if (kernel.kind == lu_solve && operand == 2) {
    return form.is_whole() && form.is_transposed == kernel.forms[1].is_transposed;
  }
  const bool may_transpose = !kernel.can_fail() && !is_pivots(kernel.role(operand));
  return form.is_whole() && (may_transpose || !form.is_transposed);
}

}  // namespace

std::optional<Kernel> Kernel::parse(std::string_view text) {
  using enum KernelKind;
  Kernel kernel{.is_inverse = consume(text, "-")};
  if (!consume(text, names, kernel.kind)) return std::nullopt;
  for (std::size_t k = 0; k < kernel.arity(); ++k) {
    Form& form = kernel.forms[k];
    if (!consume(text, " ") || !consume(text, triangles, form.triangle)) return std::nullopt;
    consume(text, shapes, form.shape);
    form.is_transposed = consume(text, "'");
    form.is_strong = consume(text, "!");
    if (!suits(kernel, k)) return std::nullopt;
  }
  const bool has_inverse = kernel.kind == add || kernel.kind == product || kernel.kind == permute;
  if (!text.empty() || (kernel.is_inverse && !has_inverse)) return std::nullopt;
  return kernel;
}

Kernel Kernel::of(std::string_view text) {
  if (const std::optional<Kernel> kernel = parse(text)) return *kernel;
  throw Error(Fault::internal, "a fault in Adjoin: there is no kernel " + std::string(text));
}

std::string Kernel::text() const {
  std::string out = is_inverse ? "-" : "";
  out += names[static_cast<std::size_t>(kind)];
  for (std::size_t k = 0; k < arity(); ++k) {
    out.append(" ").append(triangles[static_cast<std::size_t>(forms[k].triangle)]);
    out += shapes[static_cast<std::size_t>(forms[k].shape)];
    if (forms[k].is_transposed) out += "'";
    if (forms[k].is_strong) out += "!";
  }
  return out;
}

std::size_t Kernel::arity() const { return roles[static_cast<std::size_t>(kind)].size(); }

Role Kernel::role(std::size_t operand) const {
  return static_cast<Role>(roles[static_cast<std::size_t>(kind)][operand]);
}

}  // namespace adjoin::ir
