// Which elements each iteration of a chunk's loop can touch, and so which iterations can meet.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/analysis/linear.h"
#include "ir/analysis/nesting.h"

namespace adjoin::ir {

struct Range {
  Linear first;
  Linear last;
};

// Iteration i touches, along one axis, only (i + r) * stride + c, for r in `rows` and c in
// `columns`. All three are forms in what the function captures.
struct Band {
  Linear stride;
  Range rows;
  Range columns;
};

// A snapshot of the function of a `parallel` operation.
class Bands {
 public:
  explicit Bands(Function& chunk);

  // A band for each of these aligned accesses, on one axis and with one stride; or nothing. Those
  // that keep all iterations apart are preferred.
  [[nodiscard]] std::vector<Band> find(std::span<const Op* const> accesses) const;

  // The values that an i64 can take, in terms of the captures and of the chunk's own index.
  [[nodiscard]] std::optional<Range> range_of(const Linear& form) const;

  [[nodiscard]] bool is_captured(const Value* value) const;
  [[nodiscard]] bool is_own_loop(const Op& loop) const;
  [[nodiscard]] Value* chunk_number() const { return parameters_[chunk::number]; }

  const Nesting nesting;
  const LinearForms forms;

 private:
  [[nodiscard]] bool is_own_index(const Value* atom) const;
  [[nodiscard]] std::optional<Linear> extreme(Linear form, bool greatest) const;
  [[nodiscard]] std::optional<Band> band_of(Value* index) const;
  // Takes the chunk's own index out of a range, and gives its coefficient.
  std::optional<Wide> extract_index(Range& range) const;

  std::span<Value* const> parameters_;  // after any tape
};

// Whether no two iterations can meet in these bands, whatever is captured.
bool are_apart(std::span<const Band> bands);

}  // namespace adjoin::ir
