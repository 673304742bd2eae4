// Decides which branch of its switch each call takes, by one activity analysis of them all.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "ad/custom/rules.h"
#include "ir/analysis/effects.h"
#include "ir/clone.h"
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"
#include "ir/ties.h"

namespace adjoin::ad {

using namespace ir;

namespace {

constexpr std::int64_t the_body = -1;

// What a function is run as. Each has a copy for each, since analyses do not tell callers apart.
enum class Part : std::uint8_t {
  usual,
  linear,  // within a forward rule that is being transposed, where doing so again might never end
  passive,
};

template <class Predicate>
bool has_op(const Function& fn, const Predicate& is_wanted) {
  bool found = false;
  walk(fn.body, [&](const Op& op) { found |= is_wanted(op); });
  return found;
}

template <class Predicate>
bool has_op(const Module& module, const Predicate& is_wanted) {
  return std::ranges::any_of(module.functions,
                             [&](const auto& fn) { return has_op(*fn, is_wanted); });
}

bool is_test(const Op& op) { return op.is(Opcode::covers); }
bool belongs_to_rule(const Op& op) { return is_test(op) || is_passive_call(op); }
bool is_mark(const Op& op) {
  return op.is(Opcode::graft) || op.is(Opcode::derivative_of) || is_tie(op) ||
         op.has(Flag::passive);
}

// Replaces each test for which `answer` gives a bool.
template <class Answer>
void settle(Function& fn, const Answer& answer) {
  Substitution substitution;
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    const std::optional<bool> holds = is_test(op) ? answer(op) : std::optional<bool>();
    if (!holds) return b.append(&op);
    substitution.replace(op.result(), fn.boolean(*holds));
  });
  substitution.apply(fn.body);
  simplify(fn);
}

void take_branch(Function& fn, std::int64_t number) {
  settle(fn, [&](const Op& test) { return std::optional(test.number == number); });
  walk(fn.body, [](Op& op) {
    if (op.is(Opcode::call)) op.flags.remove(Flag::linear);
  });
  fn.never_inline = false;
}

// A module of that function, which comes first, and of all that it reaches.
Module extract(const Module& module, const std::string& name) {
  Module part;
  part.layouts = module.layouts;
  clone_into(*module.find(name), part.add_function(name));
  for (std::size_t next = 0; next < part.functions.size(); ++next) {
    walk(part.functions[next]->body, [&](const Op& op) {
      if (!names_function(op) || part.find(op.symbol) != nullptr) return;
      clone_into(*module.find(op.symbol), part.add_function(op.symbol));
    });
  }
  return part;
}

class Chooser {
 public:
  Chooser(Module& module, const Boundary& boundary, Mode mode)
      : module_(module), boundary_(boundary), pristine_(clone_module(module)), mode_(mode) {}

  void run(const EntryActivity& entry) {
    for (const auto& fn : module_.functions) {
      origins_[fn->name] = fn->name;
      pending_.emplace_back(fn.get(), Part::usual);
    }
    assign_roles();
    module_.keep_reachable(boundary_.entries);
    std::erase_if(copies_, [&](const auto& copy) { return module_.find(copy.second) == nullptr; });

    std::map<std::pair<std::string, std::int64_t>, Function*> branches;
    for (const auto& [site, number] : choose(entry)) {
      if (!number) {
        site->symbol = copy_of(origins_.at(site->symbol), Part::passive);
        site->flags.add(Flag::passive);
        continue;
      }
      Function*& branch = branches[{site->symbol, *number}];
      if (branch == nullptr) branch = &module_.add_function(site->symbol + ".branch");
      site->symbol = branch->name;
    }
    assign_roles();
    for (const auto& [choice, branch] : branches) {
      clone_into(*module_.find(choice.first), *branch);
      take_branch(*branch, choice.second);
    }
    module_.keep_reachable(boundary_.entries);
    inline_calls(module_, boundary_.entries);
  }

