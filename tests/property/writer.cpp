// The generator's scaffolding: lines, scopes, the choice of statements, and whole programs.
#include "tests/property/writer.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace adjoin::testing {

using ir::TypeKind;

std::string join(const Texts& texts) {
  std::string all;
  for (const std::string& text : texts) all += (all.empty() ? "" : ", ") + text;
  return all;
}

Texts texts_of(const Terms& terms) {
  Texts texts;
  for (const Term& term : terms) texts.push_back(term.text);
  return texts;
}

std::string types_text(const Kinds& kinds) {
  Texts texts;
  for (const Kind& kind : kinds) texts.push_back(kind.type.text());
  return join(texts);
}

Kind nested_kind(const ir::Type& type) {
  return {type, Texts(type.is(TypeKind::array) ? type.rank() : 0, "%n")};
}

const std::vector<Writer::Statement>& Writer::all_statements() {
  using enum Dialect;
  static const std::vector<Statement> table{
      {&Writer::define_number, 4, kernels},
      {&Writer::store, 4, kernels},
      {&Writer::map_array, 6, kernels},
      {&Writer::reduce, 6, kernels},
      {&Writer::scratch, 4, kernels},
      {&Writer::view, 3, kernels},
      {&Writer::time_steps, 2, kernels},
      {&Writer::reuse_scratch, 4, kernels},
      {&Writer::iterate, 3, kernels},
      {&Writer::wide_integers, 1, arrays},
      {&Writer::declare_variable, 3, arrays},
      {&Writer::assign_variable, 5, arrays},
      {&Writer::branch, 6, arrays},
      {&Writer::counted_loop, 6, arrays},
      {&Writer::open_loop, 4, arrays},
      {&Writer::block, 2, arrays},
      {&Writer::guarded_exit, 6, arrays},
      {&Writer::check, 2, arrays},
      {&Writer::call_helper, 5, arrays},
      {&Writer::recurse, 6, arrays},
      {&Writer::handler, 5, objects},
      {&Writer::cleanup, 3, objects},
      {&Writer::define_compound, 5, objects},
      {&Writer::open_compound, 9, objects},
      {&Writer::set_field, 9, objects},
      {&Writer::walk_list, 3, objects},
      {&Writer::call_host, 1, objects},
      {&Writer::call_dynamic, 2, objects},
      {&Writer::special_function, 4, whole},
      {&Writer::reshape, 4, whole},
      {&Writer::zero_copy, 2, whole},
      {&Writer::multiply, 10, whole},
      {&Writer::measure, 3, whole},
      {&Writer::factorise, 7, whole},
      {&Writer::move_slices, 5, whole},
      {&Writer::sparse_product, 2, whole},
      {&Writer::complex_numbers, 3, whole},
      {&Writer::parallel_loop, 12, whole},
      {&Writer::spawn, 6, whole},
      {&Writer::atomic, 3, whole},
      {&Writer::critical_section, 2, whole},
      {&Writer::call_ruled, 9, whole},
  };
  return table;
}

std::vector<int> Writer::choose_weights(Plan& plan) {
  std::vector<int> weights;
  for (const Statement& statement : all_statements()) {
    const bool is_used = statement.first_in == Dialect::whole
                             ? plan.is_whole && plan.random.percent(50)
                             : statement.first_in <= plan.dialect && plan.random.percent(65);
    weights.push_back(is_used ? statement.weight : 0);
  }
  weights.front() += 1;
  return weights;
}

std::string Writer::fresh(const char* stem) { return stem + std::to_string(names_++); }

void Writer::line(const std::string& text) {
  text_ += std::string(2 * static_cast<std::size_t>(depth_), ' ') + text + "\n";
}

std::string Writer::emit(const std::string& operation) {
  std::string name = fresh("%t");
  line(name + " = " + operation);
  return name;
}

Terms Writer::name_results(const Kinds& kinds) {
  Terms terms;
  for (const Kind& kind : kinds) terms.push_back({fresh("%r"), kind});
  return terms;
}

void Writer::remember(const Terms& terms) {
  for (const Term& term : terms) {
    values_.push_back(term);
    if (random_.percent(50)) sink(term);
  }
}

void Writer::region(const std::string& head, const std::function<void()>& body) {
  line(head + " {");
  const std::size_t values = values_.size();
  const std::size_t variables = variables_.size();
  ++depth_;
  body();
  --depth_;
  values_.resize(values);
  variables_.resize(variables);
}

