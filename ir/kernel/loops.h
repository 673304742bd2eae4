// What each kernel computes, as plain loops over any kind of number.
//
// The interpreter runs them on dual numbers. The runtime replaces the costly steps with BLAS and
// LAPACK where it can (runtime/blas.h), and falls back on these.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "ir/kernel/matrix.h"

namespace adjoin::ir {

// T converts to double, and has arithmetic and `sqrt`.
template <class T>
class KernelLoops {
 public:
  using Index = std::int64_t;
  using M = Matrix<T>;
  using Pivots = Matrix<std::int64_t>;

  KernelLoops() = default;
  KernelLoops(const KernelLoops&) = delete;
  KernelLoops& operator=(const KernelLoops&) = delete;
  virtual ~KernelLoops() = default;

  // The operands must fit. Gives `info`, or 0 for a kernel that has none.
  Index run(const Kernel& kernel, const KernelOperands<T>& operands) {
    const auto& [x, a, b] = operands.floats;
    if (x.is_empty()) return 0;
    // clang-format off
    switch (kernel.kind) {
      case KernelKind::clear: clear(x); return 0;
      case KernelKind::add: add(x, a, kernel.is_inverse); return 0;
      case KernelKind::product: if (a.columns > 0) product(x, a, b, kernel.is_inverse); return 0;
      case KernelKind::solve: solve(x, a); return 0;
      case KernelKind::permute: permute(x, operands.pivots, kernel.is_inverse); return 0;
      case KernelKind::lu_solve: lu_solve(x, b, operands.pivots); return 0;
      default: return factorise(kernel.kind, x, a, operands.pivots);
    }
    // clang-format on
  }

  static void clear(const M& c) {
    if (c.lies_by_rows()) return clear_columns(c.transposed());
    clear_columns(c);
  }

  static void add(const M& c, const M& a, bool subtracts = false) {
    if (c.lies_by_rows()) return add_columns(c.transposed(), a.transposed(), subtracts);
    add_columns(c, a, subtracts);
  }

  static void copy(const M& c, const M& a) {
    clear(c);
    add(c, a);
  }

 protected:
  virtual void product(const M& c, const M& a, const M& b, bool subtracts) {
    for (Index j = 0; j < c.columns; ++j) {
      const auto [top, bottom] = c.extent(j);
      for (auto [k, end] = b.extent(j); k < end; ++k) {
        const T factor = subtracts ? T(0) - b.read(k, j) : b.read(k, j);
        const auto [first, last] = a.extent(k);
        for (Index i = std::max(top, first); i < std::min(bottom, last); ++i) {
          const T other = a.read(i, k);
          const T term = other * factor;
          if (!is_nan(term) || !(stays_zero(a, other) || stays_zero(b, factor))) c.add(i, j, term);
        }
      }
    }
  }

  virtual void solve(const M& x, const M& a) {
    const bool is_lower = a.form.triangle == Triangle::lower;
    const M rest = a.with(a.form.triangle, Shape::strict);
    for (Index j = 0; j < x.columns; ++j) {
      for (Index step = 0; step < x.rows; ++step) {
        const Index k = is_lower ? step : x.rows - 1 - step;
        const T quotient = x(k, j) / a.read(k, k);
        if (!is_nan(quotient) || !stays_zero(x, x(k, j))) x(k, j) = quotient;
        const T known = x(k, j);
        const bool is_zero = stays_zero(x, known);
        for (auto [i, end] = rest.extent(k); i < end; ++i) {
          const T term = a(i, k) * known;
          if (!is_zero || !is_nan(term)) x(i, j) = x(i, j) - term;
        }
      }
    }
  }

  // These three get a dense copy that lies by columns, with zeros outside its form.
  virtual Index cholesky(const M& a) {
    using std::sqrt;
    for (Index k = 0; k < a.rows; ++k) {
      if (!(value(a(k, k)) > 0)) return k + 1;
      a(k, k) = sqrt(a(k, k));
      for (Index i = k + 1; i < a.rows; ++i) a(i, k) = a(i, k) / a(k, k);
      for (Index j = k + 1; j < a.rows; ++j) eliminate(a, k, j, j, a(j, k));
    }
    return 0;
  }

