// Drives LLVM: lower, verify, optimise, emit. Each compile has a context and a target machine of
// its own, so many can run at once.
#include "jit/compile.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <sys/mman.h>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>

#include "jit/fragile.h"
#include "jit/lower/lines.h"
#include "jit/lower/lower.h"
#include "jit/machine.h"
#include "jit/optimise.h"
#include "jit/remarks.h"

namespace adjoin::jit {
namespace {

// LLVM's loop passes take time that grows steeply with depth, and a nest this deep could hardly
// run twice at each level.
constexpr int deepest_optimised_nest = 48;

[[noreturn]] void llvm_fault(const std::string& reason) {
  throw ir::Error(ir::Fault::internal, "a fault in Adjoin or LLVM: " + reason);
}

// LLVM's default is to end the process.
void start_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::install_fatal_error_handler([](void*, const char* reason, bool) { llvm_fault(reason); });
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    tune_llvm();
  });
}

// LLVM cannot always recover from an allocation that fails, so it is not started near a limit.
void require_room(const ir::Module& module) {
  constexpr std::size_t for_each_operation = std::size_t{16} << 10;
  std::size_t bytes = std::size_t{96} << 20;
  for (const auto& fn : module.functions) {
    ir::walk(fn->body, [&](const ir::Op&) { bytes += for_each_operation; });
  }
  bytes = std::min(bytes, std::size_t{1} << 30);
  void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) throw std::bad_alloc();
  munmap(room, bytes);
}

void on_diagnostic(const llvm::DiagnosticInfo* diagnostic, void* /*context*/) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
  llvm_fault(text);
}

class RemarkListener : public llvm::DiagnosticHandler {
 public:
  explicit RemarkListener(Remarks& remarks) : remarks_(remarks) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& diagnostic) override {
    on_diagnostic(&diagnostic, nullptr);
    remarks_.hear(diagnostic);
    return true;
  }
  [[nodiscard]] bool isAnyRemarkEnabled() const override { return true; }

 private:
  Remarks& remarks_;
};

// What is wanted of a compilation besides its code.
struct Extras {
  std::span<const Boundary> boundaries;
  std::span<const SourcePlace> places;
  Remarks* remarks = nullptr;
};

int loop_depth(const ir::Region& region) {
  int depth = 0;
  for (const ir::Op* op : region.ops) {
    for (const ir::Region& inner : op->regions) {
      depth = std::max(depth, loop_depth(inner) + (ir::is_loop(op->code) ? 1 : 0));
    }
  }
  return depth;
}

std::unique_ptr<llvm::TargetMachine> make_target(llvm::CodeGenOptLevel level) {
  const Machine& machine = Machine::host();
  const llvm::Triple triple(machine.triple);
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) llvm_fault(error);
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, machine.cpu, machine.features, {}, llvm::Reloc::PIC_, llvm::CodeModel::Small, level));
}

class Compilation {
 public:
  Object lower(const ad::Program& program, const Options& options, const Extras& extras) {
    // ThreadSanitizer would not see the accesses that vectorising widens.
    optimises_ = !options.sanitize_threads &&
                 std::ranges::all_of(program.module.functions, [](const auto& fn) {
                   return loop_depth(fn->body) <= deepest_optimised_nest;
                 });
    target_ =
        make_target(optimises_ ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None);
    context_.setDiagnosticHandlerCallBack(on_diagnostic);
    context_.setDiscardValueNames(true);
    module_.setTargetTriple(target_->getTargetTriple());
    module_.setDataLayout(target_->createDataLayout());
    if (extras.remarks != nullptr) {
      context_.setDiagnosticHandler(std::make_unique<RemarkListener>(*extras.remarks));
    }
    std::optional<Fragile<Lines>> lines;
    if (extras.remarks != nullptr || !extras.places.empty()) {
      lines.emplace(module_, program.module, extras.places);
    }
    Object object =
        jit::lower(program, options, extras.boundaries, module_, lines ? &**lines : nullptr);
    if (lines) numbered = (*lines)->numbered();

    std::string complaint;
    llvm::raw_string_ostream stream(complaint);
    if (llvm::verifyModule(module_, &stream)) llvm_fault(complaint);
    if (options.sanitize_threads) sanitize_threads(module_, *target_);
    return object;
  }

  void optimise() {
    if (optimises_) jit::optimise(module_, *target_);
  }

  std::string print() const {
    std::string text;
    llvm::raw_string_ostream stream(text);
    module_.print(stream, nullptr);
    return text;
  }

  std::string emit(llvm::CodeGenFileType form) {
    llvm::SmallVector<char, 0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    const Fragile<llvm::legacy::PassManager> passes;
    if (target_->addPassesToEmitFile(*passes, stream, nullptr, form)) llvm_fault("no code emitter");
    passes->run(module_);
    return {bytes.begin(), bytes.end()};
  }

  std::vector<const ir::Op*> numbered;  // see Lines

 private:
  llvm::LLVMContext context_;
  llvm::Module module_{"adjoin", context_};
  std::unique_ptr<llvm::TargetMachine> target_;
  bool optimises_ = false;
};

template <class Output>
Object build(const ad::Program& program, const Options& options, const Extras& extras,
             Stopwatch* stopwatch, const Output& output) {
  const auto lap = [&](std::string_view stage) {
    if (stopwatch != nullptr) stopwatch->lap(stage);
  };
  require_room(program.module);
  start_llvm();
  const Fragile<Compilation> compilation;
  Object object = compilation->lower(program, options, extras);
  lap("lowering");
  compilation->optimise();
  lap("LLVM optimisation");
  object.bytes = output(*compilation);
  lap("code generation");
  return object;
}

}  // namespace

Object compile(const ad::Program& program, const Options& options,
               std::span<const Boundary> boundaries, Stopwatch* stopwatch,
               std::span<const SourcePlace> places) {
  return build(program, options, {boundaries, places}, stopwatch, [](Compilation& compilation) {
    return compilation.emit(llvm::CodeGenFileType::ObjectFile);
  });
}

std::string listing(const ad::Program& program, const Options& options, Listing form) {
  const auto output = [&](Compilation& compilation) {
    return form == Listing::llvm ? compilation.print()
                                 : compilation.emit(llvm::CodeGenFileType::AssemblyFile);
  };
  return build(program, options, {}, nullptr, output).bytes;
}

Verdicts find_verdicts(const ad::Program& program, const Options& options) {
  Remarks remarks;
  Verdicts verdicts;
  build(program, options, {.remarks = &remarks}, nullptr, [&](const Compilation& compilation) {
    verdicts = remarks.verdicts(compilation.numbered);
    return std::string();
  });
  return verdicts;
}

}  // namespace adjoin::jit