std::string Writer::choose(const std::string& condition, const std::function<std::string()>& first,
                           const std::function<std::string()>& second) {
  std::string name = fresh("%t");
  region(name + " = if " + condition, [&] { line("yield " + first()); });
  region("} else", [&] { line("yield " + second()); });
  close();
  return name;
}

// Prefers the latest, so that computations form chains.
std::optional<Term> Writer::find(const std::function<bool(const Term&)>& suits) {
  Terms found;
  std::ranges::copy_if(values_, std::back_inserter(found), suits);
  if (found.empty()) return std::nullopt;
  return random_.percent(35) ? found.back() : random_.among(found);
}

void Writer::statements(int most) {
  const int total = std::accumulate(plan_.weights.begin(), plan_.weights.end(), 0);
  for (int count = random_.between((most + 1) / 3, most); count > 0; --count) {
    if (plan_.statements_left <= 0 || depth_ > 6) return;
    --plan_.statements_left;
    std::size_t k = 0;
    for (int ticket = random_.between(0, total - 1); ticket >= plan_.weights[k]; ++k) {
      ticket -= plan_.weights[k];
    }
    (this->*all_statements()[k].write)();
  }
}

void Writer::finish(const Kinds& kinds) {
  if (!kinds.empty()) line("yield " + join(make(kinds)));
}

Kind Writer::any_kind() {
  const int choice = random_.between(0, 9);
  if (choice == 0) return {random_.among({TypeKind::i64, TypeKind::boolean})};
  if (choice <= 2) return some_array(false).kind;
  if (choice <= 5 && plan_.dialect == Dialect::objects) return compound_kind();
  return {float_type()};
}

Kinds Writer::some_kinds(int least, int most) {
  Kinds kinds(random_.between(least, most));
  std::ranges::generate(kinds, [&] { return any_kind(); });
  return kinds;
}

std::string Writer::make(const Kind& kind) {
  if (kind.type.is_float()) return tame(kind.type);
  if (kind.type.is(TypeKind::boolean)) return condition();
  if (kind.type.is_integer()) return integer();
  const bool is_array = kind.type.is(TypeKind::array);
  const auto suits = [&](const Term& term) {
    const ir::Type& type = term.kind.type;
    const bool can_cast = is_array && type.is(TypeKind::array) &&
                          kind.type == ir::Type::array(type.element(), type.rank(), ir::no_axis);
    return (type == kind.type || can_cast) && term.kind.shape == kind.shape &&
           (kind.read_only || !term.kind.read_only);
  };
  if (const auto found = find(suits); found && (making_ > 1 || random_.percent(80))) {
    if (found->kind.type == kind.type) return found->text;
    return emit("cast " + found->text + " : " + kind.type.text());
  }
  ++making_;
  std::string made = is_array ? allocate(kind) : make_compound(kind);
  --making_;
  return made;
}

Texts Writer::make(const Kinds& kinds) {
  Texts texts;
  for (const Kind& kind : kinds) texts.push_back(make(kind));
  return texts;
}

void Writer::begin_function(const std::string& header, const Terms& parameters, bool is_graph) {
  line(header + " {");
  if (is_graph) line("^entry:");
  ++depth_;
  values_ = parameters;
  line("%sink = var zero:" + plan_.real.text());
}

// An axis has one of these sizes, or %n, %m or 3.
void Writer::define_sizes() {
  line("%h = floordiv " + emit("add %n, 1") + ", 2");
  line("%both = add %n, %m");
  line("%flat = mul %n, %m");
}

void Writer::return_results() {
  Texts results = make(results_);
  if (!results.empty() && results_.front().type.is_float()) {
    const std::string sunk = converted(emit("read %sink"), plan_.real, results_.front().type);
    results.front() = random_.percent(60) ? emit("add " + sunk + ", " + results.front()) : sunk;
  }
  line("return " + join(results));
}

void Writer::function(const Plan::Callee& self, bool recurses) {
  Texts declared{"%n: i64", "%m: i64"};
  if (recurses) declared.emplace_back("%depth: i64");
  Terms parameters;
  for (const Kind& kind : self.parameters) {
    parameters.push_back({fresh("%p"), kind});
    declared.push_back(parameters.back().text + ": " + kind.type.text());
  }
  results_ = self.results;
  if (recurses) recursion_ = self;
  const bool is_graph = plan_.dialect == Dialect::objects && !recurses && random_.percent(25);
  begin_function("func @" + self.name + "(" + join(declared) + ")" +
                     (results_.empty() ? "" : " -> " + types_text(results_)) +
                     (call_depth_ > 0 && random_.percent(60) ? " noinline" : ""),
                 parameters, is_graph);
  define_sizes();
  if (is_graph) {
    graph();
  } else {
    if (plan_.has_nest) nest();
    statements(call_depth_ == 0 ? 7 : 3);
    if (recurses) recurse();
    if (call_depth_ == 0 || random_.percent(50)) reduce();
    return_results();
  }
  plan_.text += text_ + "}\n\n";
}

