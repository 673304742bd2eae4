// Whichever allocation fails while something is made, that is a status, and it can be made again.
#include <sys/resource.h>

#include <set>

#include "runtime/sanitizer.h"
#include "tests/faults/sweep.h"
#include "tests/runtime/scratch.h"

namespace adjoin::testing {
namespace {

constexpr adjoin_activity active = ADJOIN_ACTIVE;
constexpr adjoin_signature slope{.size = sizeof slope,
                                 .mode = ADJOIN_REVERSE,
                                 .arguments = &active,
                                 .argument_count = 1,
                                 .results = &active,
                                 .result_count = 1};

const std::string with_a_loop = R"(layout @Link { value: f64, items: f64[::1], following: @Link }
func @f(%x: f64) -> f64 {
  %a = alloc.zeroed 9 : f64[::1]
  %y = for %i in 0 to 9 carry(%acc = %x) {
    %old = load %a[%i]
    %next = fma %acc, %x, %old
    store %a[%i], %next
    yield %next
  }
  return %y
})";

Session session_in(const std::string& directory) {
  return Session::with({.size = sizeof(adjoin_session_options),
                        .cache_directory = directory.c_str(),
                        .warn = [](void*, const char*) {}});
}

TEST_CASE("any allocation of a session may fail") {
  const Folder cache;
  const adjoin_session_options options{.size = sizeof options,
                                       .cache_directory = cache.path.c_str()};
  Sweep{}([&](Attempt& attempt) {
    adjoin_session* made = nullptr;
    CHECK(attempt(adjoin_session_create, &options, &made) == (made != nullptr));
    adjoin_session_release(made);
  });
}

TEST_CASE("any allocation of the parser may fail") {
  Sweep{}([&](Attempt& attempt) {
    const Session session = session_in("");
    adjoin_method* made = nullptr;
    attempt(adjoin_method_create, session.handle.get(), with_a_loop.data(), with_a_loop.size(),
            "loop.ir", nullptr, &made);
    adjoin_method_release(made);
    CHECK(session.method(with_a_loop).handle != nullptr);
  });
}

TEST_CASE("any allocation of the passes may fail") {
  const Method method = session_in("").method(with_a_loop);
  std::string expected(10000, ' ');
  Sweep{}([&](Attempt& attempt) {
    char* text = nullptr;
    if (!attempt(adjoin_method_list, method.handle.get(), ADJOIN_LIST_CORE, &slope, &text)) return;
    if (expected.starts_with(' ')) expected = text;
    CHECK(text == expected);
    adjoin_text_free(text);
  });
}

void make_thunk(const std::string& directory, Attempt& attempt) {
  const LeaksAllowed in_llvm;
  const Session session = session_in(directory);
  const Thunk earlier = gradient_of(session, parabola(5));
  adjoin_thunk* made = nullptr;
  if (attempt(adjoin_thunk_create, session.method(parabola(2)).handle.get(), &slope, &made)) {
    CHECK(slope_at({{made, adjoin_thunk_release}}, 3) == 12);
  }
  CHECK(slope_at(earlier, 3) == 30);
  CHECK(is_right(session, 2));
}

// LLVM's optimiser cannot be failed at will, but a real limit stops a compile before that starts.
TEST_CASE("a thunk is compiled or refused under any limit on the address space" *
          doctest::skip(ADJOIN_ADDRESS_SANITIZER != 0)) {
  const Session session = session_in("");
  rlimit before{};
  REQUIRE(getrlimit(RLIMIT_AS, &before) == 0);
  std::set<adjoin_status> seen;
  for (int megabytes = 0; megabytes < 400; megabytes += 7) {
    const Method method = session.method(parabola(megabytes));
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit tight{(pages << 12) + (static_cast<rlim_t>(megabytes) << 20), before.rlim_max};
    adjoin_thunk* made = nullptr;
    REQUIRE(setrlimit(RLIMIT_AS, &tight) == 0);
    const adjoin_status status = adjoin_thunk_create(method.handle.get(), &slope, &made, nullptr);
    REQUIRE(setrlimit(RLIMIT_AS, &before) == 0);
    adjoin_thunk_release(made);
    seen.insert(status);
    CHECK(is_right(session, megabytes));
  }
  CHECK(seen == std::set{ADJOIN_OK, ADJOIN_OUT_OF_MEMORY});
}

TEST_CASE("any allocation may fail while a thunk is read from disk and linked") {
  const Folder cache;
  Sweep{.is_in_llvm = true}([&](Attempt& attempt) { make_thunk(cache.path, attempt); });
}

TEST_CASE("any allocation of a bundle may fail") {
  const Folder cache;
  const std::string path = cache.path + "/app.bundle";
  const Thunk thunk = gradient_of(session_in(""), parabola(2));
  const adjoin_bundle_item item{.name = "slope", .thunk = thunk.handle.get()};
  Sweep{}([&](Attempt& attempt) {
    attempt(adjoin_bundle_write, &item, 1, path.c_str(), nullptr, nullptr);
    CHECK(std::distance(std::filesystem::directory_iterator(cache.path), {}) == 1);
  });
  Sweep{}([&](Attempt& attempt) {
    const Session session = session_in("");
    adjoin_bundle* made = nullptr;
    if (!attempt(adjoin_bundle_open, session.handle.get(), path.c_str(), nullptr, 0, &made)) return;
    CHECK(is_right(session, 2));
    CHECK(session.stats().bundle_hits == 1);
    adjoin_bundle_release(made);
  });
}

TEST_CASE("any allocation of a heap's objects and their shadows may fail") {
  struct Link {
    double value;
    Array<1> items;
    Link* following;
  };
  for (const bool fails_shadow : {false, true}) {
    Sweep{}([&](Attempt& attempt) {
      const Session session = session_in("");
      const Method declaring = session.method(with_a_loop);
      const auto heap = session.heap();
      Attempt ample;
      Link* link = nullptr;
      if (!(fails_shadow ? ample : attempt)(adjoin_heap_allocate, heap.get(), "Link", nullptr, 0,
                                            static_cast<void*>(&link))) {
        return;
      }
      const std::int64_t size = 3;
      ample(adjoin_heap_allocate, heap.get(), "f64[::1]", &size, 1, &link->items);
      link->following = link;
      const adjoin_call call{.size = sizeof call, .heap = heap.get()};
      Link* zero = nullptr;
      if ((fails_shadow ? attempt : ample)(adjoin_make_zero, session.handle.get(), &call, "@Link",
                                           static_cast<void*>(&link), static_cast<void*>(&zero))) {
        CHECK((zero != link && zero->following == zero && zero->items.shape[0] == 3));
      }
    });
  }
}

TEST_CASE("functions that give no status need no memory, or do without") {
  const Folder cache;
  const LeaksAllowed in_llvm;
  for (std::int64_t n = 0; n < 60; ++n) {
    Session session = session_in(cache.path);
    Thunk thunk = gradient_of(session, parabola(2));
    const auto heap = session.heap();
    adjoin_cache_stats stats{sizeof stats};
    const Shortage shortage(n, true);
    adjoin_cache_put(session.handle.get(), "key", 3, "bytes", 5);
    adjoin_text_free(adjoin_cache_get(session.handle.get(), "key", 3, nullptr));
    thunk = {};
    adjoin_session_invalidate(session.handle.get(), "a name that is too long to lie in a string");
    adjoin_session_unload(session.handle.get());
    adjoin_session_cache_stats(session.handle.get(), &stats);
    if (stats.code_bytes != 0) std::abort();  // a CHECK would allocate
  }
  CHECK(is_right(session_in(cache.path), 2));
}

}  // namespace
}  // namespace adjoin::testing
