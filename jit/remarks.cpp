// For each loop, the vectoriser names any obstacles and then gives its verdict.
#include "jit/remarks.h"

#include <llvm/IR/DiagnosticInfo.h>

#include <array>
#include <unordered_set>
#include <utility>

namespace adjoin::jit {
namespace {

constexpr const char* carries_a_value = "each iteration needs a value from the one before";
constexpr const char* may_meet = "an iteration may use memory that another one writes";

// By the names of LLVM's remarks.
constexpr std::array obstacle_words{
    std::pair{"NonReductionValueUsedOutsideLoop", carries_a_value},
    std::pair{"NoInductionVariable", carries_a_value},
    std::pair{"UnsafeDep", may_meet},
    std::pair{"UnsafeMemDep", may_meet},
    std::pair{"CantCheckMemDepsAtRunTime", may_meet},
    std::pair{"CantReorderMemOps", "too many of its arrays would have to be tested for overlap"},
    std::pair{"CantIdentifyArrayBounds", "iterations may meet in memory, at a computed index"},
    std::pair{"CantVectorizeStoreToLoopInvariantAddress", "each iteration writes the same element"},
    std::pair{"CantReorderFPOps", "its sum of floats has to stay in order"},
    std::pair{"CantVectorizeLibcall", "it calls a function that has no vector form"},
    std::pair{"NoCFGForSelect", "it has a branch that cannot be run under a mask"},
    std::pair{"VectorizationNotBeneficial", "LLVM reckons that vector code would be slower"},
};

std::string obstacle_in(const llvm::DiagnosticInfoOptimizationBase& remark) {
  for (const auto& [name, words] : obstacle_words) {
    if (remark.getRemarkName() == name) return words;
  }
  const std::string message = remark.getMsg();
  llvm::StringRef text = llvm::StringRef(message).split('\n').first;
  text.consume_front("loop not vectorized: ");
  return "LLVM says \"" + text.str() + "\"";
}

}  // namespace

void Remarks::hear(const llvm::DiagnosticInfo& diagnostic) {
  const auto* remark = llvm::dyn_cast<llvm::DiagnosticInfoOptimizationBase>(&diagnostic);
  if (remark == nullptr || remark->getPassName() != "loop-vectorize") return;
  const llvm::StringRef name = remark->getRemarkName();
  if (name.starts_with("Interleaving")) return;
  const bool is_verdict = remark->isPassed() || remark->isMissed();
  if (obstacle_.empty() && !remark->isPassed() && name != "MissedDetails") {
    obstacle_ = obstacle_in(*remark);
  }
  if (!is_verdict) return;
  Verdict verdict{.obstacle = std::exchange(obstacle_, {})};
  for (const auto& argument : remark->getArgs()) {
    if (name == "Vectorized" && argument.Key == "VectorizationFactor") {
      verdict = {.lanes = std::stoi(argument.Val)};
    }
  }
  // LLVM may have copied the loop, for each side of a test that does not change in it.
  const auto [entry, is_new] = by_line_.emplace(remark->getLocation().getLine(), verdict);
  if (!is_new && verdict.lanes > entry->second.lanes) entry->second = verdict;
}

// Where a loop was lowered twice, the second copy only runs what the first left over.
Verdicts Remarks::verdicts(std::span<const ir::Op* const> numbered) const {
  Verdicts found;
  std::unordered_set<const ir::Op*> seen;
  for (unsigned line = 0; const ir::Op* op : numbered) {
    const auto verdict = by_line_.find(++line);
    if (seen.insert(op).second && verdict != by_line_.end()) found.emplace(op, verdict->second);
  }
  return found;
}

}  // namespace adjoin::jit