  virtual Index lu(const M& a, const Pivots& pivots) {
    for (Index k = 0; k < pivots.rows; ++k) {
      Index best = k;
      for (Index i = k + 1; i < a.rows; ++i) {
        if (std::abs(value(a(i, k))) > std::abs(value(a(best, k)))) best = i;
      }
      if (value(a(best, k)) == 0) return k + 1;
      pivots(k, 0) = best + 1;
      exchange_rows(a, k, best);
      for (Index i = k + 1; i < a.rows; ++i) a(i, k) = a(i, k) / a(k, k);
      for (Index j = k + 1; j < a.columns; ++j) eliminate(a, k, j, k + 1, a(k, j));
    }
    return 0;
  }

  // Cyclic Jacobi rotations.
  virtual Index eigen(const M& vectors, const M& values, Triangle triangle) {
    const Index n = vectors.rows;
    const Scratch<T> work(n, n);
    const M& a = work.view;
    add(a, vectors.with(triangle, Shape::symmetric));
    clear(vectors);
    for (Index k = 0; k < n; ++k) vectors(k, k) = T(1);
    // It converges quadratically, so one more sweep leaves only rounding, in tangents too.
    for (int sweep = 0, settled = 0; settled < 2; ++sweep) {
      const double left = off_diagonal_share(a);
      if (sweep == max_sweeps || std::isnan(left)) return 1;
      if (left <= std::numeric_limits<double>::epsilon()) ++settled;
      for (Index q = 1; q < n; ++q) {
        for (Index p = 0; p < q; ++p) rotate(a, vectors, p, q);
      }
    }
    for (Index k = 0; k < n; ++k) values(k, 0) = a(k, k);
    sort_and_orient(vectors, values);
    return 0;
  }

 private:
  static constexpr int max_sweeps = 60;

  static double value(const T& x) { return static_cast<double>(x); }
  static bool is_nan(const T& x) { return std::isnan(value(x)); }
  static bool stays_zero(const M& m, const T& x) { return m.form.is_strong && value(x) == 0; }

  static void clear_columns(const M& c) {
    const M own =
        c.with(c.form.triangle, c.form.shape == Shape::strict ? Shape::strict : Shape::plain);
    for (Index j = 0; j < c.columns; ++j) {
      for (auto [i, end] = own.extent(j); i < end; ++i) c(i, j) = T(0);
    }
  }

  static void add_columns(const M& c, const M& a, bool subtracts) {
    const T sign = T(subtracts ? -1 : 1);
    const bool is_direct = c.form.shape <= Shape::strict && a.form.shape <= Shape::strict;
    for (Index j = 0; j < c.columns; ++j) {
      const Index top = std::max(c.extent(j).first, a.extent(j).first);
      const Index bottom = std::min(c.extent(j).second, a.extent(j).second);
      if (is_direct) {
        for (Index i = top; i < bottom; ++i) c(i, j) = c(i, j) + (sign * a(i, j));
      } else {
        for (Index i = top; i < bottom; ++i) c.add(i, j, sign * a.read(i, j));
      }
    }
  }

  // Takes a multiple of column k from column j.
  static void eliminate(const M& a, Index k, Index j, Index top, const T factor) {
    const T* from = &a(0, k);
    T* to = &a(0, j);
    for (Index i = top; i < a.rows; ++i) to[i] = to[i] - (from[i] * factor);
  }

  static void exchange_rows(const M& x, Index i, Index other) {
    for (Index j = 0; j < x.columns; ++j) std::swap(x(i, j), x(other, j));
  }

  static void permute(const M& x, const Pivots& pivots, bool undoes) {
    for (Index step = 0; step < pivots.rows; ++step) {
      const Index k = undoes ? pivots.rows - 1 - step : step;
      exchange_rows(x, k, pivots(k, 0) - 1);
    }
  }

