// The pipeline is O3's less what Adjoin's own passes have done: there is no inlining, and each
// clean-up runs about once. There is no unrolling by a count known only at run time either, since
// the short loops that are common here would spend their time in its remainder.
#include "jit/optimise.h"

#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>

#include <array>
#include <utility>

#include "ir/error.h"
#include "jit/fragile.h"
#include "jit/inline_math.h"
#include "jit/polish.h"

namespace adjoin::jit {
namespace {

constexpr llvm::StringLiteral pipeline =
    // Scalar clean-up.
    "simplifycfg,sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    // Loops: hoist, split on invariant conditions, and flatten those with small constant counts.
    "loop-mssa(licm,simple-loop-unswitch),"
    "loop(loop-idiom,indvars,loop-deletion,loop-unroll-full),"
    "sroa,gvn<no-load-pre>,correlated-propagation,instcombine<no-verify-fixpoint>,dse,"
    "loop-mssa(licm),adce,simplifycfg,"
    // Vectorise.
    "loop(loop-rotate),loop-vectorize,inline-vector-math,pair-reductions,loop-load-elim,"
    "instcombine<no-verify-fixpoint>,"
    "simplifycfg<no-keep-loops>,slp-vectorizer,vector-combine,early-cse,"
    "instcombine<no-verify-fixpoint>,loop-mssa(licm),loop-sink,div-rem-pairs,simplifycfg,"
    "bypass-masks,instsimplify,steady-selections";

// A loop of a few dozen iterations must still reach a vector body: so the main one is at most two
// vectors wide, and what it leaves goes through a narrower one.
constexpr std::array settings{
    std::pair{"force-target-max-vector-interleave", "2"},
    std::pair{"force-target-max-scalar-interleave", "1"},
    std::pair{"epilogue-vectorization-minimum-VF", "4"},
    // These steps of the back end take a tenth of the compile, and gain numerical loops nothing.
    std::pair{"disable-post-ra", "true"},
    std::pair{"enable-misched", "false"},
    std::pair{"disable-early-taildup", "true"},
    std::pair{"disable-tail-duplicate", "true"},
    std::pair{"tail-dup-placement", "false"},
    std::pair{"disable-copyprop", "true"},
    std::pair{"disable-postra-machine-licm", "true"},
    std::pair{"disable-postra-machine-sink", "true"},
    std::pair{"disable-constant-hoisting", "true"},
    std::pair{"enable-shrink-wrap", "false"},
    std::pair{"disable-x86-lea-opt", "true"},
    std::pair{"x86-cmov-converter", "false"},
    std::pair{"x86-disable-avoid-SFB", "true"},
    std::pair{"x86-machine-combiner", "false"},
};

// One of Adjoin's own.
struct Rewrite : llvm::PassInfoMixin<Rewrite> {
  explicit Rewrite(void (*function)(llvm::Function&)) : apply(function) {}

  llvm::PreservedAnalyses run(llvm::Function& function,
                              llvm::FunctionAnalysisManager& /*analyses*/) const {
    apply(function);
    return llvm::PreservedAnalyses::none();
  }

  void (*apply)(llvm::Function&);
};

constexpr std::array rewrites{
    std::pair{"inline-vector-math", &inline_vector_math},
    std::pair{"pair-reductions", &pair_reductions},
    std::pair{"bypass-masks", &bypass_masks},
    std::pair{"steady-selections", &steady_selections},
};

struct Managers {
  explicit Managers(llvm::TargetMachine& target) : builder(&target) {}

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder;
  llvm::FunctionPassManager passes;
};

void run(llvm::StringRef text, llvm::Module& module, llvm::TargetMachine& target) {
  const Fragile<Managers> managers(target);
  auto& [loops, functions, call_graph, modules, builder, passes] = *managers;
  builder.registerPipelineParsingCallback(
      [](llvm::StringRef name, llvm::FunctionPassManager& list, auto /*inner*/) {
        for (const auto& [known, rewrite] : rewrites) {
          if (name != known) continue;
          list.addPass(Rewrite(rewrite));
          return true;
        }
        return false;
      });
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);

  if (llvm::Error error = builder.parsePassPipeline(passes, text)) {
    throw ir::Error(ir::Fault::internal, llvm::toString(std::move(error)));
  }
  for (llvm::Function& function : module) {
    if (function.isDeclaration() || function.hasOptNone()) continue;
    passes.run(function, functions);
    functions.clear(function, function.getName());
  }
}

}  // namespace

void tune_llvm() {
  for (const auto& [name, value] : settings) {
    if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name)) {
      option->addOccurrence(0, name, value);
    }
  }
}

void optimise(llvm::Module& module, llvm::TargetMachine& target) { run(pipeline, module, target); }

void sanitize_threads(llvm::Module& module, llvm::TargetMachine& target) {
  for (llvm::Function& function : module) function.addFnAttr(llvm::Attribute::SanitizeThread);
  run("tsan", module, target);
}

}  // namespace adjoin::jit
