#include "ad/entry.h"

#include <algorithm>
#include <numeric>

#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

// An item of a list in which the leaves of each value are followed by those of its shadow.
struct Slot {
  std::size_t leaf;
  bool is_shadow;
};

std::vector<Slot> interleave(const std::vector<int>& owners,
                             const std::vector<Activity>& activities, bool shadows_last) {
  std::vector<Slot> slots;
  for (std::size_t k = 0; k < owners.size(); ++k) {
    slots.push_back({k, false});
    if (has_shadow(activities[k])) slots.push_back({k, true});
  }
  std::ranges::sort(slots, {}, [&](const Slot& slot) {
    return std::tuple(shadows_last ? 0 : owners[slot.leaf], slot.is_shadow, slot.leaf);
  });
  return slots;
}

}  // namespace

EntryActivity activity_of_leaves(const Request& request) {
  EntryActivity leaves{.is_dispatched = request.is_dispatched};
  for (const int argument : request.boundary.arguments) {
    leaves.parameters.push_back(request.signature.arguments[argument]);
  }
  for (const int result : request.results)
    leaves.results.push_back(request.signature.results[result]);
  return leaves;
}

Value* prepend_tape_parameter(Function& fn) {
  fn.add_parameter(TypeKind::tape, "tape");
  Values& parameters = fn.body.arguments;
  std::ranges::rotate(parameters, parameters.end() - 1);
  return parameters.front();
}

Value* prepend_new_tape(Function& fn) {
  std::vector<Op*> start;
  Op* made = Builder(fn, start, fn.location).op(Opcode::new_tape, {}, {TypeKind::tape});
  fn.body.ops.insert(fn.body.ops.begin(), made);
  return made->result();
}

Entry::Entry(const Module& module, const Request& request, const EntryActivity& leaves,
             const ActivityAnalysis& activity)
    : module_(module),
      request_(request),
      leaves_(leaves),
      activity_(activity),
      fn_(*request.boundary.entries.front()),
      parameters_(fn_.body.arguments),
      shadow_parameters_(parameters_.size()),
      derivatives_(fn_),
      boundary_(request.boundary) {}

void Entry::add_shadow_parameters() {
  const std::vector<int>& owners = request_.boundary.arguments;
  const auto argument_count = static_cast<int>(request_.signature.arguments.size());
  fn_.body.arguments.clear();
  boundary_.arguments.clear();
  boundary_.first_shadow = argument_count;
  for (const auto [k, is_shadow] : interleave(owners, leaves_.parameters, request_.is_dispatched)) {
    Value* parameter = parameters_[k];
    boundary_.arguments.push_back(owners[k] + (is_shadow ? argument_count : 0));
    if (!is_shadow) {
      fn_.body.arguments.push_back(parameter);
      continue;
    }
    shadow_parameters_[k] = fn_.add_parameter(parameter->type, "d" + parameter->name);
    derivatives_.set(parameter, shadow_parameters_[k]);
  }
}

void Entry::add_shadow_results() {
  const Values results = std::exchange(fn_.body.yields, {});
  const bool has_tangents = request_.signature.mode == Mode::forward;
  for (const auto [k, is_shadow] :
       interleave(request_.results, leaves_.results, request_.is_dispatched)) {
    Value* result = results[k];
    if (is_shadow && result->type.is_float() && !has_tangents) {
      result = fn_.zero(result->type);
    } else if (is_shadow && module_.is_differentiable(result->type)) {
      result = derivatives_(result);
    }
    fn_.body.yields.push_back(result);
  }
}

void Entry::forward(const ForwardSweep& sweep) {
  add_shadow_parameters();
  std::vector<Op*> start;
  Builder b(fn_, start, fn_.location);
  for (std::size_t k = 0; k < parameters_.size(); ++k) {
    if (shadow_parameters_[k] == nullptr && activity_.needs_private_shadow(parameters_[k])) {
      derivatives_.set(parameters_[k], make_private_shadow(b, parameters_[k]));
    }
  }
  sweep.run(fn_, derivatives_);
  fn_.body.ops.insert(fn_.body.ops.begin(), start.begin(), start.end());
  if (request_.signature.mode == Mode::forward) add_shadow_results();
}

ReverseRequest Entry::start_reverse(const ForwardSweep& sweep, Function& reverse) {
  forward(sweep);
  ReverseRequest request{.reverse = reverse};
  if (&reverse == &fn_) {
    Value* tape = prepend_new_tape(fn_);
    request.tape = {tape, tape};
  } else {
    request.tape = {prepend_tape_parameter(fn_), prepend_tape_parameter(reverse)};
    boundary_.arguments.insert(boundary_.arguments.begin(), no_argument);
    boundary_.entries.push_back(&reverse);
  }
  for (std::size_t k = 0; k < leaves_.results.size(); ++k) {
    const Type& type = fn_.body.yields[k]->type;
    request.seeds.push_back(is_by_value(leaves_.results[k]) ? reverse.add_parameter(type, "seed")
                                                            : nullptr);
  }
  boundary_.arguments.resize(fn_.body.arguments.size(), no_argument);

  for (std::size_t k = 0; k < parameters_.size(); ++k) {
    if (!is_by_value(leaves_.parameters[k])) continue;
    Value* parameter = parameters_[k];
    if (parameter->type.is_float()) request.adjoints_of.push_back(parameter);
    // The rest of a gradient is the shadow, if there is one; or else the primal's integers and
    // tags.
    const bool is_kept = parameter->type.is_scalar() && !parameter->type.is_float();
    Value* rest = is_kept ? parameter : fn_.zero(parameter->type);
    request.values.push_back(shadow_parameters_[k] != nullptr ? shadow_parameters_[k] : rest);
  }
  return request;
}

void Entry::reverse(const Primal& primal, ReverseModule& shared, const ForwardSweep& sweep,
                    Function& reverse) {
  const Values outputs =
      reverse_function(primal, shared, derivatives_, [&] { return start_reverse(sweep, reverse); });
  add_shadow_results();

  const auto count = std::ranges::count_if(leaves_.parameters, is_by_value);
  auto adjoint = outputs.begin();
  Builder b(reverse, reverse.body.ops, reverse.location);
  for (Value* gradient : std::span(outputs).last(count)) {
    if (gradient->type.is_float() && !reverse.body.ends_in_exit()) {
      gradient = b.binary(Opcode::add, *adjoint++, gradient, Flag::reassoc);
    }
    reverse.body.yields.push_back(gradient);
  }
}

}  // namespace adjoin::ad
