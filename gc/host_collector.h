// The host's collector, reached through its hooks.
#pragma once

#include "abi/adjoin.h"
#include "gc/collector.h"

namespace adjoin::gc {

class HostCollector final : public Collector {
 public:
  // `data` is the session's.
  HostCollector(const adjoin_hooks& hooks, void* data, TypeTable& types)
      : hooks_(hooks), data_(data), types_(&types) {}

  Reference allocate(void* host, const TypeInfo& type, std::span<const std::int64_t> shape,
                     Fill fill) override;
  void write_barrier(void* host, void* parent, void* child) const override;
  void add_roots(Roots& roots) override { hooks_.root(data_, &roots); }
  void remove_roots(Roots& roots) override { hooks_.unroot(data_, &roots); }
  [[nodiscard]] bool manages(const void* /*owner*/) const override { return true; }
  [[nodiscard]] bool same_type(const void* object, const void* other) const override {
    return hooks_.type_of(object) == hooks_.type_of(other);
  }
  [[nodiscard]] const TypeInfo* layout_of(const void* object) const override;
  void assume_no_floats(const void* object) const override;
  [[nodiscard]] std::span<std::byte> elements_of(void* /*owner*/) const override { return {}; }

 private:
  adjoin_hooks hooks_;
  void* data_;
  TypeTable* types_;
};

}  // namespace adjoin::gc
