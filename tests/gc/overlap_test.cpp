// The overlap tests agree with listing every byte.
#include "gc/overlap.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>

namespace adjoin::gc {
namespace {

const Record& record_of(std::int64_t size) {
  static const std::array records{Record{4, 4}, Record{8, 8}, Record{12, 4}};
  return records.at(static_cast<std::size_t>((size / 4) - 1));
}

struct Memory {
  View at(std::int64_t offset, Axes axes, std::int64_t element = 8) {
    return {{nullptr, bytes.data() + 4096 + offset}, &record_of(element), std::move(axes)};
  }

  View random_view() {
    const auto between = [&](int low, int high) {
      return low + static_cast<int>(random() % (high - low + 1));
    };
    Axes axes(static_cast<std::size_t>(between(0, 3)));
    for (Axis& axis : axes) axis = {between(0, 4), 4 * between(-20, 20)};
    return at(4 * between(-20, 20), axes, 4 * between(1, 3));
  }

  alignas(8) std::array<std::byte, 8192> bytes{};
  std::mt19937 random{7};  // NOLINT(*-random-generator-seed)
};

std::multiset<const std::byte*> bytes_of(const View& view) {
  std::multiset<const std::byte*> all;
  for_each_element(view, [&](const std::byte* element) {
    for (std::int64_t k = 0; k < view.record->size; ++k) all.insert(element + k);
  });
  return all;
}

}  // namespace

TEST_CASE("views overlap exactly when they share a byte") {
  Memory memory;
  int overlapping = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    const View a = memory.random_view();
    const View b = memory.random_view();
    const auto of_a = bytes_of(a);
    const bool shared =
        std::ranges::any_of(bytes_of(b), [&](auto* at) { return of_a.contains(at); });
    REQUIRE(overlap(a, b) == shared);
    REQUIRE(overlaps_itself(a) == (std::ranges::adjacent_find(of_a) != of_a.end()));
    overlapping += shared ? 1 : 0;
  }
  CHECK(overlapping > 1000);
}

TEST_CASE("interleaved views of a huge array are told apart without a search of every index") {
  Memory memory;
  constexpr std::int64_t many = std::int64_t{1} << 30;
  CHECK(!overlap(memory.at(0, {{many, 8000}}), memory.at(8, {{many, 8000}})));
  CHECK(!overlap(memory.at(0, {{many, 16}}), memory.at(8, {{many, 32}})));
  CHECK(!overlap(memory.at(0, {{many, 80}, {5, 8}}), memory.at(40, {{many, 80}, {5, 8}})));
  CHECK(overlap(memory.at(0, {{many, 16}}), memory.at(8, {{many, 24}})));
}

TEST_CASE("shadows alias alike when their elements coincide just where the primals' do") {
  Memory memory;
  const View head = memory.at(0, {{4, 16}});
  const View tail = memory.at(16, {{4, 16}});
  CHECK(alias_alike(head, memory.at(800, {{4, 16}}), tail, memory.at(816, {{4, 16}})));
  CHECK(alias_alike(head, memory.at(800, {{4, 8}}), tail, memory.at(808, {{4, 8}})));
  CHECK(!alias_alike(head, memory.at(800, {{4, 8}}), tail, memory.at(816, {{4, 8}})));
  CHECK(!alias_alike(head, memory.at(800, {{4, 16}}), tail, memory.at(800, {{4, 16}})));
  CHECK(!alias_alike(head, memory.at(800, {{4, 8}}), head, memory.at(900, {{4, 8}})));
}

}  // namespace adjoin::gc
