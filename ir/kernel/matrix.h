// A kernel's operand as it runs: strided numbers, seen through a form.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <utility>

#include "ir/kernel/kernel.h"

namespace adjoin::ir {

// The sizes and strides are those after any transposing.
template <class T>
struct Matrix {
  using Index = std::int64_t;

  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index down = 0;  // in elements
  Index across = 0;
  Form form;

  [[nodiscard]] Index size() const { return rows * columns; }
  [[nodiscard]] bool is_square() const { return rows == columns; }
  [[nodiscard]] bool is_empty() const { return rows == 0 || columns == 0; }
  // Whether a walk along a row is the one that stays close in memory.
  [[nodiscard]] bool lies_by_rows() const {
    return columns > 1 && (rows <= 1 || std::abs(across) < std::abs(down));
  }

  [[nodiscard]] Matrix transposed() const {
    return {data, columns, rows, across, down, form.transposed()};
  }
  [[nodiscard]] Matrix with(Triangle triangle, Shape shape = Shape::plain) const {
    return {data, rows,   columns,
            down, across, {triangle, shape, form.is_transposed, form.is_strong}};
  }

  // The memory itself, whatever the form.
  T& operator()(Index i, Index j) const { return data[(i * down) + (j * across)]; }

  // The rows of a column outside which the form has only zeros.
  [[nodiscard]] std::pair<Index, Index> extent(Index j) const {
    if (form.is_whole() || form.shape == Shape::symmetric) return {0, rows};
    const Index gap = form.shape == Shape::strict ? 1 : 0;
    if (form.triangle == Triangle::lower) return {std::min(j + gap, rows), rows};
    return {0, std::min(j + 1 - gap, rows)};
  }

  // These two take a place within the extent.
  [[nodiscard]] T read(Index i, Index j) const {
    if (i == j && form.shape == Shape::unit) return T(1);
    return i == j && form.shape == Shape::half ? stored(i, j) / T(2) : stored(i, j);
  }
  void add(Index i, Index j, const T& term) const {
    stored(i, j) = stored(i, j) + (i == j && form.shape == Shape::half ? term / T(2) : term);
  }

  [[nodiscard]] T& stored(Index i, Index j) const {
    const bool mirrors =
        form.shape == Shape::symmetric && (form.triangle == Triangle::lower) == (i < j);
    return mirrors ? (*this)(j, i) : (*this)(i, j);
  }
};

// A dense matrix of zeros that owns its memory.
template <class T>
class Scratch {
 public:
  Scratch(std::int64_t rows, std::int64_t columns, bool by_rows = false) {
    std::int64_t count = 0;
    if (__builtin_mul_overflow(rows, columns, &count)) throw std::bad_alloc();
    if (std::cmp_greater(count, small_.size())) {
      large_ = std::make_unique<T[]>(count);  // NOLINT(*-c-arrays)
    }
    view = {large_ ? large_.get() : small_.data(), rows, columns, by_rows ? columns : 1,
            by_rows ? 1 : rows};
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() = default;

  Matrix<T> view;

 private:
  std::array<T, 16> small_{};
  std::unique_ptr<T[]> large_;  // NOLINT(*-c-arrays)
};

template <class T>
struct KernelOperands {
  std::array<Matrix<T>, 3> floats;
  Matrix<std::int64_t> pivots;
};

// Whether a kernel can run on these without leaving their memory.
template <class T>
bool fits(const Kernel& kernel, const KernelOperands<T>& operands) {
  const auto& [x, a, b] = operands.floats;
  const Matrix<std::int64_t>& pivots = operands.pivots;
  for (const Matrix<T>& each : operands.floats) {
    if (each.form.shape == Shape::symmetric && !each.is_square()) return false;
  }
  const auto names_rows = [&] {
    for (std::int64_t k = 0; k < pivots.rows; ++k) {
      if (pivots(k, 0) < 1 || pivots(k, 0) > x.rows) return false;
    }
    return pivots.rows <= x.rows;
  };
  const auto solves = [&](const Matrix<T>& m) { return m.is_square() && m.rows == x.rows; };
  // clang-format off
  switch (kernel.kind) {
    case KernelKind::clear: return true;
    case KernelKind::add: return x.rows == a.rows && x.columns == a.columns;
    case KernelKind::product: return x.rows == a.rows && a.columns == b.rows && x.columns == b.columns;
    case KernelKind::solve: return solves(a);
    case KernelKind::permute: return names_rows();
    case KernelKind::lu_solve: return solves(a) && solves(b) && names_rows();
    case KernelKind::cholesky: return x.is_square();
    case KernelKind::lu: return pivots.rows == std::min(x.rows, x.columns);
    case KernelKind::eigen: return x.is_square() && a.rows == x.rows && a.columns == 1;
  }
  // clang-format on
  return false;
}

}  // namespace adjoin::ir
