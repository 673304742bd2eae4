// Generates uses of the library: BLAS, LAPACK, gather and scatter, and complex numbers.
//
// An output never shares memory with an input, and a matrix that is factorised is far from
// singular.
#include <utility>

#include "tests/property/writer.h"

namespace adjoin::testing {

using ir::Type;
using ir::TypeKind;

std::string Writer::some_size() { return random_.among({"%n", "%m", "%m", "3"}); }

Kind Writer::operand_kind(const Texts& shape) {
  const int rank = static_cast<int>(shape.size());
  return {Type::array(plan_.real, rank, random_.among({rank - 1, 0, ir::no_axis})), shape};
}

// A new array, or a transposed or reversed view of one.
Term Writer::new_operand(const Texts& shape) {
  if (shape.size() == 2 && random_.percent(20)) {
    const Kind kind{Type::array(plan_.real, 2, 1), {shape[1], shape[0]}};
    return {emit("transpose #0 " + allocate(kind)), {Type::array(plan_.real, 2, 0), shape}};
  }
  Term array{.kind = operand_kind(shape)};
  array.text = allocate(array.kind);
  if (array.kind.type.unit_axis() == ir::no_axis && random_.percent(50)) {
    const std::string last = emit("sub " + shape[0] + ", 1");
    array.text = emit("slice #0 " + array.text + ", " + last + ", " + shape[0] + ", -1");
  }
  return array;
}

std::string Writer::input(const Texts& shape) {
  const auto found = find([&](const Term& term) {
    return term.kind.shape == shape && term.kind.type.element() == plan_.real;
  });
  if (found && random_.percent(85)) return found->text;
  return values_.emplace_back(new_operand(shape)).text;
}

std::string Writer::factor() {
  if (random_.percent(50)) return random_.among({"1.0:", "-1.0:", "0.0:"}) + plan_.real.text();
  return emit("sin " + operand(plan_.real));
}

// Its diagonal outweighs the rest, and has entries so far apart that the eigenvalues are too.
Term Writer::regular_matrix(const std::string& size) {
  const std::string real = plan_.real.text();
  Term matrix{.kind = operand_kind({size, size})};
  if (matrix.kind.type.unit_axis() == ir::no_axis) matrix.kind.type = Type::array(plan_.real, 2, 1);
  matrix.text = emit("alloc " + size + ", " + size + " : " + matrix.kind.type.text());
  const std::string count = converted(emit("add " + size + ", 1"), TypeKind::i64, plan_.real);
  Texts indices;
  for_each_element(matrix, true, indices, [&](const std::string& at) {
    const std::string small =
        emit("div " + emit("sin " + expression(plan_.real, 1)) + ", " + count);
    const std::string row = converted(indices[0], TypeKind::i64, plan_.real);
    const std::string large = emit("fma " + row + ", 2.0:" + real + ", 1.5:" + real);
    const std::string is_diagonal = emit("eq " + indices[0] + ", " + indices[1]);
    const std::string offset = emit("select " + is_diagonal + ", " + large + ", zero:" + real);
    line("store" + at + ", " + emit("add " + small + ", " + offset));
  });
  return matrix;
}

// Keeps an output in use, in a way that every element counts.
void Writer::keep_output(const Term& array) {
  values_.push_back(array);
  if (cost_ * loop_cost > max_cost) return sink(array);
  Texts indices;
  for_each_element(array, true, indices, [&](const std::string& at) {
    sink({emit("sin " + emit("load" + at)), {array.kind.type.element()}});
  });
}

void Writer::multiply() {
  if (cost_ * loop_cost > max_cost) return store();
  const std::string rows = some_size();
  const std::string columns = some_size();
  const std::string inner = some_size();
  const std::string triangle = random_.among({".lower", ".upper"});
  const bool is_right = random_.percent(40);
  const std::string side = is_right ? ".right" : "";
  const Texts square(2, is_right ? columns : rows);
  const std::string alpha = factor();
  const std::string beta = factor();

  // An operation's text is `head`, its inputs, `middle`, and then its output.
  struct Routine {
    std::string head;
    std::vector<Texts> inputs;
    std::string middle;
    Texts output;
  };
  const std::string unit = random_.among({"", ".unit"});
  const auto routine = random_.among<Routine>({
      {"axpy " + alpha + ",", {{rows}}, "", {rows}},
      {"scal " + alpha + ",", {}, "", {rows}},
      {"lacpy" + (is_right ? "" : triangle), {{rows, columns}}, "", {rows, columns}},
      {"gemv " + alpha + ",", {{rows, inner}, {inner}}, beta + ", ", {rows}},
      {"ger " + alpha + ",", {{rows}, {columns}}, "", {rows, columns}},
      {"gemm " + alpha + ",", {{rows, inner}, {inner, columns}}, beta + ", ", {rows, columns}},
      {"symm" + triangle + side + " " + alpha + ",",
       {square, {rows, columns}},
       beta + ", ",
       {rows, columns}},
      {"syrk" + triangle + " " + alpha + ",", {{rows, inner}}, beta + ", ", {rows, rows}},
      {"trmv" + triangle + unit, {{rows, rows}}, "", {rows}},
      {"trmm" + triangle + unit + side + " " + alpha + ",", {square}, "", {rows, columns}},
  });
  std::optional<Term> old = find([&](const Term& term) {
    return term.kind.shape == routine.output && !term.kind.read_only &&
           term.kind.type.element() == plan_.real;
  });
  if (plan_.repeats_elements || random_.percent(30)) old.reset();
  std::string text = routine.head + " ";
  for (const Texts& shape : routine.inputs) {
    text += (old ? new_operand(shape).text : input(shape)) + ", ";
  }
  const Term output = old ? *old : new_operand(routine.output);
  line(text + routine.middle + output.text);
  keep_output(output);
}

void Writer::measure() {
  const Texts shape{some_size()};
  const std::string x = input(shape);
  const std::string operation =
      random_.percent(50) ? "nrm2 " + x : "dot " + x + ", " + input(shape);
  remember({{emit("sin " + emit(operation)), {plan_.real}}});
}

void Writer::factorise() {
  if (cost_ * loop_cost * loop_cost > max_cost) return measure();
  const std::string size = some_size();
  const std::string triangle = random_.among({".lower", ".upper"});
  const std::string unit = random_.among({"", ".unit"});
  const Term matrix = regular_matrix(size);
  const std::string& a = matrix.text;
  const int choice = random_.between(0, 6);
  const bool is_vector = choice <= 1 || (choice != 2 && random_.percent(50));
  const bool is_right = choice == 2 && random_.percent(50);
  Texts shape{size};
  if (!is_vector) shape.insert(is_right ? shape.begin() : shape.end(), some_size());
  const Term output = new_operand(shape);
  const std::string& b = output.text;
  if (choice == 0) {
    emit("syevd" + triangle + " " + a + ", " + b);
    // A vector's sign is arbitrary.
    const std::string entry = number_in(matrix, plan_.real);
    sink({emit("mul " + entry + ", " + entry), {plan_.real}});
    return keep_output(output);
  }
  if (choice == 1) line("trsv" + triangle + unit + " " + a + ", " + b);
  if (choice == 2) {
    const std::string alpha = factor();
    line("trsm" + triangle + unit + (is_right ? ".right " : " ") + alpha + ", " + a + ", " + b);
  }
  if (choice == 3) emit("trtrs" + triangle + unit + " " + a + ", " + b);
  if (choice == 4) emit("solve " + a + ", " + b);
  if (choice == 5) {
    emit("potrf" + triangle + " " + a);
    line("potrs" + triangle + " " + a + ", " + b);
  }
  if (choice == 6) {
    const std::string pivots =
        emit("alloc.zeroed " + size + random_.among({" : i32[::1]", " : i64[::1]"}));
    const std::string swapped =
        emit("slice #0 " + a + ", " + emit("sub " + size + ", 1") + ", " + size + ", -1");
    const std::string factors = random_.among({a, swapped});
    emit("getrf " + factors + ", " + pivots);
    line(random_.among({"getrs ", "getrs.transposed "}) + factors + ", " + pivots + ", " + b);
  }
  keep_output(output);
  if (random_.percent(50)) remember({matrix});
}

// A vector of that length whose integers, of any width, are below `bound`.
std::string Writer::index_vector(const std::string& length, const std::string& bound, bool wraps) {
  const Type type = random_.among({TypeKind::i16, TypeKind::i32, TypeKind::i64});
  const Term vector{emit("alloc " + length + " : " + type.text() + "[::1]"),
                    {Type::array(type, 1, 0), {length}}};
  Texts indices;
  for_each_element(vector, true, indices, [&](const std::string& at) {
    std::string k = emit("floormod " + integer() + ", " + bound);
    if (wraps) k = emit("sub " + k + ", 1");
    line("store" + at + ", " + converted(k, TypeKind::i64, type));
  });
  return vector.text;
}

void Writer::move_slices() {
  if (cost_ * loop_cost * loop_cost > max_cost) return measure();
  Texts from{some_size()};
  if (random_.percent(40)) from.push_back(some_size());
  const int axis = random_.between(0, static_cast<int>(from.size()) - 1);
  Texts to = from;
  to[axis] = some_size();
  const bool gathers = random_.percent(40);
  const bool wraps = random_.percent(30);
  const bool is_new = random_.percent(50);
  // In a new array, the slices that no index names would be infinite after `.max` and `.min`.
  const char* how = is_new ? random_.among({".add", ".sub", ".mul", ".mean"})
                           : random_.among({".add", ".sub", ".mul", ".mean", ".max", ".min"});
  const std::string source = input(from);
  const std::string index = gathers ? index_vector(to[axis], from[axis], wraps)
                                    : index_vector(from[axis], to[axis], wraps);
  const std::string head = std::string(gathers ? "gather" : "scatter") + (is_new ? ".new" : "") +
                           (gathers ? "" : how) + (wraps ? ".wrap #" : " #") +
                           std::to_string(axis) + " ";
  if (!is_new) {
    const Term output = new_operand(to);
    line(head + output.text + ", " + source + ", " + index);
    return keep_output(output);
  }
  const Type strided = Type::array(plan_.real, static_cast<int>(to.size()), ir::no_axis);
  const std::string made = emit(head + (gathers ? "" : to[axis] + ", ") + source + ", " + index);
  keep_output({emit("cast " + made + " : " + strided.text()), {strided, to}});
}

// Each of its %n rows, or columns, has %m entries, some of which may be in one place.
void Writer::sparse_product() {
  if (cost_ * loop_cost * loop_cost > max_cost) return measure();
  const std::string other = some_size();
  const std::string count = emit("add %n, 1");
  const std::string starts = emit("alloc " + count + " : i64[::1]");
  const std::string i = fresh("%i");
  region("for " + i + " in 0 to " + count,
         [&] { line("store " + starts + "[" + i + "], " + emit("mul " + i + ", %m")); });
  close();
  const bool by_rows = random_.percent(50);
  Texts b{by_rows ? other : "%n"};
  Texts c{by_rows ? "%n" : other};
  if (random_.percent(40)) c.push_back(b.emplace_back("3"));
  const Texts operands{input({"%flat"}), starts, index_vector("%flat", other, false), input(b)};
  const Term output = new_operand(c);
  line((by_rows ? "spmm.csr " : "spmm.csc ") + join(operands) + ", " + output.text);
  keep_output(output);
}

// Operands lie in a square that meets no cut and no pole.
void Writer::complex_numbers() {
  const std::string real = plan_.real.text();
  const auto part = [&] {
    return emit("fma " + emit("sin " + operand(plan_.real)) + ", 0.2:" + real + ", 0.5:" + real);
  };
  const auto number = [&] { return emit("tuple " + join({part(), part()})); };
  std::string z = number();
  if (random_.percent(35)) {
    z = emit(random_.among({"cadd ", "csub ", "cmul ", "cdiv ", "cpow "}) + join({z, number()}));
  } else {
    z = emit(random_.among({"cneg ", "conj ", "cexp ", "clog ", "csqrt ", "csin ", "ccos ", "ctan ",
                            "casin ", "cacos ", "catan ", "csinh ", "ccosh ", "ctanh ", "casinh ",
                            "cacosh ", "catanh "}) +
             z);
  }
  remember({{emit(random_.among({"extract #0 ", "extract #1 ", "cabs "}) + z), {plan_.real}}});
  if (random_.percent(30)) remember({{emit("carg " + number()), {plan_.real}}});
}

}  // namespace adjoin::testing
