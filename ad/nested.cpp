#include "ad/nested.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/analysis/effects.h"
#include "ir/clone.h"
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"
#include "ir/survey.h"
#include "ir/ties.h"

namespace adjoin::ad {

using namespace ir;

namespace {

Op* numbered(Op* op, std::size_t number) {
  op->number = static_cast<std::int64_t>(number);
  return op;
}

// The inner entry takes and gives leaves, and its caller has not been flattened yet.
void take_apart(Builder& b, Value* value, Values& parts) {
  const Type& type = value->type;
  if (!type.is_aggregate()) return parts.push_back(value);
  const bool is_union = type.is(TypeKind::union_);
  if (is_union) {
    parts.push_back(b.convert(b.op(Opcode::tag, {value}, {TypeKind::i64})->result(), TypeKind::i8));
  }
  for (std::size_t k = 0; k < type.members().size(); ++k) {
    Op* member = is_union ? b.op(Opcode::project, {value}, {type.members()[k]}, Flag::unchecked)
                          : b.op(Opcode::extract, {value}, {type.members()[k]});
    take_apart(b, numbered(member, k)->result(), parts);
  }
}

Value* put_together(Builder& b, const Type& type, Values::const_iterator& next) {
  if (!type.is_aggregate()) return *next++;
  Value* tag = type.is(TypeKind::union_) ? *next++ : nullptr;
  Values members;
  for (const Type& member : type.members()) members.push_back(put_together(b, member, next));
  if (tag == nullptr) return b.op(Opcode::tuple, members, {type})->result();
  Value* chosen = nullptr;
  for (std::size_t k = 0; k < members.size(); ++k) {
    Value* one = numbered(b.op(Opcode::inject, {members[k]}, {type}), k)->result();
    Value* number = b.function().integer(static_cast<std::int64_t>(k), tag->type);
    chosen = k == 0 ? one : b.select(b.binary(Opcode::eq, tag, number), one, chosen);
  }
  return chosen;
}

void refuse_unless(Builder& b, Value* condition, const std::string& message) {
  b.when(b.unary(Opcode::not_, condition),
         [&](Builder& reached) { reached.op(Opcode::unsupported, {})->symbol = message; });
}

// Leaves the operation out.
void refuse(const Op& op, Builder& b, const std::string& message, Substitution& substitution) {
  refuse_unless(b, b.function().boolean(false), message);
  substitution.replace(op.results, zeros(b.function(), types_of(op.results)));
}

bool is_plain_array(const Type& type) {
  return type.is(TypeKind::array) && type.element().is_scalar();
}

Signature signature_of(const Op& op) {
  const bool is_forward = op.has(Flag::forward);
  Signature signature{.mode = is_forward ? Mode::forward : Mode::reverse,
                      .disposable_shadows = !is_forward};
  std::vector<Activity>* list = &signature.arguments;
  Activity active = is_forward ? Activity::duplicated : Activity::mixed;
  for (const char letter : op.activities) {
    if (letter == ':') {
      list = &signature.results;
      if (!is_forward) active = Activity::active;
    } else {
      list->push_back(letter == 'd' ? active : Activity::constant);
    }
  }
  return signature;
}

class InnerDerivative {
 public:
  InnerDerivative(Module& module, const DeriveInner& derive) : module_(module), derive_(derive) {}

  void expand(Function& fn) {
    std::vector<const Op*> found;
    walk(fn.body, [&](const Op& op) {
      if (op.is(Opcode::autodiff)) found.push_back(&op);
    });
    if (found.empty()) return;
    // Making a derivative copies the module, so no function may be half rebuilt by then.
    std::set<const Op*> endless;
    for (const Op* op : found) {
      if (!prepare(*op, fn)) endless.insert(op);
    }
    Substitution substitution;
    rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
      if (!op.is(Opcode::autodiff)) return b.append(&op);
      if (!endless.contains(&op)) return substitution.replace(op.results, call(op, b));
      refuse(op, b,
             "cannot differentiate a function that takes its own derivative, since that has no "
             "highest order. Write a function for each order",
             substitution);
    });
    substitution.apply(fn.body);
  }

 private:
  struct Derivative {
    std::string apart;
    std::string shared;  // for arguments that overlap, if it writes any
    std::vector<bool> writes;
  };

  static std::string key_of(const Op& op) {
    return op.symbol + (op.has(Flag::forward) ? " forward " : " reverse ") + op.activities;
  }

