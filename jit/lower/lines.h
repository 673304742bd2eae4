// Marks generated instructions with where they came from. Nothing here runs unless that is asked.
#pragma once

#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/IRBuilder.h>

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "jit/compile.h"

namespace adjoin::jit {

class Lines {
 public:
  // With no places, the nth operation that is lowered is on line n, and no table is emitted.
  Lines(llvm::Module& module, const ir::Module& source, std::span<const SourcePlace> places);

  void start_function(llvm::IRBuilder<>& builder, llvm::Function& function, const ir::Function& fn);
  // Once all functions are complete.
  void finish();

  // For as long as it lives, instructions belong to the operation. `lines` may be null.
  class At {
   public:
    At(Lines* lines, llvm::IRBuilder<>& builder, const ir::Op& op)
        : builder_(builder), outer_(builder.getCurrentDebugLocation()) {
      if (lines != nullptr) lines->enter(builder, op);
    }
    At(const At&) = delete;
    At& operator=(const At&) = delete;
    ~At() { builder_.SetCurrentDebugLocation(outer_); }

   private:
    llvm::IRBuilder<>& builder_;
    llvm::DebugLoc outer_;
  };

  // Without places: the operation on each line, from 1. One that is lowered twice has two.
  [[nodiscard]] const std::vector<const ir::Op*>& numbered() const { return numbered_; }

 private:
  void enter(llvm::IRBuilder<>& builder, const ir::Op& op);
  llvm::DILocation* locate(ir::LocationId id);
  llvm::DIFile* file_of(const ir::SourcePosition& position);
  llvm::DISubprogram* add_subprogram(const std::string& name, const ir::SourcePosition& position);

  llvm::Module& module_;
  const ir::Module& source_;
  std::span<const SourcePlace> places_;
  llvm::DIBuilder info_;
  llvm::DISubprogram* current_ = nullptr;
  std::map<std::pair<std::string, std::string>, llvm::DISubprogram*> inlined_;  // by name and file
  std::vector<const ir::Op*> numbered_;
};

}  // namespace adjoin::jit
