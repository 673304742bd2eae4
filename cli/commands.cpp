// Chooses activities, lays out a call as adjoin_thunk_call wants it, and prints what came back.
#include "commands.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "failure.h"
#include "value.h"

namespace adjoin::cli {
namespace {

bool has_shadow(adjoin_activity activity) { return activity >= ADJOIN_DUPLICATED; }

bool is_by_value(adjoin_activity activity) {
  return activity == ADJOIN_ACTIVE || activity == ADJOIN_MIXED_DUPLICATED;
}

std::size_t find_parameter(const Method& method, const std::string& word) {
  const std::vector<Variable>& parameters = method.parameters();
  const std::string name = word.substr(word.starts_with('%') ? 1 : 0);
  // A parameter may be called %1 without being at position 1: then "%1" says which is meant.
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    if (word == std::to_string(k)) return k;
  }
  const auto named = std::ranges::find(parameters, name, &Variable::name);
  if (named != parameters.end()) return named - parameters.begin();
  throw UsageError("--wrt " + word + " is not a parameter of " + method.heading());
}

// An argument or a result, with whatever its activity adds.
struct Slot {
  const Variable* variable;
  adjoin_activity activity;
  Value primal;
  std::optional<Value> shadow;
  std::optional<Value> adjoint;  // a result's seed, or the gradient that an argument gets by value
  std::string before;            // an argument's literal on entry
};

// Each slot's primal, followed by its shadow if `shadows` is set.
std::vector<void*> pointers(const std::vector<Slot>& slots, bool shadows) {
  std::vector<void*> list;
  for (const Slot& slot : slots) {
    list.push_back(slot.primal.bytes);
    if (shadows && slot.shadow) list.push_back(slot.shadow->bytes);
  }
  return list;
}

std::vector<void*> with_adjoints(std::vector<void*> list, const std::vector<Slot>& slots) {
  for (const Slot& slot : slots) {
    if (is_by_value(slot.activity)) list.push_back(slot.adjoint->bytes);
  }
  return list;
}

// One call of a method on the command line's arguments.
class Invocation {
 public:
  Invocation(const Method& method, const Options& options, adjoin_mode mode)
      : method_(method), signature_(choose_signature(method, options, mode)) {
    for (std::size_t k = 0; k < method.results().size(); ++k) add_result(k);
    for (const Variable& parameter : method.parameters()) require_literals(parameter);
    if (options.arguments.size() != method.parameters().size()) {
      throw UsageError(method.heading() + " takes " + std::to_string(method.parameters().size()) +
                       " argument(s), but got " + std::to_string(options.arguments.size()));
    }
    for (std::size_t k = 0; k < options.arguments.size(); ++k)
      add_argument(k, options.arguments[k]);
  }
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;

  ~Invocation() {
    for (const Slot& result : results_) {
      release_arrays(result.primal);
      if (result.shadow) release_arrays(*result.shadow);
    }
  }

  void call() const {
    method_.call(signature_, pointers(arguments_, false), pointers(results_, false));
  }

  void differentiate(std::vector<std::string> seeds) {
    read_seeds(std::move(seeds));
    if (std::ranges::none_of(signature_.results, has_shadow)) {
      method_.call(signature_, with_adjoints(pointers(arguments_, true), results_),
                   with_adjoints(pointers(results_, false), arguments_));
    } else {
      differentiate_in_two_passes();
    }
  }

  std::string explain(std::vector<std::string> seeds) {
    signature_.measures_tape = true;
    differentiate(std::move(seeds));
    return method_.explain(signature_);
  }

  void print(std::ostream& out) const {
    for (const Slot& result : results_) {
      out << result.variable->name << " = " << format_literal(result.primal) << '\n';
    }
    for (const Slot& argument : arguments_) {
      const std::string after = format_literal(argument.primal);
      if (after != argument.before) out << argument.variable->name << " = " << after << '\n';
    }
    for (const Slot& argument : arguments_) {
      if (argument.activity == ADJOIN_CONST) continue;
      const Value gradient = argument.adjoint ? *argument.adjoint : *argument.shadow;
      out << "d/d" << argument.variable->name << " = " << format_literal(gradient) << '\n';
    }
  }

 private:
  void require_literals(const Variable& variable) const {
    if (variable.type.has_literals()) return;
    throw InputError(method_.source(),
                     "the type " + variable.type_text + " of " + method_.name() + "'s " +
                         variable.name + " has no literals; call " + method_.name() +
                         " from a function that takes and gives scalars, tuples and arrays");
  }

  Value blank(const Type& type) { return {&type, arena_.zeroed(type.size)}; }

  Value read(const std::string& word, const std::string& source, const Type& type) {
    if (!word.starts_with('@')) return parse_literal(word, source, type, arena_);
    return parse_literal(read_file(word.substr(1)), word.substr(1), type, arena_);
  }

  void add_result(std::size_t k) {
    const Variable& result = method_.results()[k];
    require_literals(result);
    Slot& slot = results_.emplace_back(Slot{&result, signature_.results[k], blank(result.type)});
    if (has_shadow(slot.activity)) slot.shadow = blank(result.type);
  }

