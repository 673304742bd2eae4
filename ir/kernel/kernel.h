// The `kernel` operation: dense linear algebra on whole views, which the runtime hands to BLAS.
//
// There are few kernels, and the derivative of each is a short list of others (rules/kernels.h).
// Two ideas keep them few. A vector is a matrix of one column. And each operand has a *form*, a
// linear map through which it is read, such as "transposed, lower triangle"; adding into an operand
// goes through that map's adjoint.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace adjoin::ir {

enum class Triangle : std::uint8_t { both, lower, upper };

enum class Shape : std::uint8_t {
  plain,
  strict,     // without the diagonal
  unit,       // with ones in its place
  half,       // with the diagonal halved
  symmetric,  // mirrored into the other triangle
};

struct Form {
  Triangle triangle = Triangle::both;  // of the view after any transposing
  Shape shape = Shape::plain;
  bool is_transposed = false;
  bool is_strong = false;  // its zeros stay zeros through infinity and NaN, as in `scale`

  [[nodiscard]] bool is_whole() const { return triangle == Triangle::both; }
  // The form that gives the transpose of this one's matrix.
  [[nodiscard]] Form transposed() const {
    const Triangle other = triangle == Triangle::lower ? Triangle::upper : Triangle::lower;
    return {is_whole() ? triangle : other, shape, !is_transposed, is_strong};
  }
};

enum class KernelKind : std::uint8_t {
  clear,     // C = 0
  add,       // C += A
  product,   // C += A B
  solve,     // X = A^-1 X, for a triangular A
  permute,   // exchanges the rows of X as the pivots say
  lu_solve,  // X = A^-1 X, given A, and its LU factors and pivots
  cholesky,  // A = L
  lu,        // A = L and U, and the pivots
  eigen,     // A = its eigenvectors, and the eigenvalues
};

enum class Role : char {
  updated = 'w',  // floats that are read and written
  read = 'r',
  constant = 'c',  // floats through which no derivative passes
  pivots = 'p',    // i64, from 1, as LAPACK has them
  new_pivots = 'q',
};

inline bool is_written(Role role) { return role == Role::updated || role == Role::new_pivots; }
inline bool is_differentiated(Role role) { return role == Role::updated || role == Role::read; }
inline bool is_pivots(Role role) { return role == Role::pivots || role == Role::new_pivots; }

inline constexpr std::size_t max_kernel_operands = 4;

// An operation holds its text in Op::symbol: a name, and a form for each operand.
struct Kernel {
  KernelKind kind = KernelKind::clear;
  bool is_inverse = false;  // it subtracts, or undoes the exchanges
  std::array<Form, max_kernel_operands> forms{};

  // Nothing if the text is not a kernel's, or a form does not suit its operand.
  static std::optional<Kernel> parse(std::string_view text);
  // For the text of a verified operation.
  static Kernel of(std::string_view text);
  [[nodiscard]] std::string text() const;

  [[nodiscard]] std::size_t arity() const;
  [[nodiscard]] Role role(std::size_t operand) const;
  // It then gives LAPACK's `info`, and has written nothing unless that is 0.
  [[nodiscard]] bool can_fail() const { return kind >= KernelKind::cholesky; }
};

}  // namespace adjoin::ir