  // Makes the derivative, unless it would have to contain itself.
  bool prepare(const Op& op, const Function& caller) {
    if (made_.contains(key_of(op))) return true;
    Module reached = clone_module(module_);
    reached.keep_reachable({reached.find(op.symbol)});
    if (reached.find(caller.name) != nullptr) return false;
    for (const auto& fn : reached.functions) expand(*module_.find(fn->name));

    const Function& callee = *module_.find(op.symbol);
    const Inner inner = derive_(callee, signature_of(op), Sharing::none);
    Derivative derivative{.apart = adopt(inner), .writes = inner.writes};
    if (std::ranges::count(inner.writes, true) > 0) {
      derivative.shared = adopt(derive_(callee, signature_of(op), Sharing::possible));
    }
    made_[key_of(op)] = derivative;
    return true;
  }

  // Copies its functions, with names and tape slots of their own, and gives the entry's name.
  std::string adopt(const Inner& inner) {
    module_.locations = inner.module.locations;
    module_.layouts = inner.module.layouts;
    std::map<std::string, Function*> copies;
    for (const auto& fn : inner.module.functions) {
      copies[fn->name] = &module_.add_function(fn->name);
      clone_into(*fn, *copies[fn->name]);
    }
    std::map<std::int64_t, std::int64_t> slots;
    for (const auto& fn : inner.module.functions) {
      walk(copies[fn->name]->body, [&](Op& op) {
        if (names_function(op)) op.symbol = copies.at(op.symbol)->name;
        if (op.code < Opcode::push || op.code > Opcode::take) return;
        op.number = slots.try_emplace(op.number, next_slot_ + std::ssize(slots)).first->second;
      });
    }
    next_slot_ += std::ssize(slots);
    return copies[inner.entry]->name;
  }

  // Checks the shadows, and gives whether the arguments overlap.
  Value* survey(const Op& op, const Derivative& derivative, const Values& parts, Builder& b) {
    std::vector<Surveyed> roles;
    Values references;
    bool is_simple = derivative.shared.empty();
    auto next = parts.begin();
    for (std::size_t k = 0; const Value* parameter : module_.find(op.symbol)->body.arguments) {
      const bool has_shadow = op.activities[k] == 'd';
      const auto count = std::ssize(leaves(parameter->type));
      for (auto leaf = next; leaf != next + count; ++leaf) {
        if (!(*leaf)->type.is_reference()) continue;
        const bool is_paired = has_shadow && module_.is_differentiable((*leaf)->type);
        roles.push_back({parameter->name, is_paired, derivative.writes[k]});
        references.push_back(*leaf);
        if (is_paired) references.push_back(leaf[count]);
        is_simple &= !is_paired || is_plain_array((*leaf)->type);
      }
      next += has_shadow ? 2 * count : count;
      ++k;
    }
    if (is_simple) return survey_sizes(roles, references, b);
    return emit_survey(roles, references, b);
  }

  static Value* emit_survey(const std::vector<Surveyed>& roles, const Values& references,
                            Builder& b) {
    Op* made = b.op(Opcode::survey, references, {TypeKind::boolean});
    for (const Surveyed& role : roles)
      made->symbol += (made->symbol.empty() ? "" : " ") + role.text();
    return made->result();
  }

  // Where no argument is written, all that can be wrong with an array's shadow is its shape.
  static Value* survey_sizes(const std::vector<Surveyed>& roles, const Values& references,
                             Builder& b) {
    auto next = references.begin();
    for (const Surveyed& role : roles) {
      Value* primal = *next++;
      if (!role.has_shadow) continue;
      Value* shadow = *next++;
      const std::string message = "the shadow of argument `" + role.name +
                                  "` of the inner derivative does not have its primal's shape";
      if (primal->type.rank() == 0) {
        Value* is_some = b.unary(Opcode::not_, b.unary(Opcode::is_null, shadow));
        b.check(b.binary(Opcode::or_, is_some, b.unary(Opcode::is_null, primal)), failure::null,
                message);
      }
      for (int axis = 0; axis < primal->type.rank(); ++axis) {
        b.check(b.binary(Opcode::eq, b.dim(primal, axis), b.dim(shadow, axis)), failure::size,
                message);
      }
    }
    return b.function().boolean(false);
  }

  Values call(const Op& op, Builder& b) {
    const Derivative& derivative = made_.at(key_of(op));
    Values parts;
    for (Value* operand : op.operands) take_apart(b, operand, parts);
    Value* overlaps = survey(op, derivative, parts, b);
    const std::vector<Type> types = module_.find(derivative.apart)->result_types();
    const auto call_to = [&](const std::string& name, Builder at) {
      Op* made = at.op(Opcode::call, parts, types);
      made->symbol = name;
      return made->results;
    };
    Values given;
    if (derivative.shared.empty()) {
      given = call_to(derivative.apart, b);
    } else {
      Op* choice = b.make_if(overlaps, types);
      choice->regions[0].yields = call_to(derivative.shared, b.in(choice->regions[0]));
      choice->regions[1].yields = call_to(derivative.apart, b.in(choice->regions[1]));
      given = choice->results;
    }
    Values results;
    auto next = given.cbegin();
    for (const Value* result : op.results) results.push_back(put_together(b, result->type, next));
    return results;
  }

