// XXH3-128: wide enough that equal keys are taken to mean equal content.
#include "runtime/key.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace adjoin::runtime {

std::string Key::text() const {
  std::string digits;
  for (const std::uint64_t half : {high, low}) {
    for (int shift = 60; shift >= 0; shift -= 4) digits += "0123456789abcdef"[(half >> shift) & 15];
  }
  return digits;
}

Key hash(std::string_view bytes) {
  const XXH128_hash_t hashed = XXH3_128bits(bytes.data(), bytes.size());
  return {hashed.low64, hashed.high64};
}

KeyBuilder& KeyBuilder::add(std::uint64_t number) {
  bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
  return *this;
}

KeyBuilder& KeyBuilder::add(std::string_view text) {
  add(text.size());
  bytes_ += text;
  return *this;
}

}  // namespace adjoin::runtime
