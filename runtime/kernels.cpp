// An operand whose strides or form BLAS cannot take is copied, which costs little beside the rest.
#include "runtime/kernels.h"

#include <bit>
#include <optional>
#include <vector>

#include "gc/failure.h"
#include "gc/overlap.h"
#include "ir/kernel/loops.h"

namespace adjoin::runtime {
namespace {

using ir::Matrix;
using ir::Scratch;
using ir::Shape;
using ir::Triangle;
using Index = std::int64_t;

// Up to this many multiplications, loops are done before BLAS has read its arguments.
constexpr double small_work = 64;

// An integer is passed as an i64, whose first bytes are the same number as an i32.
static_assert(std::endian::native == std::endian::little);

template <class T>
const void* by_address(const T& argument) {
  if constexpr (std::is_pointer_v<T>) {
    return argument;
  } else {
    return &argument;
  }
}

// Fortran passes the length of each character argument after all the others.
template <class... Arguments>
void call(const BlasRoutine& routine, const Arguments&... arguments) {
  using Function = void (*)(decltype(by_address(arguments))..., Index, Index, Index, Index);
  // NOLINTNEXTLINE(*-const-cast): a function has no const.
  reinterpret_cast<Function>(const_cast<void*>(routine.address))(by_address(arguments)..., 1, 1, 1,
                                                                 1);
}

template <class T>
bool lies_by_columns(const Matrix<T>& m) {
  return (m.down == 1 || m.rows == 1) && (m.columns == 1 || m.across >= m.rows);
}

// A matrix as BLAS takes it: by columns, and perhaps transposed.
template <class T>
struct Fortran {
  explicit Fortran(const Matrix<T>& m) : data(m.data), is_transposed(!lies_by_columns(m)) {
    const Matrix<T> stored = is_transposed ? m.transposed() : m;
    leading = stored.columns == 1 ? stored.rows : stored.across;
    uplo = stored.form.triangle == Triangle::lower ? 'L' : 'U';
    largest = std::max({leading, m.rows, m.columns});
  }

  static bool suits(const Matrix<T>& m) {
    return lies_by_columns(m) || lies_by_columns(m.transposed());
  }
  [[nodiscard]] char trans() const { return is_transposed ? 'T' : 'N'; }

  T* data;
  bool is_transposed;
  Index leading;
  Index largest;
  char uplo;
};

// The stride of a vector that suits BLAS.
template <class T>
Index step_of(const Matrix<T>& vector) {
  return vector.rows > 1 ? vector.down : vector.columns > 1 ? vector.across : 1;
}

template <class T>
bool is_finite(const Matrix<T>& given) {
  const Matrix<T> m = given.lies_by_rows() ? given.transposed() : given;
  const Matrix<T> stored = m.form.shape == Shape::symmetric ? m.with(m.form.triangle) : m;
  std::int64_t others = 0;
  for (Index j = 0; j < m.columns; ++j) {
    for (auto [i, end] = stored.extent(j); i < end; ++i) {
      others += std::abs(m(i, j)) <= std::numeric_limits<T>::max() ? 0 : 1;
    }
  }
  return others == 0;
}

template <class T>
class Kernels final : public ir::KernelLoops<T> {
 public:
  explicit Kernels(const BlasRoutines& blas) : blas_(blas) {}

 protected:
  using Loops = ir::KernelLoops<T>;
  using M = Matrix<T>;

  // A matrix itself, or a dense copy of what its form makes of it.
  struct Packed {
    Packed(const M& m, bool may_stay) : view(m) {
      if (may_stay && Fortran<T>::suits(m)) return;
      view = copy.emplace(m.rows, m.columns, m.lies_by_rows()).view;
      Loops::add(view, m);
    }

    M view;
    std::optional<Scratch<T>> copy;
  };

  static bool is_triangle(const M& m) {
    return !m.form.is_whole() && m.is_square() &&
           (m.form.shape == Shape::plain || m.form.shape == Shape::unit);
  }

