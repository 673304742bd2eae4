#include "runtime/explain/report.h"

#include <algorithm>
#include <array>

#include "gc/budget.h"

namespace adjoin::runtime::explanation {

ir::LocationId Report::known(const ir::Module& module, ir::LocationId id,
                             ir::LocationId otherwise) const {
  while (id != 0 && line(id) == 0) id = module.locations[id].inlined_at;
  return id != 0 ? id : otherwise;
}

void Report::add(ir::LocationId at, Kind kind, const std::string& words, std::int64_t bytes) {
  const ir::SourcePosition& position = places_[at].position;
  const auto [entry, is_new] =
      known_.try_emplace({position.file, position.line, position.column, words}, findings_.size());
  if (is_new) findings_.push_back({position, kind, words});
  findings_[entry->second].bytes += bytes;
}

std::string Report::text(bool is_measured) const {
  constexpr std::array labels{"tape", "keeps", "loop"};
  std::multimap<std::tuple<std::string, int, Kind>, Finding> sorted;
  for (const Finding& each : findings_) {
    sorted.emplace(std::tuple(each.position.file, each.position.line, each.kind), each);
  }
  std::string text;
  std::int64_t taped = 0;
  std::int64_t kept = 0;
  for (const auto& [key, finding] : sorted) {
    const auto& [position, kind, words, bytes] = finding;
    text += (position.file.empty() ? "<unknown>" : position.file) + ":" +
            std::to_string(position.line) + ":" + std::to_string(position.column) + ": " +
            labels.at(static_cast<std::size_t>(kind)) + ": " + words;
    text += is_measured && kind != Kind::loop ? ": " + gc::bytes_text(bytes) + " in all\n" : "\n";
    (kind == Kind::keeps ? kept : taped) += bytes;
  }
  if (std::ranges::count(findings_, Kind::tape, &Finding::kind) == 0) {
    return text + "Nothing goes on the tape.\n";
  }
  if (!is_measured) return text;
  return text + "In all, " + gc::bytes_text(taped) + " went on the tape" +
         (kept > 0 ? ", which kept " + gc::bytes_text(kept) + " more alive.\n" : ".\n");
}

}  // namespace adjoin::runtime::explanation
