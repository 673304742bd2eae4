#include "rules/kernels.h"

#include <algorithm>
#include <array>
#include <set>

#include "ir/kernel/kernel.h"

namespace adjoin::rules {
namespace {

using namespace ir;
using enum KernelKind;
using enum Triangle;

enum class Source : std::uint8_t { primal, shadow, scratch };

// Of a matrix that is not square: its leading square, and what lies below and beside that.
enum class Block : std::uint8_t { all, square, below, beside };

struct Operand {
  Source source;
  std::size_t index;
  Form form;
  Block block = Block::all;

  [[nodiscard]] Operand t() const { return {source, index, form.transposed(), block}; }
  [[nodiscard]] Operand in(Block part) const { return {source, index, form, part}; }
  [[nodiscard]] Operand as(Triangle triangle, Shape shape = Shape::plain) const {
    return {source, index, {triangle, shape, form.is_transposed, form.is_strong}, block};
  }
};

// The two steps that are loops, and not kernels.
enum class Loop : std::uint8_t {
  none,
  diagonal,  // adds the diagonal of a matrix to a vector, or a vector to a diagonal
  gaps,      // divides element (i, j) by w[j] - w[i], and clears the diagonal
};

struct Step {
  KernelKind kind;
  std::vector<Operand> operands;
  bool is_inverse = false;
  Loop loop = Loop::none;
};

using Rule = std::vector<Step>;

// Scratch matrices start as zeros, and have the size of the first operand's leading square.
Rule kernel_rule(const Kernel& kernel) {
  const auto p = [&](std::size_t k) { return Operand{Source::primal, k, kernel.forms[k]}; };
  const auto d = [&](std::size_t k) {
    Form form = kernel.forms[k];
    form.is_strong = true;
    if (form.shape == Shape::unit) form.shape = Shape::strict;
    return Operand{Source::shadow, k, form};
  };
  const auto s = [](std::size_t k) { return Operand{Source::scratch, k, {.is_strong = true}}; };
  const bool sign = kernel.is_inverse;

  switch (kernel.kind) {
    case clear:
      return {{clear, {d(0)}}};
    case add:
      return {{add, {d(0), d(1)}, sign}};
    case product:
      return {{product, {d(0), d(1), p(2)}, sign}, {product, {d(0), p(1), d(2)}, sign}};
    case permute:
      return {{permute, {d(0), p(1)}, sign}};
    // dX = A^-1 (dB - dA X)
    case solve:
      return {{product, {d(0), d(1), p(0)}, true}, {solve, {d(0), p(1)}}};
    case lu_solve:
      return {{product, {d(0), d(1), p(0)}, true}, {lu_solve, {d(0), p(1), p(2), p(3)}}};
    // dL = L half(L^-1 dA L^-T)
    case cholesky:
      return {{add, {s(0), d(0).as(lower, Shape::symmetric)}},
              {solve, {s(0), p(0)}},
              {solve, {s(0).t(), p(0)}},
              {clear, {d(0)}},
              {product, {d(0), p(0), s(0).as(lower, Shape::half)}}};
    // With F = L^-1 P dA U^-1: dL = L strict_lower(F), and dU = upper(F) U.
    case lu: {
      const Operand da = d(0).in(Block::square);
      const Operand l = p(0).in(Block::square).as(lower, Shape::unit);
      const Operand u = p(0).in(Block::square).as(upper);
      const Operand dl = da.as(lower, Shape::strict);
      return {{permute, {d(0), p(1)}},
              {add, {s(0), da}},
              {solve, {s(0), l}},
              {solve, {s(0).t(), u.t()}},
              {clear, {da}},
              {product, {dl, l, s(0).as(lower, Shape::strict)}},
              {product, {da.as(upper), s(0).as(upper), u}},
              {product, {d(0).in(Block::beside), dl, p(0).in(Block::beside)}, true},
              {solve, {d(0).in(Block::beside), l}},
              {product, {d(0).in(Block::below), p(0).in(Block::below), da.as(upper)}, true},
              {solve, {d(0).in(Block::below).t(), u.t()}}};
    }
    // With M = V^T dA V: dw = diagonal(M), and dV = V gaps(M).
    case eigen: {
      const Operand v = p(0).as(both);
      return {{product, {s(0), d(0).as(kernel.forms[0].triangle, Shape::symmetric), v}},
              {product, {s(1), v.t(), s(0)}},
              {clear, {d(1)}},
              {add, {d(1), s(1)}, false, Loop::diagonal},
              {clear, {s(1), p(1)}, false, Loop::gaps},
              {clear, {d(0).as(both)}},
              {product, {d(0).as(both), v, s(1)}}};
    }
  }
  return {};
}

Step transposed(Step step) {
  std::vector<Operand>& x = step.operands;
  if (step.kind == add) std::swap(x[0], x[1]);
  if (step.kind == permute) step.is_inverse = !step.is_inverse;
  if (step.kind == solve || step.kind == lu_solve) x[1] = x[1].t();
  if (step.kind == lu_solve) x[2] = x[2].t();
  if (step.kind == product) {
    x = x[1].source == Source::primal ? std::vector{x[2], x[1].t(), x[0]}
                                      : std::vector{x[1], x[0], x[2].t()};
  }
  return step;
}

// A step on a shadow that does not exist has nothing to do.
Rule steps_needed(const Op& op, const std::vector<bool>& has_shadow) {
  Rule rule = kernel_rule(Kernel::of(op.symbol));
  std::erase_if(rule, [&](const Step& step) {
    return std::ranges::any_of(step.operands, [&](const Operand& operand) {
      return operand.source == Source::shadow && !has_shadow[operand.index];
    });
  });
  return rule;
}

class Emitter {
 public:
  Emitter(const KernelArguments& arguments, const Builder& b) : arguments_(arguments), b_(b) {}

