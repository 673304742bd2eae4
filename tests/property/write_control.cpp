// Generates structured control: branches, loops, exits, handlers and calls.
#include <algorithm>
#include <utility>

#include "tests/property/writer.h"

namespace adjoin::testing {
namespace {

using ir::TypeKind;

std::string assigning(const Terms& results) {
  return results.empty() ? "" : join(texts_of(results)) + " = ";
}

std::string arrow(const Kinds& kinds) { return kinds.empty() ? "" : " -> " + types_text(kinds); }

}  // namespace

void Writer::branch() {
  const Kinds kinds = some_kinds(0, 2);
  const Terms results = name_results(kinds);
  const auto arm = [&] {
    statements(3);
    finish(kinds);
  };
  region(assigning(results) + "if " + condition(), arm);
  if (!kinds.empty() || random_.percent(50)) {
    region("} else", [&] {
      if (targets_.empty() || random_.percent(85)) return arm();
      statements(1);
      exit();
    });
  }
  close();
  remember(results);
}

std::string Writer::carry(const Terms& carried, const Texts& initial) {
  Texts pairs;
  for (std::size_t k = 0; k < carried.size(); ++k) {
    pairs.push_back(carried[k].text + " = " + initial[k]);
  }
  return pairs.empty() ? "" : " carry(" + join(pairs) + ")";
}

void Writer::counted_loop() {
  if (cost_ * loop_cost > max_cost) return branch();
  const Kinds kinds = some_kinds(0, 3);
  const Terms carried = name_results(kinds);
  const Terms results = name_results(kinds);
  const Texts initial = make(kinds);
  Term index{fresh("%i"), {TypeKind::i64}};
  std::string head = "for " + index.text + " in " + random_.among({"0", "-1", "2"});
  head += " to " + integer();
  if (random_.percent(75)) head = range(some_array(false), 0, false, index);
  targets_.push_back({fresh("^loop"), kinds, true});
  head.insert(head.find(' '), " " + targets_.back().label);

  cost_ *= loop_cost;
  region(assigning(results) + head + carry(carried, initial), [&] {
    values_.push_back(index);
    remember(carried);
    statements(4);
    finish(kinds);
  });
  close();
  cost_ /= loop_cost;
  targets_.pop_back();
  remember(results);
}

// A counter bounds it, at the top because `continue` skips the test at the end.
void Writer::open_loop() {
  if (cost_ * loop_cost > max_cost) return branch();
  const Kinds kinds = some_kinds(0, 2);
  Terms carried = name_results(kinds);
  Terms results = name_results(kinds);
  Texts initial = make(kinds);
  const Term counter{fresh("%k"), {TypeKind::i64}};
  carried.insert(carried.begin(), counter);
  results.insert(results.begin(), {fresh("%k"), {TypeKind::i64}});
  initial.insert(initial.begin(), "0");
  const Target target{fresh("^loop"), kinds, true, fresh("%k")};
  const bool has_exits = random_.percent(65);

  cost_ *= loop_cost;
  region(assigning(results) + "while " + target.label + carry(carried, initial), [&] {
    line(target.counter + " = add " + counter.text + ", 1");
    const std::string early = emit("lt " + counter.text + ", " + random_.among({"%m", "3"}));
    if (has_exits) {
      line("if " + emit("not " + early) + " { break " + target.label + " " +
           join(texts_of(carried)) + " }");
      targets_.push_back(target);
    }
    remember(carried);
    statements(4);
    Texts yields = make(kinds);
    const std::string again =
        random_.percent(50) ? early : emit("and " + early + ", " + condition());
    yields.insert(yields.begin(), {again, target.counter});
    line("yield " + join(yields));
    if (has_exits) targets_.pop_back();
  });
  close();
  cost_ /= loop_cost;
  remember(results);
}

void Writer::block() {
  const Kinds kinds = some_kinds(0, 2);
  const Terms results = name_results(kinds);
  targets_.push_back({fresh("^block"), kinds});
  region(assigning(results) + "block " + targets_.back().label + arrow(kinds), [&] {
    statements(2);
    guarded_exit();
    statements(2);
    finish(kinds);
  });
  close();
  targets_.pop_back();
  remember(results);
}

void Writer::exit() {
  if (!handlers_.empty() && random_.percent(30)) return line("rethrow " + random_.among(handlers_));
  if (targets_.empty() || (random_.percent(15) && may_return_)) return return_results();
  const Target target = random_.among(targets_);
  Texts values = make(target.kinds);
  if (!target.counter.empty()) values.insert(values.begin(), target.counter);
  const bool continues = target.is_loop && (random_.percent(50) || !target.may_break);
  line((continues ? "continue " : "break ") + target.label + " " + join(values));
}

void Writer::guarded_exit() {
  std::string test = condition();
  if (targets_.empty()) test = emit("and " + test + ", " + condition());
  region("if " + test, [&] {
    statements(1);
    exit();
  });
  close();
}

void Writer::check() {
  if (!plan_.takes_risks) return define_number();
  const std::string code = std::to_string(random_.between(256, 259));
  const std::string first = condition();
  const std::string holds = emit("or " + first + ", " + condition());
  if (random_.percent(50)) return line("check #" + code + " \"at {}\" " + holds + ", " + integer());
  region("if " + emit("not " + holds), [&] {
    statements(1);
    const bool has_value = plan_.dialect == Dialect::objects && random_.percent(60);
    line("fail #" + code + " \"refused\" " + (has_value ? make(Kind{TypeKind::any}) : ""));
  });
  close();
}

void Writer::handler() {
  const Kinds kinds = some_kinds(0, 2);
  const Terms results = name_results(kinds);
  const std::string label = fresh("^try");
  region(assigning(results) + "try " + label, [&] {
    const bool outer_risks = std::exchange(plan_.takes_risks, true);
    statements(3);
    check();
    statements(2);
    finish(kinds);
    plan_.takes_risks = outer_risks;
  });
  const Terms caught = name_results({{TypeKind::i64}, {TypeKind::any}});
  region("} catch(" + join(texts_of(caught)) + ")", [&] {
    remember({{emit("rem " + caught[0].text + ", 5"), caught[0].kind}, caught[1]});
    if (!plan_.is_in_task) handlers_.push_back(label);
    statements(2);
    if (!plan_.is_in_task) handlers_.pop_back();
    finish(kinds);
  });
  close();
  remember(results);
}

void Writer::cleanup() {
  const Kinds kinds = some_kinds(0, 1);
  const Terms results = name_results(kinds);
  region(assigning(results) + "try", [&] {
    statements(3);
    random_.percent(50) ? check() : guarded_exit();
    finish(kinds);
  });
  region("} finally", [&] {
    store();
    statements(2);
  });
  close();
  remember(results);
}

void Writer::call(const Plan::Callee& callee, const std::string& depth) {
  Texts arguments = make(callee.parameters);
  if (!depth.empty()) arguments.insert(arguments.begin(), depth);
  arguments.insert(arguments.begin(), {"%n", "%m"});
  const Terms results = name_results(callee.results);
  line(assigning(results) + "call @" + callee.name + "(" + join(arguments) + ")");
  remember(results);
}

void Writer::call_helper() {
  if (!plan_.callees.empty() && !plan_.is_in_task && random_.percent(40)) {
    const Plan::Callee callee = random_.among(plan_.callees);
    if (cost_ <= callee.cost * loop_cost) return call(callee, "");
  }
  if (call_depth_ >= 2) return define_number();
  Plan::Callee callee{"helper" + std::to_string(plan_.functions++), some_kinds(0, 3),
                      some_kinds(0, 1), cost_};
  callee.parameters.push_back(some_array(false).kind);
  if (random_.percent(80)) callee.results.insert(callee.results.begin(), {plan_.real});
  const bool recurses = cost_ * loop_cost <= max_cost && random_.percent(30);
  Writer(plan_, cost_ * (recurses ? loop_cost : 1), call_depth_ + 1).function(callee, recurses);
  call(callee, recurses ? random_.among({"1", "2"}) : "");
  if (recurses) return;
  plan_.callees.push_back(callee);
  if (random_.percent(30)) call(callee, "");
}

void Writer::recurse() {
  if (!recursion_ || depth_ > 2) return define_number();
  region("if " + emit("gt %depth, 0"), [&] {
    call(*recursion_, emit("sub %depth, 1"));
    statements(2);
  });
  close();
}

}  // namespace adjoin::testing
