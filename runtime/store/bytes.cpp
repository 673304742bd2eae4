// Numbers in a body are LEB128. Those in the envelope, and the halves of a key, are whole words.
#include "runtime/store/bytes.h"

#include <bit>
#include <cstring>

namespace adjoin::runtime::store {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Envelope {
  char magic[8];
  std::uint64_t version;
  std::uint64_t size;  // of the body
  Key checksum;
};
static_assert(sizeof(Envelope) == 40);

}  // namespace

void malformed() { throw Damaged("is malformed"); }

void Writer::number(std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

void Writer::text(std::string_view value) {
  number(value.size());
  bytes += value;
}

void Writer::key(const Key& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::uint64_t Reader::number(std::uint64_t most) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(take(1).front());
    if (shift == 63 && byte > 1) break;
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80 && value <= most) return value;
    if (byte < 0x80) break;
  }
  malformed();
}

Key Reader::key() {
  Key value;
  std::memcpy(&value, take(sizeof value).data(), sizeof value);  // NOLINT(*-stringview-data-usage)
  return value;
}

void Reader::expect_end() const {
  if (!left_.empty()) malformed();
}

std::string_view Reader::take(std::size_t size) {
  if (size > left_.size()) malformed();
  const std::string_view taken = left_.substr(0, size);
  left_.remove_prefix(size);
  return taken;
}

std::string seal(const Format& format, std::string_view body) {
  Envelope envelope{.version = format.version, .size = body.size(), .checksum = hash(body)};
  format.magic.copy(envelope.magic, sizeof envelope.magic);
  return std::string(reinterpret_cast<const char*>(&envelope), sizeof envelope).append(body);
}

std::string_view unseal(const Format& format, std::string_view sealed) {
  if (!format.magic.starts_with(sealed.substr(0, format.magic.size()))) {
    throw Damaged("is not " + std::string(format.name));
  }
  Envelope envelope{};
  if (sealed.size() < sizeof envelope) throw Damaged("is truncated");
  std::memcpy(&envelope, sealed.data(), sizeof envelope);
  if (envelope.version != format.version) {
    throw Damaged("has format version " + std::to_string(envelope.version) +
                  ", but this Adjoin reads version " + std::to_string(format.version));
  }
  const std::string_view body = sealed.substr(sizeof envelope);
  if (body.size() < envelope.size) throw Damaged("is truncated");
  if (body.size() > envelope.size) throw Damaged("has bytes after its end");
  if (hash(body) != envelope.checksum) throw Damaged("fails its checksum");
  return body;
}

}  // namespace adjoin::runtime::store
