#include "ad/twins.h"

#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

Twin& Twins::add(Twin twin, Twin* parent) {
  Twin& added = twins_.emplace_back(std::move(twin));
  by_region_[added.primal] = &added;
  if (parent != nullptr) parent->children.push_back(&added);
  return added;
}

Value* Twins::at_hand(Value* value) const {
  if (value->is_constant()) return reverse_fn.constant_like(*value);
  if (given_[value] != nullptr) return given_[value];
  const Twin& twin = of(*value);
  if (twin.is_sweep()) return value;
  const Op* loop = twin.primal_op;
  const bool is_index = loop != nullptr && loop->is(Opcode::for_) && value == loop->index();
  return is_index ? twin.reverse_op->index() : nullptr;
}

Value* Twins::recall(Value* value) {
  if (Value* same = at_hand(value)) return same;
  Value*& placeholder = placeholders_[value];
  if (placeholder == nullptr) {
    placeholder = reverse_fn.make_result(reverse_fn.make_op(Opcode::pop, 0), value->type);
    recalled_.push_back(value);
  }
  return placeholder;
}

Values Twins::recall(std::span<Value* const> values) {
  Values all;
  for (Value* value : values) all.push_back(recall(value));
  return all;
}

void Twins::splice() {
  for (Twin& twin : twins_) {
    std::vector<Op*>& ops = (twin.is_sweep() ? twin.primal : twin.reverse)->ops;
    ops.insert(ops.begin(), twin.prologue.begin(), twin.prologue.end());
    ops.insert(ops.end(), twin.epilogue.begin(), twin.epilogue.end());
  }
  const auto surround = [&](Op& op, Builder& b) {
    const auto append_from = [&](auto& lists) {
      if (auto list = lists.extract(&op)) {
        for (Op* added : list.mapped()) b.append(added);
      }
    };
    append_from(before_);
    b.append(&op);
    append_from(after_);
  };
  rebuild_all(primal_fn, primal_fn.body, surround);
  rebuild_all(reverse_fn, reverse_fn.body, surround);
}

}  // namespace adjoin::ad
