#include "ad/forward.h"

#include <algorithm>

#include "ad/atomics.h"
#include "ad/foreign.h"
#include "ad/kernels.h"
#include "ir/rewrite.h"
#include "ir/segment.h"
#include "ir/ties.h"
#include "rules/partial.h"

namespace adjoin::ad {

using namespace ir;

CallingConventions::CallingConventions(const Module& module,
                                       const std::function<bool(const Value*)>& has_derivative) {
  const auto positions = [&](const Values& values) {
    std::vector<std::size_t> found;
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (has_derivative(values[k])) found.push_back(k);
    }
    return found;
  };
  for (const auto& fn : module.functions) {
    conventions_[fn->name] = {positions(fn->body.arguments), positions(fn->body.yields)};
  }
  for (const std::string& name : find_segments(module)) {
    keep_state_alike(*module.find(name), conventions_[name].parameters, conventions_[name].results);
  }
}

void if_shadowed(Builder& b, const ActivityAnalysis& activity, const Value* reference,
                 Value* shadow, const std::function<void(Builder&)>& body) {
  if (!activity.shadow_may_be_null(reference)) return body(b);
  b.when(b.unary(Opcode::not_, b.unary(Opcode::is_null, shadow)), body);
}

Value* make_private_shadow(Builder& b, Value* reference) {
  return b.op(Opcode::private_shadow, {reference}, {reference->type}, Flag::derived)->result();
}

class ForwardSweep::Visitor {
 public:
  Visitor(const ForwardSweep& sweep, Function& fn, Derivatives& derivatives)
      : sweep_(sweep), activity_(sweep.activity_), fn_(fn), d_(derivatives) {}

  void visit(Region& region) {
    rebuild(fn_, region, [&](Op& op, Builder& b) {
      if (!op.regions.empty()) return visit_regions(op, b);
      if (sweep_.tapes_.derive(op, d_, b)) return;
      if (activity_.is_shortcut(op)) return visit_shortcut(op, b);
      if (op.is(Opcode::host) || op.is(Opcode::bitcast)) refuse_if_active(op, b);
      if (op.is(Opcode::foreign)) refuse_if_active_foreign(op, activity_, d_, b);
      b.append(&op);
      if (op.is(Opcode::derivative_of) || is_tie(op)) return visit_rule(op);
      if (has_callee(op.code) && !is_passive_call(op)) return visit_call(op);
      if (is_atomic(op.code)) return visit_atomic(op, b);
      if (op.is(Opcode::dynamic)) return visit_dynamic(op);
      if (op.is(Opcode::kernel) && sweep_.tangents_ == Tangents::with) {
        return forward_kernel(op, activity_, d_, b);
      }
      if (op.effect() == Effect::writes) return visit_write(op, b);
      for (Value* result : op.results) {
        if (sweep_.has_derivative(result)) d_.set(result, derive(op, result, b));
      }
    });
  }

 private:
  void visit_regions(Op& op, Builder& b) {
    std::vector<std::size_t> positions;
    const std::size_t count = op.results.size();
    for (std::size_t k = 0; k < count; ++k) {
      const bool carries = is_loop(op.code) && sweep_.has_derivative(op.carried(k));
      if (!carries && !sweep_.has_derivative(op.results[k])) continue;
      positions.push_back(k);
      if (is_loop(op.code)) {
        const std::size_t added = add_carried(fn_, op, d_(op.initial(k)));
        d_.set(op.carried(k), op.carried(added));
      } else {
        fn_.make_result(&op, op.results[k]->type);
      }
      d_.set(op.results[k], op.results.back());
    }
    for (Region& region : op.regions) {
      visit(region);
      for (std::size_t n = 0; n < positions.size(); ++n) {
        if (is_loop(op.code)) {
          op.next(count + n) = d_(op.next(positions[n]));
        } else {
          region.yields.push_back(d_(region.yields[positions[n]]));
        }
      }
    }
    b.append(&op);
  }

  // What is skipped because a float is zero is still needed if that float's derivative is not. In
  // reverse mode that is not known until too late.
  void visit_shortcut(Op& op, Builder& b) {
    Values either(2, fn_.boolean(true));
    if (sweep_.tangents_ == Tangents::with) {
      either = {b.copy(op, op.operands)->result(),
                b.copy(op, {d_(op.operands[0]), d_(op.operands[1])})->result()};
    }
    op.code = Opcode::or_;
    op.flags = {};
    op.operands = either;
    b.append(&op);
  }

