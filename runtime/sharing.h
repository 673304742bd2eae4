// Decides, from the memory that one call's arguments reach, which variant of the code may run.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ad/pipeline.h"
#include "gc/address_map.h"
#include "gc/reach.h"

namespace adjoin::runtime {

// Memory that has a derivative only for as long as nothing writes it.
class Watch {
 public:
  // Why it must not be written.
  struct Reason {
    const std::string* first = nullptr;  // the names of the two arguments that reach it
    const std::string* second = nullptr;
    bool both_have_shadows = false;
  };

  // Watches what `region` shares with `other`.
  void add(const gc::Region& region, const gc::View& other, Reason reason);
  // Throws ADJOIN_OVERLAP if these bytes are watched. An object is its first byte.
  void check(std::byte* address, std::int64_t bytes);
  // Throws it at once, for code that cannot watch its writes. Something must be watched.
  [[noreturn]] void refuse();

  [[nodiscard]] bool empty() const { return objects_.empty() && arrays_.empty(); }
  void trace(gc::Tracer& tracer);

 private:
  struct Intersection {
    gc::View one;
    gc::View other;
    Reason reason;
  };

  gc::AddressMap<Reason> objects_;
  std::vector<Intersection> arrays_;
};

// `writes` and `names` are by argument. Fills `watch` if the answer is `watched`. Throws
// ADJOIN_OVERLAP for a shadow that overlaps a primal or itself.
ad::Sharing find_sharing(const gc::Reach& reach, const std::vector<bool>& writes,
                         std::span<const std::string> names, Watch& watch, gc::Arena* arena);

// The shadows of a batch, where one that is written must share nothing with another lane's.
class Lanes {
 public:
  explicit Lanes(gc::Arena* arena) : shadows_(arena) {}

  void add(const gc::Reach& reach, std::size_t lane, const std::vector<bool>& writes,
           bool pulls_back);
  // Throws ADJOIN_OVERLAP.
  void check_apart(std::span<const std::string> names);

 private:
  struct Shadow {
    gc::Range range;
    gc::View view;
    std::size_t argument;
    std::size_t lane;
    bool is_written;
  };

  std::pmr::vector<Shadow> shadows_;
};

}  // namespace adjoin::runtime
