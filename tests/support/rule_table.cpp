#include "tests/support/rule_table.h"

#include <cmath>
#include <sstream>

#include "rules/scalar.h"
#include "tests/support/random.h"

namespace adjoin::testing {
namespace {

// `x` is a float, `a[5,7]` an array and `i=2,0,2` a vector of integers. A matrix that ends in `+`
// has a large diagonal, and one in `~` has those numbers where pivoting must find them.
RuleOperand operand(const std::string& word, Random& random) {
  const std::size_t end = word.find_first_of("[=");
  RuleOperand made{.name = word.substr(0, end)};
  std::istringstream list(end == std::string::npos ? "" : word.substr(end));
  char mark = 0;
  for (std::int64_t number = 0; list >> mark >> number;) made.shape.push_back(number);
  if (end != std::string::npos && word[end] == '=') {
    made.is_integer = true;
    made.numbers.assign(made.shape.begin(), made.shape.end());
    made.shape = {std::ssize(made.numbers)};
    return made;
  }
  std::int64_t count = 1;
  for (const std::int64_t size : made.shape) count *= size;
  while (std::ssize(made.numbers) < count) made.numbers.push_back(random.real());
  if (!word.ends_with('+') && !word.ends_with('~')) return made;
  const std::int64_t rows = made.shape[0];
  for (double& number : made.numbers) number /= 4;
  for (std::int64_t j = 0; j < std::min(rows, made.shape[1]); ++j) {
    const std::int64_t i = word.ends_with('+') ? j : (j + 2) % rows;
    made.numbers[i + (j * rows)] = 2 + static_cast<double>(j);
  }
  return made;
}

class Table {
 public:
  void add(const std::string& operation, const std::string& body, const std::string& operands,
           const std::string& reference = {}) {
    RuleCase& made = cases.emplace_back(operation, body, std::vector<RuleOperand>(), reference);
    std::istringstream words(operands);
    for (std::string word; words >> word;) made.operands.push_back(operand(word, random_));
  }

  // An operation with no float for a result, on its operands in order.
  void row(const std::string& head, const std::string& operands,
           const std::string& reference = {}) {
    add(head.substr(0, head.find_first_of(". ")), head, operands, reference);
    for (const RuleOperand& each : cases.back().operands) {
      cases.back().body += (cases.back().body == head ? " %" : ", %") + each.name;
    }
  }

  std::vector<RuleCase> cases;

