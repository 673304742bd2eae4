// Appends operations to a list. It infers result types, and checks and folds nothing.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/ir.h"

namespace adjoin::ir {

// The type of a view of `array`, made by pick, slice or transpose with these operands.
Type view_type(Opcode code, const Type& array, int axis, const Values& operands);

// A dense row-major array.
Type dense_array(const Type& element, int rank);

class Builder {
 public:
  Builder(Function& fn, std::vector<Op*>& ops, LocationId at = 0)
      : location(at), fn_(&fn), ops_(&ops) {}

  LocationId location;  // given to each new operation

  [[nodiscard]] Function& function() const { return *fn_; }
  [[nodiscard]] Builder in(Region& region) const { return {*fn_, region.ops, location}; }
  void append(Op* op) { ops_->push_back(op); }

  Op* op(Opcode code, Values operands, const std::vector<Type>& results = {}, Flags flags = {});
  // A copy of an operation that has no regions, on other operands.
  Op* copy(const Op& original, Values operands);

  Value* integer(std::int64_t number) { return fn_->integer(number); }
  Value* unary(Opcode code, Value* x);
  // Comparisons and overflow tests give a bool; the rest, their operands' type.
  Value* binary(Opcode code, Value* a, Value* b, Flags flags = {});
  Value* add(Value* a, Value* b) { return binary(Opcode::add, a, b); }
  Value* sub(Value* a, Value* b) { return binary(Opcode::sub, a, b); }
  Value* mul(Value* a, Value* b) { return binary(Opcode::mul, a, b); }
  Value* select(Value* condition, Value* if_true, Value* if_false);
  Value* convert(Value* x, const Type& to, Flags flags = {});
  Value* primitive(const Primitive& primitive, Values operands);
  // How many iterations a `for` over this range makes.
  Value* trip_count(Value* low, Value* high);

  Value* var(Value* first);
  Value* read(Value* variable);
  void write(Value* variable, Value* value);

  Value* dim(Value* array, int axis);
  // Whether a `reshape` of these operands can give a view of that type.
  Value* can_reshape(Values operands, const Type& view);
  Values shape(Value* array);
  // These make unchecked accesses to whole elements.
  Value* load(Value* array, std::span<Value* const> indices);
  Op* store(Value* array, std::span<Value* const> indices, Value* value);
  Op* accumulate(Value* array, std::span<Value* const> indices, Value* value);

  void check(Value* condition, std::int64_t code, std::string message, const Values& quoted = {});

  // These leave the regions empty, with their arguments in place and their yields to be set.
  Op* make_if(Value* condition, const std::vector<Type>& results = {});
  Op* make_for(Value* low, Value* high, const Values& initial = {});
  Op* make_while(const Values& initial = {});

  // Runs `body` under `condition`.
  void when(Value* condition, const std::function<void(Builder&)>& body);
  // Runs `body` for every index within `sizes`, the last axis innermost.
  void for_each_index(const Values& sizes,
                      const std::function<void(Builder&, const Values& indices)>& body);

 private:
  Op* access(Opcode code, Value* array, std::span<Value* const> indices, Value* value);

  Function* fn_;
  std::vector<Op*>* ops_;
};

// Makes a loop carry one more value, and gives its position. It is passed on unchanged until
// `next` is set.
std::size_t add_carried(Function& fn, Op& loop, Value* initial);

}  // namespace adjoin::ir
