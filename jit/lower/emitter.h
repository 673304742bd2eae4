// The state of one function while it is lowered: its values, its root frame and its ways out.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>

#include "jit/lower/unit.h"

namespace adjoin::jit {

class Emitter {
 public:
  // Starts the function's body, and defines its parameters.
  Emitter(Unit& of, const ir::Function& fn);
  // Returns these values, and completes the prologue and the ways out.
  void finish(const ir::Values& results);

  Unit& unit;
  llvm::IRBuilder<>& builder;

  // A rooted reference is written to its slot when it is defined. If objects move, each use reads
  // it from there, and LLVM removes the reads between which no collection can happen.
  void define(const ir::Value* value, Parts parts);
  void define(const ir::Values& values, llvm::ArrayRef<llvm::Value*> parts);
  Parts use(const ir::Value* value);
  Parts use(std::span<ir::Value* const> values);
  llvm::Value* scalar(const ir::Value* value) { return use(value).front(); }

  [[nodiscard]] llvm::Value* context() const { return function_->getArg(0); }
  llvm::Value* context_field(std::size_t offset);
  // Memory for passing values to and from one call. Every operation gets the same.
  llvm::Value* scratch(std::int64_t bytes);
  // Memory in the function's frame, or null if the frame is large enough already.
  llvm::AllocaInst* try_local(std::int64_t bytes);

  llvm::BasicBlock* add_block();
  // Emits `body`, out of line, for when the condition holds. It may end in `leave_failed`.
  void rarely(llvm::Value* condition, const std::function<void()>& body);
  // Returns a failure that the context already knows of.
  void leave_failed();
  void leave_if(llvm::Value* failed);
  // Fails with a value, a code and up to three words to quote.
  void fail(llvm::Value* site, llvm::Value* value, llvm::Value* code, Parts quoted = {});
  void fail(SiteInfo info);
  // Calls a routine with the context, the operation's site and these, and passes on its failure.
  void call_routine(std::string_view name, SiteInfo site,
                    std::initializer_list<llvm::Value*> arguments = {});

 private:
  struct Definition {
    Parts parts;
    llvm::Value* slot = nullptr;
  };

  llvm::AllocaInst* add_local(std::int64_t bytes, std::uint64_t alignment = word);
  Parts constant(const ir::Value& value);
  void fix_unit_stride(const ir::Type& type, Parts& parts);
  void root(Definition& definition);
  void link_frame();
  void leave(int status);

  llvm::Function* function_;
  llvm::BasicBlock* prologue_;
  llvm::BasicBlock* body_;
  llvm::BasicBlock* failed_;
  llvm::AllocaInst* frame_ = nullptr;
  llvm::AllocaInst* scratch_ = nullptr;
  std::int64_t slots_ = 0;
  std::int64_t scratch_bytes_ = 0;
  std::int64_t local_bytes_ = 0;
  ir::ValueMap<Definition> definitions_;
};

// The site of an operation, with its own text as the message.
SiteInfo site_of(const ir::Op& op);
SiteInfo site_of(const ir::Op& op, adjoin_status status, std::string message);

}  // namespace adjoin::jit
