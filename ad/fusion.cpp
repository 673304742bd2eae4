#include "ad/fusion.h"

#include <algorithm>
#include <ranges>

#include "ad/dependence.h"
#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

constexpr int max_factor_depth = 4;
constexpr std::size_t max_route_length = 16;

bool is_defined_before(const Primal& primal, const Value* value, const Op& op) {
  if (value->op == nullptr) return true;
  return primal.is_original(*value->op) &&
         primal.nesting.position(*value->op) < primal.nesting.position(op);
}

bool is_known_before(const Primal& primal, const Value* value, const Op& op, int depth = 0) {
  if (value == nullptr || is_defined_before(primal, value, op)) return true;
  return depth < max_factor_depth && value->op->effect() == Effect::none &&
         std::ranges::all_of(
             value->op->operands,
             [&](const Value* operand) { return is_known_before(primal, operand, op, depth + 1); });
}

Value* compute_before(const Primal& primal, Value* value, const Op& op, Builder& b) {
  if (value == nullptr || is_defined_before(primal, value, op)) return value;
  Values operands;
  for (Value* operand : value->op->operands) {
    operands.push_back(compute_before(primal, operand, op, b));
  }
  return b.copy(*value->op, operands)->result();
}

std::optional<AdjointRoute> find_route(const Primal& primal, const Partials& partials, const Op& op,
                                       Value* result) {
  const Region* region = primal.nesting.region(op);
  AdjointRoute route;
  for (Value* value = result; route.steps.size() < max_route_length;) {
    const std::optional<RunningSum> sum = trace_sum(primal.uses, value);
    if (!sum) break;
    const auto& [user, yielding, index] = sum->end;
    if (yielding == region) {
      route.yield = index;
      return route;
    }
    if (yielding != nullptr || primal.nesting.region(*user) != region) break;
    const rules::Partial* partial = partials.find(*user, index);
    if (partial == nullptr || !is_known_before(primal, partial->factor, op) ||
        !is_known_before(primal, partial->gate, op)) {
      break;
    }
    route.steps.push_back({*partial, value->type});
    value = user->result();
  }
  return std::nullopt;
}

}  // namespace

FusionPlan::FusionPlan(const Primal& primal, const Partials& partials) {
  plan(primal, partials, primal.fn.body, primal.nesting.end());
}

void FusionPlan::plan(const Primal& primal, const Partials& partials, const Region& region,
                      int end) {
  if (region.ends_in_exit()) return;
  for (Op* op : region.ops) {
    if ((op->regions.empty() && !op->is(Opcode::parallel)) || !primal.is_original(*op)) continue;
    std::vector<std::optional<AdjointRoute>> routes(op->results.size());
    bool can_fuse = true;
    for (std::size_t k = 0; can_fuse && k < routes.size(); ++k) {
      const bool is_active = is_loop(op->code) ? primal.carries_active(*op, k)
                                               : primal.activity.is_active(op->results[k]);
      if (!is_active) continue;
      routes[k] = find_route(primal, partials, *op, op->results[k]);
      can_fuse = routes[k] && (!is_loop(op->code) || carried_sum(primal.uses, *op, k));
    }
    can_fuse &= std::ranges::any_of(routes, [](const auto& route) { return route.has_value(); });
    if (!can_fuse || !keeps_derivatives_to_itself(primal, *op, end)) continue;
    routes_[op] = std::move(routes);
    for (const Region& inner : op->regions) {
      plan(primal, partials, inner, primal.nesting.span(*op).last);
    }
  }
}

Values FusionPlan::emit_early_adjoints(const Primal& primal, const Op& op, const Values& seeds,
                                       Builder& b) const {
  Values adjoints;
  for (const std::optional<AdjointRoute>& route : routes_.at(&op)) {
    Value*& adjoint = adjoints.emplace_back(route ? seeds[route->yield] : nullptr);
    if (!route || adjoint == nullptr) continue;
    for (const auto& [partial, type] : std::views::reverse(route->steps)) {
      const rules::Partial early{compute_before(primal, partial.factor, op, b),
                                 compute_before(primal, partial.gate, op, b)};
      adjoint = apply_partial(b, early, adjoint, type);
    }
  }
  return adjoints;
}

}  // namespace adjoin::ad
