// XXH3-128: wide enough that equal keys are taken to mean equal content.
#include "runtime/key.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace adjoin::runtime {

KeyBuilder& KeyBuilder::add(std::uint64_t number) {
  bytes_.append(reinterpret_cast<const char*>(&number), sizeof number);
  return *this;
}

KeyBuilder& KeyBuilder::add(std::string_view text) {
  add(text.size());
  bytes_ += text;
  return *this;
}

Key KeyBuilder::key() const {
  const XXH128_hash_t hash = XXH3_128bits(bytes_.data(), bytes_.size());
  return {hash.low64, hash.high64};
}

}  // namespace adjoin::runtime