 private:
  Random random_{7};
};

void add_scalars(Table& table) {
  for (const rules::ScalarRule& rule : rules::scalar_rules()) {
    const std::string name(rule.primitive.name);
    const auto arity = static_cast<std::size_t>(rule.primitive.arity);
    for (const auto& point : rule.points) {
      table.row(name, std::string("a b c", (2 * arity) - 1));
      RuleCase& made = table.cases.back();
      made.body.insert(0, "%y = ");
      for (std::size_t k = 0; k < arity; ++k) made.operands[k].numbers = {point.at(k)};
    }
  }
}

void add_complex(Table& table) {
  const std::string store = "\n%y = extract #0 %r\n%im = extract #1 %r\nstore %out[0], %im";
  const std::string z = "%z = tuple %a, %b\n";
  for (const std::string name : {"cadd", "csub", "cmul", "cdiv", "cpow"}) {
    table.add(name, z + "%w = tuple %c, %d\n%r = " + name + " %z, %w" + store, "a b c d out[1]");
  }
  for (const std::string name : {"cabs", "carg"})
    table.add(name, z + "%y = " + name + " %z", "a b");
  for (const std::string name :
       {"cneg", "conj", "cexp", "clog", "csqrt", "csin", "ccos", "ctan", "csinh", "ccosh", "ctanh",
        "casin", "cacos", "catan", "casinh", "cacosh", "catanh"}) {
    table.add(name, z + "%r = " + name + " %z" + store, "a b out[1]");
    // On the real axis, away from the cuts, a formula with cases would go wrong.
    table.cases.push_back(table.cases.back());
    table.cases.back().operands[0].numbers = {name == "cacosh" ? 1.6 : 0.6};
    table.cases.back().operands[1].numbers = {0};
  }
}

// In a reference, a capital is a character, a number an integer, and `?` a result to ignore.
void add_blas(Table& t) {
  t.add("dot", "%y = dot %x, %z", "x[9] z[9]", "dot 9 x 1 z 1");
  t.add("nrm2", "%y = nrm2 %x", "x[9]", "nrm2 9 x 1");
  t.row("axpy", "alpha x[9] z[9]", "axpy 9 alpha x 1 z 1");
  t.row("scal", "alpha x[9]", "scal 9 alpha x 1");
  t.row("lacpy", "a[3,4] b[3,4]", "lacpy A 3 4 a 3 b 3");
  t.row("gemv", "alpha a[9,8] x[8] beta z[9]", "gemv N 9 8 alpha a 9 x 1 beta z 1");
  t.add("gemv", "%t = transpose #0 %a\ngemv -1.0:$T, %t, %x, 0.0:$T, %z", "a[9,8] x[9] z[8]",
        "gemv T 9 8 -1.0 a 9 x 1 0.0 z 1");
  t.row("ger", "alpha x[9] z[8] a[9,8]", "ger 9 8 alpha x 1 z 1 a 9");
  t.row("gemm", "alpha a[4,6] b[6,5] beta c[4,5]", "gemm N N 4 5 6 alpha a 4 b 6 beta c 4");
  t.add("gemm", "%t = transpose #0 %a\ngemm 1.0:$T, %t, %a, 1.0:$T, %c", "a[4,5] c[5,5]",
        "gemm T N 5 5 4 1.0 a 4 a 4 1.0 c 5");
  t.add("gemm", "gemm 2.5:$T, %a, %b, 0.0:$T, %c", "a[1,9] b[9,8] c[1,8]",
        "gemm N N 1 8 9 2.5 a 1 b 9 0.0 c 1");
  for (const std::string half : {".lower", ".upper"}) {
    const std::string uplo = half == ".lower" ? " L " : " U ";
    t.row("lacpy" + half, "a[3,4] b[3,4]", "lacpy" + uplo + "3 4 a 3 b 3");
    t.row("syrk" + half, "alpha a[5,4] beta c[5,5]", "syrk" + uplo + "N 5 4 alpha a 5 beta c 5");
    for (const std::string side : {"", ".right"}) {
      const std::string start = (side.empty() ? " L" : " R") + uplo;
      const std::string a = side.empty() ? " a[5,5]+ " : " a[4,4]+ ";
      const std::string rest = side.empty() ? " 5 4 alpha a 5 b 5" : " 5 4 alpha a 4 b 5";
      t.row("symm" + half + side, "alpha" + a + "b[5,4] beta c[5,4]",
            "symm" + start + rest + " beta c 5");
      // Each of the other options, with each triangle.
      const bool is_unit = side.empty() == (half == ".lower");
      for (const std::string name : {"trmm", "trsm"}) {
        t.row(name + half + side + (is_unit ? ".unit" : ""), "alpha" + a + "b[5,4]",
              name + start + (is_unit ? "N U" : "N N") + rest);
      }
    }
    for (const std::string unit : {"", ".unit"}) {
      const std::string flags = uplo + (unit.empty() ? "N N" : "N U");
      t.row("trmv" + half + unit, "a[9,9]+ x[9]", "trmv" + flags + " 9 a 9 x 1");
      t.row("trsv" + half + unit, "a[9,9]+ x[9]", "trsv" + flags + " 9 a 9 x 1");
      t.row("trtrs" + half + unit, "a[5,5]+ b[5,3]", "trtrs" + flags + " 5 3 a 5 b 5 ?");
    }
  }
}

void add_lapack(Table& t) {
  for (const std::string half : {".lower", ".upper"}) {
    const std::string uplo = half == ".lower" ? " L " : " U ";
    t.row("potrf" + half, "a[5,5]+", "potrf" + uplo + "5 a 5 ?");
    t.row("potrs" + half, "a[5,5]+ b[5,3]", "potrs" + uplo + "5 3 a 5 b 5 ?");
    // An eigenvector's sign is arbitrary, so each is multiplied by its own largest element.
    t.add("syevd", "syevd" + half + R"( %a, %w
          for %j in 0 to 5 {
            %column = pick #1 %a, %j
            %sign = load %column[%j]
            scal %sign, %column
          })",
          "a[5,5]+ w[5]");
  }
  t.row("getrf", "a[5,5]~ p=0,0,0,0,0", "getrf 5 5 a 5 p ?");
  t.row("getrf", "a[9,5]~ p=0,0,0,0,0", "getrf 9 5 a 9 p ?");
  t.row("getrf", "a[5,9]~ p=0,0,0,0,0", "getrf 5 9 a 5 p ?");
  t.row("getrs", "a[5,5]+ p=3,3,5,4,5 b[5,3]", "getrs N 5 3 a 5 p b 5 ?");
  t.row("getrs.transposed", "a[5,5]+ p=3,3,5,4,5 b[5]", "getrs T 5 1 a 5 p b 5 ?");
  t.row("solve", "a[5,5]~ b[5,3]");
  t.row("solve", "a[9,9]~ b[9]");
}

// Group 1 is empty, and the others have repeated indices.
void add_indexed(Table& t) {
  const std::string copy = "\nlacpy %made, %out";
  t.row("gather #0", "to[5,2,2] from[4,2,2] i=2,0,2,3,2");
  t.add("gather", "%made = gather.new.wrap #1 %from, %i" + copy, "from[2,4] i=-2,0,2 out[2,3]");
  for (const std::string how : {"add", "sub", "mul", "mean", "max", "min"}) {
    t.row("scatter." + how + " #0", "to[4,2] from[6,2] i=2,0,2,3,2,0");
    const bool has_identity = how != "max" && how != "min";
    t.add("scatter", "%made = scatter.new.wrap." + how + " #1 3, %from, %i" + copy,
          std::string("from[2,5] out[2,3] i=2,0,-1,0,") + (has_identity ? "2" : "1"));
  }
  t.row("spmm.csr", "values[6] starts=0,2,2,5,6 columns=1,2,0,1,2,0 b[3,2] c[4,2]");
  t.row("spmm.csc", "values[6] starts=0,2,2,5,6 rows=1,2,0,1,1,0 b[4,2] c[3,2]");
  t.row("spmm.csr", "values[3] starts=0,2,3 columns=1,2,0 b[3] c[2]");
}

// Operands that are overwritten, shared, chosen at run time, or used in loops and callees.
void add_programs(Table& t) {
  t.add("gemv", R"(for %step in 0 to 3 {
          %next = alloc 9 : $T[::1]
          gemv 0.25:$T, %a, %x, 0.0:$T, %next
          for %i in 0 to 9 {
            %v = load %next[%i]
            %squashed = tanh %v
            store %x[%i], %squashed
          }
        }
        %y = nrm2 %x
        store %a[1, 2], %y)",
        "a[9,9] x[9]");
  t.add("gemm", R"(%left = slice #1 %a, 0, 3, 2
        %right = slice #1 %a, 5, 3, -2
        for %step in 0 to 2 {
          %is_first = eq %step, 0
          %factor = select %is_first, %b, %c
          gemm 1.0:$T, %left, %factor, 1.0:$T, %right
          gemm 0.5:$T, %right, %factor, -1.0:$T, %left
        })",
        "a[8,6] b[3,3] c[3,3]");
  t.add("gemv", R"(%y = for %i in 0 to 3 carry(%sum = 0.0:$T) {
          %row = pick #0 %b, %i
          %image = alloc.zeroed 9 : $T[::1]
          gemv 1.0:$T, %a, %row, 1.0:$T, %image
          %square = dot %image, %image
          %next = add %sum, %square
          yield %next
        })",
        "a[9,8] b[3,8]");
  // The first attempt fails, and must leave no trace.
  t.add("potrf", R"(%corner = load %a[4, 4]
        %negative = neg %corner
        store %a[4, 4], %negative
        %info = potrf.lower %a
        %is_last = eq %info, 5
        check #300 "info is {}" %is_last, %info
        store %a[4, 4], %corner
        potrf.lower %a)",
        "a[5,5]+");
}

}  // namespace

std::string RuleCase::text(const std::string& type) const {
  std::string out = "func @f(";
  for (const RuleOperand& each : operands) {
    out += (out.ends_with('(') ? "%" : ", %") + each.name + (each.is_integer ? ": i32" : ": $T");
    for (std::size_t k = 0; k < each.shape.size(); ++k) out += k == 0 ? "[:" : ", :";
    if (!each.shape.empty()) out += "]";
  }
  const bool has_result = body.find("%y =") != std::string::npos;
  out += ") -> $T {\n" + body + (has_result ? "\nreturn %y\n}\n" : "\nreturn 0.0:$T\n}\n");
  for (std::size_t at = out.find("$T"); at != std::string::npos; at = out.find("$T")) {
    out.replace(at, 2, type);
  }
  return out;
}

std::vector<RuleCase> rule_table() {
  Table table;
  for (const auto add :
       {add_scalars, add_complex, add_blas, add_lapack, add_indexed, add_programs}) {
    add(table);
  }
  return std::move(table.cases);
}

}  // namespace adjoin::testing