 private:
  std::string copy_of(const std::string& name, Part role) {
    std::string& copy = copies_[{name, role}];
    if (!copy.empty()) return copy;
    Function& fn = module_.add_function(name + (role == Part::passive ? ".passive" : ".linear"));
    clone_into(*pristine_.find(name), fn);
    fn.is_passive = role == Part::passive;
    origins_[fn.name] = name;
    pending_.emplace_back(&fn, role);
    return copy = fn.name;
  }

  [[nodiscard]] bool serves(Service service, Part role) const {
    if (mode_ == Mode::forward) return service == Service::forward;
    return service == Service::reverse || (service == Service::transposed && role == Part::usual);
  }

  void assign_roles() {
    while (!pending_.empty()) {
      const auto [fn, role] = pending_.back();
      pending_.pop_back();
      if (role != Part::passive && has_op(*fn, is_test)) {
        settle(*fn, [&](const Op& test) {
          return serves(service_of(test), role) ? std::nullopt : std::optional(false);
        });
      }
      walk(fn->body, [&](Op& op) {
        if (!names_function(op)) return;
        Part inner = op.has(Flag::linear) ? std::max(role, Part::linear) : role;
        if (is_passive_call(op) || op.is(Opcode::with_pullback)) inner = Part::passive;
        if (inner != Part::usual) op.symbol = copy_of(op.symbol, inner);
      });
    }
  }

  // For each call of a switch, its branch; or nothing, if it has no derivative to work out.
  std::vector<std::pair<Op*, std::optional<std::int64_t>>> choose(const EntryActivity& entry) {
    const Effects effects(module_, boundary_);
    const ActivityAnalysis activity(module_, effects.origins, *boundary_.entries.front(), entry);
    std::set<std::string> switches;
    for (const auto& fn : module_.functions) {
      if (has_op(*pristine_.find(origins_.at(fn->name)), is_test)) switches.insert(fn->name);
    }
    std::vector<std::pair<Op*, std::optional<std::int64_t>>> choices;
    for (const auto& fn : module_.functions) {
      if (fn->is_passive) continue;
      rebuild_all(*fn, fn->body, [&](Op& op, Builder& b) {
        if (op.has(Flag::inactive) && writes_active(op, effects, activity)) refuse_inactive(b);
        b.append(&op);
        if (!op.is(Opcode::call) || !switches.contains(op.symbol)) return;
        choices.emplace_back(&op, std::nullopt);
        if (!is_idle(op, activity)) choices.back().second = first_to_cover(op, activity);
      });
    }
    return choices;
  }

  // It is not enough that its results seem to have no derivative: they may come from code that is
  // to be refused. And the shadow of what holds references must follow any change to them.
  static bool is_idle(const Op& call, const ActivityAnalysis& activity) {
    const auto has_shadow = [&](const Value* value) { return activity.has_shadow(value); };
    const auto is_involved = [&](const Value* operand) {
      if (activity.is_varied(operand)) return true;
      return has_shadow(operand) &&
             (operand->type.is_pointer() || holds_references(operand->type.element()));
    };
    return std::ranges::none_of(call.operands, is_involved) &&
           std::ranges::none_of(call.results, has_shadow);
  }

  std::int64_t first_to_cover(const Op& call, const ActivityAnalysis& activity) {
    const Function& fn = *module_.find(call.symbol);
    const Values& parameters = fn.body.arguments;
    const auto is_varied = [&](const Value* parameter) {
      const auto found = std::ranges::find(parameters, parameter);
      return found != parameters.end() &&
             activity.is_varied(call.operands[found - parameters.begin()]);
    };
    std::set<std::int64_t> covering;
    walk(fn.body, [&](const Op& op) {
      if (is_test(op) && std::ranges::none_of(op.operands, is_varied)) covering.insert(op.number);
      if (op.is(Opcode::call) && op.has(Flag::linear) && !can_transpose(op, fn))
        covering.erase(op.number);
    });
    return covering.empty() ? the_body : *covering.begin();
  }

  bool can_transpose(const Op& call, const Function& in) {
    const auto [answer, is_new] = can_transpose_.try_emplace(&call);
    if (is_new) answer->second = leaves_copies_alone(call, in);
    return answer->second;
  }

