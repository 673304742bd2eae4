#include "jit/lower/regions.h"

#include <array>

#include "jit/lower/lines.h"
#include "jit/lower/lockstep.h"
#include "jit/lower/operations.h"
#include "jit/lower/scalar.h"

namespace adjoin::jit {

using enum ir::Opcode;
using llvm::BasicBlock;
using llvm::Value;

namespace {

constexpr std::int64_t aligned_index = 8;

// As the loop of a stencil does, whose every vector store would then straddle two.
bool starts_off_line(const ir::Op& loop) {
  const auto writes_at_index = [&](const ir::Op* op) {
    return op->effect() == ir::Effect::writes && op->indices().size() == 1 &&
           op->indices().front() == loop.index();
  };
  return loop.low()->is_constant() && loop.low()->integer > 0 &&
         loop.low()->integer < aligned_index && !loop.has(ir::Flag::down) && loop.results.empty() &&
         std::ranges::any_of(loop.body().ops, writes_at_index);
}

}  // namespace

// Runs one copy of the loop twice: up to the aligned index, and from there on.
void RegionLowering::lower_aligned(const ir::Op& op) {
  Value* high = emitter_.scalar(op.high());
  Value* middle = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, high,
                                                 emitter_.unit.integer(aligned_index));
  BasicBlock* body = emitter_.add_block();
  const Edge entry = edge({emitter_.scalar(op.low()), middle});
  builder_.CreateBr(body);
  const Parts range = enter(body, entry);
  lower_for(op, range[0], range[1], {});
  connect(range, edge({range[1], high}));
  BasicBlock* after = emitter_.add_block();
  leave_alone(builder_.CreateCondBr(builder_.CreateICmpSLT(range[1], high), body, after));
  builder_.SetInsertPoint(after);
}

void RegionLowering::lower(const ir::Region& region) {
  std::vector<std::function<void()>> releases;
  for (const ir::Op* op : region.ops) {
    const Lines::At at(emitter_.unit.lines, builder_, *op);
    if (op->is(alloc) && op->has(ir::Flag::scoped)) {
      releases.push_back(allocate_in_scope(*op));
    } else {
      lower(*op);
    }
  }
  for (; !releases.empty(); releases.pop_back()) releases.back()();
}

