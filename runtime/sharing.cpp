// Sorts all primals and shadows by address, and looks closely only at those whose ranges meet.
#include "runtime/sharing.h"

#include <algorithm>

#include "gc/failure.h"
#include "gc/overlap.h"

namespace adjoin::runtime {
namespace {

[[noreturn]] void refuse_write(const Watch::Reason& reason) {
  const bool alone = reason.first == reason.second;
  const std::string who = alone ? *reason.first + " reaches twice"
                                : *reason.first + " and " + *reason.second + " share";
  throw gc::Failure(
      ADJOIN_OVERLAP,
      reason.both_have_shadows
          ? "this writes memory, or memory whose shadow, " + who +
                ", but the shadows do not overlap as the primals do: give them shadows that share "
                "memory in the same way, or pass a copy"
          : "this writes memory that " + who +
                ", and only one of them is differentiated: pass a copy, or differentiate both "
                "with one shadow");
}

class Survey {
 public:
  Survey(const std::vector<bool>& writes, std::span<const std::string> names, Watch& watch)
      : writes_(writes), names_(names), watch_(watch) {}

  ad::Sharing run(const gc::Reach& reach, gc::Arena* arena) {
    std::pmr::vector<Extent> extents(arena);
    extents.reserve(2 * reach.regions().size());
    for (const gc::Region& region : reach.regions()) {
      look_at(region);
      extents.push_back({region.primal.range(), &region, false});
      if (region.has_shadow()) extents.push_back({region.shadow.range(), &region, true});
    }
    std::ranges::sort(extents, {}, [](const Extent& extent) { return extent.range.low; });
    for (auto a = extents.begin(); a != extents.end(); ++a) {
      for (auto b = a + 1; b != extents.end() && b->range.low < a->range.high; ++b) compare(*a, *b);
    }
    if (!watch_.empty()) return ad::Sharing::watched;
    return shared_ ? ad::Sharing::possible : ad::Sharing::none;
  }

 private:
  struct Extent {
    gc::Range range;
    const gc::Region* region;
    bool is_shadow;

    [[nodiscard]] const gc::View& view() const {
      return is_shadow ? region->shadow : region->primal;
    }
  };

  [[nodiscard]] bool is_written(const gc::Region& region) const { return writes_[region.argument]; }

  [[nodiscard]] Watch::Reason reason(const gc::Region& a, const gc::Region& b) const {
    const auto [first, second] = std::minmax(a.argument, b.argument);
    return {&names_[first], &names_[second], a.has_shadow() && b.has_shadow()};
  }

  void look_at(const gc::Region& region) {
    if (region.has_shadow() && gc::overlaps_itself(region.shadow)) {
      throw gc::Failure(ADJOIN_OVERLAP,
                        "the shadow of " + names_[region.argument] +
                            " overlaps itself: give each element a place of its own");
    }
    shared_ |= region.repeated && (is_written(region) || region.has_shadow());
    if (is_written(region) && gc::overlaps_itself(region.primal)) {
      shared_ = true;
      if (region.has_shadow()) watch_.add(region, region.primal, reason(region, region));
    }
  }

  void compare(const Extent& one, const Extent& other) {
    const gc::Region& a = *one.region;
    const gc::Region& b = *other.region;
    const bool written = is_written(a) || is_written(b);
    if (!written && !one.is_shadow && !other.is_shadow) return;
    if (!gc::overlap(one.view(), other.view())) return;
    if (one.is_shadow != other.is_shadow) {
      throw gc::Failure(ADJOIN_OVERLAP,
                        "the shadow of " + names_[(one.is_shadow ? a : b).argument] + " overlaps " +
                            names_[(one.is_shadow ? b : a).argument] +
                            ": a shadow needs memory of its own");
    }
    shared_ = true;
    if (!written || (!a.has_shadow() && !b.has_shadow())) return;
    if (a.has_shadow() && b.has_shadow() &&
        gc::alias_alike(a.primal, a.shadow, b.primal, b.shadow)) {
      return;
    }
    // Where it is the shadows that overlap, writing either primal would disturb the other's.
    watch_.add(a, one.is_shadow ? a.primal : b.primal, reason(a, b));
    if (one.is_shadow || a.is_object != b.is_object) {
      watch_.add(b, one.is_shadow ? b.primal : a.primal, reason(a, b));
    }
  }

  const std::vector<bool>& writes_;
  std::span<const std::string> names_;
  Watch& watch_;
  bool shared_ = false;
};

}  // namespace

void Watch::add(const gc::Region& region, const gc::View& other, Reason reason) {
  if (!region.is_object) {
    arrays_.push_back({region.primal, other, reason});
  } else if (objects_.find(region.primal.at.data) == nullptr) {
    objects_.add(region.primal.at, 1, reason);
  }
}

void Watch::check(std::byte* address, std::int64_t bytes) {
  if (const auto* object = objects_.find(address)) refuse_write(object->value);
  const gc::Record record{.size = bytes};
  const gc::View written{{nullptr, address}, &record, {}};
  for (const Intersection& array : arrays_) {
    if (gc::overlap(array.one, written) && gc::overlap(array.other, written)) {
      refuse_write(array.reason);
    }
  }
}

void Watch::refuse() {
  refuse_write(arrays_.empty() ? objects_.entries().front().value : arrays_.front().reason);
}

void Watch::trace(gc::Tracer& tracer) {
  objects_.trace_keys(tracer);
  for (Intersection& array : arrays_) {
    tracer.trace(array.one.at);
    tracer.trace(array.other.at);
  }
}

void Lanes::add(const gc::Reach& reach, std::size_t lane, const std::vector<bool>& writes,
                bool pulls_back) {
  for (const gc::Region& region : reach.regions()) {
    if (!region.has_shadow()) continue;
    shadows_.push_back({region.shadow.range(), region.shadow, region.argument, lane,
                        pulls_back || writes[region.argument]});
  }
}

void Lanes::check_apart(std::span<const std::string> names) {
  std::ranges::sort(shadows_, {}, [](const Shadow& shadow) { return shadow.range.low; });
  for (auto a = shadows_.begin(); a != shadows_.end(); ++a) {
    for (auto b = a + 1; b != shadows_.end() && b->range.low < a->range.high; ++b) {
      if (a->lane == b->lane || (!a->is_written && !b->is_written)) continue;
      if (!gc::overlap(a->view, b->view)) continue;
      throw gc::Failure(ADJOIN_OVERLAP, "shadow " + std::to_string(a->lane) + " of " +
                                            names[a->argument] + " overlaps shadow " +
                                            std::to_string(b->lane) + " of " + names[b->argument] +
                                            ": each lane of a batch needs memory of its own");
    }
  }
}

ad::Sharing find_sharing(const gc::Reach& reach, const std::vector<bool>& writes,
                         std::span<const std::string> names, Watch& watch, gc::Arena* arena) {
  return Survey(writes, names, watch).run(reach, arena);
}

}  // namespace adjoin::runtime
