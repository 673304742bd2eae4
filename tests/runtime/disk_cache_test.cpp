// What one session compiled, the next loads, unless anything at all is wrong with it.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "tests/runtime/scratch.h"

namespace adjoin::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t block = 4096;

void check_one_warning(const Scratch& scratch, const std::string& cause) {
  REQUIRE(scratch.warnings.size() == 1);
  CHECK(scratch.warnings[0].find(scratch.directory.string() + ": " + cause) != std::string::npos);
}

}  // namespace

TEST_CASE_FIXTURE(Scratch, "disk: a second session compiles nothing, and the files are private") {
  CHECK(compiles(2) == 1);
  CHECK(compiles(2) == 0);
  REQUIRE(entries().size() == 1);
  CHECK(fs::status(directory).permissions() == fs::perms::owner_all);
  CHECK(fs::status(entries()[0]).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(warnings.empty());
}

TEST_CASE_FIXTURE(Scratch, "disk: another callee, signature or set of hooks is another entry") {
  CHECK(compiles(2) == 1);
  CHECK(compiles(3) == 1);
  CHECK(compiles(2, {.safepoint = [](void*, void**) { return 0; }}) == 1);
  const Session session = open();
  const Method method = session.method(parabola(2));
  static_cast<void>(method.thunk(ADJOIN_REVERSE, {ADJOIN_ACTIVE}, {ADJOIN_ACTIVE}, ADJOIN_STRICT));
  static_cast<void>(method.thunk(ADJOIN_AUGMENTED, {ADJOIN_ACTIVE}, {ADJOIN_ACTIVE}));
  CHECK(session.stats().compiled == 2);
  CHECK(compiles(2) == 0);
}

TEST_CASE_FIXTURE(Scratch, "disk: loaded code reports the lines of the method that asked for it") {
  CHECK(compiles(2) == 1);
  const Session session = open();
  double x = -1.5;
  double seed = 1;
  double y = 0;
  const Outcome outcome = gradient_of(session, "\n\n" + parabola(2))({&x, &seed}, {&y, &y});
  CHECK(outcome.lines() == std::vector{5});
  CHECK(outcome.message() == "-1.5 is not positive");
  CHECK(outcome.code() == 300);
  CHECK(session.stats().compiled == 0);
}

TEST_CASE_FIXTURE(Scratch, "disk: a damaged entry is compiled again, and replaced") {
  CHECK(compiles(7) == 1);
  const std::string foreign = read_file(entries()[0]);
  fs::remove(entries()[0]);
  CHECK(compiles(2) == 1);
  const fs::path entry = entries()[0];
  const std::string whole = read_file(entry);
  const std::size_t half = whole.size() / 2;
  const auto flipped = [&](std::size_t at) {
    std::string bytes = whole;
    bytes[at] ^= 1;
    return bytes;
  };
  for (const std::string& bytes :
       {std::string(), whole.substr(0, 20), whole.substr(0, half), whole + "x", flipped(0),
        flipped(8), flipped(23), flipped(24), flipped(half), flipped(whole.size() - 1),
        whole.substr(0, half) + std::string(whole.size() - half, '\0'), foreign}) {
    write_file(entry, bytes);
    CHECK(count_damaged() == 1);
    CHECK(compiles(2) == 1);
    CHECK(compiles(2) == 0);
  }
  CHECK(warnings.empty());
}

TEST_CASE_FIXTURE(Scratch, "disk: an entry must be a plain file that others cannot write") {
  CHECK(compiles(2) == 1);
  const fs::path entry = entries()[0];
  fs::permissions(entry, fs::perms::others_write, fs::perm_options::add);
  CHECK(compiles(2) == 1);
  fs::rename(entry, root / "elsewhere");
  fs::create_symlink(root / "elsewhere", entry);
  CHECK(compiles(2) == 1);
  fs::remove(entry);
  REQUIRE(mkfifo(entry.c_str(), S_IRWXU) == 0);
  CHECK(compiles(2) == 1);
  CHECK(compiles(2) == 0);
}

TEST_CASE_FIXTURE(Scratch, "disk: an untrusted directory is neither read nor written") {
  CHECK(compiles(2) == 1);
  std::string cause = "it is writable by others";
  SUBCASE("others") { fs::permissions(directory, fs::perms::others_write, fs::perm_options::add); }
  SUBCASE("group") { fs::permissions(directory, fs::perms::group_write, fs::perm_options::add); }
  // Only root can give a directory away.
  if (geteuid() == 0) {
    SUBCASE("owner") {
      REQUIRE(chown(directory.c_str(), 1, 1) == 0);
      cause = "it belongs to another user";
    }
  }
  CHECK(compiles(2) == 1);
  CHECK(compiles(3) == 1);
  CHECK(entries().size() == 1);
  check_one_warning(*this, cause);
}

TEST_CASE_FIXTURE(Scratch, "disk: a read-only directory is still read, and warns once") {
  CHECK(compiles(2) == 1);
  fs::permissions(directory, fs::perms::owner_write, fs::perm_options::remove);
  CHECK(compiles(2) == 0);
  CHECK(compiles(3) == 1);
  CHECK(compiles(3) == 1);
  check_one_warning(*this, "it is read-only");
}

TEST_CASE_FIXTURE(Scratch, "disk: a directory with no room warns once, and keeps no old bytes") {
  put(open(), "key", "old");
  rlimit before{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &before) == 0);
  const rlimit tight{100, before.rlim_max};
  REQUIRE(setrlimit(RLIMIT_FSIZE, &tight) == 0);
  const bool right = is_right(open(), 2) && is_right(open(), 3);
  put(open(), "key", std::string(block, 'n'));
  REQUIRE(setrlimit(RLIMIT_FSIZE, &before) == 0);
  CHECK(right);
  CHECK(entries().empty());
  check_one_warning(*this, "File too large");
}