// clang-format off
void RegionLowering::lower(const ir::Op& op) {
  Unit& unit = emitter_.unit;
  if (divert && can_stop(op)) {
    Value* condition = holds(op.operands.front());
    return emitter_.rarely(op.is(check) ? builder_.CreateNot(condition) : condition, [&] { divert(op); });
  }
  switch (op.code) {
    case if_: lower_if(op); break;
    case for_:
      if (!is_compact && plans_.in_lockstep.contains(&op)) return lower_in_lockstep(emitter_, plans_, op);
      if (plans_.independent.contains(&op) && starts_off_line(op)) return lower_aligned(op);
      lower_for(op, emitter_.scalar(op.low()), emitter_.scalar(op.high()),
                use_as(std::span(op.operands).subspan(2), op.results));
      break;
    case while_: lower_while(op); break;
    case select: lower_select(op); break;

    case cast: emitter_.define(op.result(), emitter_.use(op.operands)); break;
    case dim: emitter_.define(op.result(), {emitter_.use(op.operands)[part::size(op.number)]}); break;
    case is_null: {
      const Parts parts = emitter_.use(op.operands);
      emitter_.define(op.result(), {builder_.CreateIsNull(parts[parts.size() > 1 ? part::data : 0])});
      break;
    }
    case pick: case slice: case shear: case transpose: case elements:
      lower_view(emitter_, op); break;
    case reshape: case can_reshape: lower_reshape(emitter_, op); break;
    case load: case store: case accumulate: case get: case set: lower_access(emitter_, op); break;
    case alloc: case new_: lower_allocation(emitter_, op); break;
    case isa: lower_isa(emitter_, op); break;
    case kernel: lower_kernel(emitter_, op); break;
    case watch: lower_watch(emitter_, op); break;
    case private_shadow: lower_private_shadow(emitter_, op); break;

    case new_tape: lower_new_tape(emitter_, op); break;
    case push: lower_push(emitter_, op); break;
    case pop: lower_pop(emitter_, op); break;
    case reserve: case take: lower_tape_array(emitter_, op); break;

    case atomic_load: case atomic_store: case atomic_exchange: case atomic_cas:
    case atomic_add: case atomic_max: case atomic_min: lower_atomic(emitter_, op); break;
    case lock: case trylock: case unlock: lower_lock(emitter_, op); break;
    case spawn: case parallel: lower_launch(emitter_, op); break;
    case wait: case threads: case children: case child: case cut: case hold: case unhold:
    case alone: case unlock_all:
      lower_task_call(emitter_, op);
      break;

    case call: lower_call(emitter_, op); break;
    case dynamic: lower_dynamic(emitter_, op); break;
    case host: lower_host(emitter_, op); break;
    case foreign: lower_foreign(emitter_, op); break;
    case check_shadow: lower_check_shadow(emitter_, op); break;
    case make_zero: case survey: lower_on_shadows(emitter_, op); break;
    case safepoint: count_work(emitter_, op, emitter_.scalar(op.operands.front())); break;
    case check: case fail: case raise: case unsupported: case unreachable:
      lower_failure(emitter_, op);
      break;
    case site:
      emitter_.define(op.result(), {builder_.CreatePtrToInt(unit.site(site_of(op)), builder_.getInt64Ty())});
      break;

    default:
      if (op.code > stop_gradient) {
        throw ir::Error(ir::Fault::internal,
                        "a fault in Adjoin: `" + std::string(name_of(op.code)) + "` is not core form",
                        unit.source.position(op.location));
      }
      if (op.operands.front()->type.is(ir::TypeKind::array)) {
        const auto start = [&](std::size_t k) { return emitter_.use(op.operands[k])[part::data]; };
        emitter_.define(op.result(), {lower_scalar(unit, op, {start(0), start(1)})});
        break;
      }
      emitter_.define(op.result(), {lower_scalar(unit, op, emitter_.use(op.operands))});
  }
}
// clang-format on

void RegionLowering::lower_select(const ir::Op& op) {
  Value* condition = emitter_.scalar(op.operands[0]);
  Parts parts = emitter_.use(op.operands[1]);
  const Parts others = emitter_.use(op.operands[2]);
  for (std::size_t k = 0; k < parts.size(); ++k) {
    parts[k] = builder_.CreateSelect(condition, parts[k], others[k]);
  }
  emitter_.define(op.result(), parts);
}

void RegionLowering::lower_if(const ir::Op& op) {
  const std::array branches{emitter_.add_block(), emitter_.add_block()};
  BasicBlock* after = emitter_.add_block();
  builder_.CreateCondBr(holds(op.operands.front()), branches[0], branches[1]);
  std::array<Edge, 2> edges;
  for (std::size_t k = 0; k < 2; ++k) {
    builder_.SetInsertPoint(branches[k]);
    lower(op.regions[k]);
    edges[k] = edge(use_as(op.regions[k].yields, op.results));
    builder_.CreateBr(after);
  }
  join(after, op.results, edges[0], edges[1]);
}

// The loop is emitted rotated, with its test at the bottom, as LLVM's loop passes want it.
void RegionLowering::lower_for(const ir::Op& op, Value* low, Value* high, const Parts& initial) {
  const bool down = op.has(ir::Flag::down);
  BasicBlock* body = emitter_.add_block();
  const Edge entry = edge(initial);
  BasicBlock* after = emitter_.add_block();
  builder_.CreateCondBr(builder_.CreateICmpSLT(low, high), body, after);

  const Parts carried = enter(body, entry);
  llvm::PHINode* counter = builder_.CreatePHI(builder_.getInt64Ty(), 2);
  counter->addIncoming(down ? high : low, entry.from);
  Value* next = builder_.CreateNSWAdd(counter, emitter_.unit.integer(down ? -1 : 1));
  emitter_.define(op.index(), {down ? next : counter});
  define(std::span(op.body().arguments).subspan(1), carried);
  lower(op.body());

  const Edge latch = edge(use_as(op.body().yields, op.results));
  connect(carried, latch);
  counter->addIncoming(next, latch.from);
  Value* again = down ? builder_.CreateICmpSGT(next, low) : builder_.CreateICmpSLT(next, high);
  annotate(op, body, builder_.CreateCondBr(again, body, after));
  join(after, op.results, entry, latch);
}

