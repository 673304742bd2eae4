#include "ir/builder.h"

#include <utility>

namespace adjoin::ir {

Type view_type(Opcode code, const Type& array, int axis, const Values& operands) {
  int rank = array.rank();
  int unit = array.unit_axis();
  if (code == Opcode::pick) {
    --rank;
    if (unit >= axis) unit = unit == axis ? no_axis : unit - 1;
  } else if (code == Opcode::slice) {
    if (unit == axis && !operands.back()->is_constant(1)) unit = no_axis;
  } else if (code == Opcode::shear) {
    if (unit == rank - 1) unit = no_axis;
  } else if (unit == axis || unit == axis + 1) {
    unit = (2 * axis) + 1 - unit;
  }
  return Type::array(array.element(), rank, unit);
}

Type dense_array(const Type& element, int rank) { return Type::array(element, rank, rank - 1); }

Op* Builder::op(Opcode code, Values operands, const std::vector<Type>& results, Flags flags) {
  Op* made = fn_->make_op(code, location);
  made->operands = std::move(operands);
  made->flags = flags;
  for (const Type& type : results) fn_->make_result(made, type);
  append(made);
  return made;
}

Op* Builder::copy(const Op& original, Values operands) {
  Op* made = op(original.code, std::move(operands), types_of(original.results), original.flags);
  made->location = original.location;
  made->symbol = original.symbol;
  made->activities = original.activities;
  made->number = original.number;
  made->leaf = original.leaf;
  made->target = original.target;
  made->primitive = original.primitive;
  for (std::size_t k = 0; k < made->results.size(); ++k) {
    made->results[k]->name = original.results[k]->name;
  }
  return made;
}

Value* Builder::unary(Opcode code, Value* x) {
  return op(code, {x}, {code == Opcode::is_null ? TypeKind::boolean : x->type})->result();
}

Value* Builder::binary(Opcode code, Value* a, Value* b, Flags flags) {
  const bool is_test = code >= Opcode::eq && code <= Opcode::mul_overflows;
  return op(code, {a, b}, {is_test ? TypeKind::boolean : a->type}, flags)->result();
}

Value* Builder::select(Value* condition, Value* if_true, Value* if_false) {
  return op(Opcode::select, {condition, if_true, if_false}, {if_true->type})->result();
}

Value* Builder::convert(Value* x, const Type& to, Flags flags) {
  return x->type == to ? x : op(Opcode::convert, {x}, {to}, flags)->result();
}

Value* Builder::primitive(const Primitive& primitive, Values operands) {
  const Type type = operands.front()->type;
  Op* made = op(Opcode::primitive, std::move(operands), {type});
  made->primitive = &primitive;
  return made->result();
}

Value* Builder::trip_count(Value* low, Value* high) {
  return sub(binary(Opcode::max, high, low), low);
}

Value* Builder::var(Value* first) {
  return op(Opcode::var, {first}, {Type::variable(first->type)})->result();
}

Value* Builder::read(Value* variable) {
  return op(Opcode::read, {variable}, {variable->type.element()})->result();
}

void Builder::write(Value* variable, Value* value) { op(Opcode::write, {variable, value}); }

Value* Builder::can_reshape(Values operands, const Type& view) {
  Op* made = op(Opcode::can_reshape, std::move(operands), {TypeKind::boolean});
  made->number = view.unit_axis() == no_axis ? 0 : view.rank() - view.unit_axis();
  return made->result();
}

Value* Builder::dim(Value* array, int axis) {
  Op* made = op(Opcode::dim, {array}, {TypeKind::i64});
  made->number = axis;
  return made->result();
}

Values Builder::shape(Value* array) {
  Values sizes;
  for (int axis = 0; axis < array->type.rank(); ++axis) sizes.push_back(dim(array, axis));
  return sizes;
}

Op* Builder::access(Opcode code, Value* array, std::span<Value* const> indices, Value* value) {
  Values operands{array};
  operands.insert(operands.end(), indices.begin(), indices.end());
  if (value != nullptr) operands.push_back(value);
  return op(code, std::move(operands), {}, Flag::unchecked);
}

Value* Builder::load(Value* array, std::span<Value* const> indices) {
  return fn_->make_result(access(Opcode::load, array, indices, nullptr), array->type.element());
}

Op* Builder::store(Value* array, std::span<Value* const> indices, Value* value) {
  return access(Opcode::store, array, indices, value);
}

Op* Builder::accumulate(Value* array, std::span<Value* const> indices, Value* value) {
  return access(Opcode::accumulate, array, indices, value);
}

void Builder::check(Value* condition, std::int64_t code, std::string message,
                    const Values& quoted) {
  Op* made = op(Opcode::check, {condition});
  made->operands.insert(made->operands.end(), quoted.begin(), quoted.end());
  made->number = code;
  made->symbol = std::move(message);
}

Op* Builder::make_if(Value* condition, const std::vector<Type>& results) {
  Op* made = op(Opcode::if_, {condition}, results);
  made->regions.resize(2);
  return made;
}

Op* Builder::make_for(Value* low, Value* high, const Values& initial) {
  Op* loop = op(Opcode::for_, {low, high});
  fn_->make_argument(loop, loop->regions.emplace_back(), TypeKind::i64);
  for (Value* value : initial) add_carried(*fn_, *loop, value);
  return loop;
}

Op* Builder::make_while(const Values& initial) {
  Op* loop = op(Opcode::while_, {});
  loop->regions.emplace_back().yields.push_back(fn_->boolean(false));
  for (Value* value : initial) add_carried(*fn_, *loop, value);
  return loop;
}

void Builder::when(Value* condition, const std::function<void(Builder&)>& body) {
  Builder inside = in(make_if(condition)->body());
  body(inside);
}

void Builder::for_each_index(const Values& sizes,
                             const std::function<void(Builder&, const Values& indices)>& body) {
  Builder inside = *this;
  Values indices;
  for (Value* size : sizes) {
    Op* loop = inside.make_for(integer(0), size);
    indices.push_back(loop->index());
    inside = in(loop->body());
  }
  body(inside, indices);
}

std::size_t add_carried(Function& fn, Op& loop, Value* initial) {
  loop.operands.push_back(initial);
  loop.body().yields.push_back(fn.make_argument(&loop, loop.body(), initial->type));
  fn.make_result(&loop, initial->type);
  return loop.results.size() - 1;
}

}  // namespace adjoin::ir
