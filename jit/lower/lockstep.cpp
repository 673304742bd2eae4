#include "jit/lower/lockstep.h"

#include <limits>

#include "jit/lower/group.h"
#include "jit/lower/operations.h"
#include "jit/lower/scalar.h"
#include "jit/lower/tile.h"

namespace adjoin::jit {
namespace {

using enum ir::Opcode;
using ir::Spread;
using llvm::BasicBlock;
using llvm::Value;

// Of a whole group. Beyond this it would outgrow the caches, and multiply what the loop needs.
constexpr double most_own_bytes = 1 << 21;

// The one adjoint whose being zero skips a plain innermost loop that multiplies by it, or null. Any
// branch that does not run apart, though its condition varies, is such a skip.
const ir::Value* skipped_adjoint(const ir::Op& op) {
  const ir::Op* test = op.is(if_) ? op.operands[0]->defined_by(ne) : nullptr;
  if (test == nullptr || !test->operands[1]->is_constant(0)) return nullptr;
  bool is_plain = true;
  bool scales = false;
  for (const ir::Op* inner : op.body().ops) {
    is_plain &= inner->effect() <= ir::Effect::writes || inner->is(safepoint) || inner->is(for_);
    if (!inner->is(for_)) continue;
    for (const ir::Op* each : inner->body().ops) {
      is_plain &= each->effect() <= ir::Effect::writes;
      scales |= each->is(scale) && each->operands[0] == test->operands[0];
    }
  }
  return is_plain && scales ? test->operands[0] : nullptr;
}

// A test of floats may pass when the plain loop makes it again, since vector and scalar code round
// differently. Gives the failure that stands even so, because the group has changed memory by
// then; or null.
const ir::Op* standing_failure(const ir::Op& loop, const ir::Op& test) {
  bool has_changed = false;
  bool is_reached = false;
  const auto note = [&](const ir::Op& op) {
    has_changed |= op.effect() == ir::Effect::writes || op.is(alloc) || ir::uses_slot(op.code);
    is_reached |= &op == &test;
  };
  for (const ir::Op* op : loop.body().ops) {
    if (is_reached) break;
    note(*op);
    for (const ir::Region& region : op->regions) {
      if (!region.ends_in_exit()) ir::walk_live(region, note);
    }
  }
  if (!has_changed) return nullptr;
  const ir::Op* failure = &test;
  for (const ir::Region& region : test.regions) {
    ir::walk(region, [&](const ir::Op& op) {
      if (op.is(check) || op.is(fail) || op.is(unsupported)) failure = &op;
    });
  }
  return failure;
}

SiteInfo site_of_failure(const ir::Op& op) {
  return op.is(unsupported) ? site_of(op, ADJOIN_UNSUPPORTED, op.symbol) : site_of(op);
}

// Lowers plain code for one member of a group.
class MemberLowering : public RegionLowering {
 public:
  MemberLowering(Emitter& emitter, const ir::LoopPlans& plans, Group& group, Value* member)
      : RegionLowering(emitter, plans), group_(group), member_(member) {
    is_compact = true;
  }

  using RegionLowering::lower;
  void lower(const ir::Op& op) override {
    if (ir::is_access(op) && group_.lockstep.spread(op.operands.front()) == Spread::own) {
      return group_.lower_own_access(op, member_);
    }
    RegionLowering::lower(op);
  }

 private:
  Group& group_;
  Value* member_;
};

class LockstepLowering : public RegionLowering {
 public:
  LockstepLowering(Emitter& emitter, const ir::LoopPlans& plans, const ir::Op& loop)
      : RegionLowering(emitter, plans),
        unit_(emitter.unit),
        loop_(loop),
        group_(emitter, plans.in_lockstep.at(&loop)),
        lockstep_(group_.lockstep) {
    is_compact = true;
  }

  void run();

  using RegionLowering::lower;
  void lower(const ir::Op& op) override;

  Parts use_as(std::span<ir::Value* const> values, const ir::Values& targets) override {
    Parts parts;
    for (std::size_t k = 0; k < values.size(); ++k) {
      parts.append(lockstep_.is_uniform(targets[k]) ? emitter_.use(values[k])
                                                    : group_.wide(values[k]));
    }
    return parts;
  }

  void define(std::span<ir::Value* const> values, llvm::ArrayRef<Value*> parts) override {
    for (const ir::Value* value : values) {
      emitter_.define(value, Parts(parts.take_front(part_count(value))));
      parts = parts.drop_front(part_count(value));
    }
  }

  [[nodiscard]] std::size_t part_count(const ir::Value* value) const override {
    return lockstep_.is_uniform(value) ? RegionLowering::part_count(value) : group_.part_count();
  }

