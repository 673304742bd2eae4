// How large the root frame and the scratch memory are is known only at the end, so the prologue is
// written last.
#include "jit/lower/emitter.h"

#include <llvm/IR/MDBuilder.h>

#include <algorithm>

namespace adjoin::jit {
namespace {

// Well within the margin that the runtime leaves below the stack limit.
constexpr std::int64_t most_local_bytes = 4096;

constexpr auto slot_size = static_cast<std::int64_t>(sizeof(gc::Reference));
constexpr auto first_slot = static_cast<std::int64_t>(sizeof(gc::RootFrame));

}  // namespace

SiteInfo site_of(const ir::Op& op) { return site_of(op, ADJOIN_PROGRAM_FAILED, op.symbol); }

SiteInfo site_of(const ir::Op& op, adjoin_status status, std::string message) {
  return {op.code, op.flags, op.location, status, std::move(message)};
}

Emitter::Emitter(Unit& of, const ir::Function& fn)
    : unit(of),
      builder(of.builder),
      function_(of.function(fn.name)),
      prologue_(add_block()),
      body_(add_block()),
      failed_(add_block()) {
  builder.SetInsertPoint(body_);
  Parts parts;
  for (llvm::Argument& argument : llvm::drop_begin(function_->args(), 2))
    parts.push_back(&argument);
  define(fn.body.arguments, parts);
}

void Emitter::finish(const ir::Values& results) {
  const std::vector<ir::Leaf> layout = result_layout(ir::types_of(results));
  for (std::size_t k = 0; k < results.size(); ++k) {
    unit.store_leaf(use(results[k]), unit.at(function_->getArg(1), layout[k].offset));
  }
  leave(0);
  builder.SetInsertPoint(failed_);
  leave(1);

  builder.SetInsertPoint(prologue_);
  if (scratch_ != nullptr) scratch_->setOperand(0, unit.integer(scratch_bytes_));
  if (frame_ != nullptr) link_frame();
  builder.CreateBr(body_);
}

void Emitter::link_frame() {
  frame_->setOperand(0, unit.integer(first_slot + (slots_ * slot_size)));
  builder.CreateMemSet(unit.at(frame_, first_slot), builder.getInt8(0),
                       unit.integer(slots_ * slot_size), llvm::Align(word));
  llvm::Value* frames = context_field(offsetof(Context, frames));
  unit.store(unit.load(builder.getPtrTy(), frames, unit.runtime_memory), frame_, unit.root_memory);
  unit.store(unit.integer(slots_), unit.at(frame_, offsetof(gc::RootFrame, count)),
             unit.root_memory);
  unit.store(frame_, frames, unit.runtime_memory);
}

void Emitter::leave(int status) {
  if (frame_ != nullptr) {
    llvm::Value* caller = unit.load(builder.getPtrTy(), frame_, unit.root_memory);
    unit.store(caller, context_field(offsetof(Context, frames)), unit.runtime_memory);
  }
  builder.CreateRet(builder.getInt32(static_cast<std::uint32_t>(status)));
}

void Emitter::define(const ir::Value* value, Parts parts) {
  fix_unit_stride(value->type, parts);
  Definition& definition = definitions_[value];
  definition = {std::move(parts)};
  // The memory of a tape or a scope has no owner.
  if (unit.rooted.contains(value) && definition.parts[part::owner] != unit.null()) root(definition);
}

void Emitter::define(const ir::Values& values, llvm::ArrayRef<llvm::Value*> parts) {
  for (const ir::Value* value : values) {
    const std::size_t count = unit.part_types(value->type).size();
    define(value, Parts(parts.take_front(count)));
    parts = parts.drop_front(count);
  }
}

void Emitter::root(Definition& definition) {
  if (frame_ == nullptr) frame_ = add_local(0);
  definition.slot = unit.at(frame_, first_slot + (slots_++ * slot_size));
  const std::size_t count = unit.options.objects_move ? 2 : 1;
  unit.store_leaf(Parts(llvm::ArrayRef(definition.parts).take_front(count)), definition.slot,
                  unit.root_memory);
}

Parts Emitter::use(const ir::Value* value) {
  if (value->is_constant()) return constant(*value);
  const Definition& definition = definitions_[value];
  Parts parts = definition.parts;
  if (definition.slot != nullptr && unit.options.objects_move) {
    for (std::int64_t k = 0; k < std::min<std::int64_t>(2, std::ssize(parts)); ++k) {
      parts[static_cast<std::size_t>(k)] =
          unit.load(builder.getPtrTy(), unit.at(definition.slot, k * word), unit.root_memory);
    }
  }
  return parts;
}

Parts Emitter::use(std::span<ir::Value* const> values) {
  Parts parts;
  for (const ir::Value* value : values) parts.append(use(value));
  return parts;
}

Parts Emitter::constant(const ir::Value& value) {
  llvm::Type* type = unit.scalar_type(value.type);
  if (value.type.is_float()) return {llvm::ConstantFP::get(type, value.real)};
  if (value.type.is(ir::TypeKind::boolean)) return {builder.getInt1(value.integer != 0)};
  if (value.type.is_integer()) return {llvm::ConstantInt::getSigned(type, value.integer)};
  Parts parts;
  for (llvm::Type* each : unit.part_types(value.type)) {
    parts.push_back(llvm::Constant::getNullValue(each));
  }
  fix_unit_stride(value.type, parts);
  return parts;
}

void Emitter::fix_unit_stride(const ir::Type& type, Parts& parts) {
  if (type.is(ir::TypeKind::array) && type.unit_axis() != ir::no_axis) {
    parts[part::stride(type, type.unit_axis())] = unit.integer(type.element().size());
  }
}

llvm::Value* Emitter::context_field(std::size_t offset) {
  return unit.at(context(), static_cast<std::int64_t>(offset));
}

llvm::AllocaInst* Emitter::add_local(std::int64_t bytes, std::uint64_t alignment) {
  return new llvm::AllocaInst(builder.getInt8Ty(), 0, unit.integer(bytes), llvm::Align(alignment),
                              "", prologue_);
}

llvm::Value* Emitter::scratch(std::int64_t bytes) {
  if (scratch_ == nullptr) scratch_ = add_local(0);
  scratch_bytes_ = std::max(scratch_bytes_, bytes);
  return scratch_;
}

llvm::AllocaInst* Emitter::try_local(std::int64_t bytes) {
  if (local_bytes_ + bytes > most_local_bytes) return nullptr;
  local_bytes_ += bytes;
  return add_local(bytes, std::cmp_less(bytes, gc::cache_line) ? word : gc::cache_line);
}

llvm::BasicBlock* Emitter::add_block() {
  return llvm::BasicBlock::Create(builder.getContext(), "", function_);
}

void Emitter::rarely(llvm::Value* condition, const std::function<void()>& body) {
  llvm::BasicBlock* rare = add_block();
  llvm::BasicBlock* next = add_block();
  builder.CreateCondBr(condition, rare, next,
                       llvm::MDBuilder(builder.getContext()).createUnlikelyBranchWeights());
  builder.SetInsertPoint(rare);
  body();
  if (builder.GetInsertBlock()->getTerminator() == nullptr) builder.CreateBr(next);
  builder.SetInsertPoint(next);
}

void Emitter::leave_failed() { builder.CreateBr(failed_); }

void Emitter::leave_if(llvm::Value* failed) {
  llvm::BasicBlock* next = add_block();
  builder.CreateCondBr(failed, failed_, next,
                       llvm::MDBuilder(builder.getContext()).createUnlikelyBranchWeights());
  builder.SetInsertPoint(next);
}

void Emitter::fail(llvm::Value* site, llvm::Value* value, llvm::Value* code, Parts quoted) {
  quoted.resize(ir::max_message_values, llvm::UndefValue::get(builder.getInt64Ty()));
  Parts arguments{context(), site, value, code};
  arguments.append(quoted);
  unit.routine("fail", builder.getVoidTy(), arguments)->addFnAttr(llvm::Attribute::Cold);
  leave_failed();
}

void Emitter::fail(SiteInfo info) {
  fail(unit.site(std::move(info)), unit.null(), unit.integer(0));
}

void Emitter::call_routine(std::string_view name, SiteInfo site,
                           std::initializer_list<llvm::Value*> arguments) {
  Parts all{context(), unit.site(std::move(site))};
  all.append(arguments);
  leave_if(builder.CreateIsNotNull(unit.routine(name, builder.getInt32Ty(), all)));
}

}  // namespace adjoin::jit
