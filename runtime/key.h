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

  [[nodiscard]] std::string text() const;  // 32 hexadecimal digits
  auto operator<=>(const Key&) const = default;
};

Key hash(std::string_view bytes);

class KeyBuilder {
 public:
  KeyBuilder& add(std::uint64_t number);
  KeyBuilder& add(std::string_view text);  // with its length, so that two cannot run together
  KeyBuilder& add(const Key& key) { return add(key.low).add(key.high); }

  [[nodiscard]] Key key() const { return hash(bytes_); }

 private:
  std::string bytes_;
};

}  // namespace adjoin::runtime