void RegionLowering::lower_while(const ir::Op& op) {
  BasicBlock* body = emitter_.add_block();
  BasicBlock* after = emitter_.add_block();
  const Edge entry = edge(use_as(op.operands, op.results));
  builder_.CreateBr(body);
  const Parts carried = enter(body, entry);
  define(op.body().arguments, carried);
  lower(op.body());

  const Edge latch = edge(use_as(std::span(op.body().yields).subspan(1), op.results));
  connect(carried, latch);
  builder_.CreateCondBr(emitter_.scalar(op.body().yields.front()), body, after);
  builder_.SetInsertPoint(after);
  define(op.results, latch.values);
}

Parts RegionLowering::use_as(std::span<ir::Value* const> values, const ir::Values& /*targets*/) {
  return emitter_.use(values);
}

void RegionLowering::define(std::span<ir::Value* const> values, llvm::ArrayRef<Value*> parts) {
  emitter_.define(ir::Values(values.begin(), values.end()), parts);
}

std::function<void()> RegionLowering::allocate_in_scope(const ir::Op& op) {
  return lower_scoped_alloc(emitter_, op);
}

void RegionLowering::annotate(const ir::Op& loop, BasicBlock* body, llvm::Instruction* back) {
  if (loop.has(ir::Flag::cold)) return leave_alone(back);
  llvm::LLVMContext& context = builder_.getContext();
  if (is_compact) {
    hint(back,
         llvm::MDNode::get(context, {llvm::MDString::get(context, "llvm.loop.interleave.count"),
                                     llvm::ConstantAsMetadata::get(builder_.getInt32(1))}));
  }
  if (!plans_.independent.contains(&loop)) return;
  llvm::MDNode* accesses = llvm::MDNode::getDistinct(context, {});
  // The loop's blocks are the last that were made.
  for (BasicBlock* block = body; block != nullptr; block = block->getNextNode()) {
    for (llvm::Instruction& instruction : *block) {
      if (!instruction.mayReadOrWriteMemory()) continue;
      instruction.setMetadata(llvm::LLVMContext::MD_access_group, accesses);
    }
  }
  hint(back, llvm::MDNode::get(
                 context, {llvm::MDString::get(context, "llvm.loop.parallel_accesses"), accesses}));
}

void RegionLowering::hint(llvm::Instruction* back, llvm::Metadata* property) {
  llvm::SmallVector<llvm::Metadata*> properties{nullptr, property};
  if (const llvm::MDNode* old = back->getMetadata(llvm::LLVMContext::MD_loop)) {
    properties.append(old->op_begin() + 1, old->op_end());
  }
  llvm::MDNode* loop = llvm::MDNode::getDistinct(builder_.getContext(), properties);
  loop->replaceOperandWith(0, loop);
  back->setMetadata(llvm::LLVMContext::MD_loop, loop);
}

void RegionLowering::leave_alone(llvm::Instruction* back) {
  llvm::LLVMContext& context = builder_.getContext();
  hint(back,
       llvm::MDNode::get(context, llvm::MDString::get(context, "llvm.loop.disable_nonforced")));
}

Parts RegionLowering::enter(BasicBlock* block, const Edge& first) {
  builder_.SetInsertPoint(block);
  Parts phis;
  for (const Value* value : first.values) phis.push_back(builder_.CreatePHI(value->getType(), 2));
  connect(phis, first);
  return phis;
}

void RegionLowering::connect(const Parts& phis, const Edge& other) {
  for (std::size_t k = 0; k < phis.size(); ++k) {
    llvm::cast<llvm::PHINode>(phis[k])->addIncoming(other.values[k], other.from);
  }
}

void RegionLowering::join(BasicBlock* block, const ir::Values& results, const Edge& one,
                          const Edge& other) {
  const Parts phis = enter(block, one);
  connect(phis, other);
  define(results, phis);
}

}  // namespace adjoin::jit
