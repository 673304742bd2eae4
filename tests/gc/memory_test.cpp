// Stacks, the pool and the built-in heap.
#include <doctest/doctest.h>

#include <random>
#include <thread>
#include <vector>

#include "gc/heap.h"
#include "gc/stack.h"
#include "tests/support/modules.h"

namespace adjoin::gc {
namespace {

// As generated code does it. A record is `words` copies of a number.
void push(Stack& stack, std::int64_t words, std::int64_t number) {
  Cursor& cursor = stack.cursor();
  if (cursor.limit - cursor.top < 8 * words) stack.grow(8 * words);
  for (; words > 0; --words, cursor.top += 8) store(cursor.top, number);
}

bool pops(Stack& stack, std::int64_t words, std::int64_t number) {
  Cursor& cursor = stack.cursor();
  if (cursor.top - cursor.base < 8 * words) stack.shrink(8 * words);
  cursor.top -= 8 * words;
  for (std::int64_t k = 0; k < words; ++k) {
    if (load<std::int64_t>(cursor.top + (8 * k)) != number) return false;
  }
  return true;
}

std::int64_t words_on(const Stack& stack) {
  std::int64_t words = 0;
  stack.for_each_run([&](std::span<std::byte> run) { words += std::ssize(run) / 8; });
  return words;
}

class OneRoot : public Roots {
 public:
  OneRoot() : Roots(false) {}

  void* object = nullptr;

 private:
  void trace(Tracer& tracer) override { tracer.trace(object); }
};

}  // namespace

TEST_CASE("a preserved stack can be popped, and pushed over, again and again") {
  Pool pool;
  std::int64_t metered = 0;
  {
    Stack stack(pool,
                {[](void* sum, std::int64_t change) { *static_cast<std::int64_t*>(sum) += change; },
                 &metered});
    std::mt19937 random(3);  // NOLINT(*-random-generator-seed)
    std::vector<std::int64_t> sizes(400);
    std::int64_t total = 0;
    for (std::int64_t k = 0; std::int64_t& words : sizes) {
      words = random() % (k % 50 == 0 ? 200000 : 40);
      total += words;
      push(stack, words, k++);
    }
    CHECK(metered >= 8 * total);
    for (int round = 0; round < 3; ++round) {
      stack.preserve();
      for (std::int64_t k = std::ssize(sizes) - 1; k >= 0; --k) {
        REQUIRE(pops(stack, sizes[k], k));
        push(stack, k, -1);
        REQUIRE(words_on(stack) == total + k);
        REQUIRE(pops(stack, k, -1));
      }
      stack.rewind();
    }
  }
  CHECK(metered == 0);
}

TEST_CASE("a pool gives a large block out again, and keeps no more than its capacity") {
  constexpr std::size_t mebibyte = 1 << 20;
  Pool pool(4 * mebibyte);
  const Block first = pool.take(mebibyte - 100);
  pool.give(first);
  std::vector<Block> blocks(10);
  for (Block& block : blocks) block = pool.take(mebibyte);
  CHECK(blocks.front().start == first.start);
  for (const Block& block : blocks) pool.give(block);
  CHECK(pool.idle_bytes() == 4 * mebibyte);
}

TEST_CASE("the heap frees garbage and cycles, but nothing that is rooted, kept or counted") {
  TypeTable types;
  types.declare(testing::load("layout @Link { following: @Link }"));
  const TypeInfo& link = *types.find("Link");
  const TypeInfo& vector = types.info(ir::Type::array(ir::TypeKind::f64, 1, 0));
  const std::int64_t length = 1000;
  auto heap = std::make_unique<Heap>(std::make_shared<Pool>());
  const auto make_cycle = [&] {
    const Heap::Pause pause(heap.get());
    const Reference a = heap->allocate(nullptr, link, {}, Fill::zeros);
    const Reference b = heap->allocate(nullptr, link, {}, Fill::zeros);
    store(a.data, b.owner);
    store(b.data, a.owner);
    return a.owner;
  };

  OneRoot root;
  heap->add_roots(root);
  root.object = make_cycle();
  const std::size_t cycle = heap->bytes();
  heap->keep(make_cycle());
  const Reference counted = heap->allocate(nullptr, vector, {&length, 1}, Fill::zeros);
  Heap::retain(counted.owner);
  store(counted.data, 2.5);
  const std::size_t live = heap->bytes();
  for (int k = 0; k < 10000; ++k) {
    make_cycle();
    heap->allocate(nullptr, vector, {&length, 1}, Fill::zeros);
    REQUIRE(heap->bytes() < 2'000'000);
  }
  heap->collect();
  CHECK(heap->bytes() == live);
  heap->remove_roots(root);
  heap->collect();
  CHECK(heap->bytes() == live - cycle);

  heap.reset();
  CHECK(load<double>(counted.data) == 2.5);
  Heap::release(counted.owner);
}

TEST_CASE("threads that share a heap stop for its collections") {
  TypeTable types;
  const TypeInfo& vector = types.info(ir::Type::array(ir::TypeKind::f64, 1, 0));
  const std::int64_t length = 10000;
  Heap heap(std::make_shared<Pool>());
  heap.change_sharers(1);
  heap.change_runners(3);
  std::atomic<int> allocating = 2;
  const auto allocate = [&] {
    for (int k = 0; k < 5000; ++k) heap.allocate(nullptr, vector, {&length, 1}, Fill::unspecified);
    heap.change_runners(-1);
    --allocating;
  };
  {
    const std::jthread first(allocate);
    const std::jthread second(allocate);
    for (; allocating > 0; std::this_thread::yield()) heap.cooperate();
  }
  CHECK(heap.bytes() < 200'000'000);  // of 800 MB
}

}  // namespace adjoin::gc
