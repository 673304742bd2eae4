// Generates parallel loops, tasks, atomics and locks. No result depends on the schedule: a task
// writes only what is its own, or adds to a shared cell, and no failure leaves it.
#include <utility>

#include "tests/property/writer.h"

namespace adjoin::testing {

using ir::Type;
using ir::TypeKind;

// The body can read the arrays of numbers that are in scope, and leave only through `way_out`.
void Writer::isolated(const Target& way_out, const std::function<void()>& body) {
  const Terms outer = values_;
  Terms visible;
  for (Term term : outer) {
    const bool is_array = term.kind.type.is(TypeKind::array);
    term.kind.read_only = is_array;
    if ((is_array ? term.kind.type.element() : term.kind.type).is_scalar()) visible.push_back(term);
  }
  const bool takes_risks = std::exchange(plan_.takes_risks, false);
  if (const auto whole = find([](const Term& term) { return !term.kind.type.is_scalar(); })) {
    visible.push_back({number_in(*whole, plan_.real), {plan_.real}});
  }
  values_ = visible;
  const bool is_in_task = std::exchange(plan_.is_in_task, true);
  const bool may_return = std::exchange(may_return_, false);
  auto variables = std::exchange(variables_, {});
  auto targets = std::exchange(targets_, {way_out});
  auto handlers = std::exchange(handlers_, {});
  auto recursion = std::exchange(recursion_, {});
  body();
  recursion_ = std::move(recursion);
  handlers_ = std::move(handlers);
  targets_ = std::move(targets);
  variables_ = std::move(variables);
  may_return_ = may_return;
  plan_.is_in_task = is_in_task;
  plan_.takes_risks = takes_risks;
  values_ = outer;
}

void Writer::parallel_loop() {
  if (!plan_.has_tasks || cost_ * loop_cost > max_cost) return atomic();
  const Term own = new_operand({some_size()});
  const Term shared = new_operand({"3"});
  const std::string word = emit("alloc.zeroed 1 : i64[::1]") + "[0]";
  Term index;
  std::string head = range(own, 0, false, index);
  const Target target{.label = fresh("^each"), .is_loop = true, .may_break = false};
  head.replace(0, head.find(' '), "for.parallel " + target.label);
  const std::string most = emit("var " + literal(plan_.real));
  const bool locks = random_.percent(50);

  cost_ *= loop_cost;
  region(head, [&] {
    values_.push_back(index);
    isolated(target, [&] {
      statements(3);
      if (random_.percent(70)) write_element(own, " " + own.text + "[" + index.text + "]");
      if (random_.percent(20)) {
        const std::string x = tame(plan_.real);
        line("write " + most + ", " + emit("max " + emit("read " + most) + ", " + x));
      }
      if (random_.percent(50)) return;
      const std::string x = tame(plan_.real);
      const std::string at = place(shared);
      if (!locks)
        return line(join({fresh("%old"), fresh("%new")}) + " = atomic_add" + at + ", " + x);
      line("lock " + word);
      line("store" + at + ", " + emit("add " + emit("load" + at) + ", " + x));
      line("unlock " + word);
    });
  });
  close();
  cost_ /= loop_cost;
  remember({{emit("read " + most), {plan_.real}}, shared});
  keep_output(own);
}

// The task fills an array of its own, while its parent does something else.
void Writer::spawn() {
  if (!plan_.has_tasks || call_depth_ >= 2) return atomic();
  const Term own = new_operand({some_size()});
  const Target target{.label = fresh("^meanwhile")};
  const std::string task = fresh("%task");
  Plan::Callee callee{.name = "task" + std::to_string(plan_.functions++), .cost = cost_};
  if (random_.percent(80)) callee.results = {{plan_.real}};
  isolated(target, [&] {
    Kind read = some_array(false).kind;
    read.read_only = true;
    callee.parameters = {{plan_.real}, read};
    Texts arguments = make(callee.parameters);
    callee.parameters.push_back(own.kind);
    arguments.push_back(own.text);
    Writer(plan_, cost_, call_depth_ + 1).function(callee, false);
    line(task + " = spawn @" + callee.name + "(%n, %m, " + join(arguments) + ")");
    for (Term& term : values_) term.kind.read_only = term.kind.type.is(TypeKind::array);
    region("block " + target.label, [&] { statements(2); });
    close();
  });
  if (callee.results.empty()) {
    line("wait " + task);
  } else {
    remember({{emit("wait " + task), {plan_.real}}});
  }
  keep_output(own);
}

// No other task touches the cell, so its old value may be used.
void Writer::atomic() {
  const Term array = some_array(true);
  const Type element = array.kind.type.element();
  if (!element.is_float()) return store();
  const std::string x = tame(element);
  const std::string at = place(array);
  const Terms results = name_results({{element}, {element}});
  const std::string both = join(texts_of(results));
  const std::string order = random_.among({"", "", ".relaxed"});
  switch (random_.between(0, 5)) {
    case 0:
      line("atomic_store" + order + at + ", " + x);
      return remember({{emit("atomic_load" + order + place(array)), {element}}});
    case 1:
      return remember({{emit("atomic_exchange" + order + at + ", " + x), {element}}});
    case 2: {
      const std::string expected =
          random_.percent(60) ? emit("load" + at) : "77.0:" + element.text();
      line(both + " = atomic_cas" + order + at + ", " + expected + ", " + x);
      return remember({results[0], {results[1].text, {TypeKind::boolean}}});
    }
    default:
      line(both + " = atomic_" + random_.among({"add", "sub", "max", "min"}) + order + at + ", " +
           x);
      remember(results);
  }
}

void Writer::critical_section() {
  const std::string word = emit("alloc.zeroed 1 : i64[::1]") + "[0]";
  if (random_.percent(70)) {
    line("lock " + word);
  } else {
    remember({{emit("trylock " + word), {TypeKind::boolean}}});
  }
  region("try", [&] { statements(3); });
  region("} finally", [&] { line("unlock " + word); });
  close();
}

}  // namespace adjoin::testing
