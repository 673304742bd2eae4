#include <algorithm>

#include "ir/analysis/uses.h"
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

constexpr std::size_t max_accesses_examined = 64;

class Recogniser {
 public:
  Recogniser(Function& fn, const Effects& effects)
      : fn_(fn),
        origins_(effects.origins),
        effects_(effects.in(fn)),
        uses_(find_uses(fn, Doomed::counted)) {}

  void run() {
    walk(fn_.body, [&](const Op& op) {
      if (!op.is(Opcode::store) || effects_.nesting.is_doomed(op)) return;
      if (const Op* load = old_value(op)) {
        loads_[&op] = load;
        is_part_[&op] = is_part_[load] = true;
      }
    });
    walk(fn_.body, [&](Op& op) {
      if (loads_[&op] != nullptr && can_be_delayed(op)) op.flags.add(Flag::reassoc);
    });
    rebuild_all(fn_, fn_.body, [&](Op& op, Builder& b) {
      if (const Op* load = loads_[&op]) {
        const Op& sum = *op.operands.back()->op;
        Value* term = sum.operands[sum.operands[0] == load->result() ? 1 : 0];
        op.operands.back() = sum.is(Opcode::add) ? term : b.unary(Opcode::neg, term);
        op.code = Opcode::accumulate;
      }
      b.append(&op);
    });
  }

 private:
  // The load of the element that `store` replaces with a sum, if nothing else wants either.
  const Op* old_value(const Op& store) {
    const Value* stored = store.operands.back();
    const Op* sum = stored->kind == ValueKind::result ? stored->op : nullptr;
    if (sum == nullptr || sum->code > Opcode::sub || !stored->type.is_float()) return nullptr;
    for (const Value* term : std::span(sum->operands).first(sum->is(Opcode::add) ? 2 : 1)) {
      const Op* load = term->defined_by(Opcode::load);
      if (load != nullptr && uses_[term].size() == 1 && uses_[stored].size() == 1 &&
          load->leaf == store.leaf &&
          effects_.nesting.region(*load) == effects_.nesting.region(store) &&
          std::ranges::equal(load->operands,
                             std::span(store.operands).first(load->operands.size())) &&
          !effects_.is_written(store, effects_.between(*load, store))) {
        return load;
      }
    }
    return nullptr;
  }

  // Whether the innermost loop does nothing with that memory but add to it.
  bool can_be_delayed(const Op& store) {
    const Op* loop = effects_.nesting.loop(store);
    if (loop == nullptr || origins_.is_open() || !is_innermost_for(*loop)) return false;
    const auto only_add = [&](std::span<const Op* const> ops) {
      return ops.size() <= max_accesses_examined && std::ranges::all_of(ops, [&](const Op* op) {
               return is_part_[op] || op->is(Opcode::accumulate);
             });
    };
    const Span span = effects_.nesting.span(*loop);
    return std::ranges::all_of(origins_.touched(store), [&](PlaceId place) {
      return only_add(effects_.readers(place, span)) && only_add(effects_.writers(place, span));
    });
  }

  Function& fn_;
  const Origins& origins_;
  const FunctionEffects& effects_;
  ValueMap<std::vector<Use>> uses_;
  OpMap<const Op*> loads_;
  OpMap<bool> is_part_;
};

}  // namespace

void recognise_accumulates(Function& fn, const Effects& effects) {
  Recogniser(fn, effects).run();
  remove_dead_code(fn);
}

}  // namespace adjoin::ir
