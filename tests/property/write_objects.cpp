// Generates code over objects, tuples, unions and boxed values.
//
// A value of an object type is never null; one read from a field is replaced if it is.
#include <algorithm>

#include "ir/text/parse.h"
#include "tests/property/writer.h"

namespace adjoin::testing {

using ir::Type;
using ir::TypeKind;

const char* const object_layouts = R"(layout @Box { value: f64 }
layout @Vector size 16 array f64[::1] shape 8 data 16
layout @Node {
  value: f64, count: i64, next: @Node, data: f64[::1], pair: (i64, f64),
  maybe: union((), f64, @Box), extra: any
}

)";

namespace {

const std::vector<ir::Field>& fields_of(const std::string& layout) {
  static const ir::Module declared = ir::parse(object_layouts, "layouts", nullptr);
  return declared.layouts.at(layout).fields;
}

const Type& vector_type() {
  static const Type type = Type::array(TypeKind::f64, 1, 0);
  return type;
}

bool is_compound(const Term& term) {
  const Type& type = term.kind.type;
  return !(type.is(TypeKind::array) ? type.element() : type).is_scalar();
}

}  // namespace

Kind Writer::compound_kind() {
  if (const auto found = find(is_compound); found && random_.percent(50)) return found->kind;
  return nested_kind(ir::parse_type(random_.among(
      {"@Node", "@Node", "@Node", "@Box", "@Vector", "any", "any", "(f64, i64)", "(f64, f64[::1])",
       "(@Box, (f64, @Box))", "union(f64, i64)", "union((), f64, (f64, f64))",
       "union(f64[::1], @Node, f64)", "@Node[::1]", "@Box[:]", "any[::1]", "f64[::1][::1]",
       "(f64, i64, f64)[::1]", "union(i64, f64)[::1]"})));
}

std::string Writer::make_compound(const Kind& kind) {
  const Type& type = kind.type;
  if (type.is(TypeKind::object)) return make_object(type.layout());
  if (type.is(TypeKind::any)) {
    if (making_ > 3 || random_.percent(10)) return "zero:any";
    const Type object = Type::object(random_.among({"Box", "Box", "Node", "Vector"}));
    return emit("cast " + make(Kind{object}) + " : any");
  }
  if (type.is(TypeKind::tuple)) {
    Texts members;
    for (const Type& member : type.members()) members.push_back(make(nested_kind(member)));
    return emit("tuple " + join(members));
  }
  const auto inject = [&] {
    const int k = random_.between(0, static_cast<int>(type.members().size()) - 1);
    const std::string value = make(nested_kind(type.members()[k]));
    return emit("inject #" + std::to_string(k) + " " + value + " : " + type.text());
  };
  return random_.percent(50) ? inject() : choose(condition(), inject, inject);
}

std::string Writer::make_object(const std::string& layout) {
  if (layout == "Vector") {
    std::string vector = emit("new %n : @Vector");
    const Term elements{emit("elements " + vector), nested_kind(vector_type())};
    if (making_ <= 2) write_element(elements, place(elements));
    return vector;
  }
  std::string object = emit("new : @" + layout);
  for (const ir::Field& field : fields_of(layout)) {
    const bool is_needed = field.name == "value" || field.name == "data";
    if (!is_needed && (making_ > 1 || random_.percent(60))) continue;
    line("set \"" + field.name + "\" " + object + ", " + make(nested_kind(field.type)));
  }
  return object;
}

std::string Writer::non_null(const std::string& object, const Type& type) {
  if (!type.is(TypeKind::object) || (plan_.takes_risks && random_.percent(8))) return object;
  const auto other = find([&](const Term& term) { return term.kind.type == type; });
  const std::string is_null = emit("is_null " + object);
  if (other) return emit("select " + is_null + ", " + other->text + ", " + object);
  const auto blank = [&] {
    std::string made =
        emit("new " + std::string(type.layout() == "Vector" ? "%n " : "") + ": " + type.text());
    if (type.layout() == "Node") {
      line("set \"data\" " + made + ", " + emit("alloc.zeroed %n : f64[::1]"));
    }
    return made;
  };
  return choose(is_null, blank, [&] { return object; });
}

// An element, member, alternative or field. `towards_number` keeps away from cycles.
Term Writer::part_of(const Term& whole, bool towards_number) {
  const Type& type = whole.kind.type;
  const auto part = [&](const std::string& operation, const Type& of) {
    return Term{non_null(emit(operation), of), nested_kind(of)};
  };
  if (type.is(TypeKind::array)) return part("load" + place(whole), type.element());
  if (type.is(TypeKind::object)) {
    if (type.layout() == "Vector") return part("elements " + whole.text, vector_type());
    const auto& fields = fields_of(type.layout());
    const ir::Field& field = towards_number ? fields.front() : random_.among(fields);
    return part("get \"" + field.name + "\" " + whole.text, field.type);
  }
  Type chosen;
  std::string test;
  std::string operation;
  if (type.is(TypeKind::any)) {
    chosen = Type::object(random_.among({"Box", "Box", "Node", "Vector"}));
    test = emit("isa " + chosen.text() + " " + whole.text);
    operation = "cast " + whole.text + " : " + chosen.text();
  } else {
    const int k = random_.between(0, static_cast<int>(type.members().size()) - 1);
    const std::string which = " #" + std::to_string(k) + " " + whole.text;
    chosen = type.members()[k];
    if (type.is(TypeKind::tuple)) return part("extract" + which, chosen);
    test = emit("eq " + emit("tag " + whole.text) + ", " + std::to_string(k));
    operation = "project" + which;
  }
  if (plan_.takes_risks && random_.percent(5)) return part(operation, chosen);
  const auto take = [&] { return part(operation, chosen).text; };
  const auto instead = [&] {
    if (chosen.is(TypeKind::array)) return emit("alloc.zeroed %n : " + chosen.text());
    return non_null("zero:" + chosen.text() + " ", chosen);
  };
  return {choose(test, take, instead), nested_kind(chosen)};
}

