// Generates array code: indices, views, and the loop nests that numerical programs are made of.
#include <algorithm>

#include "tests/property/writer.h"

namespace adjoin::testing {

using ir::no_axis;
using ir::Type;
using ir::TypeKind;

Kind Writer::array_kind() {
  Kind kind;
  const int rank = random_.among({1, 1, 1, 1, 1, 2, 2, 2, 3});
  for (int axis = 0; axis < rank; ++axis) {
    kind.shape.emplace_back(axis == 2 ? "3" : random_.among({"%n", "%n", "%n", "%m", "%m", "3"}));
  }
  if (rank == 1 && random_.percent(15)) kind.shape = {random_.among({"%both", "%flat"})};
  const int unit_axis = random_.among({rank - 1, rank - 1, rank - 1, 0, no_axis});
  kind.type = Type::array(float_type(), rank, unit_axis);
  return kind;
}

// A combination of the indices of loops over other sizes, as in a convolution or a flat matrix.
std::optional<std::string> Writer::linear_index(const std::string& size) {
  const auto over = [&](const char* bound) {
    return find([&](const Term& term) { return term.bound == bound; });
  };
  if (const auto half = over("%h"); half && size == "%n") {
    if (random_.percent(50)) return emit("mul 2, " + half->text);
    return emit("add " + half->text + ", " + emit("sub %n, %h"));
  }
  const auto row = over("%n");
  const auto column = over("%m");
  if ((!row && !column) || (size != "%both" && size != "%flat")) return std::nullopt;
  const std::string i = row ? row->text : "0";
  const std::string j = column ? column->text : "0";
  if (size == "%flat") {
    if (random_.percent(60)) return emit("add " + emit("mul " + i + ", %m") + ", " + j);
    return emit("add " + emit("mul " + j + ", %n") + ", " + i);
  }
  if (random_.percent(60)) return emit("add " + i + ", " + j);
  return emit("sub " + emit("add " + i + ", %m") + ", " + j);
}

// An element beside a loop's index, under a test that it exists.
std::string Writer::neighbour(const Term& array, const Type& type) {
  const std::string& size = array.kind.shape.front();
  bool wraps = false;
  const std::string middle = index(size, wraps);
  const std::string i = emit("add " + middle + ", " + random_.among({"-2", "-1", "1", "2"}));
  const std::string above = emit("ge " + i + ", 0");
  const std::string inside = emit("and " + above + ", " + emit("lt " + i + ", " + size));
  const auto load = [&] {
    const Type& element = array.kind.type.element();
    const std::string loaded = non_null(emit("load " + array.text + "[" + i + "]"), element);
    return number_in({loaded, nested_kind(element)}, type);
  };
  return choose(inside, load, [&] { return literal(type); });
}

std::string Writer::index(const std::string& size, bool& wraps) {
  if (plan_.takes_risks && random_.percent(4)) return integer();
  const auto loop = find([&](const Term& term) { return term.bound == size; });
  if (!loop || random_.percent(30)) {
    if (const auto linear = linear_index(size)) return *linear;
  }
  if (!loop || random_.percent(10)) {
    if (random_.percent(60)) return emit("floormod " + integer() + ", " + size);
    const bool last = random_.percent(40);
    wraps |= last;
    return last ? "-1" : "0";
  }
  const std::string& i = loop->text;
  if (loop->margin > 0 && random_.percent(60)) {
    return emit(random_.among({"add ", "sub ", "sub.checked "}) + i + ", 1");
  }
  switch (random_.between(0, 19)) {
    case 0:
      return emit("sub " + emit("sub " + size + ", 1") + ", " + i);
    case 1:
      wraps = true;
      return emit("sub " + i + ", 1");
    case 2:
      return emit("floormod " + emit("add " + i + ", 1") + ", " + size);
    case 3:
      return emit("floordiv " + i + ", 2");
    case 4:
      return emit("max " + emit("sub " + i + ", 1") + ", 0");
    case 5:
      return emit("min " + emit("add " + i + ", 1") + ", " + emit("sub " + size + ", 1"));
    default:
      return i;
  }
}

// What follows `load` or `store`: any flags, and the element.
std::string Writer::place(const Term& array) {
  bool wraps = random_.percent(30);
  Texts indices;
  for (const std::string& size : array.kind.shape) indices.push_back(index(size, wraps));
  return (wraps ? ".wrap " : " ") + array.text + "[" + join(indices) + "]";
}

Term Writer::some_array(bool to_write) {
  const auto found = find([&](const Term& term) {
    const bool is_empty = term.kind.shape.empty();
    return !is_empty && !(to_write && term.kind.read_only);
  });
  if (found) return *found;
  const Kind kind = array_kind();
  const std::string made = allocate(kind);
  return values_.emplace_back(Term{made, kind});
}

std::string Writer::allocate(const Kind& kind) {
  const Type& type = kind.type;
  const bool is_strided = type.unit_axis() == no_axis;
  const Type dense = is_strided ? Type::array(type.element(), type.rank(), type.rank() - 1) : type;
  const bool must_fill = holds_references(type.element());
  const bool zeroed = !must_fill && (random_.percent(40) || cost_ * loop_cost > max_cost);
  const Term array{
      emit((zeroed ? "alloc.zeroed " : "alloc ") + join(kind.shape) + " : " + dense.text()),
      {dense, kind.shape}};
  if (!zeroed || (cost_ * loop_cost <= max_cost && random_.percent(60))) {
    Texts indices;
    for_each_element(array, !zeroed, indices, [&](const std::string& at) {
      line("store" + at + ", " + make(nested_kind(type.element())));
    });
  }
  return is_strided ? emit("cast " + array.text + " : " + type.text()) : array.text;
}

std::string Writer::size_of(const Term& array, std::size_t axis) {
  if (random_.percent(50)) return array.kind.shape[axis];
  return emit("dim #" + std::to_string(axis) + " " + array.text);
}

// Gives the head of a `for` over an axis, or over its interior, or a triangle.
std::string Writer::range(const Term& array, std::size_t axis, bool whole, Term& index) {
  index = {fresh("%i"), {TypeKind::i64}, array.kind.shape[axis]};
  std::string low = "0";
  std::string high = size_of(array, axis);
  const auto outer = find([&](const Term& term) { return term.bound == index.bound; });
  const int choice = whole ? 0 : random_.between(0, 9);
  if (choice >= 8) {
    index.margin = 1;
    low = "1";
    high = emit("sub " + high + ", 1");
  } else if (choice >= 5 && outer) {
    const std::string edge = random_.percent(50) ? outer->text : emit("add " + outer->text + ", 1");
    (random_.percent(50) ? low : high) = edge;
  } else if (choice == 4) {
    low = "1";
  }
  return (random_.percent(10) ? "for.down " : "for ") + index.text + " in " + low + " to " + high;
}

void Writer::for_each_element(const Term& array, bool whole, Texts& indices,
                              const std::function<void(const std::string&)>& body) {
  if (indices.size() == array.kind.shape.size()) {
    body(" " + array.text + "[" + join(indices) + "]");
    return;
  }
  Term index;
  region(range(array, indices.size(), whole, index), [&] {
    values_.push_back(index);
    indices.push_back(index.text);
    cost_ *= loop_cost;
    for_each_element(array, whole, indices, body);
    cost_ /= loop_cost;
  });
  close();
}

void Writer::write_element(const Term& array, const std::string& at) {
  const Type& element = array.kind.type.element();
  const bool sums = element.is_float() && cost_ * loop_cost <= max_cost && random_.percent(15);
  std::string value = sums ? emit("tanh " + sum_nest(element, "zero:" + element.text(), 0))
                           : make(nested_kind(element));
  const int choice = element.is_float() ? random_.between(0, 9) : 9;
  if (choice <= 3) {
    const char* name = random_.among({"add ", "add ", "sub ", "mul "});
    value = emit(name + emit("load" + at) + ", " + value);
  }
  line((choice == 4 ? "accumulate" : "store") + at + ", " + value);
}

// A loop that adds a term to `first` in each iteration. The term may hold another such sum.
std::string Writer::sum_nest(const Type& type, const std::string& first, int depth) {
  const Term array = some_array(false);
  Term index;
  const std::size_t axis = random_.between(0, array.kind.type.rank() - 1);
  const std::string head = range(array, axis, false, index);
  std::string total = fresh("%sum");
  std::string sum = fresh("%acc");
  cost_ *= loop_cost;
  region(total + " = " + head + " carry(" + sum + " = " + first + ")", [&] {
    values_.push_back(index);
    if (random_.percent(30)) statements(2);
    if (random_.percent(70)) values_.push_back({number_in(array, type), {type}});
    const bool nests = depth > 0 && cost_ * loop_cost <= max_cost && random_.percent(50);
    if (nests && random_.percent(40)) {
      line("yield " + sum_nest(type, sum, depth - 1));
      return;
    }
    if (nests) {
      const std::string inner = sum_nest(type, literal(type), depth - 1);
      values_.push_back({emit(random_.among({"tanh ", "sin "}) + inner), {type}});
    }
    const auto add = [&] {
      const char* name = random_.among({"add ", "add ", "add ", "add.reassoc ", "sub ", "max "});
      return emit(name + sum + ", " + expression(type));
    };
    line("yield " + (random_.percent(85) ? add() : choose(condition(), add, [&] { return sum; })));
  });
  close();
  cost_ /= loop_cost;
  return total;
}

void Writer::store() {
  const Term array = some_array(true);
  write_element(array, place(array));
}

void Writer::map_array() {
  const Term array = some_array(true);
  if (cost_ * loop_cost > max_cost) return store();
  Texts indices;
  for_each_element(array, random_.percent(50), indices, [&](const std::string& at) {
    if (random_.percent(20)) statements(2);
    if (random_.percent(85)) return write_element(array, at);
    region("if " + condition(), [&] { write_element(array, at); });
    close();
  });
}

void Writer::reduce() {
  if (cost_ * loop_cost > max_cost) return define_number();
  if (plan_.dialect == Dialect::kernels && random_.percent(30)) {
    line("write %sink, " + sum_nest(plan_.real, emit("read %sink"), 2));
    return;
  }
  const Type type = float_type();
  const Term total{sum_nest(type, "zero:" + type.text(), 2), {type}};
  sink(total);
  if (random_.percent(40)) values_.push_back({emit("tanh " + total.text), {type}});
}

// The windows of a new vector, or a matrix whose columns are shifted.
void Writer::windows() {
  const Type matrix = Type::array(plan_.real, 2, no_axis);
  std::string wide;
  if (random_.percent(70)) {
    const std::string vector = allocate({Type::array(plan_.real, 1, 0), {"%both"}});
    const std::string column = emit("reshape " + vector + ", %both, 1 : " + matrix.text());
    wide = emit("slice #1 " + column + ", 0, %m, 0");
  } else {
    wide = allocate({Type::array(plan_.real, 2, 1), {"%both", "%m"}});
  }
  const std::string sheared = emit("shear #0 " + wide);
  values_.push_back({emit("slice #0 " + sheared + ", 1, %n, 1"), {matrix, {"%n", "%m"}}});
}

void Writer::scratch() {
  if (plan_.has_windows && random_.percent(70)) return windows();
  const Kind kind = array_kind();
  const std::string made = allocate(kind);
  values_.push_back({made, kind});
}

void Writer::view() {
  if (plan_.has_windows && random_.percent(50)) return windows();
  Term array = some_array(false);
  Texts& shape = array.kind.shape;
  int unit = array.kind.type.unit_axis();
  const int axis = random_.between(0, array.kind.type.rank() - 1);
  const std::string of = " #" + std::to_string(axis) + " " + array.text;
  if (axis + 1 < std::ssize(shape) && random_.percent(40)) {
    array.text = emit("transpose" + of);
    std::swap(shape[axis], shape[axis + 1]);
    if (unit == axis || unit == axis + 1) unit = (2 * axis) + 1 - unit;
  } else if (shape.size() > 1 && random_.percent(70)) {
    bool wraps = false;
    const std::string i = index(shape[axis], wraps);
    array.text = emit((wraps ? "pick.wrap" : "pick") + of + ", " + i);
    shape.erase(shape.begin() + axis);
    if (unit >= axis) unit = unit == axis ? no_axis : unit - 1;
  } else {
    std::string step = shape[axis] == "%n" ? random_.among({"1", "1", "2", "-1"}) : "-1";
    if (random_.percent(15) && plan_.repeats_elements) step = "0";
    std::string start = step == "1" && random_.percent(60) ? emit("sub %n, %h") : "0";
    if (step == "-1") start = emit("sub " + shape[axis] + ", 1");
    if (step == "1" || step == "2") shape[axis] = "%h";
    array.text = emit("slice" + of + ", " + start + ", " + shape[axis] + ", " + step);
    if (unit == axis && step != "1") unit = no_axis;
  }
  // No new array has its unit axis in the middle, so none could stand in for this one.
  const int rank = static_cast<int>(shape.size());
  const bool is_inner = unit > 0 && unit < rank - 1;
  array.kind.type = Type::array(array.kind.type.element(), rank, is_inner ? no_axis : unit);
  if (is_inner) array.text = emit("cast " + array.text + " : " + array.kind.type.text());
  values_.push_back(array);
}

// Any matrix may be read through a flat view, if it has one. A dense one may be written too.
void Writer::reshape() {
  if (cost_ * loop_cost * loop_cost > max_cost) return view();
  const Kind flat{Type::array(plan_.real, 1, no_axis), {"%flat"}, true};
  const Kind rows{Type::array(plan_.real, 2, 1), {"%n", "%m"}};
  if (random_.percent(50)) {
    const Kind dense{Type::array(plan_.real, 1, 0), flat.shape};
    const std::string source = make(dense);
    return remember({{emit("reshape " + source + ", %n, %m : " + rows.type.text()), rows}});
  }
  const std::string matrix = input(rows.shape);
  const auto flatten = [&](const std::string& source) {
    return emit("reshape " + source + ", %flat : " + flat.type.text());
  };
  const auto copy = [&] {
    const std::string dense = emit("alloc %n, %m : " + rows.type.text());
    line("lacpy " + matrix + ", " + dense);
    return flatten(dense);
  };
  const std::string test = emit("can_reshape #0 " + matrix + ", %flat");
  keep_output({choose(test, [&] { return flatten(matrix); }, copy), flat});
  values_.pop_back();  // whether it follows later writes depends on the strides
}

// The copy's floats are overwritten through an array of rank 0.
void Writer::zero_copy() {
  const Term original = some_array(false);
  const Type element = original.kind.type.element();
  if (!element.is_float() || plan_.repeats_elements) return view();
  Term copy{emit("make_zero " + original.text), original.kind};
  copy.kind.read_only = false;
  const std::string cell = emit("alloc : " + element.text() + "[]");
  line("store " + cell + "[], " + tame(element));
  const std::string at = place(copy);
  line("store" + at + ", " + emit("load " + cell + "[]"));
  remember({copy});
}

// A sum whose every term first writes a buffer that lies outside the loop: wholly, so that the
// iterations are independent, or partly, so that they only look it.
void Writer::reuse_scratch() {
  if (cost_ * loop_cost * loop_cost > max_cost) return store();
  Term buffer{.kind = array_kind()};
  if (random_.percent(25)) {
    buffer = some_array(true);
  } else {
    buffer.text = allocate(buffer.kind);
  }
  const Type& element = buffer.kind.type.element();
  const Term sum{fresh("%acc"), {plan_.real}};
  const Term total{fresh("%sum"), {plan_.real}};
  Term index;
  const std::string head = range(some_array(false), 0, false, index);
  cost_ *= loop_cost;
  region(total.text + " = " + head + carry({sum}, {"zero:" + plan_.real.text()}), [&] {
    values_.push_back(index);
    if (random_.percent(10)) values_.push_back(buffer);
    Texts indices;
    for_each_element(buffer, random_.percent(65), indices, [&](const std::string& at) {
      if (random_.percent(20)) return write_element(buffer, at);
      line("store" + at + ", " + make(nested_kind(element)));
    });
    values_.push_back(buffer);
    if (random_.percent(30)) statements(1);
    const std::string inner = sum_nest(plan_.real, literal(plan_.real), 1);
    line("yield " + emit("add " + sum.text + ", " + emit("sin " + inner)));
  });
  close();
  cost_ /= loop_cost;
  sink(total);
  if (random_.percent(15)) remember({buffer});
}

// Each step reads an array many times over, as a matrix product does, and then overwrites it.
void Writer::iterate() {
  if (cost_ * loop_cost * loop_cost * loop_cost > max_cost) return store();
  const Term state = some_array(true);
  const Kind kind = array_kind();
  const Term next{allocate(kind), kind};
  cost_ *= loop_cost;
  region("for " + fresh("%step") + " in 0 to " + random_.among({"%m", "2"}), [&] {
    values_.push_back(state);
    Texts outer;
    for_each_element(next, random_.percent(60), outer, [&](const std::string& at) {
      const Type& type = kind.type.element();
      line("store" + at + ", " + emit("sin " + sum_nest(type, literal(type), 0)));
    });
    values_.push_back(next);
    Texts indices;
    for_each_element(state, random_.percent(60), indices,
                     [&](const std::string& at) { write_element(state, at); });
  });
  close();
  cost_ /= loop_cost;
  remember({next});
}

// Each step computes one buffer from the other, and swaps them.
void Writer::time_steps() {
  if (cost_ * loop_cost * loop_cost > max_cost) return store();
  const Term first = some_array(true);
  const std::string second = make(first.kind);
  const Terms carried = name_results({first.kind, first.kind});
  const Terms results = name_results({first.kind, first.kind});
  const std::string step = fresh("%step");
  cost_ *= loop_cost;
  region(join(texts_of(results)) + " = for " + step + " in 0 to %m" +
             carry(carried, {first.text, second}),
         [&] {
           values_.push_back(carried[0]);
           Texts indices;
           for_each_element(carried[1], random_.percent(50), indices, [&](const std::string& at) {
             const Type& element = first.kind.type.element();
             values_.push_back({emit("load" + place(carried[0])), nested_kind(element)});
             line("store" + at + ", " + make(nested_kind(element)));
           });
           statements(1);
           line("yield " + carried[1].text + ", " + carried[0].text);
         });
  close();
  cost_ /= loop_cost;
  remember({results[1], results[0]});
}

}  // namespace adjoin::testing
