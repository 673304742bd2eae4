#include "ir/clone.h"

#include "ir/builder.h"

namespace adjoin::ir {

Value* Cloner::operator()(Value* value) {
  if (value->is_constant()) return into_->constant_like(*value);
  const auto found = values_.find(value);
  return found == values_.end() ? value : found->second;
}

Values Cloner::operator()(const Values& values) {
  Values copies;
  copies.reserve(values.size());
  for (Value* value : values) copies.push_back((*this)(value));
  return copies;
}

Op* Cloner::clone(const Op& op) {
  std::vector<Op*> nowhere;
  Op* copy = Builder(*into_, nowhere).copy(op, (*this)(op.operands));
  if (const auto found = targets_.find(op.target); found != targets_.end()) {
    copy->target = found->second;
  }
  if (!op.regions.empty()) targets_[&op] = copy;
  copy->regions.resize(op.regions.size());
  for (std::size_t r = 0; r < op.regions.size(); ++r) {
    Region& region = copy->regions[r];
    for (const Value* argument : op.regions[r].arguments) {
      Value* twin = into_->make_argument(copy, region, argument->type);
      twin->name = argument->name;
      map(argument, twin);
    }
    region.yields = clone_contents(op.regions[r], region.ops);
  }
  for (std::size_t k = 0; k < op.results.size(); ++k) map(op.results[k], copy->results[k]);
  return copy;
}

Values Cloner::clone_contents(const Region& region, std::vector<Op*>& ops) {
  for (const Op* op : region.ops) ops.push_back(clone(*op));
  return (*this)(region.yields);
}

void clone_into(const Function& fn, Function& copy) {
  copy.location = fn.location;
  copy.never_inline = fn.never_inline;
  Cloner cloner(copy);
  for (const Value* parameter : fn.body.arguments) {
    cloner.map(parameter, copy.add_parameter(parameter->type, parameter->name));
  }
  copy.body.yields = cloner.clone_contents(fn.body, copy.body.ops);
}

Module clone_module(const Module& module) {
  Module copy;
  copy.layouts = module.layouts;
  copy.rules = module.rules;
  copy.locations = module.locations;
  for (const auto& fn : module.functions) clone_into(*fn, copy.add_function(fn->name));
  return copy;
}

}  // namespace adjoin::ir
