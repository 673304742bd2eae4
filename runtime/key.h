// Hashes of content, by which compiled code is found.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace adjoin::runtime {

struct Key {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  auto operator<=>(const Key&) const = default;
};

class KeyBuilder {
 public:
  KeyBuilder& add(std::uint64_t number);
  KeyBuilder& add(std::string_view text);  // with its length, so that two cannot run together
  KeyBuilder& add(const Key& key) { return add(key.low).add(key.high); }

  [[nodiscard]] Key key() const;

 private:
  std::string bytes_;
};

}  // namespace adjoin::runtime
