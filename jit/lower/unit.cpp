// Declares what generated code refers to, as it is first needed.
#include "jit/lower/unit.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/MDBuilder.h>

#include "jit/machine.h"
#include "jit/symbols.h"

namespace adjoin::jit {
namespace {

std::string c_name(const ir::Primitive& primitive, const llvm::Type* type) {
  return std::string(primitive.lowering) + (type->isFloatTy() ? "f" : "");
}

}  // namespace

std::int64_t size_in_words(const ir::Type& type) { return (type.size() + word - 1) / word; }

std::vector<ir::Leaf> result_layout(const std::vector<ir::Type>& types) {
  std::vector<ir::Leaf> layout;
  std::int64_t offset = 0;
  for (const ir::Type& type : types) {
    layout.push_back({type, offset});
    offset += size_in_words(type) * word;
  }
  return layout;
}

Unit::Unit(const ir::Module& from, const Options& with, llvm::Module& into, Object& described)
    : source(from),
      options(with),
      rooted(find_rooted_values(from, with.host_collector)),
      module(into),
      object(described),
      builder(into.getContext()) {
  llvm::MDNode* all = llvm::MDBuilder(module.getContext()).createTBAARoot("adjoin");
  runtime_memory = add_memory_kind("runtime", all);
  root_memory = add_memory_kind("roots", all);
  header_memory = add_memory_kind("headers", all);
  alias_classes_[0] = add_memory_kind("program", all);
  for (const auto& fn : source.functions) declare(*fn);
}

llvm::MDNode* Unit::add_memory_kind(const std::string& name, llvm::MDNode* parent) const {
  llvm::MDBuilder metadata(module.getContext());
  llvm::MDNode* type = metadata.createTBAAScalarTypeNode(name, parent);
  return metadata.createTBAAStructTagNode(type, type, 0);
}

llvm::MDNode* Unit::program_memory(std::uint32_t alias_class) {
  llvm::MDNode*& tag = alias_classes_[alias_class];
  if (tag == nullptr) {
    tag = add_memory_kind("class " + std::to_string(alias_class),
                          llvm::cast<llvm::MDNode>(alias_classes_[0]->getOperand(0)));
  }
  return tag;
}

llvm::Type* Unit::scalar_type(const ir::Type& type) {
  if (type.is(ir::TypeKind::f32)) return builder.getFloatTy();
  if (type.is(ir::TypeKind::f64)) return builder.getDoubleTy();
  if (type.is_scalar()) return builder.getIntNTy(static_cast<unsigned>(type.bits()));
  return builder.getPtrTy();
}

llvm::SmallVector<llvm::Type*, 6> Unit::part_types(const ir::Type& type) {
  if (!type.is(ir::TypeKind::array)) return {scalar_type(type)};
  llvm::SmallVector<llvm::Type*, 6> types(2, builder.getPtrTy());
  types.append(2 * static_cast<std::size_t>(type.rank()), builder.getInt64Ty());
  return types;
}

llvm::Value* Unit::at(llvm::Value* base, std::int64_t offset) {
  return offset == 0 ? base : builder.CreateInBoundsPtrAdd(base, integer(offset));
}

llvm::Value* Unit::load(llvm::Type* type, llvm::Value* address, llvm::MDNode* memory) {
  const bool is_bool = type->isIntegerTy(1);
  llvm::LoadInst* loaded = builder.CreateLoad(is_bool ? builder.getInt8Ty() : type, address);
  loaded->setMetadata(llvm::LLVMContext::MD_tbaa, memory);
  return is_bool ? builder.CreateIsNotNull(loaded) : loaded;
}

void Unit::store(llvm::Value* value, llvm::Value* address, llvm::MDNode* memory) {
  if (value->getType()->isIntegerTy(1)) value = builder.CreateZExt(value, builder.getInt8Ty());
  builder.CreateStore(value, address)->setMetadata(llvm::LLVMContext::MD_tbaa, memory);
}

Parts Unit::load_leaf(const ir::Type& type, llvm::Value* address, llvm::MDNode* memory) {
  Parts parts;
  for (llvm::Type* each : part_types(type)) {
    parts.push_back(load(each, at(address, word * std::ssize(parts)), memory));
  }
  return parts;
}

void Unit::store_leaf(const Parts& parts, llvm::Value* address, llvm::MDNode* memory) {
  for (std::int64_t k = 0; llvm::Value* each : parts) store(each, at(address, word * k++), memory);
}

llvm::Function* Unit::add_function(const std::string& name, llvm::Type* result,
                                   llvm::ArrayRef<llvm::Type*> parameters) {
  auto* function = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                          llvm::Function::InternalLinkage, name, module);
  function->setDoesNotThrow();
  function->addFnAttr("prefer-vector-width", std::to_string(Machine::host().vector_bits));
  return function;
}

