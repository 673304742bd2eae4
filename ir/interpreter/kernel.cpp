// Runs a kernel's loops on dual numbers, so its tangents owe nothing to the rules.
#include <cmath>
#include <deque>

#include "ir/interpreter/frame.h"
#include "ir/kernel/loops.h"

namespace adjoin::ir::interpreter {
namespace {

struct Dual {
  Dual() = default;
  explicit Dual(double number, double change = 0) : real(number), tangent(change) {}
  explicit operator double() const { return real; }

  double real = 0;
  double tangent = 0;
};

double scale(double tangent, double factor) { return tangent == 0 ? 0 : tangent * factor; }

Dual operator+(Dual a, Dual b) { return Dual(a.real + b.real, a.tangent + b.tangent); }
Dual operator-(Dual a, Dual b) { return Dual(a.real - b.real, a.tangent - b.tangent); }
Dual operator*(Dual a, Dual b) {
  return Dual(a.real * b.real, scale(a.tangent, b.real) + scale(b.tangent, a.real));
}
Dual operator/(Dual a, Dual b) {
  const double quotient = a.real / b.real;
  return Dual(quotient, scale(a.tangent - scale(b.tangent, quotient), 1 / b.real));
}
Dual sqrt(Dual a) { return Dual(std::sqrt(a.real), scale(a.tangent, 0.5 / std::sqrt(a.real))); }

// An operand's elements, in a dense copy.
struct Gathered {
  Gathered(const Array* array, const Form& how) : form(how) {
    if (array == nullptr) return;
    cells = array->elements();
    rows = array->shape.front();
    columns = array->shape.size() > 1 ? array->shape.back() : 1;
    for (const std::span<Datum> cell : cells) {
      floats.emplace_back(cell.front().real, cell.front().tangent);
      integers.push_back(cell.front().integer);
    }
  }

  template <class T>
  Matrix<T> view(std::vector<T>& items) const {
    if (form.is_transposed) return {items.data(), columns, rows, 1, columns, form};
    return {items.data(), rows, columns, columns, 1, form};
  }

  void scatter(const Type& element) const {
    for (std::size_t k = 0; k < cells.size(); ++k) {
      const double real = floats[k].real;
      cells[k].front() = {integers[k], element.is(TypeKind::f32) ? static_cast<float>(real) : real,
                          floats[k].tangent};
    }
  }

  Form form;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::vector<std::span<Datum>> cells;
  std::vector<Dual> floats;
  std::vector<std::int64_t> integers;
};

}  // namespace

void run_kernel(Frame& frame, const Op& op) {
  const Kernel kernel = Kernel::of(op.symbol);
  std::deque<Gathered> gathered;
  KernelOperands<Dual> operands;
  for (std::size_t k = 0; k < kernel.arity(); ++k) {
    const Array* array = frame.operand(op, k).array;
    if (array != nullptr && (array->stray || (array->buffer != nullptr && array->buffer->freed))) {
      frame.fault(op, "uses an array that is freed or out of bounds");
    }
    Gathered& each = gathered.emplace_back(array, kernel.forms[k]);
    if (is_pivots(kernel.role(k))) {
      operands.pivots = each.view(each.integers);
    } else {
      operands.floats.at(k) = each.view(each.floats);
    }
  }
  if (!fits(kernel, operands)) frame.fault(op, "has operands that do not fit");
  KernelLoops<Dual> loops;
  if (kernel.kind == KernelKind::lu_solve) {
    // The given factors have no tangents, so the matrix is factorised again.
    gathered[2].floats = gathered[1].floats;
    Matrix<Dual>& factors = operands.floats[2] = gathered[2].view(gathered[2].floats);
    loops.run({KernelKind::lu},
              {{factors.form.is_transposed ? factors.transposed() : factors}, operands.pivots});
  }
  const std::int64_t info = loops.run(kernel, operands);
  if (kernel.can_fail()) frame.set(op.result(), {.integer = info});
  for (std::size_t k = 0; k < kernel.arity(); ++k) {
    if (is_written(kernel.role(k))) gathered[k].scatter(op.operands[k]->type.element());
  }
}

}  // namespace adjoin::ir::interpreter
