#include "ir/analysis/linear.h"

#include <algorithm>

namespace adjoin::ir {
namespace {

// A form that is larger than this becomes an atom, which bounds the work and the magnitudes.
constexpr std::size_t max_terms = 8;
constexpr Wide max_coefficient = Wide{1} << 24;

bool is_small(const Linear& form) {
  return form.terms.size() <= max_terms && std::ranges::all_of(form.terms, [](const auto& term) {
           return term.second <= max_coefficient && term.second >= -max_coefficient;
         });
}

Wide floor_divide(Wide a, Wide positive) { return (a / positive) - (a % positive < 0 ? 1 : 0); }

}  // namespace

Interval Interval::of(const Type& integer) {
  if (integer.is(TypeKind::boolean)) return {0, 1};
  const Wide half = Wide{1} << (integer.bits() - 1);
  return {-half, half - 1};
}

Linear Linear::atom(Value* value) {
  Linear form;
  form.terms.emplace_back(value, 1);
  return form;
}

Wide Linear::coefficient(const Value* atom) const {
  const auto found = std::ranges::find(terms, atom, &Term::first);
  return found == terms.end() ? 0 : found->second;
}

Linear Linear::plus(const Linear& other, Wide times) const {
  Linear sum = *this;
  sum.constant += times * other.constant;
  for (const auto& [atom, factor] : other.terms) {
    auto place = std::ranges::lower_bound(sum.terms, atom->id, {},
                                          [](const Term& term) { return term.first->id; });
    if (place == sum.terms.end() || place->first != atom)
      place = sum.terms.insert(place, {atom, 0});
    place->second += times * factor;
    if (place->second == 0) sum.terms.erase(place);
  }
  return sum;
}

Linear Linear::with(Value* atom, const Linear& form) const {
  return plus(form - Linear::atom(atom), coefficient(atom));
}

Value* Linear::emit(Builder& b) const {
  Value* sum = b.integer(0);
  for (const auto& [atom, factor] : terms) {
    sum = factor == -1 ? b.sub(sum, atom)
                       : b.add(sum, b.mul(atom, b.integer(static_cast<std::int64_t>(factor))));
  }
  return b.add(sum, b.integer(static_cast<std::int64_t>(constant)));
}

LinearForms::LinearForms(const Function& fn) {
  walk(fn.body, [&](const Op& op) { add(op); });
}

Linear LinearForms::form(Value* value) const {
  if (value->is_constant()) return Linear(value->integer);
  const std::optional<Linear>& known = forms_[value];
  return known ? *known : Linear::atom(value);
}

Interval LinearForms::interval(const Value* value) const {
  if (value->is_constant()) return {value->integer, value->integer};
  return intervals_[value].value_or(Interval::of(value->type));
}

Interval LinearForms::interval(const Linear& form) const {
  Interval sum{form.constant, form.constant};
  for (const auto& [atom, factor] : form.terms) {
    const Interval own = interval(atom);
    sum.least += factor * (factor > 0 ? own.least : own.most);
    sum.most += factor * (factor > 0 ? own.most : own.least);
  }
  return sum;
}

std::optional<Linear> LinearForms::combine(Opcode code, Value* a, Value* b) const {
  const Linear x = form(a);
  const Linear y = form(b);
  std::optional<Linear> result;
  if (code != Opcode::mul) {
    result = x.plus(y, code == Opcode::add ? 1 : -1);
  } else if (x.is_constant() || y.is_constant()) {
    const Wide times = (x.is_constant() ? x : y).constant;
    if (times > max_coefficient || times < -max_coefficient) return std::nullopt;
    result = Linear().plus(x.is_constant() ? y : x, times);
  }
  return result && is_small(*result) ? result : std::nullopt;
}

Interval LinearForms::combined_interval(Opcode code, Value* a, Value* b) const {
  const Interval x = interval(a);
  const Interval y = interval(b);
  if (code == Opcode::add) return {x.least + y.least, x.most + y.most};
  if (code == Opcode::sub) return {x.least - y.most, x.most - y.least};
  const auto [least, most] =
      std::minmax({x.least * y.least, x.least * y.most, x.most * y.least, x.most * y.most});
  // No integer lies strictly between two neighbours, so i * (i - 1) is never negative.
  const Linear gap = form(a) - form(b);
  const bool are_neighbours = gap.is_constant() && gap.constant >= -1 && gap.constant <= 1;
  return {are_neighbours ? std::max<Wide>(least, 0) : least, most};
}

std::optional<Interval> LinearForms::interval_of(const Op& op) const {
  if (op.is(Opcode::dim)) return Interval{0, max_size};
  if (op.operands.empty() || !op.operands.back()->type.is_scalar() ||
      op.operands.back()->type.is_float()) {
    return std::nullopt;
  }
  const Interval y = interval(op.operands.back());
  if (op.is(Opcode::convert)) {
    const Wide end = Wide{1} << op.operands[0]->type.bits();
    return op.has(Flag::unsigned_) ? Interval{0, end - 1} : y;
  }
  if (op.effect() != Effect::none || op.operands.size() < 2 || op.has(Flag::unsigned_)) return {};
  const Interval x = interval(op.operands.end()[-2]);
  switch (op.code) {
    case Opcode::min:
      return Interval{std::min(x.least, y.least), std::min(x.most, y.most)};
    case Opcode::max:
      return Interval{std::max(x.least, y.least), std::max(x.most, y.most)};
    case Opcode::select:
      return Interval{std::min(x.least, y.least), std::max(x.most, y.most)};
    case Opcode::floordiv:
      if (y.least < 0) return std::nullopt;
      if (y.least == y.most && y.least > 0) {
        return Interval{floor_divide(x.least, y.least), floor_divide(x.most, y.least)};
      }
      return Interval{std::min<Wide>(x.least, 0), std::max<Wide>(x.most, 0)};
    case Opcode::floormod:
      if (y.least < 0) return std::nullopt;
      return Interval{0, std::max<Wide>(y.most - 1, 0)};
    case Opcode::and_:
      if (y.least < 0) return std::nullopt;
      return Interval{0, y.most};
    default:
      return std::nullopt;
  }
}

void LinearForms::add(const Op& op) {
  if (op.is(Opcode::for_)) {
    const Wide least = interval(op.low()).least;
    intervals_[op.index()] = {least, std::max(least, interval(op.high()).most - 1)};
    return;
  }
  if (op.results.size() != 1 || !op.result()->type.is(TypeKind::i64)) return;
  const Interval all = Interval::of(TypeKind::i64);
  if (op.code > Opcode::mul) {
    const std::optional<Interval> range = interval_of(op);
    if (range && range->is_within(all)) intervals_[op.result()] = range;
    return;
  }
  const Interval range = combined_interval(op.code, op.operands[0], op.operands[1]);
  if (!range.is_within(all) && !op.has(Flag::exact)) return;
  intervals_[op.result()] = {std::clamp(range.least, all.least, all.most),
                             std::clamp(range.most, all.least, all.most)};
  forms_[op.result()] = combine(op.code, op.operands[0], op.operands[1]);
}

}  // namespace adjoin::ir
