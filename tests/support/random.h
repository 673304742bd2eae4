// Seeded choices that come out the same with every compiler and standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace adjoin::testing {

class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  // Both ends are included.
  int between(int least, int most) {
    return least + static_cast<int>(engine_() % static_cast<std::uint64_t>(most - least + 1));
  }
  bool percent(int chance) { return between(0, 99) < chance; }

  // Not zero, at most 1.5 in size, and exact in an f32.
  double real() {
    const double size = between(1 << 16, 3 << 19) / 0x1p20;
    return percent(50) ? size : -size;
  }

  template <class Items>
  const auto& among(const Items& items) {
    return *std::next(std::begin(items), between(0, static_cast<int>(std::size(items)) - 1));
  }
  template <class Item>
  Item among(std::initializer_list<Item> items) {
    return items.begin()[between(0, static_cast<int>(items.size()) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace adjoin::testing