void Unit::export_function(llvm::Function* function) {
  function->setLinkage(llvm::Function::ExternalLinkage);
  object.exports.push_back(function->getName().str());
}

void Unit::declare(const ir::Function& fn) {
  std::vector<llvm::Type*> types(2, builder.getPtrTy());
  std::vector<std::size_t> sizes;
  for (const ir::Value* parameter : fn.body.arguments) {
    const ir::Type& type = parameter->type;
    for (int axis = 0; type.is(ir::TypeKind::array) && axis < type.rank(); ++axis) {
      sizes.push_back(types.size() + part::size(axis));
    }
    llvm::append_range(types, part_types(type));
  }
  llvm::Function* function =
      add_function(std::string(symbols::function) + fn.name, builder.getInt32Ty(), types);
  const llvm::ConstantRange possible(llvm::APInt(64, 0), llvm::APInt(64, ir::max_size + 1));
  for (const std::size_t k : sizes) {
    function->addParamAttr(
        static_cast<unsigned>(k),
        llvm::Attribute::get(module.getContext(), llvm::Attribute::Range, possible));
  }
  functions_[fn.name] = function;
}

llvm::CallInst* Unit::routine(std::string_view name, llvm::Type* result,
                              llvm::ArrayRef<llvm::Value*> arguments) {
  return call_symbol(std::string(symbols::routine).append(name), result, arguments);
}

llvm::CallInst* Unit::foreign(const std::string& name, llvm::Type* result,
                              llvm::ArrayRef<llvm::Value*> arguments) {
  return call_symbol(std::string(symbols::foreign) + name, result, arguments);
}

llvm::CallInst* Unit::call_symbol(const std::string& name, llvm::Type* result,
                                  llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::SmallVector<llvm::Type*, 8> types;
  for (const llvm::Value* argument : arguments) types.push_back(argument->getType());
  const llvm::FunctionCallee callee =
      module.getOrInsertFunction(name, llvm::FunctionType::get(result, types, false));
  llvm::CallInst* call = builder.CreateCall(callee, arguments);
  call->setDoesNotThrow();
  return call;
}

llvm::Value* Unit::math(const ir::Primitive& primitive, llvm::ArrayRef<llvm::Value*> arguments) {
  llvm::Type* type = arguments.front()->getType();
  if (primitive.lowering.starts_with("llvm.")) {
    return builder.CreateIntrinsic(llvm::Intrinsic::lookupIntrinsicID(primitive.lowering), {type},
                                   arguments);
  }
  if (type->isVectorTy()) return math_in_lanes(primitive, arguments);
  if (primitive.lowering.starts_with("own.") && type->isFloatTy()) {
    Parts wide;
    for (llvm::Value* x : arguments) wide.push_back(builder.CreateFPExt(x, builder.getDoubleTy()));
    return builder.CreateFPTrunc(math(primitive, wide), type);
  }
  return builder.CreateCall(math_function(primitive, type), arguments);
}