  Module& module_;
  const DeriveInner& derive_;
  std::map<std::string, Derivative> made_;
  std::int64_t next_slot_ = 0;
};

}  // namespace

void expand_autodiff(Module& module, const DeriveInner& derive) {
  InnerDerivative expansion(module, derive);
  const std::size_t count = module.functions.size();
  for (std::size_t k = 0; k < count; ++k) expansion.expand(*module.functions[k]);
}

void refuse_all(Function& fn, const std::function<bool(const Op&)>& is_refused,
                const std::string& message) {
  Substitution substitution;
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    is_refused(op) ? refuse(op, b, message, substitution) : b.append(&op);
  });
  substitution.apply(fn.body);
}

void run_serially(Function& fn, const std::string& message) {
  walk(fn.body, [](Op& op) { op.flags.remove(Flag::parallel); });
  refuse_all(fn, [](const Op& op) { return op.is(Opcode::spawn) || op.is(Opcode::wait); }, message);
}

void refuse_in_inner(Function& fn) {
  refuse_all(
      fn, [](const Op& op) { return op.is(Opcode::dynamic); },
      "cannot differentiate a dynamic call in an inner derivative. Make the call static, or take "
      "this derivative with a thunk of its own");
  run_serially(fn,
               "cannot differentiate a task in an inner derivative. Call the function, or take "
               "this derivative with a thunk of its own");
}

void refuse_restructuring(Module& module, const Request& request) {
  Boundary apart = request.boundary;
  apart.may_overlap = false;
  const Origins origins(module, apart);
  std::set<int> structured;
  const Values& parameters = apart.entries.front()->body.arguments;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    const Type& type = parameters[k]->type;
    const int argument = apart.arguments[k];
    if (has_shadow(request.signature.arguments[argument]) && type.is_reference() &&
        !is_plain_array(type)) {
      structured.insert(argument);
      if (origins.is_open()) structured.insert(no_argument);
    }
  }
  const auto restructures = [&](const Op& op) {
    if (!is_access_or_atomic(op) || is_lock(op.code) || !stores(op) ||
        moved_value(op)->type.is_float() || !module.is_differentiable(op.operands.front()->type)) {
      return false;
    }
    return std::ranges::any_of(origins.of(op.operands.front()), [&](RootId id) {
      const Root& root = origins.roots()[id];
      return root.allocation == nullptr && structured.contains(root.argument);
    });
  };
  for (const auto& fn : module.functions) {
    refuse_all(*fn, restructures,
               "cannot differentiate, in an inner gradient, a change to anything but the floats of "
               "a differentiated argument. Work on a copy of the argument");
  }
}

void own_shadows(Function& fn, Sharing sharing) {
  remove_dead_code(fn);
  Substitution substitution;
  // Shadows that are made together overlap as their primals do. Only the parameters' primals can,
  // or the results of one `make_zero`.
  std::map<const Op*, Op*> groups;
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    // No other task sees these shadows.
    if (op.is(Opcode::hold) || op.is(Opcode::unhold)) return;
    if (op.is(Opcode::new_tape) && op.leaf == whole) op.leaf = 0;
    if (!op.is(Opcode::ne)) op.flags.remove(Flag::derived);
    if (!op.is(Opcode::private_shadow)) return b.append(&op);
    Value* primal = op.operands.front();
    if (primal->op != nullptr && !primal->op->is(Opcode::make_zero)) {
      return refuse(op, b,
                    "cannot differentiate, in an inner derivative, this use of memory that the "
                    "host or an inactive call returns. Copy it, or pass it in as an argument",
                    substitution);
    }
    if (primal->op == nullptr && sharing == Sharing::none && is_plain_array(primal->type)) {
      op.code = Opcode::make_zero;
      return b.append(&op);
    }
    Op*& group = groups[primal->op];
    if (group == nullptr) group = b.op(Opcode::make_zero, {});
    group->operands.push_back(primal);
    substitution.replace(op.result(), fn.make_result(group, primal->type));
  });
  substitution.apply(fn.body);
}

void clear_marks(Function& fn) {
  walk(fn.body, [](Op& op) { op.flags.remove(Flag::derived); });
}

}  // namespace adjoin::ad