std::string Writer::number_in(Term term, const Type& type) {
  for (int steps = 0; !term.kind.type.is_scalar(); ++steps) {
    if (term.kind.type == Type::tuple({})) return literal(type);
    term = part_of(term, steps > 1 || random_.percent(40));
  }
  return converted(term.text, term.kind.type, type);
}

void Writer::define_compound() {
  const Kind kind = compound_kind();
  std::string made = make(kind);
  if (random_.percent(30)) {
    const std::string other = make(kind);
    made = emit("select " + condition() + ", " + made + ", " + other);
  }
  remember({{made, kind}});
}

void Writer::open_compound() {
  const auto whole = find(is_compound);
  if (!whole) return define_compound();
  const Term part = part_of(*whole, false);
  if (part.kind.type != Type::tuple({})) remember({part});
}

void Writer::set_field() {
  const Type type = Type::object(random_.among({"Node", "Node", "Box"}));
  const std::string object = make(Kind{type});
  values_.push_back({object, {type}});
  const auto& fields = fields_of(type.layout());
  const ir::Field& field = random_.percent(35) ? fields.front() : random_.among(fields);
  line("set \"" + field.name + "\" " + object + ", " + make(nested_kind(field.type)));
}

// Follows a few links, or else puts new nodes in front of one.
void Writer::walk_list() {
  if (cost_ * loop_cost > max_cost) return set_field();
  const Kind kind{Type::object("Node")};
  const Term node{fresh("%node"), kind};
  const Term last{fresh("%node"), kind};
  const std::string label = fresh("^walk");
  const std::string head = last.text + " = for " + label + " " + fresh("%i") + " in 0 to %m";
  cost_ *= loop_cost;
  region(head + carry({node}, {make(kind)}), [&] {
    remember({node});
    statements(2);
    if (random_.percent(40)) {
      ++making_;
      const std::string front = make_object("Node");
      --making_;
      line("set \"next\" " + front + ", " + node.text);
      return line("yield " + front);
    }
    const std::string next = emit("get \"next\" " + node.text);
    line("if " + emit("is_null " + next) + " { break " + label + " " + node.text + " }");
    line("yield " + next);
  });
  close();
  cost_ /= loop_cost;
  remember({last});
}

void Writer::call_host() {
  if (plan_.is_in_task) return define_number();
  const char* name = plan_.takes_risks && random_.percent(40) ? "risky" : "count";
  const std::string operation = "host \"" + std::string(name) + "\"(" + integer() + ") : i64";
  remember({{emit(operation), {TypeKind::i64}}});
}

void Writer::call_dynamic() {
  if (plan_.methods.empty() || plan_.is_in_task || random_.percent(30)) {
    if (call_depth_ >= 2) return set_field();
    const std::string name = "method" + std::to_string(plan_.functions++);
    for (const char* layout : {"Box", "Node", "Vector"}) {
      if (plan_.takes_risks && random_.percent(15)) continue;
      Writer(plan_, cost_ * loop_cost, 2).method(name, layout);
    }
    plan_.methods.push_back(name);
  }
  // A method has no %n of its own, so it is given a vector of that size.
  const Kind any{TypeKind::any};
  const std::string sized = emit("cast " + make(Kind{Type::object("Vector")}) + " : any");
  const std::string wanted = make(any);
  const std::string receiver =
      emit("select " + emit("is_null " + wanted) + ", " + sized + ", " + wanted);
  const std::string name = plan_.is_in_task ? plan_.methods.back() : random_.among(plan_.methods);
  remember({{emit("dynamic \"" + name + "\"(" + receiver + ", " + sized + ")"), any}});
}

void Writer::method(const std::string& name, const std::string& layout) {
  results_ = {{TypeKind::any}};
  begin_function(
      "func @" + name + "." + layout + "(%self: @" + layout + ", %sized: @Vector) -> any",
      {{"%self", {Type::object(layout)}}, {"%sized", {Type::object("Vector")}}});
  line("%n = dim #0 " + emit("elements %sized"));
  line("%m = add 1, 1");
  define_sizes();
  statements(2);
  return_results();
  plan_.text += text_ + "}\n\n";
}

}  // namespace adjoin::testing