namespace {

// Gives some arrays and objects the memory of an earlier parameter, where that has a derivative.
void add_aliases(Plan& plan, Kinds& kinds, std::vector<Parameter>& parameters) {
  for (std::size_t k = 0, count = kinds.size(); k < count; ++k) {
    if (!kinds[k].type.is_reference() || !plan.random.percent(25)) continue;
    Parameter alias = parameters[k + 2];
    alias.same_as = k + 2;
    if (kinds[k].read_only && plan.random.percent(70)) alias.is_active = false;
    kinds.push_back(kinds[k]);
    parameters.push_back(alias);
  }
}

}  // namespace

Program generate(std::uint64_t seed, Dialect dialect) {
  const bool has_nest = dialect == Dialect::nests;
  if (has_nest) dialect = Dialect::kernels;
  Plan plan(seed, dialect);
  plan.has_nest = has_nest;
  Random& random = plan.random;
  plan.has_windows = dialect == Dialect::windows;
  if (dialect == Dialect::whole || plan.has_windows) {
    plan.dialect = dialect = random.percent(35) ? Dialect::objects : Dialect::arrays;
    plan.is_whole = true;
    plan.has_tasks = random.percent(60);
    plan.repeats_elements = random.percent(30) || plan.has_windows;
  }
  if (random.percent(12)) plan.real = TypeKind::f32;
  plan.mixes_floats = random.percent(12);
  plan.takes_risks = random.percent(dialect == Dialect::objects ? 35 : 20);
  plan.weights = Writer::choose_weights(plan);
  plan.statements_left = random.between(2, dialect == Dialect::kernels || plan.is_whole ? 10 : 28);
  if (dialect == Dialect::objects) plan.text = object_layouts;

  // Long axes reach the vector loops, and empty ones the cases that are easily forgotten.
  int n = random.percent(4) ? 0 : random.between(1, random.percent(15) ? 19 : 6);
  int m = random.between(1, 5);
  // An empty array would fail in a task, which leaves the other tasks' work unspecified.
  if (plan.has_tasks) n = std::max(n, 1);
  if (has_nest) {
    plan.statements_left = random.between(0, 2);
    n = random.among({n, 16, 19, 33, 35, 38});
    m += random.between(0, 4);
  }
  Program program{.seed = seed, .size = n};
  program.has_f32 = plan.real.is(TypeKind::f32) || plan.mixes_floats;
  program.parameters = {{.type = TypeKind::i64, .size = n}, {.type = TypeKind::i64, .size = m}};

  const std::map<std::string, int> sizes{
      {"%n", n}, {"%m", m}, {"3", 3}, {"%both", n + m}, {"%flat", n * m}};
  Writer writer(plan, 1, 0);
  Plan::Callee main{.name = "main", .results = {{plan.real}}};
  const auto add_parameter = [&](const Kind& kind, bool is_active) {
    Parameter parameter{.type = kind.type, .is_active = is_active};
    for (const std::string& size : kind.shape) {
      parameter.shape.push_back(sizes.at(size));
    }
    main.parameters.push_back(kind);
    program.parameters.push_back(parameter);
  };
  for (int k = random.between(1, 4); k > 0; --k) {
    Kind kind = writer.array_kind();
    kind.read_only = random.percent(dialect == Dialect::kernels ? 60 : 30);
    add_parameter(kind, k == 1 || random.percent(65));
  }
  for (int k = random.between(0, 2); k > 0; --k) add_parameter({plan.real}, random.percent(75));
  if (random.percent(40)) add_parameter(nested_kind(ir::Type::array(TypeKind::i64, 1, 0)), false);
  if (dialect == Dialect::objects) {
    for (int k = random.between(1, 3); k > 0; --k) {
      add_parameter(writer.compound_kind(), random.percent(70));
    }
    add_aliases(plan, main.parameters, program.parameters);
  }
  if (random.percent(15)) main.results.push_back({plan.real});
  if (random.percent(15)) main.results.push_back(writer.array_kind());
  if (dialect == Dialect::objects && random.percent(35)) {
    main.results.push_back(writer.compound_kind());
  }
  writer.function(main, false);
  program.text = std::move(plan.text);
  return program;
}

}  // namespace adjoin::testing
