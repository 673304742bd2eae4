#include "ir/segment.h"

namespace adjoin::ir {

std::set<std::string> find_segments(const Module& module) {
  std::set<std::string> names;
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      if (is_checkpointed_call(op)) names.insert(op.symbol);
    });
  }
  return names;
}

void keep_state_alike(const Function& segment, std::vector<std::size_t>& parameters,
                      std::vector<std::size_t>& results) {
  const std::size_t tapes = segment.body.arguments.size() - segment.body.yields.size();
  std::set<std::size_t> either(results.begin(), results.end());
  for (const std::size_t k : parameters) either.insert(k - tapes);
  results.assign(either.begin(), either.end());
  parameters = results;
  for (std::size_t& k : parameters) k += tapes;
}

}  // namespace adjoin::ir
