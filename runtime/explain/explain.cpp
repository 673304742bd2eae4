// The code that runs has no record of its compiler's decisions, so the method is compiled again,
// which gives the same program. The counts of measured code are matched to it by slot.
#include "runtime/explain/explain.h"

#include "runtime/explain/report.h"

namespace adjoin::runtime {
namespace {

// Of the variant that recorded the most, which is then the one that is explained.
explanation::Counts take_counts(const Thunk& thunk, ad::Sharing& sharing) {
  explanation::Counts best{.is_measured = thunk.signature().measures_tape};
  std::int64_t most = 0;
  for (const ad::Sharing each : {ad::Sharing::none, ad::Sharing::possible, ad::Sharing::watched}) {
    const Code* code = thunk.variant_if_needed(each);
    if (code == nullptr) continue;
    explanation::Counts counts{.is_measured = true};
    std::int64_t total = 0;
    for (const jit::Site& site : code->sites) {
      const std::int64_t bytes = site.recorded.exchange(0);
      if (bytes == 0) continue;
      total += bytes;
      if (ir::effect_of(site.info->opcode) == ir::Effect::allocates) {
        counts.allocated[site.info->location] += bytes;
      } else {
        counts.by_slot[static_cast<std::int64_t>(site.info->arity)] += bytes;
      }
    }
    if (total <= most) continue;
    most = total;
    best = std::move(counts);
    sharing = each;
  }
  return best;
}

}  // namespace

std::string explain_thunk(const Thunk& thunk) {
  const Method& method = *thunk.method;
  Request request{thunk.signature()};
  const explanation::Counts counts = take_counts(thunk, request.sharing);
  request.signature.measures_tape = false;  // Counting would keep loops from vectorising.
  const ad::Program program = prepare(method, request);
  const jit::Verdicts verdicts = method.positions->relocating(
      [&] { return jit::find_verdicts(program, jit_options(method, request)); });
  explanation::Report report(source_places(method, program));
  report_tape(program, counts, report);
  report_loops(program, verdicts, request.signature.mode >= ad::Mode::reverse, report);
  return report.text(counts.is_measured);
}

}  // namespace adjoin::runtime
