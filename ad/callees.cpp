#include "ad/callees.h"

#include "ad/entry.h"
#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

// Gives `reverse` a parameter for each seed.
void ask_for_adjoints(const Function& fn, const ReverseModule& shared, ReverseRequest& request) {
  const auto& active = shared.active.of(fn.name);
  request.seeds.resize(fn.body.yields.size());
  for (const std::size_t k : active.results) {
    request.seeds[k] = request.reverse.add_parameter(fn.body.yields[k]->type, "seed");
  }
  for (const std::size_t k : active.parameters) request.adjoints_of.push_back(fn.body.arguments[k]);
}

// Gives the pullback's parameters that repeat the function's, if it `repeats` them.
Values split_sweeps(const Primal& primal, ReverseModule& shared, const ForwardSweep& sweep,
                    bool repeats) {
  Function& fn = primal.fn;
  Function& pullback = *shared.pullbacks.at(fn.name);
  Derivatives shadows(fn);
  Values given;
  pullback.body.yields = reverse_function(primal, shared, shadows, [&] {
    ReverseRequest request{.reverse = pullback};
    request.tape.reverse = pullback.add_parameter(TypeKind::tape, "tape");
    sweep.run_on_callee(fn, shadows);
    for (const Value* parameter : repeats ? fn.body.arguments : Values()) {
      given.push_back(pullback.add_parameter(parameter->type, parameter->name));
    }
    request.given = given;
    ask_for_adjoints(fn, shared, request);
    request.tape.forward = prepend_tape_parameter(fn);
    return request;
  });
  return given;
}

}  // namespace

void reverse_callee(const Primal& primal, ReverseModule& shared, const ForwardSweep& sweep) {
  if (shared.pullbacks.contains(primal.fn.name)) {
    split_sweeps(primal, shared, sweep, false);
    return;
  }
  Derivatives shadows(primal.fn);
  sweep.run_on_callee(primal.fn, shadows);
}

std::vector<std::size_t> reverse_chunk(const Primal& primal, ReverseModule& shared,
                                       const ForwardSweep& sweep) {
  const Values given = split_sweeps(primal, shared, sweep, true);
  Function& pullback = *shared.pullbacks.at(primal.fn.name);
  const auto uses = find_uses(pullback, Doomed::counted);
  std::vector<std::size_t> taken;
  for (std::size_t k = 0; k < given.size(); ++k) {
    if (k < chunk::captures || !uses[given[k]].empty()) {
      taken.push_back(k);
    } else {
      std::erase(pullback.body.arguments, given[k]);
    }
  }
  return taken;
}

void fuse_chunk(Primal& primal, ReverseModule& shared, const ForwardSweep& sweep) {
  Function& fn = primal.fn;
  Derivatives shadows(fn);
  primal.timing = Timing::at_once;
  const Values adjoints = reverse_function(primal, shared, shadows, [&] {
    sweep.run_on_callee(fn, shadows);
    Value* tape = prepend_new_tape(fn);
    ReverseRequest request{.reverse = fn, .tape = {tape, tape}};
    ask_for_adjoints(fn, shared, request);
    return request;
  });
  extend(fn.body.yields, adjoints);
}

}  // namespace adjoin::ad
