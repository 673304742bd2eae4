#include "ad/custom/structures.h"

#include <algorithm>
#include <map>

#include "ir/rewrite.h"
#include "ir/verify/types.h"

namespace adjoin::ad {

using namespace ir;

namespace {

Value* numbered(Builder& b, Opcode code, std::size_t number, Value* operand, const Type& result) {
  Op* op = b.op(code, {operand}, {result}, code == Opcode::project ? Flag::unchecked : Flags());
  op->number = static_cast<std::int64_t>(number);
  return op->result();
}

// `known` has false for a layout that is being looked into.
bool is_tree(const Module& module, const Type& type, std::map<std::string, bool>& known) {
  const auto holds = [&](const Type& part) { return is_tree(module, part, known); };
  if (type.is_scalar() || !module.is_differentiable(type)) return true;
  if (type.is(TypeKind::any)) return false;
  if (!type.is(TypeKind::object)) return std::ranges::all_of(type.members(), holds);
  const auto [entry, is_new] = known.emplace(type.layout(), false);
  if (!is_new) return entry->second;
  const Layout& layout = module.layouts.at(type.layout());
  return entry->second = std::ranges::all_of(layout.fields, holds, &Field::type) &&
                         (!layout.array || holds(layout.array->type));
}

Value* allocate_like(Builder& b, Value* array) {
  const Type& type = array->type;
  Values sizes = b.shape(array);
  if (can_be_dense(type)) return b.op(Opcode::alloc, sizes, {type}, Flag::unchecked)->result();
  // An inner unit axis starts as the last, and is moved to its place.
  std::rotate(sizes.begin() + type.unit_axis(), sizes.begin() + type.unit_axis() + 1, sizes.end());
  Value* made =
      b.op(Opcode::alloc, sizes, {dense_array(type.element(), type.rank())}, Flag::unchecked)
          ->result();
  for (int axis = type.rank() - 2; axis >= type.unit_axis(); --axis) {
    made = numbered(b, Opcode::transpose, axis, made,
                    view_type(Opcode::transpose, made->type, axis, {made}));
  }
  return made;
}

// Sets each leaf of an element or a field of `into` from the same leaf of the other two.
void fill(Builder& b, const Type& type, const Values& indices, const std::string& field,
          Value* into, Value* first, Value* second, const Combine& make_leaf) {
  const bool is_field = into->type.is_pointer();
  int k = 0;
  for (const Leaf& leaf : leaves(type)) {
    const auto access = [&](Value* memory, Value* stored) {
      Values operands{memory};
      extend(operands, indices);
      const Opcode read = is_field ? Opcode::get : Opcode::load;
      const Opcode write = is_field ? Opcode::set : Opcode::store;
      Op* op = b.op(stored != nullptr ? write : read, operands, {}, Flag::unchecked);
      op->symbol = field;
      op->leaf = type.is_aggregate() ? k : whole;
      if (stored == nullptr) return b.function().make_result(op, leaf.type);
      return op->operands.emplace_back(stored);
    };
    Value* own = access(first, nullptr);
    access(into, make_leaf(b, own, second == first ? own : access(second, nullptr)));
    ++k;
  }
}

void fill_array(Builder& b, Value* into, Value* first, Value* second, const Combine& make_leaf) {
  const bool by_columns = into->type.unit_axis() == 0;
  Values sizes = b.shape(first);
  if (by_columns) std::ranges::reverse(sizes);
  b.for_each_index(sizes, [&](Builder& inside, Values indices) {
    if (by_columns) std::ranges::reverse(indices);
    fill(inside, into->type.element(), indices, "", into, first, second, make_leaf);
  });
}

Value* unless_null(Builder& b, Value* reference, const std::function<Value*(Builder&)>& make) {
  if (!reference->type.is_pointer() && reference->type.rank() > 0) return make(b);
  Op* test = b.make_if(b.unary(Opcode::is_null, reference), {reference->type});
  test->regions[0].yields = {b.function().zero(reference->type)};
  Builder inside = b.in(test->regions[1]);
  test->regions[1].yields = {make(inside)};
  return test->result();
}

Value* zip_array(Builder& outside, Value* first, Value* second, const Combine& make_leaf) {
  return unless_null(outside, first, [&](Builder& b) {
    Value* made = allocate_like(b, first);
    fill_array(b, made, first, second, make_leaf);
    return made;
  });
}

Value* zip_object(const Layout& layout, Builder& b, Value* first, Value* second,
                  const Combine& make_leaf) {
  const auto elements = [&](Value* object) {
    return b.op(Opcode::elements, {object}, {layout.array->type}, Flag::unchecked)->result();
  };
  const Values sizes = layout.array ? b.shape(elements(first)) : Values();
  Value* made = b.op(Opcode::new_, sizes, {first->type}, Flag::unchecked)->result();
  for (const Field& field : layout.fields) {
    fill(b, field.type, {}, field.name, made, first, second, make_leaf);
  }
  if (layout.array) {
    const Values arrays{elements(made), elements(first), elements(second)};
    fill_array(b, arrays[0], arrays[1], arrays[2], make_leaf);
  }
  return made;
}

}  // namespace

Values split(Builder& b, std::span<Value* const> values) {
  Values parts;
  for (Value* value : values) {
    const Type& type = value->type;
    if (!type.is_aggregate()) {
      parts.push_back(value);
      continue;
    }
    const bool is_union = type.is(TypeKind::union_);
    if (is_union) {
      parts.push_back(
          b.convert(b.op(Opcode::tag, {value}, {TypeKind::i64})->result(), TypeKind::i8));
    }
    for (std::size_t k = 0; k < type.members().size(); ++k) {
      const Opcode code = is_union ? Opcode::project : Opcode::extract;
      extend(parts, split(b, Values{numbered(b, code, k, value, type.members()[k])}));
    }
  }
  return parts;
}

Value* join(Builder& b, const Type& type, std::span<Value* const>& parts) {
  const auto next = [&] { return std::exchange(parts, parts.subspan(1)).front(); };
  if (!type.is_aggregate()) return next();
  Value* tag = type.is(TypeKind::union_) ? next() : nullptr;
  Values members;
  for (const Type& member : type.members()) members.push_back(join(b, member, parts));
  if (tag == nullptr) return b.op(Opcode::tuple, members, {type})->result();
  Value* chosen = b.function().zero(type);
  for (std::size_t k = 0; k < members.size(); ++k) {
    Value* number = b.function().integer(static_cast<std::int64_t>(k), TypeKind::i8);
    Value* alternative = numbered(b, Opcode::inject, k, members[k], type);
    chosen = b.select(b.binary(Opcode::eq, tag, number), alternative, chosen);
  }
  return chosen;
}

bool is_tree(const Module& module, const Type& type) {
  std::map<std::string, bool> known;
  return is_tree(module, type, known);
}

Value* zip(const Module& module, Builder& b, Value* first, Value* second, const Combine& combine) {
  const Type& type = first->type;
  if (type.is_float()) return combine(b, first, second);
  if (!module.is_differentiable(type)) return first;
  const Combine deeper = [&](Builder& at, Value* one, Value* other) {
    return zip(module, at, one, other, combine);
  };
  if (type.is(TypeKind::array)) return zip_array(b, first, second, deeper);
  return unless_null(b, first, [&](Builder& inside) {
    return zip_object(module.layouts.at(type.layout()), inside, first, second, deeper);
  });
}

Value* copy_array(Builder& b, Value* array) {
  return zip_array(b, array, array, [](Builder&, Value* element, Value*) { return element; });
}

}  // namespace adjoin::ad
