// The findings of an explanation, each at a place in the host's source.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "ad/pipeline.h"
#include "jit/compile.h"

namespace adjoin::runtime::explanation {

// What the calls of measured code recorded.
struct Counts {
  bool is_measured = false;
  std::map<std::int64_t, std::int64_t> by_slot;
  std::map<ir::LocationId, std::int64_t> allocated;
};

class Report {
 public:
  enum class Kind : std::uint8_t { tape, keeps, loop };

  explicit Report(std::vector<jit::SourcePlace> places) : places_(std::move(places)) {}

  // The innermost place that has a line, or else `otherwise`.
  [[nodiscard]] ir::LocationId known(const ir::Module& module, ir::LocationId id,
                                     ir::LocationId otherwise) const;
  [[nodiscard]] int line(ir::LocationId id) const { return places_[id].position.line; }

  // Findings that read the same become one, with the sum of their bytes.
  void add(ir::LocationId at, Kind kind, const std::string& words, std::int64_t bytes = 0);
  [[nodiscard]] std::string text(bool is_measured) const;

 private:
  struct Finding {
    ir::SourcePosition position;
    Kind kind;
    std::string words;
    std::int64_t bytes = 0;
  };

  std::vector<jit::SourcePlace> places_;
  std::vector<Finding> findings_;
  std::map<std::tuple<std::string, int, int, std::string>, std::size_t> known_;
};

void report_tape(const ad::Program& program, const Counts& counts, Report& report);
void report_loops(const ad::Program& program, const jit::Verdicts& verdicts, bool has_sweeps,
                  Report& report);

}  // namespace adjoin::runtime::explanation
