// Count one view's indices up from its lowest byte, and the other's down from its highest. They
// meet if some choice of indices, times the strides, adds up to the distance between those bytes,
// less what the widths of the two elements can make up.
#include "gc/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <unordered_map>

#include "gc/memory.h"

namespace adjoin::gc {
namespace {

constexpr std::int64_t search_budget = std::int64_t{1} << 24;

class Search {
 public:
  Search(const View& a, const View& b) : slack_(a.record->size + b.record->size - 2) {
    for (const View* view : {&a, &b}) {
      for (const Axis& axis : view->axes) add(axis);
    }
    std::ranges::sort(terms_, std::greater(), &Term::stride);
    std::int64_t reach = 0;
    std::int64_t divisor = 0;
    for (std::size_t k = terms_.size(); k > 0; --k) {
      Term& term = terms_[k - 1];
      term.reach_of_rest = reach;
      reach += term.stride * term.most;
      term.divisor = divisor = std::gcd(divisor, term.stride);
    }
  }

  // Whether the terms from `k` on can sum to between `distance - slack_` and `distance`.
  bool covers(std::size_t k, std::int64_t distance) {
    if (k == terms_.size()) return distance <= slack_;
    const Term& term = terms_[k];
    if (distance % term.divisor > slack_) return false;
    for (std::int64_t i = std::min(term.most, distance / term.stride); i >= 0; --i) {
      const std::int64_t rest = distance - (i * term.stride);
      if (rest > term.reach_of_rest + slack_) break;
      if (--budget_ < 0 || covers(k + 1, rest)) return true;
    }
    return false;
  }

 private:
  struct Term {
    std::int64_t stride = 0;
    std::int64_t most = 0;
    std::int64_t reach_of_rest = 0;
    std::int64_t divisor = 0;  // of this stride and the rest
  };

  void add(const Axis& axis) {
    if (axis.size == 1 || axis.stride == 0) return;
    const std::int64_t stride = std::abs(axis.stride);
    const auto same = std::ranges::find(terms_, stride, &Term::stride);
    (same != terms_.end() ? *same : terms_.emplace_back(Term{stride})).most += axis.size - 1;
  }

  std::vector<Term> terms_;
  std::int64_t slack_;
  std::int64_t budget_ = search_budget;
};

// Whether each axis steps over all that the axes with smaller strides span.
bool is_nested(const View& view) {
  for (const Axis& axis : view.axes) {
    if (axis.size == 1) continue;
    std::int64_t inner = view.record->size;
    for (const Axis& other : view.axes) {
      if (&other != &axis && other.size > 1 && std::abs(other.stride) <= std::abs(axis.stride)) {
        inner += (other.size - 1) * std::abs(other.stride);
      }
    }
    if (std::abs(axis.stride) < inner) return false;
  }
  return true;
}

bool is_same_view(const View& a, const View& b) {
  return a.at.data == b.at.data && same_strides(a.axes, b.axes);
}

// Whether each element of `b` that is also one of `a` has the same partner by either way.
bool partners_agree(const View& a, const View& a_partner, const View& b, const View& b_partner) {
  std::unordered_map<const std::byte*, const std::byte*> partners;
  for_each_pair(a.axes, a_partner.axes, [&](std::int64_t own, std::int64_t other) {
    partners.emplace(a.at.data + own, a_partner.at.data + other);
  });
  bool agree = true;
  for_each_pair(b.axes, b_partner.axes, [&](std::int64_t own, std::int64_t other) {
    const auto found = partners.find(b.at.data + own);
    agree &= found == partners.end() || found->second == b_partner.at.data + other;
  });
  return agree;
}

}  // namespace

bool overlap(const View& a, const View& b) {
  if (a.is_empty() || b.is_empty()) return false;
  const Range of_a = a.range();
  const Range of_b = b.range();
  if (of_a.high <= of_b.low || of_b.high <= of_a.low) return false;
  if (a.at.data == b.at.data) return true;
  return Search(a, b).covers(0, of_b.high - 1 - of_a.low);
}

bool overlaps_itself(const View& view) {
  if (view.is_empty() || is_nested(view)) return false;
  // Two elements first differ on some axis. Only the difference matters, so one is at index 0.
  View first = view;
  for (std::size_t k = 0; k < view.axes.size(); ++k) {
    View rest = first;
    first.axes[k].size = 1;
    rest.axes[k].size -= 1;
    rest.at.data += rest.axes[k].stride;
    if (overlap(first, rest)) return true;
  }
  return false;
}

bool alias_alike(const View& a, const View& a_shadow, const View& b, const View& b_shadow) {
  if (is_same_view(a, b)) return is_same_view(a_shadow, b_shadow);
  const std::intptr_t distance = address_of(b.at.data) - address_of(a.at.data);
  if (same_strides(a.axes, a_shadow.axes) && same_strides(b.axes, b_shadow.axes)) {
    return address_of(b_shadow.at.data) - address_of(a_shadow.at.data) == distance;
  }
  // Elements are matched by address, which would miss those that overlap only in part.
  if (a.record->size != a.record->alignment || b.record->size != a.record->size ||
      b.record->alignment != a.record->alignment) {
    return false;
  }
  return partners_agree(a, a_shadow, b, b_shadow) && partners_agree(a_shadow, a, b_shadow, b);
}

}  // namespace adjoin::gc