  void visit_call(Op& op) {
    const auto& convention = sweep_.conventions_.of(op.symbol);
    for (const std::size_t k : convention.parameters) op.operands.push_back(d_(op.operands[k]));
    for (const std::size_t k : convention.results) {
      Value* derivative = fn_.make_result(&op, op.results[k]->type);
      d_.set(op.results[k], derivative);
      if (op.activities.empty()) continue;
      const char own = op.activities[k];
      op.activities += sweep_.tangents_ == Tangents::with ? own : role::of_shadow(own);
    }
  }

  // Hands derivatives to a custom rule, or takes those that it gave.
  void visit_rule(Op& op) {
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      if (is_tie(op)) {
        if (sweep_.has_derivative(op.results[k])) d_.set(op.results[k], tied_derivatives(op)[k]);
      } else if (sweep_.module_.is_differentiable(op.operands[k]->type)) {
        op.operands[k] = d_(op.operands[k]);
      }
    }
  }

  void visit_dynamic(Op& op) {
    op.flags.add(sweep_.tangents_ == Tangents::with ? Flag::forward : Flag::augmented);
    for (const Value* operand : Values(op.operands)) op.operands.push_back(d_(operand));
    for (const Value* result : Values(op.results)) {
      if (result->type.is(TypeKind::any)) d_.set(result, fn_.make_result(&op, TypeKind::any));
    }
  }

  // These would lose a derivative, so they become errors, if they are reached.
  void refuse_if_active(const Op& op, Builder& b) {
    if (std::ranges::none_of(op.operands, [&](Value* v) { return activity_.is_varied(v); })) return;
    std::string message =
        "cannot differentiate through the bits of a float. Compute with floats instead, or use "
        "stop_gradient if the value should count as a constant";
    if (op.is(Opcode::host)) {
      const std::size_t error = op.has(Flag::caught) ? error_size : 0;
      const auto results = std::span(op.results).first(op.results.size() - error);
      const bool returns_useful =
          std::ranges::any_of(results, [&](Value* v) { return activity_.is_useful(v); });
      const bool only_looks = op.has(Flag::reads) && !op.has(Flag::watched);
      if (only_looks && !returns_useful) return;
      message = "cannot differentiate the host call \"" + op.symbol +
                "\": it is given data that has a derivative, and " +
                (only_looks ? "what it returns is differentiated" : "may write or keep it") +
                ". Write it in code that can be compiled, or use stop_gradient on its arguments";
    }
    for (Value* operand : op.operands) {
      if (!activity_.is_varied(operand)) continue;
      // An `any` may turn out to reach no float, as a string does, and is then its own shadow.
      const bool may_be_inert = operand->type.is(TypeKind::any) && activity_.has_shadow(operand);
      Value* is_active = fn_.boolean(true);
      if (may_be_inert) {
        is_active = b.binary(Opcode::ne, operand, d_(operand));
      } else if (activity_.has_shadow(operand) && activity_.shadow_may_be_null(operand)) {
        is_active = b.unary(Opcode::not_, b.unary(Opcode::is_null, d_(operand)));
      }
      b.when(is_active,
             [&](Builder& reached) { reached.op(Opcode::unsupported, {})->symbol = message; });
    }
  }

  void visit_write(const Op& op, Builder& b) {
    const Value* container = op.operands.front();
    if (!activity_.has_shadow(container)) return;
    Values operands = op.operands;
    operands.front() = d_(container);
    Value*& stored = operands.back();
    if (stored->type.is_float()) {
      const bool adds_nothing = op.is(Opcode::accumulate) && !activity_.is_active(stored);
      if (sweep_.tangents_ == Tangents::without || !activity_.touches_active(op) || adds_nothing) {
        return;
      }
      stored = d_(stored);
    } else if (sweep_.module_.is_differentiable(stored->type)) {
      stored = d_(stored);
    } else if (!activity_.shadow_is_visible(container)) {
      return;
    }
    if_shadowed(b, activity_, container, operands.front(),
                [&](Builder& shadowed) { shadowed.copy(op, operands); });
  }

  void visit_atomic(const Op& op, Builder& b) {
    const Value* container = op.operands.front();
    const Value* moved = moved_value(op);
    const bool moves_derivative =
        moved->type.is_float() ? sweep_.tangents_ == Tangents::with && activity_.touches_active(op)
                               : sweep_.module_.is_differentiable(moved->type);
    const bool is_wanted = loads(op) && sweep_.has_derivative(op.result());
    if (!moves_derivative || !activity_.has_shadow(container) || (!is_wanted && !stores(op)))
      return;
    ShadowCell cell{op, {d_(container)}, op.is(Opcode::atomic_cas) ? op.results[1] : nullptr};
    cell.address.insert(cell.address.end(), op.indices().begin(), op.indices().end());
    Value* old = b.var(fn_.zero(moved->type));
    if_shadowed(b, activity_, container, d_(container), [&](Builder& shadowed) {
      shadowed.write(old, emit_forward(cell, d_(moved), shadowed));
    });
    if (is_wanted) d_.set(op.result(), b.read(old));
  }

  Value* derive(const Op& op, Value* result, Builder& b) {
    if (op.is(Opcode::host) || op.is(Opcode::private_shadow) || op.is(Opcode::make_zero) ||
        is_passive_call(op)) {
      return make_private_shadow(b, result);
    }
    if (op.effect() == Effect::allocates) {
      Op* shadow = b.copy(op, op.operands);
      if (op.is(Opcode::alloc)) shadow->flags.add(Flag::zeroed);
      shadow->flags.add(Flag::derived);
      return shadow->result();
    }
    if (op.is(Opcode::select))
      return b.select(op.operands[0], d_(op.operands[1]), d_(op.operands[2]));
    if (op.effect() == Effect::reads || result->type.is_reference()) return read_shadow(op, b);
    Value* tangent = fn_.zero(result->type);
    for (std::size_t k = 0; k < op.operands.size(); ++k) {
      if (!rules::has_partial(op, k) || !activity_.is_active(op.operands[k])) continue;
      Value* term =
          apply_partial(b, rules::emit_partial(b, op, k), d_(op.operands[k]), result->type);
      tangent = tangent->is_constant() ? term : b.add(tangent, term);
    }
    return tangent;
  }

  // The same load, view or cast, of the shadow.
  Value* read_shadow(const Op& op, Builder& b) {
    const Value* source = op.operands.front();
    // An object that can reach no float is its own shadow, once it is an `any`.
    if (!activity_.has_shadow(source)) {
      return op.is(Opcode::cast) ? op.result() : fn_.zero(op.result()->type);
    }
    Values operands = op.operands;
    operands.front() = d_(source);
    if (op.is(Opcode::cast) || !activity_.shadow_may_be_null(source)) {
      check_layout(op, operands, b);
      return b.copy(op, operands)->result();
    }
    Op* test = b.make_if(b.unary(Opcode::is_null, operands.front()), {op.result()->type});
    test->regions[0].yields = {fn_.zero(op.result()->type)};
    Builder present = b.in(test->regions[1]);
    check_layout(op, operands, present);
    test->regions[1].yields = present.copy(op, operands)->results;
    return test->result();
  }

  // A shadow's strides need not be its primal's, so it may lack a view that the primal has.
  static void check_layout(const Op& op, const Values& of_shadow, Builder& b) {
    if (!op.is(Opcode::reshape)) return;
    b.check(b.can_reshape(of_shadow, op.result()->type), failure::size,
            "cannot reshape this array's derivative, which lies in memory otherwise than the array "
            "does. Copy the array before reshaping it");
  }

  const ForwardSweep& sweep_;
  const ActivityAnalysis& activity_;
  Function& fn_;
  Derivatives& d_;
};

ForwardSweep::ForwardSweep(const Module& module, const ActivityAnalysis& activity,
                           Tangents tangents)
    : module_(module),
      activity_(activity),
      tangents_(tangents),
      conventions_(module, [this](const Value* value) { return has_derivative(value); }),
      tapes_(module, [this](const Value* value) { return has_derivative(value); }) {}

bool ForwardSweep::has_derivative(const Value* value) const {
  return activity_.has_shadow(value) || (tangents_ == Tangents::with && activity_.is_active(value));
}

void ForwardSweep::run(Function& fn, Derivatives& derivatives) const {
  Visitor(*this, fn, derivatives).visit(fn.body);
}

void ForwardSweep::run_on_callee(Function& fn, Derivatives& derivatives) const {
  const auto& convention = conventions_.of(fn.name);
  for (const std::size_t k : convention.parameters) {
    const Value* parameter = fn.body.arguments[k];
    derivatives.set(parameter, fn.add_parameter(parameter->type, "d" + parameter->name));
  }
  run(fn, derivatives);
  for (const std::size_t k : convention.results) {
    fn.body.yields.push_back(derivatives(fn.body.yields[k]));
  }
}

}  // namespace adjoin::ad
