#include "jit/lower/lines.h"

#include <llvm/Analysis/CFG.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/Module.h>

#include <algorithm>

namespace adjoin::jit {
namespace {

// LLVM's remarks name a loop by the location in its metadata, which survives its passes.
void name_loops(llvm::Function& function) {
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> edges;
  llvm::FindFunctionBackedges(function, edges);
  for (const auto& [latch, header] : edges) {
    auto* back = const_cast<llvm::Instruction*>(latch->getTerminator());  // NOLINT(*-const-cast)
    if (!back->getDebugLoc()) continue;
    llvm::SmallVector<llvm::Metadata*> properties{nullptr, back->getDebugLoc().getAsMDNode()};
    if (const llvm::MDNode* old = back->getMetadata(llvm::LLVMContext::MD_loop)) {
      llvm::append_range(properties, llvm::drop_begin(old->operands()));
    }
    llvm::MDNode* loop = llvm::MDNode::getDistinct(function.getContext(), properties);
    loop->replaceOperandWith(0, loop);
    back->setMetadata(llvm::LLVMContext::MD_loop, loop);
  }
}

}  // namespace

Lines::Lines(llvm::Module& module, const ir::Module& source, std::span<const SourcePlace> places)
    : module_(module), source_(source), places_(places), info_(module) {
  module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  module.addModuleFlag(llvm::Module::Warning, "Dwarf Version", 4);
  // With line tables alone, LLVM leaves out the functions into which nothing was inlined.
  using Unit = llvm::DICompileUnit;
  info_.createCompileUnit(llvm::dwarf::DW_LANG_C, file_of({}), "Adjoin", true, "", 0, "",
                          places.empty() ? Unit::NoDebug : Unit::FullDebug);
}

llvm::DIFile* Lines::file_of(const ir::SourcePosition& position) {
  return info_.createFile(position.file.empty() ? "<adjoin>" : position.file, "");
}

llvm::DISubprogram* Lines::add_subprogram(const std::string& name,
                                          const ir::SourcePosition& position) {
  llvm::DIFile* file = file_of(position);
  const auto line = static_cast<unsigned>(position.line);
  return info_.createFunction(
      file, name, "", file, line, info_.createSubroutineType(info_.getOrCreateTypeArray({})), line,
      llvm::DINode::FlagZero,
      llvm::DISubprogram::SPFlagDefinition | llvm::DISubprogram::SPFlagOptimized);
}

void Lines::start_function(llvm::IRBuilder<>& builder, llvm::Function& function,
                           const ir::Function& fn) {
  current_ = add_subprogram(fn.name,
                            places_.empty() ? ir::SourcePosition() : places_[fn.location].position);
  function.setSubprogram(current_);
  builder.SetCurrentDebugLocation(
      llvm::DILocation::get(module_.getContext(), current_->getLine(), 0, current_));
}

// An operation with no line of its own stays on that of the one around it.
void Lines::enter(llvm::IRBuilder<>& builder, const ir::Op& op) {
  if (places_.empty()) {
    numbered_.push_back(&op);
    const auto line = static_cast<unsigned>(numbered_.size());
    builder.SetCurrentDebugLocation(llvm::DILocation::get(module_.getContext(), line, 0, current_));
  } else if (llvm::DILocation* location = locate(op.location)) {
    builder.SetCurrentDebugLocation(location);
  }
}

llvm::DILocation* Lines::locate(ir::LocationId id) {
  std::vector<const SourcePlace*> frames;
  for (; id != 0; id = source_.locations[id].inlined_at) {
    if (places_[id].position.line > 0) frames.push_back(&places_[id]);
  }
  llvm::DILocation* location = nullptr;
  for (const SourcePlace* place : llvm::reverse(frames)) {
    const ir::SourcePosition& position = place->position;
    llvm::DILocalScope* scope = current_;
    if (location != nullptr) {
      llvm::DISubprogram*& known = inlined_[{place->function, position.file}];
      if (known == nullptr) known = add_subprogram(place->function, position);
      scope = known;
    } else if (file_of(position) != current_->getFile()) {
      scope = info_.createLexicalBlockFile(current_, file_of(position));
    }
    location = llvm::DILocation::get(module_.getContext(), static_cast<unsigned>(position.line),
                                     static_cast<unsigned>(position.column), scope, location);
  }
  return location;
}

void Lines::finish() {
  for (llvm::Function& function : module_) {
    if (function.isDeclaration()) continue;
    if (function.getSubprogram() == nullptr) {
      llvm::stripDebugInfo(function);
    } else if (places_.empty()) {
      name_loops(function);
    }
  }
  info_.finalize();
}

}  // namespace adjoin::jit
