// Everything is taken to be dead until an effect is found to need it, so a value that only feeds
// itself round a loop goes too.
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

class Liveness {
 public:
  explicit Liveness(const Function& fn) {
    survey(fn.body, nullptr);
    for (const Op* op : effects_) mark(op);
    need(fn.body.yields);
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      propagate(*value);
    }
  }

  [[nodiscard]] bool is_live(const Op& op) const { return live_ops_[&op]; }
  [[nodiscard]] bool is_live(const Value* value) const { return live_values_[value]; }

 private:
  static bool has_effect(const Op& op) {
    if (op.is(Opcode::new_tape) || op.is(Opcode::private_shadow)) return false;
    return op.effect() == Effect::writes || op.effect() == Effect::opaque ||
           op.effect() == Effect::exits || op.is(Opcode::while_);
  }

  void survey(const Region& region, const Op* parent) {
    for (const Op* op : region.ops) {
      parents_[op] = parent;
      const Op* target = op->effect() == Effect::writes ? op->operands[0]->op : nullptr;
      if (target != nullptr && target->effect() == Effect::allocates) {
        stores_[target].push_back(op);  // It matters only if something else uses that memory.
      } else if (has_effect(*op)) {
        effects_.push_back(op);
      }
      if (op->regions.empty()) continue;
      for (std::size_t k = 0; k < op->results.size(); ++k) {
        positions_[op->results[k]] = k;
        if (is_loop(op->code)) positions_[op->carried(k)] = k;
      }
      for (const Region& inner : op->regions) survey(inner, op);
    }
  }

  void need(std::span<Value* const> values) {
    for (const Value* value : values) need(value);
  }

  void need(const Value* value) {
    if (!std::exchange(live_values_[value], true)) pending_.push_back(value);
  }

  void mark(const Op* op) {
    for (; op != nullptr && !std::exchange(live_ops_[op], true); op = parents_[op]) {
      const std::size_t carried = is_loop(op->code) ? op->results.size() : 0;
      need(std::span(op->operands).first(op->operands.size() - carried));
      if (op->is(Opcode::while_)) need(op->body().yields.front());
      for (const Op* store : stores_[op]) mark(store);
    }
  }

  void propagate(const Value& value) {
    const Op* op = value.op;
    if (op == nullptr) return;
    mark(op);
    if (op->regions.empty() || (op->is(Opcode::for_) && &value == op->index())) return;
    const std::size_t k = positions_[&value];
    if (is_loop(op->code)) {
      need(op->results[k]);
      need(op->initial(k));
      need(op->next(k));
    } else {
      for (const Region& region : op->regions) need(region.yields[k]);
    }
  }

  OpMap<const Op*> parents_;
  OpMap<std::vector<const Op*>> stores_;
  ValueMap<std::size_t> positions_;
  OpMap<bool> live_ops_;
  ValueMap<bool> live_values_;
  std::vector<const Op*> effects_;
  std::vector<const Value*> pending_;
};

void sweep(Region& region, const Liveness& liveness) {
  std::erase_if(region.ops, [&](const Op* op) { return !liveness.is_live(*op); });
  for (Op* op : region.ops) {
    if (op->regions.empty()) continue;
    erase_results(*op, [&](std::size_t k) { return !liveness.is_live(op->results[k]); });
    for (Region& inner : op->regions) sweep(inner, liveness);
  }
}

}  // namespace

void remove_dead_code(Function& fn) { sweep(fn.body, Liveness(fn)); }

}  // namespace adjoin::ir
