#include "ad/zero_fill.h"

#include <algorithm>

namespace adjoin::ad {

using namespace ir;

namespace {

// Calls visit(Op::leaf, type) for each float in a value of `type`.
template <class Visit>
void for_each_float(const Type& type, const Visit& visit) {
  int k = 0;
  for (const Leaf& leaf : leaves(type)) {
    if (leaf.type.is_float()) visit(type.is_aggregate() ? k : whole, leaf.type);
    ++k;
  }
}

}  // namespace

void fill_with_zeros(const Module& module, Value* reference, Builder& b) {
  Function& fn = b.function();
  if (reference->type.is(TypeKind::array)) {
    return b.for_each_index(b.shape(reference), [&](Builder& inside, const Values& indices) {
      for_each_float(reference->type.element(), [&](int leaf, const Type& type) {
        inside.store(reference, indices, fn.zero(type))->leaf = leaf;
      });
    });
  }
  const Layout& layout = module.layouts.at(reference->type.layout());
  for (const Field& field : layout.fields) {
    for_each_float(field.type, [&](int leaf, const Type& type) {
      Op* set = b.op(Opcode::set, {reference, fn.zero(type)}, {}, Flag::unchecked);
      set->symbol = field.name;
      set->leaf = leaf;
    });
  }
  if (layout.array) {
    Op* elements = b.op(Opcode::elements, {reference}, {layout.array->type}, Flag::unchecked);
    fill_with_zeros(module, elements->result(), b);
  }
}

}  // namespace adjoin::ad
