// The native entry point hands its arguments to the runtime, which checks them, picks a variant of
// the code, and calls that variant's Run function.
#include "jit/lower/boundary.h"

#include <algorithm>

namespace adjoin::jit {
namespace {

using llvm::Value;

llvm::Function* start_function(Unit& unit, const std::string& name,
                               llvm::ArrayRef<llvm::Type*> parameters) {
  llvm::Function* function = unit.add_function(name, unit.builder.getInt32Ty(), parameters);
  // They only move values, so optimising them would cost more time than it could save.
  function->addFnAttr(llvm::Attribute::OptimizeNone);
  function->addFnAttr(llvm::Attribute::NoInline);
  unit.builder.SetInsertPoint(llvm::BasicBlock::Create(unit.builder.getContext(), "", function));
  return function;
}

Value* add_words(Unit& unit, std::int64_t count) {
  return unit.builder.CreateAlloca(
      llvm::ArrayType::get(unit.builder.getInt64Ty(), static_cast<std::uint64_t>(count)));
}

void check_types(const Boundary& boundary, const ir::Function& fn) {
  if (!std::ranges::equal(boundary.parameters, ir::types_of(fn.body.arguments), {},
                          &ir::Leaf::type) ||
      !std::ranges::equal(boundary.results, fn.result_types(), {}, &ir::Leaf::type)) {
    throw ir::Error(ir::Fault::internal, "a fault in Adjoin: @" + fn.name +
                                             " lacks the types that its signature implies");
  }
}

void lower_native_entry(Unit& unit, const Boundary& boundary) {
  llvm::IRBuilder<>& builder = unit.builder;
  constexpr unsigned leading = 3;  // the thunk, the call and the error
  std::vector<llvm::Type*> types(leading, builder.getPtrTy());
  for (const ir::Type& type : boundary.native_arguments) {
    types.push_back(type.is(ir::TypeKind::boolean) ? builder.getInt8Ty() : unit.scalar_type(type));
  }
  types.insert(types.end(), boundary.native_results, builder.getPtrTy());
  llvm::Function* entry = start_function(unit, "entry." + boundary.function, types);
  unit.export_function(entry);

  const std::int64_t count = std::ssize(types) - leading;
  Value* pointers = add_words(unit, count);
  Value* copies = add_words(unit, count);
  for (unsigned k = 0; k < count; ++k) {
    Value* pointer = entry->getArg(leading + k);
    if (k < boundary.native_arguments.size() && is_passed_by_value(boundary.native_arguments[k])) {
      pointer = unit.at(copies, k * word);
      unit.store(entry->getArg(leading + k), pointer);
    }
    unit.store(pointer, unit.at(pointers, k * word));
  }
  builder.CreateRet(
      unit.routine("invoke", builder.getInt32Ty(),
                   {entry->getArg(0), entry->getArg(1), entry->getArg(2), pointers, entry}));
}

}  // namespace

llvm::Function* lower_run(Unit& unit, const Boundary& boundary) {
  llvm::IRBuilder<>& builder = unit.builder;
  const llvm::IRBuilderBase::InsertPointGuard guard(builder);
  const ir::Function& fn = *unit.source.find(boundary.function);
  check_types(boundary, fn);
  llvm::Function* run =
      start_function(unit, "run." + fn.name, {builder.getPtrTy(), builder.getPtrTy()});
  Value* frame = run->getArg(1);
  const std::vector<ir::Leaf> layout = result_layout(fn.result_types());
  std::int64_t words = 0;
  for (const ir::Leaf& leaf : layout) words += size_in_words(leaf.type);
  Value* results = add_words(unit, words);

  Parts arguments{run->getArg(0), results};
  for (const ir::Leaf& leaf : boundary.parameters) {
    arguments.append(unit.load_leaf(leaf.type, unit.at(frame, leaf.offset)));
  }
  Value* status = builder.CreateCall(unit.function(fn.name), arguments);
  auto* succeeded = llvm::BasicBlock::Create(builder.getContext(), "", run);
  auto* done = llvm::BasicBlock::Create(builder.getContext(), "", run);
  builder.CreateCondBr(builder.CreateIsNull(status), succeeded, done);
  builder.SetInsertPoint(succeeded);
  for (std::size_t k = 0; k < layout.size(); ++k) {
    const Parts parts = unit.load_leaf(layout[k].type, unit.at(results, layout[k].offset));
    unit.store_leaf(parts, unit.at(frame, boundary.results[k].offset));
  }
  builder.CreateBr(done);
  builder.SetInsertPoint(done);
  builder.CreateRet(status);
  return run;
}

void lower_boundary(Unit& unit, const Boundary& boundary) {
  unit.export_function(lower_run(unit, boundary));
  lower_native_entry(unit, boundary);
}

}  // namespace adjoin::jit
