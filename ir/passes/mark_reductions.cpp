#include "ir/analysis/uses.h"
#include "ir/passes/vectorise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {

void mark_reductions(Function& fn) {
  const auto uses = find_uses(fn, Doomed::counted);
  walk(fn.body, [&](const Op& loop) {
    if (!is_innermost_for(loop)) return;
    for (std::size_t k = 0; k < loop.results.size(); ++k) {
      const std::optional<RunningSum> sum = carried_sum(uses, loop, k);
      if (!sum) continue;
      for (Op* addition : sum->additions) addition->flags.add(Flag::reassoc);
    }
  });
}

}  // namespace adjoin::ir
