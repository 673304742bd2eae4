// Each struct's fields are listed once, for both directions, by a structured binding: so a field
// that is added and forgotten here stops the build.
#include "runtime/store/compiled.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>
#include <type_traits>

#include "ir/verify/limits.h"
#include "runtime/store/bytes.h"

namespace adjoin::runtime::store {
namespace {

template <class T, class Struct>
concept Is = std::is_same_v<std::remove_const_t<T>, Struct>;

template <class T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

auto fields(Is<Compiled> auto& compiled) {
  auto& [object, options, locations, writes] = compiled;
  return std::tie(object, options, locations, writes);
}

auto fields(Is<jit::Object> auto& object) {
  auto& [bytes, exports, sites, types, makes_private_shadows] = object;
  return std::tie(bytes, exports, sites, types, makes_private_shadows);
}

auto fields(Is<jit::Options> auto& options) {
  auto& [strict, host_collector, objects_move, write_barrier, sanitize_threads, measures_tape] =
      options;
  return std::tie(strict, host_collector, objects_move, write_barrier, sanitize_threads,
                  measures_tape);
}

auto fields(Is<jit::SiteInfo> auto& site) {
  auto& [opcode, flags, location, status, text, frame, arity] = site;
  return std::tie(opcode, flags, location, status, text, frame, arity);
}

auto fields(Is<jit::TypeUse> auto& use) {
  auto& [type, tested] = use;
  return std::tie(type, tested);
}

// The position is a stand-in, which is all in its line.
auto fields(Is<ir::Location> auto& location) {
  auto& [position, inlined_at, from_host] = location;
  return std::tie(position.line, inlined_at, from_host);
}

struct Encoder {
  void put(Number auto value) { writer.number(static_cast<std::uint64_t>(value)); }
  void put(const std::string& text) { writer.text(text); }
  void put(ir::Flags flags) { put(flags.bits()); }

  template <class T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }

  template <class T>
    requires requires(const T& whole) { fields(whole); }
  void put(const T& whole) {
    std::apply([&](const auto&... field) { (this->put(field), ...); }, fields(whole));
  }

  void put(const ir::Type& type) {
    put(type.kind());
    if (type.is_aggregate()) put(type.members());
    if (type.is(ir::TypeKind::object)) put(type.layout());
    if (!type.is(ir::TypeKind::array)) return;
    put(type.element());
    put(type.rank());
    put(type.unit_axis() + 1);
  }

  Writer writer;
};

// No number that is stored is negative.
template <Number T>
constexpr std::uint64_t greatest = std::numeric_limits<T>::max();
template <>
constexpr std::uint64_t greatest<ir::TypeKind> = static_cast<std::uint64_t>(ir::TypeKind::tape);
#define ADJOIN_ONE_MORE(...) +1  // NOLINT(bugprone-macro-parentheses)
template <>
constexpr std::uint64_t greatest<ir::Opcode> = -1 ADJOIN_OPCODES(ADJOIN_ONE_MORE);
#undef ADJOIN_ONE_MORE
template <>
constexpr std::uint64_t greatest<adjoin_status> = ADJOIN_BAD_FILE;

struct Decoder {
  template <class T>
  T get() {
    T value{};
    fill(value);
    return value;
  }

  template <Number T>
  void fill(T& value) {
    value = static_cast<T>(reader.number(greatest<T>));
  }
  void fill(std::string& text) { text = reader.text(); }
  void fill(ir::Flags& flags) { flags = std::bit_cast<ir::Flags>(get<std::uint32_t>()); }

  template <class T>
  void fill(std::vector<T>& items) {
    for (std::size_t left = reader.count(); left > 0; --left) items.push_back(get<T>());
  }

  template <class T>
    requires requires(T& whole) { fields(whole); }
  void fill(T& whole) {
    std::apply([&](auto&... field) { (this->fill(field), ...); }, fields(whole));
  }

  void fill(ir::Type& type) {
    // A frame wraps the program's types in a few more levels.
    if (++depth > 2 * ir::max_nesting) malformed();
    const auto kind = get<ir::TypeKind>();
    if (kind == ir::TypeKind::tuple) {
      type = ir::Type::tuple(get<std::vector<ir::Type>>());
    } else if (kind == ir::TypeKind::union_) {
      type = ir::Type::union_of(get<std::vector<ir::Type>>());
    } else if (kind == ir::TypeKind::object) {
      type = ir::Type::object(get<std::string>());
    } else if (kind == ir::TypeKind::array) {
      const auto element = get<ir::Type>();
      const std::uint64_t rank = reader.number(ir::max_rank);
      const int unit_axis = static_cast<int>(reader.number(rank)) - 1;
      type = ir::Type::array(element, static_cast<int>(rank), unit_axis);
    } else {
      type = kind;
    }
    --depth;
  }

  Reader reader;
  int depth = 0;  // of types
};

// Whether the tables' references to each other can be followed, and end.
bool is_coherent(const Compiled& compiled) {
  const std::vector<ir::Location>& locations = compiled.locations;
  for (std::size_t k = 1; k < locations.size(); ++k) {
    if (locations[k].inlined_at >= k) return false;
  }
  const auto has_place = [&](const jit::SiteInfo& site) {
    return site.location < locations.size();
  };
  const auto is_allocated = [](const jit::TypeUse& use) {
    return use.type.is(ir::TypeKind::array) || use.type.is(ir::TypeKind::object);
  };
  return std::ranges::all_of(compiled.object.sites, has_place) &&
         std::ranges::all_of(compiled.object.types, is_allocated) &&
         !compiled.object.exports.empty();
}

}  // namespace

std::string encode(const Compiled& compiled) {
  Encoder encoder;
  encoder.put(compiled);
  return std::move(encoder.writer.bytes);
}

Compiled decode(std::string_view bytes) {
  Decoder decoder{Reader(bytes)};
  auto compiled = decoder.get<Compiled>();
  decoder.reader.expect_end();
  if (!is_coherent(compiled)) malformed();
  return compiled;
}

}  // namespace adjoin::runtime::store