  Value* holds(const ir::Value* condition) override {
    if (lockstep_.is_uniform(condition)) return emitter_.scalar(condition);
    return group_.fold(or_, group_.wide(condition));
  }

 protected:
  std::function<void()> allocate_in_scope(const ir::Op& op) override {
    return lower_scoped_alloc(emitter_, op, group_.size);
  }

  void annotate(const ir::Op& loop, BasicBlock* body, llvm::Instruction* back) override {
    if (group_.has_lanes) return leave_alone(back);
    RegionLowering::annotate(loop, body, back);
  }

 private:
  void lower_wide(const ir::Op& op);
  void lower_apart(const ir::Op& op);
  void lower_skip(const ir::Op& op, const ir::Value* adjoint);
  Parts first_state(const Parts& initial, Value* low);
  Parts run_group(const Parts& state, Value* first);
  Parts join_members(const Parts& state, const Parts& initial, Value* low);
  [[nodiscard]] Parts part_of(const Parts& state, std::size_t k) const {
    return Parts(llvm::ArrayRef(state).slice(k * group_.part_count(), group_.part_count()));
  }

  Unit& unit_;
  const ir::Op& loop_;
  Group group_;
  const ir::Lockstep& lockstep_;
  const ir::Value* nonzero_ = nullptr;  // in every member
};

void LockstepLowering::lower(const ir::Op& op) {
  if (lockstep_.apart.contains(&op)) return lower_apart(op);
  if (plans_.in_lockstep.contains(&op)) return lower_tile(emitter_, plans_, op, *this);
  if (const ir::Value* adjoint = skipped_adjoint(op); adjoint && !lockstep_.is_uniform(adjoint)) {
    return lower_skip(op, adjoint);
  }
  if (op.is(reserve) || op.is(take)) return lower_tape_array(emitter_, op, group_.size);
  const bool is_uniform = lockstep_.are_uniform(op.operands) && lockstep_.are_uniform(op.results);
  // Each member adds its term, even if all have the same.
  if (op.is(accumulate) || (ir::is_access(op) && !is_uniform)) return group_.lower_access(op);
  if (is_uniform || !op.regions.empty() || op.is(dim) ||
      (!op.results.empty() && lockstep_.spread(op.result()) == Spread::consecutive)) {
    return RegionLowering::lower(op);
  }
  if (op.is(push) || op.is(pop)) return group_.lower_record(op);
  if (op.is(safepoint)) return count_work(emitter_, op, group_.member(op.operands[0], 0));
  if (!op.is(check)) return lower_wide(op);
  emitter_.rarely(builder_.CreateNot(group_.fold(and_, group_.wide(op.operands[0]))),
                  [&] { divert(op); });
}

void LockstepLowering::lower_wide(const ir::Op& op) {
  std::vector<Parts> operands;
  for (const ir::Value* operand : op.operands) operands.push_back(group_.wide(operand));
  Parts results;
  for (std::size_t k = 0; k < group_.part_count(); ++k) {
    Parts own;
    for (const Parts& operand : operands) own.push_back(operand[k]);
    if (op.is(scale) && op.operands.front() == nonzero_) {
      results.push_back(builder_.CreateFMulFMF(own[0], own[1], float_freedom(unit_.options)));
    } else {
      results.push_back(op.is(select) ? builder_.CreateSelect(own[0], own[1], own[2])
                                      : lower_scalar(unit_, op, own));
    }
  }
  emitter_.define(op.result(), results);
}

// Most often no member's adjoint is zero, and then the loop's products need no masks.
void LockstepLowering::lower_skip(const ir::Op& op, const ir::Value* adjoint) {
  BasicBlock* all = emitter_.add_block();
  BasicBlock* some = emitter_.add_block();
  BasicBlock* after = emitter_.add_block();
  builder_.CreateCondBr(group_.fold(and_, group_.wide(op.operands.front())), all, some);
  builder_.SetInsertPoint(all);
  nonzero_ = adjoint;
  lower(op.body());
  nonzero_ = nullptr;
  const Edge unmasked = edge(use_as(op.body().yields, op.results));
  builder_.CreateBr(after);

  builder_.SetInsertPoint(some);
  const auto is_wide = [&](const ir::Value* result) { return !lockstep_.is_uniform(result); };
  if (!group_.has_lanes && std::ranges::all_of(op.results, is_wide)) {
    lower_apart(op);
  } else {
    RegionLowering::lower(op);
  }
  const Edge masked = edge(use_as(op.results, op.results));
  builder_.CreateBr(after);
  const Parts phis = enter(after, unmasked);
  connect(phis, masked);
  define(op.results, phis);
}

// Loops over the members. While it does, each wide value stands for that of one.
void LockstepLowering::lower_apart(const ir::Op& op) {
  std::vector<std::pair<const ir::Value*, Parts>> saved;
  Parts vectors;
  // NOLINTNEXTLINE(*-const-cast): the region is only read.
  for (const ir::Value* value : ir::free_values({.ops = {const_cast<ir::Op*>(&op)}})) {
    const Spread spread = lockstep_.spread(value);
    if (spread == Spread::uniform || spread == Spread::own) continue;
    saved.emplace_back(value, emitter_.use(value));
    vectors.push_back(group_.to_vector(group_.wide(value)));
  }
  Parts start{unit_.integer(0)};
  for (const ir::Value* result : op.results) {
    start.push_back(llvm::PoisonValue::get(
        llvm::FixedVectorType::get(unit_.scalar_type(result->type), group_.size)));
  }
  BasicBlock* body = emitter_.add_block();
  BasicBlock* after = emitter_.add_block();
  const Edge entry = edge(start);
  builder_.CreateBr(body);
  const Parts phis = enter(body, entry);
  for (std::size_t k = 0; k < saved.size(); ++k) {
    emitter_.define(saved[k].first, {builder_.CreateExtractElement(vectors[k], phis[0])});
  }
  MemberLowering alone(emitter_, plans_, group_, phis[0]);
  alone.divert = divert;
  alone.lower(op);

  Parts next{builder_.CreateNSWAdd(phis[0], unit_.integer(1))};
  for (const ir::Value* result : op.results) {
    next.push_back(
        builder_.CreateInsertElement(phis[next.size()], emitter_.scalar(result), phis[0]));
  }
  connect(phis, edge(next));
  leave_alone(builder_.CreateCondBr(builder_.CreateICmpSLT(next[0], unit_.integer(group_.size)),
                                    body, after));
  builder_.SetInsertPoint(after);
  for (auto& [value, parts] : saved) emitter_.define(value, std::move(parts));
  for (std::size_t k = 0; k < op.results.size(); ++k) {
    emitter_.define(op.results[k], group_.from_vector(next[k + 1]));
  }
}

// Each member has its own carried values, and then the index at which it last improved each
// extreme.
Parts LockstepLowering::first_state(const Parts& initial, Value* low) {
  Parts state;
  for (std::size_t k = 0; k < initial.size(); ++k) {
    const auto fold = lockstep_.folds.find(k);
    const bool is_sum = fold != lockstep_.folds.end() && fold->second == add;
    state.append(
        group_.repeat(is_sum ? llvm::ConstantExpr::getBinOpIdentity(
                                   initial[k]->getType()->isIntegerTy() ? llvm::Instruction::Add
                                                                        : llvm::Instruction::FAdd,
                                   initial[k]->getType())
                             : initial[k]));
  }
  for (std::size_t k = 0; k < lockstep_.extremes.size(); ++k) state.append(group_.repeat(low));
  return state;
}

Parts LockstepLowering::run_group(const Parts& state, Value* first) {
  const ir::Values& arguments = loop_.body().arguments;
  emitter_.define(loop_.index(), {first});
  define(std::span(arguments).subspan(1), state);
  lower(loop_.body());
  Parts next = use_as(loop_.body().yields, {arguments.begin() + 1, arguments.end()});
  const Parts index = group_.wide(loop_.index());
  for (std::size_t k = loop_.results.size(); const ir::Extreme& extreme : lockstep_.extremes) {
    const Parts candidate = group_.wide(extreme.candidate);
    const Parts best = part_of(state, extreme.position);
    const Parts winner = part_of(state, k++);
    for (std::size_t each = 0; each < group_.part_count(); ++each) {
      Value* wins = extreme.is_maximum ? builder_.CreateFCmpOGT(candidate[each], best[each])
                                       : builder_.CreateFCmpOLT(candidate[each], best[each]);
      next.push_back(builder_.CreateSelect(wins, index[each], winner[each]));
    }
  }
  return next;
}

// What the plain loop would be carrying by now.
Parts LockstepLowering::join_members(const Parts& state, const Parts& initial, Value* low) {
  Parts carried(initial.size());
  for (const auto& [k, code] : lockstep_.folds) {
    carried[k] = group_.fold(code, part_of(state, k));
    if (code != add) continue;
    carried[k] = initial[k]->getType()->isIntegerTy() ? builder_.CreateAdd(initial[k], carried[k])
                                                      : builder_.CreateFAdd(initial[k], carried[k]);
  }
  // A NaN never wins, so either no member has one or all still have the initial value.
  for (std::size_t k = loop_.results.size(); const ir::Extreme& extreme : lockstep_.extremes) {
    Value* bests = group_.to_vector(part_of(state, extreme.position));
    Value* best =
        extreme.is_maximum ? builder_.CreateFPMaxReduce(bests) : builder_.CreateFPMinReduce(bests);
    Value* winners = group_.to_vector(part_of(state, k++));
    Value* never =
        llvm::ConstantInt::get(winners->getType(), std::numeric_limits<std::int64_t>::max());
    Value* ties = builder_.CreateFCmpOEQ(bests, builder_.CreateVectorSplat(group_.size, best));
    Value* first = builder_.CreateIntMinReduce(builder_.CreateSelect(ties, winners, never), true);
    Value* member = builder_.CreateAnd(builder_.CreateSub(first, low), group_.size - 1);
    carried[extreme.position] = builder_.CreateExtractElement(bests, member);
    for (const std::size_t other : extreme.companions) {
      carried[other] =
          builder_.CreateExtractElement(group_.to_vector(part_of(state, other)), member);
    }
  }
  return carried;
}

void LockstepLowering::run() {
  const bool down = loop_.has(ir::Flag::down);
  Value* low = emitter_.scalar(loop_.low());
  Value* high = emitter_.scalar(loop_.high());
  Value* size = unit_.integer(group_.size);
  const Parts initial = emitter_.use(std::span(loop_.operands).subspan(2));
  const auto has_group = [&](Value* reached) {
    Value* left = down ? builder_.CreateSub(reached, low) : builder_.CreateSub(high, reached);
    return builder_.CreateICmpUGE(left, size);
  };
  // What each way out brings: the index reached, the site and the code of a failure, and the state.
  const auto outcome = [&](Value* reached, const ir::Op* failed, const Parts& state) {
    Parts parts{reached, failed != nullptr ? unit_.site(site_of_failure(*failed)) : unit_.null(),
                unit_.integer(failed != nullptr ? failed->number : 0)};
    parts.append(state);
    return edge(parts);
  };
  BasicBlock* body = emitter_.add_block();
  BasicBlock* stopped = emitter_.add_block();
  BasicBlock* rest = emitter_.add_block();
  Value* start = down ? high : low;
  Parts first{start};
  first.append(first_state(initial, low));
  const Edge entry = edge(first);
  const Edge too_few = outcome(start, nullptr, initial);
  Value* is_worthwhile = builder_.CreateAnd(builder_.CreateICmpSLT(low, high), has_group(start));
  if (const ir::Value* bytes = plans_.in_lockstep.at(&loop_).own_bytes) {
    Value* most = llvm::ConstantFP::get(builder_.getDoubleTy(), most_own_bytes / group_.size);
    is_worthwhile =
        builder_.CreateAnd(is_worthwhile, builder_.CreateFCmpOLE(emitter_.scalar(bytes), most));
  }
  builder_.CreateCondBr(is_worthwhile, body, rest);

  const Parts phis = enter(body, entry);
  const Parts state(phis.begin() + 1, phis.end());
  std::vector<Edge> failures;
  divert = [&](const ir::Op& test) {
    failures.push_back(outcome(phis[0], standing_failure(loop_, test), state));
    builder_.CreateBr(stopped);
  };
  Parts next{down ? builder_.CreateNSWSub(phis[0], size) : builder_.CreateNSWAdd(phis[0], size)};
  const Parts later = run_group(state, down ? next[0] : phis[0]);
  next.append(later);
  connect(phis, edge(next));
  const Edge finished = outcome(next[0], nullptr, later);
  leave_alone(builder_.CreateCondBr(has_group(next[0]), body, stopped));

  Parts left = enter(stopped, finished);
  for (const Edge& failure : failures) connect(left, failure);
  const Parts carried = join_members(Parts(llvm::ArrayRef(left).drop_front(3)), initial, low);
  left.truncate(3);
  left.append(carried);
  const Edge some = edge(left);
  builder_.CreateBr(rest);

  left = enter(rest, some);
  connect(left, too_few);
  RegionLowering rest_of_loop(emitter_, plans_);
  rest_of_loop.is_compact = true;
  rest_of_loop.lower_for(loop_, down ? low : left[0], down ? left[0] : high,
                         Parts(llvm::ArrayRef(left).drop_front(3)));
  if (failures.empty()) return;
  emitter_.rarely(builder_.CreateIsNotNull(left[1]),
                  [&] { emitter_.fail(left[1], unit_.null(), left[2]); });
}

}  // namespace

void lower_in_lockstep(Emitter& emitter, const ir::LoopPlans& plans, const ir::Op& loop) {
  LockstepLowering(emitter, plans, loop).run();
}

}  // namespace adjoin::jit
