// Finds all the memory that some values reach, and checks it and its shadows on the way.
//
// Nothing here is traced, so a Reach is valid only until the collector next runs.
#pragma once

#include <cstddef>
#include <deque>
#include <string_view>
#include <unordered_map>

#include "gc/collector.h"
#include "gc/view.h"

namespace adjoin::gc {

// An array, or one object's fields.
struct Region {
  View primal;
  View shadow;
  std::size_t argument = 0;  // the value from which it was reached
  bool is_object = false;
  bool repeated = false;  // an array that this value reaches more than once

  [[nodiscard]] bool has_shadow() const { return shadow.record != nullptr; }
};

// Throws ADJOIN_MISUSE unless the view is one that the type describes. `what` names it.
void check_array(const TypeInfo& type, const View& view, std::string_view what);

class Reach {
 public:
  enum class Depth : std::uint8_t { value_only, all };

  // Without a collector, no value may hold objects.
  Reach(const Collector* collector, Arena* arena, Depth depth = Depth::all)
      : collector_(collector), arena_(arena), depth_(depth), regions_(arena), seen_(arena) {}

  // `shadow` may be null. `name` stands for the value in errors. Throws Failure.
  void add(const Record& record, const std::byte* primal, const std::byte* shadow,
           std::size_t argument, std::string_view name);

  [[nodiscard]] const std::pmr::deque<Region>& regions() const { return regions_; }

 private:
  struct Visit {
    const void* primal;
    const void* shadow;
    const TypeInfo* type;
    std::size_t argument;

    bool operator==(const Visit&) const = default;
    std::size_t operator()(const Visit& visit) const;
  };

  void scan(const Record& record, const std::byte* primal, const std::byte* shadow, bool nested);
  void add_array(const TypeInfo& type, const std::byte* primal, const std::byte* shadow,
                 bool nested);
  void add_object(const Slot& slot, void* primal, const std::byte* shadow_slot);
  const TypeInfo* layout_of(const Slot& slot, void* object) const;
  void add_elements(Region region);
  void check_managed(const void* owner) const;
  [[noreturn]] void wrong_shadow(const std::string& how) const;

  const Collector* collector_;
  Arena* arena_;
  Depth depth_;
  std::pmr::deque<Region> regions_;
  std::pmr::unordered_map<Visit, std::size_t, Visit> seen_;
  std::size_t argument_ = 0;
  std::string_view name_;
};

}  // namespace adjoin::gc
