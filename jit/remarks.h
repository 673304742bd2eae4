// Listens to LLVM's vectoriser, and puts what it says in terms of the program.
#pragma once

#include <map>
#include <span>
#include <string>

#include "jit/compile.h"

namespace llvm {
class DiagnosticInfo;
}

namespace adjoin::jit {

class Remarks {
 public:
  void hear(const llvm::DiagnosticInfo& diagnostic);
  // Takes the operation on each line: see Lines::numbered.
  [[nodiscard]] Verdicts verdicts(std::span<const ir::Op* const> numbered) const;

 private:
  std::string obstacle_;  // the first that was named since the last verdict
  std::map<unsigned, Verdict> by_line_;
};

}  // namespace adjoin::jit
