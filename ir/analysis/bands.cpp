#include "ir/analysis/bands.h"

#include <algorithm>

namespace adjoin::ir {
namespace {

constexpr std::size_t max_accesses = 128;
constexpr int max_substitutions = 12;
constexpr Wide max_band_coefficient = 256;  // so that as many substitutions stay within 128 bits

const Op* loop_of_index(const Value* atom) {
  const Op* op = atom->op;
  return op != nullptr && op->is(Opcode::for_) && atom == op->index() ? op : nullptr;
}

}  // namespace

Bands::Bands(Function& chunk) : nesting(chunk), forms(chunk), parameters_(chunk.body.arguments) {
  if (parameters_.front()->type.is(TypeKind::tape)) parameters_ = parameters_.subspan(1);
}

bool Bands::is_captured(const Value* value) const {
  if (const Op* size = value->defined_by(Opcode::dim)) value = size->operands.front();
  return std::ranges::count(parameters_.subspan(chunk::captures), value) != 0;
}

bool Bands::is_own_loop(const Op& loop) const {
  return loop.is(Opcode::for_) && loop.low() == parameters_[chunk::low] &&
         loop.high() == parameters_[chunk::high];
}

bool Bands::is_own_index(const Value* atom) const {
  const Op* loop = loop_of_index(atom);
  return loop != nullptr && is_own_loop(*loop);
}

std::optional<Linear> Bands::extreme(Linear form, bool greatest) const {
  for (int step = 0; step < max_substitutions; ++step) {
    const auto varying = std::ranges::find_if(form.terms, [&](const Linear::Term& term) {
      return !is_captured(term.first) && !is_own_index(term.first);
    });
    if (varying == form.terms.end()) return form;
    const auto [atom, factor] = *varying;
    const Op* loop = loop_of_index(atom);
    if (loop == nullptr || factor > max_band_coefficient || factor < -max_band_coefficient) break;
    const bool takes_last = (factor > 0) == greatest;
    form = form.with(atom, takes_last ? forms.form(loop->high()) - 1 : forms.form(loop->low()));
  }
  return std::nullopt;
}

std::optional<Range> Bands::range_of(const Linear& form) const {
  const std::optional<Linear> first = extreme(form, false);
  const std::optional<Linear> last = extreme(form, true);
  return first && last ? std::optional(Range{*first, *last}) : std::nullopt;
}

std::optional<Wide> Bands::extract_index(Range& range) const {
  const auto extract = [&](Linear& form) {
    Wide sum = 0;
    std::erase_if(form.terms, [&](const Linear::Term& term) {
      if (is_own_index(term.first)) sum += term.second;
      return is_own_index(term.first);
    });
    return sum;
  };
  const Wide coefficient = extract(range.first);
  return extract(range.last) == coefficient ? std::optional(coefficient) : std::nullopt;
}

std::optional<Band> Bands::band_of(Value* index) const {
  Linear form = forms.form(index);
  Band band;
  for (const auto& [atom, factor] : form.terms) {
    const Op* product = atom->defined_by(Opcode::mul);
    if (product == nullptr || factor != 1 || !product->has(Flag::exact)) continue;
    const std::size_t stride = is_captured(product->operands[0]) ? 0 : 1;
    std::optional<Range> rows = range_of(forms.form(product->operands[1 - stride]));
    if (!is_captured(product->operands[stride]) || !rows || extract_index(*rows) != 1) continue;
    band.stride = Linear::atom(product->operands[stride]);
    band.rows = *rows;
    form = form.with(atom, Linear());
    break;
  }
  std::optional<Range> columns = range_of(form);
  const std::optional<Wide> step = columns ? extract_index(*columns) : std::nullopt;
  if (!columns || !step || (*step == 0) == band.stride.is_constant()) return std::nullopt;
  band.stride = band.stride + *step;
  band.columns = *columns;
  return band;
}

std::vector<Band> Bands::find(std::span<const Op* const> accesses) const {
  const auto is_fixed = [&](const Op* access) { return is_captured(access->operands.front()); };
  if (accesses.size() > max_accesses || !std::ranges::all_of(accesses, is_fixed)) return {};
  std::vector<Band> best;
  for (std::size_t axis = 0; axis < accesses.front()->indices().size(); ++axis) {
    std::vector<Band> bands;
    for (const Op* access : accesses) {
      Value* index = access->indices()[axis];
      const std::optional<Band> band = band_of(index);
      if (!band || (!bands.empty() && band->stride != bands.front().stride)) break;
      bands.push_back(*band);
    }
    if (bands.size() < accesses.size()) continue;
    if (are_apart(bands)) return bands;
    if (best.empty()) best = std::move(bands);
  }
  return best;
}

bool are_apart(std::span<const Band> bands) {
  for (const Band& a : bands) {
    const bool is_negative = a.stride.is_constant() && a.stride.constant < 0;
    const Linear width = is_negative ? Linear() - a.stride : a.stride;
    for (const Band& b : bands) {
      const Linear room = width - (a.columns.last - b.columns.first);
      if (a.rows.last != b.rows.first || !room.is_constant() || room.constant <= 0) return false;
    }
  }
  return !bands.empty();
}

}  // namespace adjoin::ir