TEST_CASE_FIXTURE(Scratch, "disk: a path that cannot be a directory warns once") {
  write_file(root / "made", "a file");
  CHECK(compiles(2) == 1);
  CHECK(compiles(2) == 1);
  check_one_warning(*this, "Not a directory");
}

TEST_CASE_FIXTURE(Scratch, "disk: the directory may be deleted under a session") {
  const Session session = open();
  CHECK(is_right(session, 2));
  fs::remove_all(directory);
  CHECK(is_right(session, 3));
  CHECK(compiles(3) == 0);
  CHECK(warnings.empty());
}

TEST_CASE_FIXTURE(Scratch, "disk: the host gets back the last bytes that it put") {
  const std::string bytes("a\0b", 3);
  put(open(), "one", "first");
  put(open(), "one", bytes);
  put(open(), "", "");
  CHECK(get(open(), "one") == bytes);
  CHECK(get(open(), "") == std::string());
  CHECK(!get(open(), "two"));
  directory.clear();
  CHECK(adjoin_cache_directory(open().handle.get()) == nullptr);
  CHECK(!get(open(), "one"));
}

TEST_CASE_FIXTURE(Scratch, "disk: the least recently used go first, and the limit always holds") {
  limit = 32 * block;
  const Session session = open();
  put(session, "favourite", "kept");
  write_file(directory / "notes.txt", "the user's own");
  for (int k = 0; k < 100; ++k) {
    put(session, std::to_string(k), std::string(block * (k % 3), 'x'));
    REQUIRE(get(session, "favourite"));
    std::uint64_t bytes = 0;
    for (const fs::path& entry : entries()) bytes += (fs::file_size(entry) / block + 1) * block;
    REQUIRE(bytes <= limit);
  }
  for (int k = 90; k < 100; ++k) CHECK(get(session, std::to_string(k)));
  for (int k = 0; k < 80; ++k) CHECK(!get(session, std::to_string(k)));
  put(session, "huge", std::string(limit, 'x'));
  CHECK(!get(session, "huge"));
  CHECK(get(session, "favourite"));
  CHECK(fs::exists(directory / "notes.txt"));
}

TEST_CASE_FIXTURE(Scratch, "disk: a dead writer's file goes at a sweep, which few writes make") {
  limit = 80 * block;
  const Session session = open();
  put(session, "first", "");
  const fs::path dead = entries()[0].string() + ".0123456789abcdef.tmp";
  const fs::path live = entries()[0].string() + ".fedcba9876543210.tmp";
  write_file(dead, "half");
  write_file(live, "half");
  fs::last_write_time(dead, fs::last_write_time(dead) - std::chrono::hours(1));
  put(session, "second", "");
  CHECK(fs::exists(dead));
  for (int k = 0; k < 10; ++k) put(session, std::to_string(k), "");
  CHECK(!fs::exists(dead));
  CHECK(fs::exists(live));
}

TEST_CASE_FIXTURE(Scratch,
                  "disk: threads that ask for one thunk compile it once, or load it once") {
  for (const std::uint64_t hits : {0, 1}) {
    const Session session = open();
    {
      std::vector<std::jthread> threads(6);
      for (std::jthread& thread : threads)
        thread = std::jthread([&] { CHECK(is_right(session, 2)); });
    }
    CHECK(session.stats().compiled == 1 - hits);
    CHECK(session.stats().disk_hits == hits);
  }
}

}  // namespace adjoin::testing
