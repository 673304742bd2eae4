// Copies IR, within a function or into another.
#pragma once

#include <unordered_map>

#include "ir/ir.h"

namespace adjoin::ir {

class Cloner {
 public:
  explicit Cloner(Function& into) : into_(&into) {}

  void map(const Value* from, Value* to) { values_[from] = to; }
  // A value that was neither mapped nor copied stands for itself.
  Value* operator()(Value* value);
  Values operator()(const Values& values);

  // The copy is in no region yet.
  Op* clone(const Op& op);
  // Appends copies of the operations to `ops`, and gives the copies of the yields.
  Values clone_contents(const Region& region, std::vector<Op*>& ops);

 private:
  Function* into_;
  std::unordered_map<const Value*, Value*> values_;
  std::unordered_map<const Op*, Op*> targets_;
};

// Makes the empty function `copy` the same as `fn`, but for its name.
void clone_into(const Function& fn, Function& copy);

Module clone_module(const Module& module);

}  // namespace adjoin::ir
