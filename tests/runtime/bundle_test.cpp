// A bundle gives its thunks without compiling where it can, and by compiling anywhere else.
#include "runtime/store/bundle.h"

#include <cmath>

#include "tests/runtime/bundles.h"
#include "tests/runtime/scratch.h"

namespace adjoin::testing {
namespace {

std::string two_parabolas() {
  const Session session;
  const Thunk two = gradient_of(session, parabola(2));
  const Thunk five = gradient_of(session, parabola(5));
  return pack({{"two", two.handle.get(), "a\0b", 3},
               {"note", nullptr, "hello", 5},
               {"five", five.handle.get()}});
}

Outcome try_open(const Session& session, const char* path, const std::string* bytes = nullptr) {
  adjoin_bundle* made = nullptr;
  Outcome outcome = attempt(adjoin_bundle_open, session.handle.get(), path,
                            bytes ? bytes->data() : nullptr, bytes ? bytes->size() : 0, &made);
  adjoin_bundle_release(made);
  return outcome;
}

}  // namespace

TEST_CASE("bundle: thunks and data are found by name, and outlive the bundle") {
  const Session session;
  Bundle bundle(session, two_parabolas());
  std::vector<std::string> listed;
  while (const adjoin_bundle_item* item = adjoin_bundle_at(bundle.handle.get(), listed.size())) {
    listed.push_back(item->name +
                     ("=" + std::string(static_cast<const char*>(item->data), item->data_size)));
  }
  CHECK(listed == std::vector<std::string>{{"two=a\0b", 7}, "note=hello", "five="});
  adjoin_thunk* none = nullptr;
  CHECK(attempt(adjoin_bundle_thunk, bundle.handle.get(), "note", &none)
            .says("the bundle test.bundle has no thunk \"note\""));
  const Thunk five = bundle.thunk("five");
  bundle.handle.reset();
  CHECK(slope_at(five, 3) == 30);
  double x = -1;
  CHECK(five({&x, &x}, {&x, &x}).lines() == std::vector{3});
  CHECK((session.stats().compiled == 0 && session.stats().bundle_hits == 1));
}

TEST_CASE("bundle: its code serves any method with the same content, while it is open") {
  const Session session;
  Bundle bundle(session, two_parabolas());
  CHECK(is_right(session, 2));
  CHECK(session.stats().compiled == 0);
  bundle.handle.reset();
  CHECK(is_right(session, 5));
  CHECK(session.stats().compiled == 1);
}

TEST_CASE_FIXTURE(Scratch, "bundle: code from another build, CPU or host is never even decoded") {
  auto content = runtime::store::Bundle::read(two_parabolas());
  runtime::Key runtime::store::Origin::* changed = nullptr;
  adjoin_hooks hooks{};
  SUBCASE("build") { changed = &runtime::store::Origin::build; }
  SUBCASE("machine") { changed = &runtime::store::Origin::machine; }
  SUBCASE("hooks") {
    hooks.safepoint = [](void*, void**) { return 0; };
  }
  for (auto& [key, code] : content.code) {
    if (changed != nullptr) ++(code.origin.*changed).low;
    code.bytes = "of no use here";
  }
  for (const std::uint64_t compiled : {1, 0}) {
    const Session session = open(hooks);
    CHECK(slope_at(Bundle(session, content.write()).thunk("two"), 3) == 12);
    CHECK(session.stats().compiled == compiled);
  }
}

TEST_CASE("bundle: any cut or changed byte is an error that names the bundle") {
  const Session session;
  const std::string whole = two_parabolas();
  for (std::size_t k = 0; k < whole.size(); k += k < 64 ? 1 : 37) {
    std::string changed = whole;
    changed[k] ^= 4;
    for (const std::string& bytes : {changed, whole.substr(0, k)}) {
      const Outcome outcome = try_open(session, "app.bundle", &bytes);
      REQUIRE(outcome.status == ADJOIN_BAD_FILE);
      REQUIRE(outcome.says("the bundle app.bundle"));
    }
  }
  std::string newer = whole;
  newer[8] = 2;
  CHECK(
      try_open(session, "b", &newer).says("has format version 2, but this Adjoin reads version 1"));
}

TEST_CASE("bundle: a body that ends early is refused, even with the right checksum") {
  const Session session;
  const std::string body = two_parabolas().substr(40);
  for (std::size_t k = 0; k < body.size(); k += 11) {
    const std::string bytes = runtime::store::seal({"ADJOINBU", 1}, body.substr(0, k));
    REQUIRE(try_open(session, "b", &bytes).says("is malformed"));
  }
}

TEST_CASE_FIXTURE(Scratch, "bundle: a file is written whole, or the error names it") {
  const Session session;
  const Thunk two = gradient_of(session, parabola(2));
  const std::vector<adjoin_bundle_item> items(2, {"two", two.handle.get()});
  const auto write = [&](const std::filesystem::path& path, std::size_t count) {
    return attempt(adjoin_bundle_write, items.data(), count, path.c_str(), nullptr, nullptr);
  };
  write(root / "app", 1).require();
  CHECK(write(root / "app", 2).says("two items of the bundle are named \"two\""));
  CHECK(read_file(root / "app") == pack({items[0]}));
  try_open(session, (root / "app").c_str()).require();
  CHECK(write(root / "no" / "app", 1).says("no/app: No such file"));
  CHECK(try_open(session, (root / "gone").c_str()).says("gone: No such file"));
  CHECK(try_open(session, root.c_str()).status == ADJOIN_BAD_FILE);
}

// The file must never be made again. It came from Adjoin 0.1.0, by:
//   adjoin precompile examples/ir/{newton,logsumexp}.ir --mode reverse --mode split -o ...
TEST_CASE("bundle: one of version 1 still opens, and its thunks are right") {
  const Session session;
  const Bundle bundle(session, read_file(ADJOIN_TESTS_DIR "/released/0.1/thunks.bundle"));
  double a = 27;
  std::int64_t n = 3;
  double seed = 1;
  double y = 0;
  double slope = 0;
  bundle.thunk("root.reverse")({&a, &n, &seed}, {&y, &slope}).require();
  CHECK(y == doctest::Approx(3));
  CHECK(slope == doctest::Approx(1.0 / 27));

  std::vector<double> x{0, std::log(3.0)};
  std::vector<double> dx{0, 0};
  Array<1> primal = view(x);
  Array<1> shadow = view(dx);
  adjoin_tape* tape = nullptr;
  bundle.thunk("logsumexp.augmented")({&primal, &shadow}, {&tape, &y}).require();
  bundle.thunk("logsumexp.pullback")({&primal, &shadow, &seed, &tape}, {}).require();
  adjoin_tape_drop(tape);
  CHECK(dx[0] == doctest::Approx(0.25));
  CHECK(dx[1] == doctest::Approx(0.75));
}

}  // namespace adjoin::testing
