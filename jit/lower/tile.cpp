#include "jit/lower/tile.h"

#include <unordered_map>

#include "jit/lower/scalar.h"

namespace adjoin::jit {
namespace {

using llvm::Value;

// Hands each operation to the outer lowering once for each member, with that member's operands.
class TileLowering : public RegionLowering {
 public:
  TileLowering(Emitter& emitter, const ir::LoopPlans& plans, const ir::Op& loop,
               RegionLowering& outer)
      : RegionLowering(emitter, plans),
        outer_(outer),
        lockstep_(plans.in_lockstep.at(&loop).lockstep),
        size_(plans.in_lockstep.at(&loop).copies) {
    is_compact = true;
  }

  // Gives the end of the range that whole groups have covered.
  Value* run(const ir::Op& loop, Value* low, Value* high);

  using RegionLowering::lower;

  void lower(const ir::Op& op) override {
    if (!op.regions.empty() && !is_guard(op)) return RegionLowering::lower(op);
    if (op.is(ir::Opcode::accumulate) && !lockstep_.is_uniform(op.operands.back()) &&
        lockstep_.has_one_address(op)) {
      return add_together(op);
    }
    const bool is_once = lockstep_.are_uniform(op.operands) && lockstep_.are_uniform(op.results) &&
                         !op.is(ir::Opcode::accumulate);
    const int count = is_once || op.is(ir::Opcode::safepoint) ? 1 : size_;
    for (int k = 0; k < count; ++k) {
      for (const ir::Value* operand : op.operands) bind(operand, k);
      outer_.lower(op);
      for (const ir::Value* result : op.results) keep(result, k);
    }
  }

  Parts use_as(std::span<ir::Value* const> values, const ir::Values& targets) override {
    Parts parts;
    for (std::size_t each = 0; each < values.size(); ++each) {
      for (int k = 0; k < copies_of(targets[each]); ++k) {
        bind(values[each], k);
        parts.append(outer_.use_as(values.subspan(each, 1), {targets[each]}));
      }
    }
    return parts;
  }

  void define(std::span<ir::Value* const> values, llvm::ArrayRef<Value*> parts) override {
    for (const ir::Value* value : values) {
      for (int k = 0; k < copies_of(value); ++k) {
        emitter_.define(value, Parts(parts.take_front(outer_.part_count(value))));
        parts = parts.drop_front(outer_.part_count(value));
        keep(value, k);
      }
    }
  }

  Value* holds(const ir::Value* condition) override {
    Value* any = builder_.getFalse();
    for (int k = 0; k < copies_of(condition); ++k) {
      bind(condition, k);
      any = builder_.CreateOr(outer_.holds(condition), any);
    }
    return any;
  }

 private:
  void add_together(const ir::Op& sum) {
    const std::vector<Parts>& terms = members_.at(sum.operands.back());
    const llvm::FastMathFlags freedom = float_freedom(emitter_.unit.options, ir::Flag::reassoc);
    Parts total = terms.front();
    for (const Parts& term : llvm::drop_begin(terms)) {
      for (std::size_t k = 0; k < total.size(); ++k) {
        total[k] = builder_.CreateFAddFMF(total[k], term[k], freedom);
      }
    }
    emitter_.define(sum.operands.back(), total);
    outer_.lower(sum);
  }

  [[nodiscard]] int copies_of(const ir::Value* value) const {
    return lockstep_.is_uniform(value) ? 1 : size_;
  }

  void bind(const ir::Value* value, int k) {
    if (!lockstep_.is_uniform(value)) emitter_.define(value, members_.at(value)[k]);
  }

  void keep(const ir::Value* value, int k) {
    if (lockstep_.is_uniform(value)) return;
    members_[value].resize(size_);
    members_[value][k] = emitter_.use(value);
  }

  RegionLowering& outer_;
  const ir::Lockstep& lockstep_;
  int size_;
  std::unordered_map<const ir::Value*, std::vector<Parts>> members_;
};

// The iterations are independent and carry nothing, so they can always run upwards.
Value* TileLowering::run(const ir::Op& loop, Value* low, Value* high) {
  Unit& unit = emitter_.unit;
  Value* count = builder_.CreateSelect(builder_.CreateICmpSLT(low, high),
                                       builder_.CreateSub(high, low), unit.integer(0));
  Value* end = builder_.CreateAdd(low, builder_.CreateAnd(count, -std::int64_t{size_}));
  llvm::BasicBlock* body = emitter_.add_block();
  llvm::BasicBlock* after = emitter_.add_block();
  const Edge entry = edge({low});
  builder_.CreateCondBr(builder_.CreateICmpNE(low, end), body, after);
  const Parts first = enter(body, entry);
  for (int k = 0; k < size_; ++k) {
    emitter_.define(loop.index(), {builder_.CreateNSWAdd(first[0], unit.integer(k))});
    keep(loop.index(), k);
  }
  lower(loop.body());
  Value* next = builder_.CreateNSWAdd(first[0], unit.integer(size_));
  connect(first, edge({next}));
  leave_alone(builder_.CreateCondBr(builder_.CreateICmpNE(next, end), body, after));
  builder_.SetInsertPoint(after);
  return end;
}

}  // namespace

void lower_tile(Emitter& emitter, const ir::LoopPlans& plans, const ir::Op& loop,
                RegionLowering& outer) {
  Value* high = emitter.scalar(loop.high());
  Value* reached =
      TileLowering(emitter, plans, loop, outer).run(loop, emitter.scalar(loop.low()), high);
  outer.lower_for(loop, reached, high, {});
}

}  // namespace adjoin::jit
