// Lowers tasks, locks and checkpointed calls to calls of the runtime. Operands and results pass
// through a frame, from which a Run function calls the task's or the segment's own.
#include "jit/lower/boundary.h"
#include "jit/lower/operations.h"

namespace adjoin::jit {
namespace {

using enum ir::Opcode;
using llvm::Value;

ir::Type frame_of(const ir::Op& op) {
  std::vector<ir::Type> members = ir::types_of(op.operands);
  members.push_back(ir::Type::tuple(ir::types_of(op.results)));
  return ir::Type::tuple(members);
}

Value* run_function(Unit& unit, const ir::Op& op) {
  const ir::Function& callee = *unit.source.find(op.symbol);
  const std::vector<ir::Leaf> all = ir::leaves(frame_of(op));
  const auto parameters = std::span(all).first(callee.body.arguments.size());
  const auto results = std::span(all).subspan(op.operands.size(), callee.body.yields.size());
  return lower_run(unit, {.function = callee.name,
                          .parameters = {parameters.begin(), parameters.end()},
                          .results = {results.begin(), results.end()}});
}

// There is none if the call is sure to fail before it.
const ir::Op* reverse_of(const ir::Module& module, const ir::Op& start) {
  const ir::Op* found = nullptr;
  for (const auto& fn : module.functions) {
    ir::walk(fn->body, [&](const ir::Op& op) {
      if (op.is(spawn) && op.has(ir::Flag::reverse) && op.number == start.number) found = &op;
    });
  }
  return found;
}

}  // namespace

void lower_launch(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  SiteInfo site = site_of(op);
  site.frame = frame_of(op);
  const std::vector<ir::Leaf> layout = ir::leaves(site.frame);
  Value* frame = emitter.scratch(size_in_words(site.frame) * word);
  for (std::size_t k = 0; k < op.operands.size(); ++k) {
    unit.store_leaf(emitter.use(op.operands[k]), unit.at(frame, layout[k].offset));
  }
  if (op.is(call)) {
    site.text = op.activities;
    emitter.call_routine("checkpointed", site, {run_function(unit, op), frame});
  } else if (op.is(parallel)) {
    emitter.call_routine("parallel", site, {run_function(unit, op), frame});
  } else {
    const ir::Op* undo = op.has(ir::Flag::augmented) ? reverse_of(unit.source, op) : nullptr;
    emitter.call_routine("spawn", site,
                         {op.has(ir::Flag::reverse) ? unit.null() : run_function(unit, op), frame,
                          undo != nullptr ? run_function(unit, *undo) : unit.null(),
                          unit.integer(undo != nullptr ? frame_of(*undo).size() : 0)});
  }
  for (std::size_t k = op.operands.size(); const ir::Value* result : op.results) {
    emitter.define(result, unit.load_leaf(result->type, unit.at(frame, layout[k++].offset)));
  }
}

void lower_lock(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  Cell cell{};
  if (op.has(ir::Flag::host)) {
    Value* operand = emitter.scalar(op.operands.front());
    cell.start = unit.builder.CreateBitOrPointerCast(operand, unit.builder.getPtrTy());
    cell.owner = operand->getType()->isPointerTy() ? operand : unit.null();
  } else {
    cell = cell_of(emitter, op);
  }
  Value* taken = emitter.scratch(word);
  emitter.call_routine("lock", site_of(op),
                       {cell.owner, cell.start, unit.integer(cell.leaf.offset), taken});
  if (op.is(trylock)) emitter.define(op.result(), unit.load_leaf(op.result()->type, taken));
}

void lower_task_call(Emitter& emitter, const ir::Op& op) {
  llvm::IRBuilder<>& builder = emitter.builder;
  if (op.is(wait) || op.has(ir::Flag::reverse)) {
    return emitter.call_routine(op.is(wait) ? "wait" : "pass_cut", site_of(op),
                                {emitter.scalar(op.operands.front())});
  }
  Parts arguments{emitter.context()};
  arguments.append(op.is(hold) ? Parts{cell_of(emitter, op).address} : emitter.use(op.operands));
  llvm::Type* type = op.results.empty() ? builder.getVoidTy() : builder.getInt64Ty();
  emitter.define(op.results, {emitter.unit.routine(name_of(op.code), type, arguments)});
}

}  // namespace adjoin::jit