  void emit(const Step& step) {
    Value* exists = nullptr;
    for (const Operand& operand : step.operands) {
      if (operand.source == Source::scratch) make_scratch(operand.index);
      if (operand.source != Source::shadow || !arguments_.may_be_null[operand.index]) continue;
      Value* own = b_.unary(Opcode::not_, b_.unary(Opcode::is_null, whole(operand)));
      exists = exists != nullptr ? b_.binary(Opcode::and_, exists, own) : own;
    }
    Builder b = exists != nullptr ? b_.in(b_.make_if(exists)->body()) : b_;
    Kernel kernel{step.kind, step.is_inverse};
    Values arrays;
    for (const Operand& operand : step.operands) {
      kernel.forms.at(arrays.size()) = operand.form;
      arrays.push_back(block_of(b, whole(operand), operand.block));
    }
    if (step.loop == Loop::diagonal) return add_diagonal(b, arrays[0], arrays[1]);
    if (step.loop == Loop::gaps) return divide_by_gaps(b, arrays[0], arrays[1]);
    const Operand& target = step.operands.front();
    if (target.source == Source::shadow && arguments_.is_shared[target.index]) {
      return add_beside_others(b, kernel, arrays);
    }
    b.op(Opcode::kernel, arrays)->symbol = kernel.text();
  }

 private:
  [[nodiscard]] Value* whole(const Operand& operand) const {
    if (operand.source == Source::scratch) return scratch_.at(operand.index);
    return (operand.source == Source::primal ? arguments_.primals
                                             : arguments_.shadows)[operand.index];
  }

  static Value* side_of(Builder& b, Value* matrix) {
    return b.binary(Opcode::min, b.dim(matrix, 0), b.dim(matrix, 1));
  }

  void make_scratch(std::size_t k) {
    if (scratch_.at(k) != nullptr) return;
    Value* like = arguments_.primals.front();
    Value* n = side_of(b_, like);
    scratch_[k] = b_.op(Opcode::alloc, {n, n}, {dense_array(like->type.element(), 2)}, Flag::zeroed)
                      ->result();
  }

  static Value* block_of(Builder& b, Value* matrix, Block block) {
    if (block == Block::all) return matrix;
    Value* n = side_of(b, matrix);
    for (const int axis : {0, 1}) {
      const bool is_rest = block == (axis == 0 ? Block::below : Block::beside);
      const Values operands{matrix, is_rest ? n : b.integer(0),
                            is_rest ? b.sub(b.dim(matrix, axis), n) : n, b.integer(1)};
      Op* slice = b.op(Opcode::slice, operands,
                       {view_type(Opcode::slice, matrix->type, axis, operands)}, Flag::unchecked);
      slice->number = axis;
      matrix = slice->result();
    }
    return matrix;
  }

