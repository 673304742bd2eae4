// The routines of BLAS and LAPACK, over views.
//
// Work in proportion to the operands' size is loops, which are optimised with the code around them
// and need no rule. That covers level 1, and every `alpha` and `beta`. The rest is kernels.
#include <array>

#include "rules/library/library.h"
#include "rules/library/writer.h"

namespace adjoin::rules {
namespace {

using Name = Writer::Name;
using Names = Writer::Names;

std::string triangle_of(Writer& w) { return w.choice({"lower", "upper"}); }
std::string other_than(const std::string& triangle) {
  return triangle == "lower" ? "upper" : "lower";
}
std::string unit_of(Writer& w) { return w.option("unit") ? ".unit" : ""; }

void require_square(Writer& w) {
  const Name rows = w.dim("%a", 0);
  w.require_equal(rows, w.dim("%a", 1), "the matrix is not square");
}

void require_match(Writer& w, const Name& a, int axis, const Name& b, int other_axis) {
  const Name size = w.dim(a, axis);
  w.require_equal(size, w.dim(b, other_axis), "the operands' sizes do not match");
}

// Stores what `element` gives for each place, in one triangle or in "all".
void assign(Writer& w, const Name& array, const std::string& triangle,
            const std::function<Name(const Names&)>& element) {
  w.for_each(array, [&](const Names& i) {
    const bool is_part = triangle != "all";
    if (is_part)
      w.write("if " + w.value((triangle == "lower" ? "ge " : "le ") + i[0] + ", " + i[1]) + " {");
    const Name value = element(i);
    w.write("store.unchecked " + Writer::at(array, i) + ", " + value);
    if (is_part) w.write("}");
  });
}

Name load(Writer& w, const Name& array, const Names& i) {
  return w.value("load.unchecked " + Writer::at(array, i));
}

void rescale(Writer& w, const Name& factor, const Name& array, const std::string& triangle) {
  if (w.is_literal(factor, 1)) return;
  if (w.is_literal(factor, 0)) return w.write("kernel \"clear " + triangle + "\" " + array);
  assign(w, array, triangle, [&](const Names& i) { return w.times(factor, load(w, array, i)); });
}

// C = alpha A B + beta C, in one triangle or in "all". `forms` and `factors` are those of A and B.
std::string update(Writer& w, const std::string& triangle, const std::string& forms,
                   const std::string& factors) {
  const auto multiply = [&](const std::string& sign, const Name& into) {
    w.write("kernel \"" + sign + "product " + triangle + " " + forms + "\" " + into + ", " +
            factors);
  };
  rescale(w, "%beta", "%c", triangle);
  if (w.is_literal("%alpha", 1) || w.is_literal("%alpha", -1)) {
    multiply(w.is_literal("%alpha", 1) ? "" : "-", "%c");
    return w.finish();
  }
  const Name product = w.allocate("%c", w.shape("%c"), true);
  multiply("", product);
  assign(w, "%c", triangle, [&](const Names& i) {
    const Name term = w.times("%alpha", load(w, product, i));
    return w.value("add " + load(w, "%c", i) + ", " + term);
  });
  return w.finish();
}

std::string update_whole(Writer& w, const Name& left, const Name& right, const std::string& forms) {
  require_match(w, left, 1, right, 0);
  require_match(w, left, 0, "%c", 0);
  require_match(w, right, 1, "%c", 1);
  return update(w, "all", forms, left + ", " + right);
}

std::string dot(Writer& w) {
  w.operands("x:v y:v");
  require_match(w, "%x", 0, "%y", 0);
  w.write(R"(%n = dim #0 %x
    %total = for %i in 0 to %n carry(%sum = 0.0:$T) {
      %left = load.unchecked %x[%i]
      %right = load.unchecked %y[%i]
      %term = mul %left, %right
      %next = add %sum, %term
      yield %next
    })");
  return w.finish("%total");
}

// Only if the squares overflow or vanish is the vector scaled, by a constant.
std::string nrm2(Writer& w) {
  w.operands("x:v");
  w.write(w.element().bits() == 32 ? "%tiny = convert 1e-28 : $T" : "%tiny = convert 1e-280 : $T");
  w.write(R"(%n = dim #0 %x
    %squares = dot %x, %x
    %is_large = gt %squares, %tiny
    %is_finite = lt %squares, inf:$T
    %is_safe = and %is_large, %is_finite
    if %is_safe {
      %root = sqrt %squares
      return %root
    }
    %largest = for %i in 0 to %n carry(%best = 0.0:$T) {
      %item = load.unchecked %x[%i]
      %fixed = stop_gradient %item
      %size = abs %fixed
      %better = max %best, %size
      yield %better
    }
    %is_zero = eq %largest, 0.0:$T
    %is_infinite = eq %largest, inf:$T
    %is_settled = or %is_zero, %is_infinite
    if %is_settled {
      return %squares
    }
    %shares = for %j in 0 to %n carry(%sum = 0.0:$T) {
      %whole = load.unchecked %x[%j]
      %share = div %whole, %largest
      %next = fma %share, %share, %sum
      yield %next
    }
    %length = sqrt %shares
    %norm = mul %length, %largest)");
  return w.finish("%norm");
}

std::string axpy(Writer& w) {
  w.operands("alpha:s x:v y:v");
  require_match(w, "%x", 0, "%y", 0);
  assign(w, "%y", "all", [&](const Names& i) {
    const Name term = w.times("%alpha", load(w, "%x", i));
    return w.value("add " + load(w, "%y", i) + ", " + term);
  });
  return w.finish();
}

std::string scal(Writer& w) {
  w.operands("alpha:s x:v");
  assign(w, "%x", "all",
         [&](const Names& i) { return w.value("mul %alpha, " + load(w, "%x", i)); });
  return w.finish();
}

std::string lacpy(Writer& w) {
  w.operands("a:m b:m");
  for (const int axis : {0, 1}) require_match(w, "%a", axis, "%b", axis);
  assign(w, "%b", w.option("lower") || w.option("upper") ? triangle_of(w) : "all",
         [&](const Names& i) { return load(w, "%a", i); });
  return w.finish();
}

std::string gemv(Writer& w) {
  w.operands("alpha:s a:m b:v beta:s c:v");
  return update_whole(w, "%a", "%b", "all all");
}

std::string gemm(Writer& w) {
  w.operands("alpha:s a:m b:m beta:s c:m");
  return update_whole(w, "%a", "%b", "all all");
}

std::string symm(Writer& w) {
  w.operands("alpha:s a:m b:m beta:s c:m");
  require_square(w);
  const std::string form = triangle_of(w) + ".symmetric";
  return w.option("right") ? update_whole(w, "%b", "%a", "all " + form)
                           : update_whole(w, "%a", "%b", form + " all");
}

std::string syrk(Writer& w) {
  w.operands("alpha:s a:m beta:s c:m");
  for (const int axis : {0, 1}) require_match(w, "%a", 0, "%c", axis);
  return update(w, triangle_of(w), "all all'", "%a, %a");
}

std::string ger(Writer& w) {
  w.operands("alpha:s x:v y:v a:m");
  require_match(w, "%x", 0, "%a", 0);
  require_match(w, "%y", 0, "%a", 1);
  const Name scaled = w.allocate("%x", w.shape("%x"), false);
  assign(w, scaled, "all", [&](const Names& i) { return w.times("%alpha", load(w, "%x", i)); });
  w.write(R"(kernel "product all all! all'" %a, )" + scaled + ", %y");
  return w.finish();
}

// Checks that the square %a can be applied to %b, and gives whether it stands on the right.
bool require_system(Writer& w, bool has_sides = false) {
  const bool is_right = has_sides && w.option("right");
  require_square(w);
  require_match(w, "%a", 0, "%b", is_right ? 1 : 0);
  return is_right;
}

template <bool is_matrix>
std::string triangle_product(Writer& w) {
  w.operands(is_matrix ? "alpha:s a:m b:m" : "a:m b:v");
  const bool is_right = require_system(w, is_matrix);
  const std::string form = triangle_of(w) + unit_of(w);
  const Name product = w.allocate("%b", w.shape("%b"), true);
  w.write(is_right ? "kernel \"product all all " + form + "\" " + product + ", %b, %a"
                   : "kernel \"product all " + form + " all\" " + product + ", %a, %b");
  assign(w, "%b", "all", [&](const Names& i) {
    const Name element = load(w, product, i);
    return is_matrix ? w.times("%alpha", element) : element;
  });
  return w.finish();
}

void solve_with(Writer& w, const std::string& form, const std::string& of_unknown = "all") {
  w.write("kernel \"solve " + of_unknown + " " + form + "\" %b, %a");
}

std::string trsv(Writer& w) {
  w.operands("a:m b:v");
  require_system(w);
  solve_with(w, triangle_of(w) + unit_of(w));
  return w.finish();
}

std::string trsm(Writer& w) {
  w.operands("alpha:s a:m b:m");
  const bool is_right = require_system(w, true);
  const std::string triangle = is_right ? other_than(triangle_of(w)) : triangle_of(w);
  const std::string turn = is_right ? "'" : "";
  // With an `alpha` of 0 the answer is 0, whatever the triangle holds.
  const std::string strong = w.is_literal("%alpha", 1) ? "" : "!";
  rescale(w, "%alpha", "%b", "all");
  solve_with(w, triangle + unit_of(w) + turn, "all" + turn + strong);
  return w.finish();
}

std::string trtrs(Writer& w) {
  w.operands("a:m b:x");
  require_system(w);
  if (!w.option("unit")) {
    w.write(R"(%n = dim #0 %a
      for %i in 0 to %n {
        %pivot = load.unchecked %a[%i, %i]
        %is_zero = eq %pivot, 0.0:$T
        if %is_zero {
          %info = add %i, 1
          return %info
        }
      })");
  }
  solve_with(w, triangle_of(w) + unit_of(w));
  return w.finish("0", "i64");
}

std::string potrf(Writer& w) {
  w.operands("a:m");
  require_square(w);
  const std::string form = triangle_of(w) == "lower" ? "lower" : "lower'";
  return w.finish(w.value("kernel \"cholesky " + form + "\" %a"), "i64");
}

std::string potrs(Writer& w) {
  w.operands("a:m b:x");
  require_system(w);
  const bool is_lower = triangle_of(w) == "lower";
  solve_with(w, is_lower ? "lower" : "lower'");
  solve_with(w, is_lower ? "upper'" : "upper");
  return w.finish();
}

std::string getrf(Writer& w) {
  w.operands("a:m pivots:i");
  const Names sizes = w.shape("%a");
  w.write("%n = min " + sizes[0] + ", " + sizes[1]);
  w.require_equal("%n", w.dim("%pivots", 0), "the matrix and its pivots do not match");
  w.write(R"(%wide = alloc %n : i64[::1]
    %info = kernel "lu all all" %a, %wide
    %is_done = eq %info, 0
    %count = select %is_done, %n, 0
    for %i in 0 to %count {
      %row = load.unchecked %wide[%i])");
  const Name row = w.value("convert %row : " + w.type("%pivots").element().text());
  w.write("store.unchecked %pivots[%i], " + row + "\n}");
  return w.finish("%info", "i64");
}

std::string getrs(Writer& w) {
  w.operands("a:m pivots:i b:x");
  require_system(w);
  require_match(w, "%a", 0, "%pivots", 0);
  w.write(R"(%n = dim #0 %a
    %wide = alloc %n : i64[::1]
    for %i in 0 to %n {
      %given = load.unchecked %pivots[%i]
      %row = convert %given : i64
      %index = sub %row, 1
      %is_row = lt.unsigned %index, %n
      check #1 "pivot {} is not a row from 1 to {}" %is_row, %row, %n
      store.unchecked %wide[%i], %row
    })");
  const bool is_transposed = w.option("transposed");
  if (!is_transposed) w.write(R"(kernel "permute all all" %b, %wide)");
  solve_with(w, is_transposed ? "lower'" : "lower.unit");
  solve_with(w, is_transposed ? "upper.unit'" : "upper");
  if (is_transposed) w.write(R"(kernel "-permute all all" %b, %wide)");
  return w.finish();
}

// Its derivative reuses the factors, where that of getrf and getrs would cost several times more.
std::string solve_system(Writer& w) {
  w.operands("a:m b:x");
  require_system(w);
  const Name factors = w.allocate("%a", w.shape("%a"), false);
  assign(w, factors, "all",
         [&](const Names& i) { return w.value("stop_gradient " + load(w, "%a", i)); });
  w.write("%pivots = alloc " + w.dim("%a", 0) + " : i64[::1]");
  w.write(R"(%info = kernel "lu all all" )" + factors + ", %pivots");
  w.write("if " + w.value("eq %info, 0") + " {");
  w.write(R"(kernel "lu_solve all all all all" %b, %a, )" + factors + ", %pivots\n}");
  return w.finish("%info", "i64");
}

std::string syevd(Writer& w) {
  w.operands("a:m b:v");
  require_system(w);
  return w.finish(w.value("kernel \"eigen " + triangle_of(w) + " all\" %a, %b"), "i64");
}

constexpr std::array operations{
    operation<dot>("dot"),
    operation<nrm2>("nrm2"),
    operation<axpy>("axpy"),
    operation<scal>("scal"),
    operation<lacpy>("lacpy"),
    operation<gemv>("gemv"),
    operation<ger>("ger"),
    operation<gemm>("gemm"),
    operation<symm>("symm"),
    operation<syrk>("syrk"),
    operation<triangle_product<false>>("trmv"),
    operation<triangle_product<true>>("trmm"),
    operation<trsv>("trsv"),
    operation<trsm>("trsm"),
    operation<trtrs>("trtrs"),
    operation<potrf>("potrf"),
    operation<potrs>("potrs"),
    operation<getrf>("getrf"),
    operation<getrs>("getrs"),
    operation<solve_system>("solve"),
    operation<syevd>("syevd"),
};

}  // namespace

std::span<const ir::Primitive> dense_operations() { return operations; }

}  // namespace adjoin::rules