llvm::Function* Unit::math_function(const ir::Primitive& primitive, llvm::Type* type) {
  const std::string name = c_name(primitive, type);
  const std::string hidden = std::string(symbols::math) + name;
  if (llvm::Function* known = module.getFunction(hidden)) return known;
  const std::vector<llvm::Type*> parameters(static_cast<std::size_t>(primitive.arity), type);
  auto* function = llvm::Function::Create(llvm::FunctionType::get(type, parameters, false),
                                          llvm::Function::ExternalLinkage, hidden, module);
  // Nothing reads errno.
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  if (!options.strict) declare_vector_variants(*function, name);
  return function;
}

// By the widest variant, a piece at a time, or else lane by lane.
llvm::Value* Unit::math_in_lanes(const ir::Primitive& primitive,
                                 llvm::ArrayRef<llvm::Value*> arguments) {
  const auto* type = llvm::cast<llvm::FixedVectorType>(arguments.front()->getType());
  llvm::Type* element = type->getElementType();
  const std::vector<VectorVariant> variants =
      Machine::host().vector_variants(c_name(primitive, element), primitive.arity,
                                      static_cast<int>(element->getScalarSizeInBits()));
  const auto lanes = static_cast<unsigned>(variants.empty() ? 1 : variants.back().lanes);
  if (!variants.empty()) math_function(primitive, element);
  Parts pieces;
  for (unsigned first = 0; first < type->getNumElements(); first += lanes) {
    Parts own;
    for (llvm::Value* x : arguments) {
      own.push_back(
          lanes == 1 ? builder.CreateExtractElement(x, first)
                     : builder.CreateShuffleVector(x, llvm::createSequentialMask(first, lanes, 0)));
    }
    pieces.push_back(lanes == 1
                         ? builder.CreateVectorSplat(1, math(primitive, own))
                         : builder.CreateCall(module.getFunction(variants.back().symbol), own));
  }
  return llvm::concatenateVectors(builder, pieces);
}

void Unit::declare_vector_variants(llvm::Function& scalar, const std::string& name) {
  llvm::Type* type = scalar.getReturnType();
  std::string mappings;
  for (const VectorVariant& variant :
       Machine::host().vector_variants(name, static_cast<int>(scalar.arg_size()),
                                       static_cast<int>(type->getScalarSizeInBits()))) {
    llvm::Type* vector = llvm::FixedVectorType::get(type, static_cast<unsigned>(variant.lanes));
    const std::vector<llvm::Type*> parameters(scalar.arg_size(), vector);
    llvm::Function::Create(llvm::FunctionType::get(vector, parameters, false),
                           llvm::Function::ExternalLinkage, variant.symbol, module)
        ->copyAttributesFrom(&scalar);
    mappings += (mappings.empty() ? "_ZGV_LLVM_N" : ",_ZGV_LLVM_N") +
                std::to_string(variant.lanes) + std::string(scalar.arg_size(), 'v') + "_" +
                scalar.getName().str() + "(" + variant.symbol + ")";
  }
  if (!mappings.empty()) scalar.addFnAttr("vector-function-abi-variant", mappings);
}

llvm::Value* Unit::symbol(const std::string& name) {
  return module.getOrInsertGlobal(name, llvm::ArrayType::get(builder.getInt8Ty(), 0));
}

llvm::Value* Unit::site(SiteInfo info) {
  const std::int64_t index = std::ssize(object.sites);
  object.sites.push_back(std::move(info));
  llvm::Value* slot =
      builder.CreatePtrAdd(symbol(std::string(symbols::sites)), integer(index * word));
  return load(builder.getPtrTy(), slot, header_memory);
}

std::size_t Unit::type_index(const ir::Type& type) {
  const auto [entry, is_new] = type_indices_.emplace(type.text(), object.types.size());
  if (is_new) object.types.push_back({type});
  return entry->second;
}

llvm::Value* Unit::type_info(const ir::Type& type) {
  return symbol(std::string(symbols::type) + std::to_string(type_index(type)));
}

llvm::Value* Unit::host_type(const ir::Type& type) {
  const std::size_t index = type_index(type);
  object.types[index].tested = true;
  return load(builder.getPtrTy(), symbol(std::string(symbols::host_type) + std::to_string(index)),
              header_memory);
}

}  // namespace adjoin::jit
