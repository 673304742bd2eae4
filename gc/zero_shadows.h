// Makes zero shadows that keep their primals' sharing and cycles, and remembers them.
//
// A new shadow starts as a copy of all but its primal's floats, so its references lead to primals.
// It is then queued, and each of those is replaced by its own shadow. The collector may run at any
// allocation, so all that is held across one is in a member, and traced.
#pragma once

#include <cstdint>
#include <vector>

#include "gc/address_map.h"
#include "gc/collector.h"
#include "gc/reach.h"

namespace adjoin::gc {

class ZeroShadows {
 public:
  enum class Purpose : std::uint8_t {
    // Any view of the same memory may be asked for later, so shadows keep their primals' strides.
    private_shadows,
    // All is known at once, so an array that shares no memory gets a dense shadow.
    one_value,
  };

  explicit ZeroShadows(Purpose purpose) : purpose_(purpose) {}

  // Says, once, which arrays may be asked for, so that those which overlap get one allocation.
  // Regions that have shadows are ignored.
  void expect(const Reach& reach);

  // Replaces a value by its shadow. The caller does not trace it meanwhile. Throws Failure.
  void replace(const Record& record, std::byte* value, Collector& collector, void* host);

  // Sets every float of every shadow that was made to zero.
  void zero_again();

  [[nodiscard]] bool empty() const { return objects_.empty() && blocks_.empty(); }
  void trace(Tracer& tracer);

 private:
  struct Object {
    void* shadow = nullptr;
    const TypeInfo* layout = nullptr;
  };
  // The shadow of a range of elements.
  struct Block {
    Reference start;
    bool dense = false;         // and otherwise each element is at its primal's offset
    const Record* record = {};  // of the elements, if they are not all floats
    std::vector<bool> filled;   // then, for each offset in steps of their alignment
  };
  using BlockEntry = AddressMap<Block>::Entry;
  struct Unfinished {
    Reference at;
    const Record* record = nullptr;
  };

  void finish(const Slot& slot);
  void* shadow_of(void* object, const TypeInfo* declared);
  void shadow_elements(const TypeInfo& layout, void* primal, void* shadow);
  void shadow_array(const TypeInfo& type);
  BlockEntry& make_block(const TypeInfo& type);
  View fill(BlockEntry& block, const View& primal, const TypeInfo& type);
  void copy(const Record& record, const std::byte* from, Reference to);

  Purpose purpose_;
  AddressMap<bool> expected_;  // whether more than one array lies there
  AddressMap<Object> objects_;
  AddressMap<Block> blocks_;

  // During `replace`.
  Collector* collector_ = nullptr;
  void* host_ = nullptr;
  Unfinished value_;
  Unfinished current_;
  std::vector<Unfinished> queue_;
  View array_;
};

}  // namespace adjoin::gc