  // Whether it has zeros that must not meet infinity or NaN in BLAS, which would make NaN of them.
  static bool has_firm_zeros(const M& m) { return m.form.is_strong || !m.form.is_whole(); }

  void product(const M& c, const M& a, const M& b, bool subtracts) override {
    const double work = static_cast<double>(c.size()) * static_cast<double>(a.columns);
    if (work <= small_work) return Loops::product(c, a, b, subtracts);
    const T sign = subtracts ? -1 : 1;
    // Either the factors are searched for what is not finite, or the product is: the smaller.
    const Index at_risk = (has_firm_zeros(a) ? b.size() : 0) + (has_firm_zeros(b) ? a.size() : 0);
    if (at_risk == 0 && rank_update(c, a, b, sign)) return;
    if (c.form.is_whole() && Fortran<T>::suits(c) && at_risk <= 4 * c.size() && !is_triangle(a) &&
        !is_triangle(b)) {
      const bool is_safe =
          (!has_firm_zeros(a) || is_finite(b)) && (!has_firm_zeros(b) || is_finite(a));
      return is_safe ? multiply(c, a, b, sign) : Loops::product(c, a, b, subtracts);
    }
    const Scratch<T> whole(c.rows, c.columns, c.lies_by_rows());
    if (!multiply_triangle(whole.view, a, b) &&
        !multiply_triangle(whole.view.transposed(), b.transposed(), a.transposed())) {
      multiply(whole.view, a, b, 1);
    }
    if (at_risk > 0 && !is_finite(whole.view)) return Loops::product(c, a, b, subtracts);
    Loops::add(c, whole.view, subtracts);
  }

  // A triangle of A times its own transpose.
  bool rank_update(const M& c, const M& a, const M& b, T sign) {
    if (!is_triangle(c) || a.data != b.data || a.down != b.across || a.across != b.down ||
        !Fortran<T>::suits(c) || !Fortran<T>::suits(a)) {
      return false;
    }
    const Fortran<T> fc(c);
    const Fortran<T> fa(a);
    if (!blas_.syrk.reaches(std::max(fc.largest, fa.largest))) return false;
    call(blas_.syrk, fc.uplo, fa.trans(), c.rows, a.columns, sign, fa.data, fa.leading, T(1),
         fc.data, fc.leading);
    return true;
  }

  // Makes the dense zeros of `c` into A B, if A is a triangle.
  bool multiply_triangle(const M& c, const M& a, const M& b) {
    if (!is_triangle(a) || !Fortran<T>::suits(a)) return false;
    const BlasRoutine& routine = c.columns == 1 ? blas_.trmv : blas_.trmm;
    if (!routine.reaches(std::max(Fortran<T>(a).largest, c.columns))) return false;
    Loops::add(c, b);
    apply_triangle(routine, c, a);
    return true;
  }

  // X = A X or X = A^-1 X, whose routines take the same arguments.
  static void apply_triangle(const BlasRoutine& routine, const M& x, const M& a) {
    const Fortran<T> fx(x);
    const Fortran<T> fa(a);
    const char diag = a.form.shape == Shape::unit ? 'U' : 'N';
    if (x.columns == 1) {
      call(routine, fa.uplo, fa.trans(), diag, x.rows, fa.data, fa.leading, x.data, step_of(x));
    } else if (fx.is_transposed) {
      call(routine, 'R', fa.uplo, fa.is_transposed ? 'N' : 'T', diag, x.columns, x.rows, T(1),
           fa.data, fa.leading, x.data, fx.leading);
    } else {
      call(routine, 'L', fa.uplo, fa.trans(), diag, x.rows, x.columns, T(1), fa.data, fa.leading,
           x.data, fx.leading);
    }
  }

  // `c` is whole, and suits BLAS.
  void multiply(const M& c, const M& a, const M& b, T sign) {
    const Packed left(a, a.form.is_whole());
    const Packed right(b, b.form.is_whole());
    if (c.columns > 1 && (c.rows == 1 || !lies_by_columns(c))) {
      return multiply_dense(c.transposed(), right.view.transposed(), left.view.transposed(), sign);
    }
    multiply_dense(c, left.view, right.view, sign);
  }