  // A sum into a shared adjoint must be an `accumulate`, which tasks know how to keep apart. An
  // outer product is made on the way, and any other term beforehand.
  static void add_beside_others(Builder& b, const Kernel& kernel, Values arrays) {
    Value* target = arrays.front();
    const Type& type = target->type;
    const auto& [own, left, right, unused] = kernel.forms;
    const bool is_outer = kernel.kind == product && type.rank() == 2 && own.is_whole() &&
                          arrays[1]->type.rank() == 1 && left.is_whole() && !left.is_transposed &&
                          arrays[2]->type.rank() == 1 && right.is_whole() && right.is_transposed &&
                          left.is_strong != right.is_strong;
    if (!is_outer) {
      const Type dense =
          Type::array(type.element(), type.rank(), type.unit_axis() == 0 ? 0 : type.rank() - 1);
      arrays[0] = b.op(Opcode::alloc, b.shape(target), {dense}, Flag::zeroed)->result();
      b.op(Opcode::kernel, arrays)->symbol = kernel.text();
    }
    for_each_element(b, target, [&](Builder& at, const Values& place) {
      Value* term = nullptr;
      if (is_outer) {
        Value* x = at.load(arrays[1], Values{place[own.is_transposed ? 1 : 0]});
        Value* y = at.load(arrays[2], Values{place[own.is_transposed ? 0 : 1]});
        term = left.is_strong ? at.binary(Opcode::scale, x, y) : at.binary(Opcode::scale, y, x);
        if (kernel.is_inverse) term = at.unary(Opcode::neg, term);
      } else {
        term = at.load(arrays[0], place);
      }
      at.accumulate(target, place, term)->flags.add(Flag::shared);
    });
  }

  static void add_diagonal(Builder& b, Value* to, Value* from) {
    b.for_each_index({b.dim(to, 0)}, [&](Builder& inside, const Values& i) {
      const auto place = [&](const Value* array) { return Values(array->type.rank(), i[0]); };
      inside.accumulate(to, place(to), inside.load(from, place(from)));
    });
  }

  static void divide_by_gaps(Builder& b, Value* matrix, Value* values) {
    Function& fn = b.function();
    const Type& type = matrix->type.element();
    b.for_each_index(b.shape(matrix), [&](Builder& at, const Values& ij) {
      Value* of_row = at.load(values, Values{ij[0]});
      Value* gap = at.sub(at.load(values, Values{ij[1]}), of_row);
      Value* inverse = at.binary(Opcode::div, fn.real(1, type), gap);
      Value* quotient = at.binary(Opcode::scale, at.load(matrix, ij), inverse);
      Value* is_diagonal = at.binary(Opcode::eq, ij[0], ij[1]);
      at.store(matrix, ij, at.select(is_diagonal, fn.zero(type), quotient));
    });
  }

  const KernelArguments& arguments_;
  Builder b_;
  std::array<Value*, 2> scratch_{};
};

}  // namespace

void for_each_element(Builder& b, Value* array,
                      const std::function<void(Builder&, const Values&)>& body) {
  const bool by_columns = array->type.unit_axis() == 0;
  Values sizes = b.shape(array);
  if (by_columns) std::ranges::reverse(sizes);
  b.for_each_index(sizes, [&](Builder& inside, Values indices) {
    if (by_columns) std::ranges::reverse(indices);
    body(inside, indices);
  });
}

std::vector<std::size_t> primals_needed(const Op& op, const std::vector<bool>& has_shadow) {
  std::set<std::size_t> needed;
  for (const Step& step : steps_needed(op, has_shadow)) {
    for (const Operand& operand : step.operands) {
      if (operand.source == Source::primal) needed.insert(operand.index);
      if (operand.source == Source::scratch) needed.insert(0);
    }
  }
  return {needed.begin(), needed.end()};
}

void emit_kernel_rule(Builder& b, const Op& op, const KernelArguments& arguments,
                      Direction direction) {
  std::vector<bool> has_shadow;
  for (const Value* shadow : arguments.shadows) has_shadow.push_back(shadow != nullptr);
  Rule rule = steps_needed(op, has_shadow);
  if (direction == Direction::reverse) {
    std::ranges::reverse(rule);
    std::ranges::transform(rule, rule.begin(), transposed);
  }
  const auto emit = [&](Builder& inside) {
    Emitter emitter(arguments, inside);
    for (const Step& step : rule) emitter.emit(step);
  };
  if (arguments.info == nullptr) return emit(b);
  b.when(b.binary(Opcode::eq, arguments.info, b.integer(0)), emit);
}

}  // namespace adjoin::rules
