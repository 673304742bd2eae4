// What the functions of one LLVM module share: types, symbols, sites and alias information.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "jit/compile.h"
#include "jit/rooting.h"

namespace adjoin::jit {

// The LLVM values that stand for one IR value. An array has its owner, its data, its sizes and its
// strides, in the order that they have in memory. Anything else has one part.
using Parts = llvm::SmallVector<llvm::Value*, 6>;

namespace part {
inline constexpr std::size_t owner = 0;
inline constexpr std::size_t data = 1;
inline std::size_t size(std::int64_t axis) { return 2 + static_cast<std::size_t>(axis); }
inline std::size_t stride(const ir::Type& array, std::int64_t axis) {
  return size(array.rank() + axis);
}
}  // namespace part

inline constexpr std::int64_t word = 8;

class Lines;

class Unit {
 public:
  Unit(const ir::Module& from, const Options& with, llvm::Module& into, Object& described);

  const ir::Module& source;
  const Options& options;
  const RootedValues rooted;
  llvm::Module& module;
  Object& object;
  llvm::IRBuilder<> builder;
  Lines* lines = nullptr;  // if instructions are to have locations

  // Kinds of memory that neither the program's accesses nor each other's can touch.
  llvm::MDNode* runtime_memory = nullptr;  // the context, and stacks' cursors
  llvm::MDNode* root_memory = nullptr;
  llvm::MDNode* header_memory = nullptr;  // what the host or the heap keeps in an object
  // The program's own memory. Class 0 includes every other.
  llvm::MDNode* program_memory(std::uint32_t alias_class);

  llvm::Type* scalar_type(const ir::Type& type);
  llvm::SmallVector<llvm::Type*, 6> part_types(const ir::Type& type);
  llvm::Value* null() { return llvm::ConstantPointerNull::get(builder.getPtrTy()); }
  llvm::Value* integer(std::int64_t number) {
    return builder.getInt64(static_cast<std::uint64_t>(number));
  }

  llvm::Value* at(llvm::Value* base, std::int64_t offset);
  // `memory` may be null, for memory of any kind.
  llvm::Value* load(llvm::Type* type, llvm::Value* address, llvm::MDNode* memory = nullptr);
  void store(llvm::Value* value, llvm::Value* address, llvm::MDNode* memory = nullptr);
  // These move a leaf, as adjoin.h lays it out.
  Parts load_leaf(const ir::Type& type, llvm::Value* address, llvm::MDNode* memory = nullptr);
  void store_leaf(const Parts& parts, llvm::Value* address, llvm::MDNode* memory = nullptr);

  llvm::Function* add_function(const std::string& name, llvm::Type* result,
                               llvm::ArrayRef<llvm::Type*> parameters);
  llvm::Function* function(const std::string& name) { return functions_.at(name); }
  void export_function(llvm::Function* function);

  // Calls one of contract.h's routines.
  llvm::CallInst* routine(std::string_view name, llvm::Type* result,
                          llvm::ArrayRef<llvm::Value*> arguments);
  // Calls the C function that the host has bound to this name.
  llvm::CallInst* foreign(const std::string& name, llvm::Type* result,
                          llvm::ArrayRef<llvm::Value*> arguments);
  llvm::Value* math(const ir::Primitive& primitive, llvm::ArrayRef<llvm::Value*> arguments);
  // Adds a site, and gives the address of its record.
  llvm::Value* site(SiteInfo info);
  llvm::Value* type_info(const ir::Type& type);
  llvm::Value* host_type(const ir::Type& type);

 private:
  llvm::CallInst* call_symbol(const std::string& name, llvm::Type* result,
                              llvm::ArrayRef<llvm::Value*> arguments);
  void declare(const ir::Function& fn);
  llvm::Function* math_function(const ir::Primitive& primitive, llvm::Type* type);
  llvm::Value* math_in_lanes(const ir::Primitive& primitive,
                             llvm::ArrayRef<llvm::Value*> arguments);
  void declare_vector_variants(llvm::Function& scalar, const std::string& name);
  llvm::MDNode* add_memory_kind(const std::string& name, llvm::MDNode* parent) const;
  llvm::Value* symbol(const std::string& name);
  std::size_t type_index(const ir::Type& type);

  std::unordered_map<std::string, llvm::Function*> functions_;
  std::unordered_map<std::string, std::size_t> type_indices_;
  std::map<std::uint32_t, llvm::MDNode*> alias_classes_;
};

// A generated function leaves its results one after another, each starting on a word.
std::vector<ir::Leaf> result_layout(const std::vector<ir::Type>& types);
std::int64_t size_in_words(const ir::Type& type);

}  // namespace adjoin::jit
