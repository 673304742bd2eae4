// Builds the switch for each function that has rules. A switch deals in leaves, and reaches a
// rule's functions through adapters, which put values together and check what comes back.
#include <algorithm>
#include <map>

#include "ad/custom/rules.h"
#include "ad/custom/structures.h"
#include "ir/clone.h"
#include "ir/rewrite.h"
#include "ir/verify/rules.h"

namespace adjoin::ad {

using namespace ir;

namespace {

using Types = std::vector<Type>;
using Parts = std::span<Value* const>;

Op* call(Builder& b, const Function& callee, Values operands, Flags flags = {}) {
  Op* op = b.op(Opcode::call, std::move(operands), callee.result_types(), flags);
  op->symbol = callee.name;
  return op;
}

Values joined(Builder& b, const Types& types, Parts parts) {
  Values values;
  for (const Type& type : types) values.push_back(join(b, type, parts));
  return values;
}

Values concatenated(std::initializer_list<Parts> lists) {
  Values all;
  for (const Parts list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

// Parameters for the leaves of each type, put together.
Values add_parameters(Builder& b, const Types& types) {
  Values parts;
  for (const Type& type : types) {
    for (const Leaf& leaf : leaves(type)) parts.push_back(b.function().add_parameter(leaf.type));
  }
  return joined(b, types, parts);
}

// A derivative of zero adds nothing, even where the rule multiplies it by an infinite partial. Only
// the NaN is replaced, so that the rule's own derivative survives.
void keep_zeros(Builder& b, const Values& incoming, Values& outgoing) {
  Function& fn = b.function();
  Value* all_zero = fn.boolean(true);
  for (Value* part : incoming) {
    if (part->type.is_reference()) return;
    if (!part->type.is_float()) continue;
    all_zero = b.binary(Opcode::and_, all_zero, b.binary(Opcode::eq, part, fn.zero(part->type)));
  }
  for (Value*& part : outgoing) {
    if (!part->type.is_float()) continue;
    Value* is_lost = b.binary(Opcode::and_, all_zero, b.binary(Opcode::ne, part, part));
    part = b.select(is_lost, fn.zero(part->type), part);
  }
}

class Expansion {
 public:
  Expansion(Module& module, const Rule& rule)
      : module_(module),
        rule_(rule),
        parameters_(types_of(module.find(rule.function)->body.arguments)),
        results_(module.find(rule.function)->result_types()),
        active_(where(parameters_, true)) {}

  [[nodiscard]] bool offers(Service service) const {
    if (service == Service::reverse) return !rule_.reverse.empty();
    if (rule_.forward.empty() || service == Service::forward) return !rule_.forward.empty();
    const auto can_copy = [&](const Type& type) { return is_tree(module_, type); };
    return rule_.reverse.empty() && std::ranges::all_of(active_, can_copy) &&
           std::ranges::all_of(results_, can_copy);
  }

  [[nodiscard]] Values constants(const Values& arguments) const { return where(arguments, false); }

  // Emits one branch of the switch, and gives its results.
  Values emit(Builder& b, Service service, const Values& arguments, std::int64_t number) {
    const Values x = split(b, where(arguments, true));
    const Values fixed = split(b, constants(arguments));
    if (service == Service::transposed) return joined(b, results_, transpose(b, x, fixed, number));
    const bool reverses = service == Service::reverse;
    const Values dx = b.op(Opcode::derivative_of, x, types_of(x))->results;
    const Values made =
        call(b, adapt(service), concatenated({x, dx, fixed}), Flag::passive)->results;
    const std::size_t count = leaves(Type::tuple(results_)).size();
    const Parts all = made;
    Op* tie = b.op(reverses ? Opcode::with_pullback : Opcode::with_derivative,
                   concatenated({all.first(2 * count), x, all.subspan(2 * count)}),
                   types_of(all.first(count)));
    tie->number = std::ssize(x);
    if (reverses) tie->symbol = adapt_reverse().name;
    return joined(b, results_, tie->results);
  }

 private:
  template <class T>
  [[nodiscard]] std::vector<T> where(const std::vector<T>& each, bool active) const {
    std::vector<T> chosen;
    for (std::size_t k = 0; k < each.size(); ++k) {
      if (rule_.active[k] == active) chosen.push_back(each[k]);
    }
    return chosen;
  }

  // The forward rule is linear in its tangents, so its transpose is its derivative with respect to
  // them, at any point. It gets arguments without their derivatives, and tangents that have them.
  // The tangents are ones, since a rule may skip its work for a zero.
  Values transpose(Builder& b, const Values& x, const Values& fixed, std::int64_t number) {
    const auto graft = [](Builder& at, Value* value, Value* carrier) {
      return at.binary(Opcode::graft, value, carrier);
    };
    const auto freeze = [&](Builder& at, Value* value, Value*) {
      return graft(at, value, at.function().zero(value->type));
    };
    const auto carry = [&](Builder& at, Value* value, Value*) {
      return graft(at, at.function().real(1, value->type), value);
    };
    Values operands;
    for (Value* part : x) operands.push_back(zip(module_, b, part, part, freeze));
    for (Value* part : x) operands.push_back(zip(module_, b, part, part, carry));
    extend(operands, fixed);
    Op* rule = call(b, adapt(Service::forward), operands, Flag::linear);
    rule->number = number;
    const std::size_t count = rule->results.size() / 2;
    Values y;
    for (std::size_t k = 0; k < count; ++k) {
      y.push_back(zip(module_, b, rule->results[k], rule->results[count + k], graft));
    }
    return y;
  }

  Builder start(const std::string& name) {
    Function& fn = module_.add_function(name + ".adapter");
    fn.location = rule_.location;
    return {fn, fn.body.ops, fn.location};
  }

  // What stands for the derivative of a value that the rule gives none for.
  static Values blank(Builder& b, Value* value) {
    Values parts = split(b, Values{value});
    for (Value*& part : parts) {
      if (part->type.is_float()) part = b.function().zero(part->type);
    }
    return parts;
  }

  // The code that follows trusts a shadow to have its primal's structure.
  void check(Builder& b, const Values& primals, const Values& shadows, bool are_results) const {
    for (std::size_t k = 0; k < primals.size(); ++k) {
      const Type& type = primals[k]->type;
      if (!type.is_reference() || !module_.is_differentiable(type)) continue;
      const bool is_flat = type.is(TypeKind::array) && !holds_references(type.element());
      if (is_flat && !are_results) continue;
      Value* in_doubt = b.function().boolean(!is_flat);
      if (is_flat && type.rank() == 0) in_doubt = b.unary(Opcode::is_null, shadows[k]);
      for (int axis = 0; is_flat && axis < type.rank(); ++axis) {
        Value* size = b.dim(primals[k], axis);
        in_doubt =
            b.binary(Opcode::or_, in_doubt, b.binary(Opcode::ne, size, b.dim(shadows[k], axis)));
      }
      b.when(in_doubt, [&](Builder& inside) {
        inside.op(Opcode::check_shadow, {primals[k], shadows[k]})->symbol =
            (are_results ? "a result of the rule for @" : "an argument after the rule for @") +
            rule_.function;
      });
    }
  }

  // (x..., dx..., constants...) -> y..., dy..., residuals..., all as leaves.
  const Function& adapt(Service service) {
    const bool is_forward = service == Service::forward;
    const Function& target = *module_.find(is_forward ? rule_.forward : rule_.augmented);
    const auto is_paired = [&](const Type& type) {
      return is_forward ? module_.is_differentiable(type) : needs_shadow(module_, type);
    };
    Builder b = start(target.name);
    const Values x = add_parameters(b, active_);
    const Values dx = add_parameters(b, active_);
    const Values fixed = add_parameters(b, where(parameters_, false));
    Values operands;
    for (std::size_t moving = 0, still = 0; const bool is_active : rule_.active) {
      operands.push_back(is_active ? x[moving] : fixed[still++]);
      if (is_active && is_paired(x[moving]->type)) operands.push_back(dx[moving]);
      moving += is_active ? 1 : 0;
    }
    Parts made = call(b, target, operands)->results;
    Values y;
    Values dy;
    for (const Type& type : results_) {
      extend(y, split(b, made.first(1)));
      extend(dy, is_paired(type) ? split(b, made.subspan(1, 1)) : blank(b, made.front()));
      made = made.subspan(is_paired(type) ? 2 : 1);
    }
    const Values shadows = split(b, dx);
    check(b, split(b, x), shadows, false);
    check(b, y, dy, true);
    if (is_forward) keep_zeros(b, shadows, dy);
    b.function().body.yields = concatenated({y, dy, split(b, made)});
    return b.function();
  }

  // (dy..., dx..., residuals...) -> an adjoint for each float among the leaves of x.
  const Function& adapt_reverse() {
    Builder b = start(rule_.reverse);
    const Values dy = add_parameters(b, results_);
    const Values dx = add_parameters(b, active_);
    Values operands = add_parameters(b, residuals_of(module_, rule_));
    bool has_shadows = false;
    for (Value* shadow : dx) {
      if (!needs_shadow(module_, shadow->type)) continue;
      operands.push_back(shadow);
      has_shadows = true;
    }
    for (Value* seed : dy) {
      if (module_.is_differentiable(seed->type)) operands.push_back(seed);
    }
    Values adjoints = split(b, call(b, *module_.find(rule_.reverse), operands)->results);
    std::erase_if(adjoints, [](const Value* part) { return !part->type.is_float(); });
    if (!has_shadows) keep_zeros(b, split(b, dy), adjoints);
    b.function().body.yields = adjoints;
    return b.function();
  }

  Module& module_;
  const Rule& rule_;
  Types parameters_;
  Types results_;
  Types active_;
};

// A function like `fn` with no operations yet.
Builder start_like(const Function& fn, Function& made) {
  made.location = fn.location;
  for (const Value* parameter : fn.body.arguments) {
    made.add_parameter(parameter->type, parameter->name);
  }
  return {made, made.body.ops};
}

// Rules as they were written come before transposed ones, and otherwise the text's order holds.
const Function& make_switch(Module& module, const Function& body,
                            const std::vector<const Rule*>& rules) {
  Function& fn = module.add_function(rules.front()->function + ".switch");
  fn.never_inline = true;
  Builder b = start_like(body, fn);
  Region* region = &fn.body;
  std::int64_t place = 0;
  for (const Service service : {Service::forward, Service::reverse, Service::transposed}) {
    for (const Rule* rule : rules) {
      Expansion expansion(module, *rule);
      if (!expansion.offers(service)) continue;
      Op* covers =
          b.op(Opcode::covers, expansion.constants(fn.body.arguments), {TypeKind::boolean});
      covers->number = (place++ * service_count) + static_cast<std::int64_t>(service);
      Op* branch = b.make_if(covers->result(), body.result_types());
      Builder inside = b.in(branch->body());
      branch->body().yields = expansion.emit(inside, service, fn.body.arguments, covers->number);
      region->yields = branch->results;
      region = &branch->regions[1];
      b = b.in(*region);
    }
  }
  region->yields = call(b, body, fn.body.arguments)->results;
  return fn;
}

}  // namespace

void expand_rules(Module& module) {
  const std::vector<Rule> all = std::exchange(module.rules, {});
  std::map<std::string, std::vector<const Rule*>> by_function;
  for (const Rule& rule : all) by_function[rule.function].push_back(&rule);
  std::map<std::string, std::string> switches;
  for (const auto& [name, rules] : by_function) {
    Function& fn = *module.find(name);
    Function& body = module.add_function(name + ".body");
    clone_into(fn, body);
    const bool is_inactive = rules.front()->is_inactive;
    const Function& callee = is_inactive ? body : make_switch(module, body, rules);
    if (!is_inactive) switches[name] = callee.name;
    fn.never_inline = false;
    fn.body.ops.clear();
    Builder b(fn, fn.body.ops);
    fn.body.yields =
        call(b, callee, fn.body.arguments, is_inactive ? Flag::inactive : Flags())->results;
  }
  // Each call picks for itself, even where recursion keeps the function from being inlined.
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](Op& op) {
      const auto found = has_callee(op.code) ? switches.find(op.symbol) : switches.end();
      if (found != switches.end()) op.symbol = found->second;
    });
  }
}

}  // namespace adjoin::ad