  void lu_solve(const M& x, const M& factors, const Pivots& pivots) {
    const bool is_transposed = factors.form.is_transposed;
    if (!is_transposed) permute(x, pivots, false);
    solve(x, factors.with(Triangle::lower, is_transposed ? Shape::plain : Shape::unit));
    solve(x, factors.with(Triangle::upper, is_transposed ? Shape::unit : Shape::plain));
    if (is_transposed) permute(x, pivots, true);
  }

  // It works on copies, so that a failure leaves nothing half done, which would have no derivative.
  Index factorise(KernelKind kind, const M& x, const M& values, const Pivots& pivots) {
    const Scratch<T> a(x.rows, x.columns);
    const Scratch<T> own_values(values.rows, 1);
    const Scratch<std::int64_t> own_pivots(pivots.rows, 1);
    add(a.view, x);
    Index info = 0;
    if (kind == KernelKind::cholesky) info = cholesky(a.view);
    if (kind == KernelKind::lu) info = lu(a.view, own_pivots.view);
    if (kind == KernelKind::eigen) info = eigen(a.view, own_values.view, x.form.triangle);
    if (info != 0) return info;
    copy(kind == KernelKind::eigen ? x.with(Triangle::both) : x, a.view);
    for (Index k = 0; k < values.rows; ++k) values(k, 0) = own_values.view(k, 0);
    for (Index k = 0; k < pivots.rows; ++k) pivots(k, 0) = own_pivots.view(k, 0);
    return 0;
  }

  // The largest element off the diagonal over the largest of all, or NaN if one is not finite.
  static double off_diagonal_share(const M& a) {
    double off = 0;
    double all = 0;
    for (Index j = 0; j < a.columns; ++j) {
      for (Index i = 0; i < a.rows; ++i) {
        const double size = std::abs(value(a(i, j)));
        if (!std::isfinite(size)) return std::numeric_limits<double>::quiet_NaN();
        all = std::max(all, size);
        if (i != j) off = std::max(off, size);
      }
    }
    return off == 0 ? 0 : off / all;
  }

  static void rotate(const M& a, const M& vectors, Index p, Index q) {
    using std::sqrt;
    const T gap = (a(q, q) - a(p, p)) / T(2);
    const double larger = std::max(std::abs(value(gap)), std::abs(value(a(p, q))));
    if (larger == 0) return;
    const T along = gap / static_cast<T>(larger);
    const T off = a(p, q) / static_cast<T>(larger);
    const T norm = sqrt((along * along) + (off * off));
    const T tangent = off / (value(along) < 0 ? along - norm : along + norm);
    const T cosine = T(1) / sqrt(T(1) + (tangent * tangent));
    const T sine = tangent * cosine;
    for (const M& m : {a, a.transposed(), vectors}) {
      for (Index i = 0; i < m.rows; ++i) {
        const T first = m(i, p);
        m(i, p) = (cosine * first) - (sine * m(i, q));
        m(i, q) = (sine * first) + (cosine * m(i, q));
      }
    }
    a(p, q) = a(q, p) = T(0);
  }

  // Ascending, and each vector with its largest element positive.
  static void sort_and_orient(const M& vectors, const M& values) {
    for (Index k = 0; k < values.rows; ++k) {
      Index least = k;
      for (Index j = k + 1; j < values.rows; ++j) {
        if (value(values(j, 0)) < value(values(least, 0))) least = j;
      }
      exchange_rows(values, k, least);
      exchange_rows(vectors.transposed(), k, least);
      double largest = 0;
      for (Index i = 0; i < vectors.rows; ++i) {
        if (std::abs(value(vectors(i, k))) > std::abs(largest)) largest = value(vectors(i, k));
      }
      for (Index i = 0; largest < 0 && i < vectors.rows; ++i) vectors(i, k) = T(0) - vectors(i, k);
    }
  }
};

}  // namespace adjoin::ir