  void add_argument(std::size_t k, const std::string& word) {
    const Variable& parameter = method_.parameters()[k];
    const Value primal = read(word, "<argument %" + parameter.name + ">", parameter.type);
    Slot& slot = arguments_.emplace_back(Slot{&parameter, signature_.arguments[k], primal});
    slot.before = format_literal(primal);
    if (is_by_value(slot.activity)) slot.adjoint = blank(parameter.type);
    if (has_shadow(slot.activity)) {
      slot.shadow = parse_literal(slot.before, parameter.name, parameter.type, arena_);
      clear_floats(*slot.shadow);
    }
  }

  void read_seeds(std::vector<std::string> seeds) {
    std::vector<Slot*> active;
    for (Slot& result : results_) {
      if (result.activity != ADJOIN_CONST) active.push_back(&result);
    }
    const auto is_constant = [](const Slot& slot) { return slot.activity == ADJOIN_CONST; };
    if (active.empty() || std::ranges::all_of(arguments_, is_constant)) {
      throw InputError(method_.source(), method_.name() + " has no gradient, since no " +
                                             (active.empty() ? "result" : "parameter") +
                                             " holds a float");
    }
    const bool is_scalar = active.size() == 1 && active[0]->variable->type.kind == Type::Kind::real;
    if (seeds.empty() && is_scalar) seeds.emplace_back("1");
    if (seeds.size() != active.size()) {
      std::string types;
      for (const Slot* result : active) types += " --seed '" + result->variable->type_text + "'";
      throw UsageError("give a cotangent for each result that holds floats:" + types);
    }
    for (std::size_t k = 0; k < active.size(); ++k) {
      const Variable& result = *active[k]->variable;
      active[k]->adjoint = read(seeds[k], "<seed of " + result.name + ">", result.type);
    }
  }

  // A returned array is seeded through its shadow, which exists only after the first pass.
  void differentiate_in_two_passes() {
    adjoin_tape* tape = nullptr;
    std::vector<void*> outputs = pointers(results_, true);
    outputs.insert(outputs.begin(), static_cast<void*>(&tape));
    signature_.mode = ADJOIN_AUGMENTED;
    method_.call(signature_, pointers(arguments_, true), outputs);
    const std::unique_ptr<adjoin_tape, void (*)(adjoin_tape*)> owned(tape, adjoin_tape_drop);

    for (const Slot& result : results_) {
      if (result.shadow && !add_floats(*result.shadow, *result.adjoint)) {
        throw InputError("<seed of " + result.variable->name + ">",
                         "its shape is not that of the result, " + format_literal(result.primal));
      }
    }
    std::vector<void*> inputs = with_adjoints(pointers(arguments_, true), results_);
    inputs.push_back(static_cast<void*>(&tape));
    signature_.mode = ADJOIN_PULLBACK;
    method_.call(signature_, inputs, with_adjoints({}, arguments_));
  }

  const Method& method_;
  Signature signature_;
  Arena arena_;
  std::vector<Slot> arguments_;
  std::vector<Slot> results_;
};

// As `grad` does, since only split mode can seed a returned shadow.
Signature signature_to_show(const Method& method, const Options& options) {
  Signature signature = choose_signature(method, options, options.mode);
  if (signature.mode == ADJOIN_REVERSE && std::ranges::any_of(signature.results, has_shadow)) {
    signature.mode = ADJOIN_AUGMENTED;
  }
  return signature;
}

}  // namespace

Signature choose_signature(const Method& method, const Options& options, adjoin_mode mode) {
  const auto activity_of = [&](const Variable& variable) {
    if (mode == ADJOIN_PRIMAL || variable.activity == ADJOIN_CONST) return ADJOIN_CONST;
    return mode == ADJOIN_FORWARD ? ADJOIN_DUPLICATED : variable.activity;
  };
  Signature signature{.mode = mode, .strict = options.strict, .tape_budget = options.tape_budget};
  for (const Variable& result : method.results()) signature.results.push_back(activity_of(result));
  for (const Variable& parameter : method.parameters()) {
    signature.arguments.push_back(options.wrt.empty() ? activity_of(parameter) : ADJOIN_CONST);
  }
  for (const std::string& word : options.wrt) {
    const std::size_t k = find_parameter(method, word);
    const Variable& parameter = method.parameters()[k];
    if (parameter.activity == ADJOIN_CONST) {
      throw InputError(method.source(), "%" + parameter.name + " has no derivative, since " +
                                            parameter.type_text + " holds no floats");
    }
    signature.arguments[k] = activity_of(parameter);
  }
  return signature;
}

void run(const Method& method, const Options& options, std::ostream& out) {
  const Invocation invocation(method, options, ADJOIN_PRIMAL);
  invocation.call();
  invocation.print(out);
}

void grad(const Method& method, const Options& options, std::ostream& out) {
  Invocation invocation(method, options, ADJOIN_REVERSE);
  invocation.differentiate(options.seeds);
  invocation.print(out);
}

void explain(const Method& method, const Options& options, std::ostream& out) {
  out << (options.arguments.empty()
              ? method.explain(signature_to_show(method, options))
              : Invocation(method, options, ADJOIN_REVERSE).explain(options.seeds));
}

void emit(const Method& method, const Options& options, std::ostream& out) {
  out << method.list(options.listing, signature_to_show(method, options));
}

}  // namespace adjoin::cli