  // `c` lies by columns, or is one column.
  void multiply_dense(const M& c, const M& a, const M& b, T sign) {
    const Fortran<T> fc(c);
    const Fortran<T> fa(a);
    const Fortran<T> fb(b);
    const Index largest = std::max({fc.largest, fa.largest, fb.largest});
    if (c.columns == 1 && blas_.gemv.reaches(largest)) {
      const M stored = fa.is_transposed ? a.transposed() : a;
      call(blas_.gemv, fa.trans(), stored.rows, stored.columns, sign, a.data, fa.leading, b.data,
           step_of(b), T(1), c.data, step_of(c));
    } else if (!fc.is_transposed && a.columns == 1 && blas_.ger.reaches(largest)) {
      call(blas_.ger, c.rows, c.columns, sign, a.data, step_of(a), b.data, step_of(b), c.data,
           fc.leading);
    } else if (!fc.is_transposed && blas_.gemm.reaches(largest)) {
      call(blas_.gemm, fa.trans(), fb.trans(), c.rows, c.columns, a.columns, sign, a.data,
           fa.leading, b.data, fb.leading, T(1), c.data, fc.leading);
    } else {
      multiply_by_loops(c, a, b, sign);
    }
  }

  // The innermost loop runs along A's memory.
  static void multiply_by_loops(const M c, const M a, const M b, T sign) {
    for (Index j = 0; j < c.columns; ++j) {
      for (Index i = 0; a.lies_by_rows() && i < c.rows; ++i) {
        T sum = 0;
        for (Index k = 0; k < a.columns; ++k) sum += a(i, k) * b(k, j);
        c(i, j) += sign * sum;
      }
      for (Index k = 0; !a.lies_by_rows() && k < a.columns; ++k) {
        const T factor = sign * b(k, j);
        for (Index i = 0; i < c.rows; ++i) c(i, j) += a(i, k) * factor;
      }
    }
  }

  void solve(const M& x, const M& a) override {
    const BlasRoutine& routine = x.columns == 1 ? blas_.trsv : blas_.trsm;
    if (static_cast<double>(x.size()) * static_cast<double>(x.rows) <= small_work ||
        !routine.reaches(std::max({x.rows, x.columns, x.down, x.across, a.down, a.across}))) {
      return Loops::solve(x, a);
    }
    // Strong zeros need the right side again, should the answer not be finite.
    const Packed answer(x, !x.form.is_strong);
    const Packed triangle(a, true);
    apply_triangle(routine, answer.view, triangle.view.with(a.form.triangle, a.form.shape));
    if (x.form.is_strong && !is_finite(answer.view)) return Loops::solve(x, a);
    if (answer.copy) Loops::copy(x, answer.view);
  }

  Index cholesky(const M& a) override {
    if (!blas_.potrf.reaches(a.rows)) return Loops::cholesky(a);
    Index info = 0;
    call(blas_.potrf, 'L', a.rows, a.data, a.rows, &info);
    // Some libraries let NaN through.
    for (Index k = 0; info == 0 && k < a.rows; ++k) info = std::isnan(a(k, k)) ? k + 1 : 0;
    return info;
  }

  Index lu(const M& a, const Matrix<Index>& pivots) override {
    if (!blas_.getrf.reaches(std::max(a.rows, a.columns))) return Loops::lu(a, pivots);
    Index info = 0;
    std::vector<std::int32_t> narrow(blas_.getrf.is_wide ? 0 : pivots.rows);
    void* written = narrow.empty() ? static_cast<void*>(pivots.data) : narrow.data();
    call(blas_.getrf, a.rows, a.columns, a.data, a.rows, written, &info);
    std::ranges::copy(narrow, pivots.data);
    return info;
  }

