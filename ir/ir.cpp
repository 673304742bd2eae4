#include "ir/ir.h"

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "ir/ties.h"

namespace adjoin::ir {

bool Region::ends_in_exit() const { return !ops.empty() && ops.back()->effect() == Effect::exits; }

std::span<Value* const> Op::indices() const {
  const Type& type = operands.front()->type;
  const std::size_t rank = type.is(TypeKind::array) ? type.rank() : 0;
  return std::span(operands).subspan(1, rank);
}

std::vector<Type> types_of(std::span<Value* const> values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value* value : values) types.push_back(value->type);
  return types;
}

std::vector<Type> Function::result_types() const { return types_of(body.yields); }

Op* Function::make_op(Opcode code, LocationId at) {
  const auto id = static_cast<std::uint32_t>(ops_.size());
  return &ops_.emplace_back(Op{.code = code, .id = id, .location = at});
}

Value* Function::make_value(const Type& type, ValueKind kind, Op* op) {
  const auto id = static_cast<std::uint32_t>(values_.size());
  return &values_.emplace_back(Value{.type = type, .kind = kind, .id = id, .op = op});
}

Value* Function::make_result(Op* op, const Type& type) {
  return op->results.emplace_back(make_value(type, ValueKind::result, op));
}

Value* Function::make_argument(Op* op, Region& region, const Type& type) {
  return region.arguments.emplace_back(make_value(type, ValueKind::argument, op));
}

Value* Function::add_parameter(const Type& type, std::string parameter_name) {
  Value* parameter = make_argument(nullptr, body, type);
  parameter->name = std::move(parameter_name);
  return parameter;
}

Value* Function::constant(const Type& type, std::int64_t integer, double real) {
  const std::int64_t bits = type.is_float() ? std::bit_cast<std::int64_t>(real) : integer;
  Value*& value = constants_[{type.kind(), bits, type.is_scalar() ? "" : type.text()}];
  if (value == nullptr) {
    value = make_value(type, ValueKind::constant, nullptr);
    value->integer = integer;
    value->real = real;
  }
  return value;
}

Value* Function::integer(std::int64_t number, const Type& type) {
  if (type.is(TypeKind::boolean)) return boolean(number != 0);
  const int spare = 64 - type.bits();
  return constant(type, (number << spare) >> spare, 0);
}

Value* Function::real(double number, const Type& type) {
  return constant(type, 0, type.is(TypeKind::f32) ? static_cast<float>(number) : number);
}

Value* Function::boolean(bool truth) { return constant(TypeKind::boolean, truth ? 1 : 0, 0); }
Value* Function::zero(const Type& type) { return constant(type, 0, 0); }

Value* Function::constant_like(const Value& foreign) {
  return constant(foreign.type, foreign.integer, foreign.real);
}

const Field* Layout::find(const std::string& field) const {
  const auto found = std::ranges::find(fields, field, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

Function* Module::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Function& Module::add_function(const std::string& name) {
  std::string unique = name;
  for (std::size_t n = functions.size(); by_name_.contains(unique); ++n) {
    unique = name + "." + std::to_string(n);
  }
  Function& fn = *functions.emplace_back(std::make_unique<Function>(unique));
  by_name_[unique] = &fn;
  return fn;
}

void Module::keep_reachable(const std::vector<Function*>& entries) {
  std::set<const Function*> reached(entries.begin(), entries.end());
  std::vector<Function*> pending = entries;
  const auto reach = [&](const std::string& name) {
    if (Function* callee = find(name); reached.insert(callee).second) pending.push_back(callee);
  };
  std::multimap<std::string, std::string> parts;
  for (const Rule& rule : rules) {
    for (const std::string& part : {rule.forward, rule.augmented, rule.reverse}) {
      if (!part.empty()) parts.emplace(rule.function, part);
    }
  }
  while (!pending.empty()) {
    const Function* fn = pending.back();
    pending.pop_back();
    walk(fn->body, [&](const Op& op) {
      if (names_function(op)) reach(op.symbol);
    });
    for (auto [part, end] = parts.equal_range(fn->name); part != end; ++part) reach(part->second);
  }
  std::erase_if(rules, [&](const Rule& rule) { return !reached.contains(find(rule.function)); });
  std::erase_if(by_name_, [&](const auto& entry) { return !reached.contains(entry.second); });
  std::erase_if(functions, [&](const auto& fn) { return !reached.contains(fn.get()); });
}

LocationId Module::add_location(Location location) {
  locations.push_back(std::move(location));
  return static_cast<LocationId>(locations.size() - 1);
}

Leaf Module::accessed(const Op& op) const {
  const Type& container = op.operands.front()->type;
  Leaf all;
  if (container.is(TypeKind::array)) {
    all.type = container.element();
  } else {
    const Field& field = *layouts.at(container.layout()).find(op.symbol);
    all = {field.type, field.offset};
  }
  if (op.leaf == whole) return all;
  Leaf part = leaves(all.type)[op.leaf];
  part.offset += all.offset;
  return part;
}

bool Module::is_differentiable(const Type& type) const {
  if (type.is_scalar()) return type.is_float();
  std::set<std::string> seen;
  std::vector<const Type*> pending{&type};
  while (!pending.empty()) {
    const Type& next = *pending.back();
    pending.pop_back();
    if (next.is_float() || next.is(TypeKind::any) || next.is(TypeKind::tape)) return true;
    if (next.is(TypeKind::object)) {
      if (!seen.insert(next.layout()).second) continue;
      const Layout& layout = layouts.at(next.layout());
      for (const Field& field : layout.fields) pending.push_back(&field.type);
      if (layout.array) pending.push_back(&layout.array->type);
    } else if (!next.is_scalar()) {
      for (const Type& member : next.members()) pending.push_back(&member);
    }
  }
  return false;
}

}  // namespace adjoin::ir