  // A rule that is transposed gets copies of its arguments, so it must not write or return them.
  // It is analysed alone, so that the answer does not depend on the code around it.
  [[nodiscard]] bool leaves_copies_alone(const Op& call, const Function& in) const {
    const auto is_copy = [&](int k) {
      return call.operands[k]->op != nullptr && call.operands[k]->type.is_reference();
    };
    Boundary boundary{.arguments = std::vector<int>(call.operands.size())};
    std::iota(boundary.arguments.begin(), boundary.arguments.end(), 0);
    if (std::ranges::none_of(boundary.arguments, is_copy)) return true;
    const Module alone = extract(pristine_, origins_.at(call.symbol));
    boundary.entries = {alone.functions.front().get()};
    const Effects effects(alone, boundary);
    const Origins& origins = effects.origins;
    const auto is_in_copy = [&](RootId root) {
      const int argument = origins.roots()[root].argument;
      return root == world || (argument != no_argument && is_copy(argument));
    };
    for (PlaceId place = 0; place < origins.places().size(); ++place) {
      if (effects.is_ever_written(place) && is_in_copy(origins.places()[place].root)) return false;
    }
    // It gives the switch's results, and a tangent for each. Under `try`, both add an error.
    const Values& yields = boundary.entries.front()->body.yields;
    const auto is_argument = [&](const Value* result) {
      return alone.is_differentiable(result->type) &&
             std::ranges::any_of(origins.of(result), is_in_copy);
    };
    return !effects.writes_world() &&
           std::ranges::none_of(std::span(yields).first(yields.size() - in.body.yields.size()),
                                is_argument);
  }

  // The world is exempt, since what may be in it is only a guess.
  static bool writes_active(const Op& call, const Effects& effects,
                            const ActivityAnalysis& activity) {
    std::vector<bool> is_given(effects.origins.roots().size());
    for (const Value* operand : call.operands) {
      effects.origins.mark_reachable(effects.origins.of(operand), is_given);
    }
    return std::ranges::any_of(effects.summary(call).writes, [&](PlaceId place) {
      const RootId root = effects.origins.places()[place].root;
      return root != world && is_given[root] && activity.is_active(place);
    });
  }

  static void refuse_inactive(Builder& b) {
    b.when(b.function().boolean(true), [](Builder& reached) {
      reached.op(Opcode::unsupported, {})->symbol =
          "cannot differentiate this call: its rule says that it is inactive, but it writes memory "
          "that has a derivative. Give it a forward or reverse rule, or none";
    });
  }

  Module& module_;
  const Boundary& boundary_;
  const Module pristine_;
  Mode mode_;
  std::vector<std::pair<Function*, Part>> pending_;
  std::map<std::pair<std::string, Part>, std::string> copies_;
  std::map<const Op*, bool> can_transpose_;
  std::map<std::string, std::string> origins_;  // each function's name in `pristine_`
};

}  // namespace

void choose_rules(Module& module, const Boundary& boundary, const EntryActivity& activity,
                  Mode mode) {
  if (has_op(module, belongs_to_rule)) Chooser(module, boundary, mode).run(activity);
}

void finish_rules(Module& module) {
  for (const auto& fn : module.functions) {
    if (std::exchange(fn->is_passive, false) || !has_op(*fn, is_mark)) continue;
    Substitution substitution;
    rebuild_all(*fn, fn->body, [&](Op& op, Builder& b) {
      op.flags.remove(Flag::passive);
      if (!is_mark(op)) return b.append(&op);
      substitution.replace(op.results, op.operands);
    });
    substitution.apply(fn->body);
  }
}

void drop_rules(Module& module, const Boundary& boundary) {
  for (const auto& fn : module.functions) {
    if (has_op(*fn, is_test)) take_branch(*fn, the_body);
    walk(fn->body, [](Op& op) { op.flags.remove(Flag::inactive); });
  }
  module.keep_reachable(boundary.entries);
}

}  // namespace adjoin::ad