  Index eigen(const M& vectors, const M& values, Triangle triangle) override {
    const Index n = vectors.rows;
    const Index floats =
        1 + (6 * n) + (2 * n * n) + (64 * n);  // the least, and room to work in blocks
    const Index integers = 3 + (5 * n);
    if (!blas_.syevd.reaches(floats)) return Loops::eigen(vectors, values, triangle);
    if (!is_finite(vectors)) return 1;
    const Scratch<T> work(floats, 1);
    const Scratch<Index> integer_work(integers, 1);
    Index info = 0;
    call(blas_.syevd, 'V', triangle == Triangle::lower ? 'L' : 'U', n, vectors.data, n, values.data,
         work.view.data, floats, integer_work.view.data, integers, &info);
    return info;
  }

 private:
  const BlasRoutines& blas_;
};

template <class T>
Matrix<T> matrix_of(const jit::KernelCall& call, std::size_t k) {
  const jit::KernelCall::Operand& x = call.operands[k];
  constexpr auto size = static_cast<Index>(sizeof(T));
  return {reinterpret_cast<T*>(x.data), x.rows, x.columns, x.down / size, x.across / size,
          call.kernel.forms[k]};
}

gc::Range range_of(const jit::KernelCall::Operand& x, Index size) {
  if (x.rows == 0 || x.columns == 0) return {};
  const auto first = std::bit_cast<std::intptr_t>(x.data);
  const Index down = (x.rows - 1) * x.down;
  const Index across = (x.columns - 1) * x.across;
  return {first + std::min<Index>(down, 0) + std::min<Index>(across, 0),
          first + std::max<Index>(down, 0) + std::max<Index>(across, 0) + size};
}

bool overlap(const jit::KernelCall& call, std::size_t one, std::size_t other) {
  const auto size = [&](std::size_t k) -> Index {
    return is_pivots(call.kernel.role(k)) ? sizeof(Index) : call.element_size;
  };
  const gc::Range a = range_of(call.operands[one], size(one));
  const gc::Range b = range_of(call.operands[other], size(other));
  if (a.high <= b.low || b.high <= a.low) return false;
  const std::array records{gc::Record{size(one)}, gc::Record{size(other)}};
  const auto view = [&](std::size_t k, const gc::Record& record) {
    const jit::KernelCall::Operand& x = call.operands[k];
    return gc::View{{nullptr, x.data}, &record, {{x.rows, x.down}, {x.columns, x.across}}};
  };
  return gc::overlap(view(one, records[0]), view(other, records[1]));
}

template <class T>
Index run(jit::KernelCall& call, const BlasRoutines& blas) {
  const ir::Kernel& kernel = call.kernel;
  const std::size_t arity = kernel.arity();
  ir::KernelOperands<T> operands;
  for (std::size_t k = 0; k < arity; ++k) {
    const ir::Role role = kernel.role(k);
    for (std::size_t other = k + 1; is_written(role) && other < arity; ++other) {
      if (!overlap(call, k, other)) continue;
      throw gc::Failure(ADJOIN_OVERLAP,
                        "this linear algebra writes an array that shares memory with another of "
                        "its operands: pass a copy");
    }
    if (is_pivots(role)) {
      operands.pivots = matrix_of<Index>(call, k);
    } else {
      operands.floats.at(k) = matrix_of<T>(call, k);
    }
  }
  if (!fits(kernel, operands)) {
    throw gc::Failure(ADJOIN_MISUSE, "the operands of the kernel \"" + kernel.text() +
                                         "\" do not fit each other: check their sizes first");
  }
  call.info = Kernels<T>(blas).run(kernel, operands);
  const Matrix<T>& x = operands.floats[0];
  const auto inner = static_cast<double>(kernel.can_fail() ? x.rows : operands.floats[1].columns);
  return static_cast<Index>(std::min(static_cast<double>(x.size()) * (1 + (inner / 8)), 0x1p60));
}

}  // namespace

std::int64_t run_kernel(jit::KernelCall& call, const Blas& blas) {
  return call.element_size == sizeof(float) ? run<float>(call, blas.singles)
                                            : run<double>(call, blas.doubles);
}

}  // namespace adjoin::runtime
