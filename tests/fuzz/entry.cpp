// A cache entry, whatever it holds, is used or counts as a miss.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>

#include "runtime/native_stack.h"
#include "runtime/session.h"
#include "runtime/store/compiled.h"
#include "tests/fuzz/signatures.h"
#include "tests/fuzz/targets.h"
#include "tests/support/folder.h"
#include "tests/support/modules.h"

namespace adjoin::fuzz {
namespace {

namespace store = runtime::store;

// What the input stands for: the whole file, what the checksum covers, or the tables of the code.
enum class Part : std::uint8_t { file, body, tables };
constexpr int part_count = 3;

constexpr store::Format entry_format{"ADJOINCE", 1, "a cache entry"};

// Between them they have every kind of thing in their tables.
constexpr std::string_view sample_texts[] = {
    "func @f(%x: f64) -> f64 {\n%y = sin %x\nreturn %y\n}",
    R"(layout @Box { value: f64, items: (f64, union(i8, any))[:, ::1] }
func @f(%x: f64, %n: i64) -> f64 {
  %box = new : @Box
  %a = alloc.zeroed %n : f64[::1]
  %t = tuple %box, %n
  %k = host.reads "h"(%t) : i64
  %y = call @g(%a, %k, %x)
  return %y
}
func @g(%a: f64[::1], %k: i64, %x: f64) -> f64 {
  store %a[%k], %x
  %y = dot %a, %a
  return %y
})"};

std::shared_ptr<runtime::Session> session_in(const std::string& directory) {
  return std::make_shared<runtime::Session>(adjoin_session_options{
      .size = sizeof(adjoin_session_options), .cache_directory = directory.c_str()});
}

struct Sample {
  explicit Sample(std::string_view source) : text(source) {
    const runtime::Method method(session_in(""), text, "test.ir", "");
    testing::Random random(0);
    request.signature =
        choose_signature(method.module, *method.function, ad::Mode::reverse, random);
    compiled = *method.session->cache.find(method, request, nullptr)->compiled;
  }

  std::string_view text;
  runtime::Request request;
  runtime::Compiled compiled;
};

const std::vector<Sample>& samples() {
  static const std::vector<Sample> all(std::begin(sample_texts), std::end(sample_texts));
  return all;
}

struct CacheFolder : testing::Folder {
  [[nodiscard]] store::Directory directory() const {
    return store::Directory(
        store::Settings({.size = sizeof(adjoin_session_options), .cache_directory = path.c_str()}));
  }

  // Under a key and an origin that are the same in every build.
  [[nodiscard]] std::filesystem::path put_entry() const {
    directory().put({}, {}, "a description", "content");
    for (const auto& file : std::filesystem::directory_iterator(path)) {
      if (file.path().extension() == store::entry_suffix) return file;
    }
    throw std::logic_error("no entry was written");
  }
};

Reach try_file(const std::string& bytes) {
  const CacheFolder folder;
  std::ofstream(folder.put_entry(), std::ios::binary) << bytes;
  const store::Directory directory = folder.directory();
  const store::Found found = directory.get({}, {});
  int damaged = 0;
  directory.visit([&](const store::Directory::Checked& entry) {
    damaged += entry.damaged ? 1 : 0;
    return false;
  });
  expect(damaged == (found.bytes ? 0 : 1), "looking up and listing disagree about an entry");
  expect(directory.any_origin({}).has_value() == found.bytes.has_value(), "an origin was made up");
  return found.bytes ? Reach::read : Reach::rejected;
}

// A session finds these tables on disk, beside the sample's own machine code.
Reach try_tables(std::string_view bytes, const Sample& sample) {
  runtime::Compiled compiled;
  try {
    compiled = store::decode(bytes);
  } catch (const store::Damaged&) {
    return Reach::rejected;
  }
  const std::string encoded = store::encode(compiled);
  expect(store::encode(store::decode(encoded)) == encoded, "tables do not survive encoding");

  // The code names its types by their places in the table.
  const jit::Object& genuine = sample.compiled.object;
  compiled.object.bytes = genuine.bytes;
  for (std::size_t k = compiled.object.types.size(); k < genuine.types.size(); ++k) {
    compiled.object.types.push_back(genuine.types[k]);
  }
  const CacheFolder folder;
  const runtime::Method method(session_in(folder.path), sample.text, "test.ir", "");
  runtime::Cache& cache = method.session->cache;
  cache.directory.put(key_of(method, sample.request), cache.origin(), "", store::encode(compiled));
  try {
    for (const jit::Site& site : cache.find(method, sample.request, nullptr)->sites) {
      gc::Failure failure(ADJOIN_PROGRAM_FAILED, site.info->text);
      site.add_to(failure);
    }
    return Reach::used;
  } catch (const gc::Failure&) {  // they name a layout that the method lacks
    return Reach::read;
  } catch (const ir::Error&) {  // or a symbol that the code lacks
    return Reach::read;
  }
}

}  // namespace

Reach try_entry(std::string_view input) {
  if (input.empty()) return Reach::rejected;
  const auto first = static_cast<std::uint8_t>(input.front());
  input.remove_prefix(1);
  const auto part = static_cast<Part>(first % part_count);
  if (part == Part::file) return try_file(std::string(input));
  if (part == Part::body) return try_file(store::seal(entry_format, input));
  Reach reach = Reach::rejected;
  runtime::with_stack(runtime::stack_for_parsing, [&] {
    reach = try_tables(input, samples()[first / part_count % samples().size()]);
  });
  return reach;
}

Inputs entry_seeds() {
  const std::string file = testing::read_file(CacheFolder().put_entry());
  Inputs seeds{static_cast<char>(Part::file) + file,
               static_cast<char>(Part::body) + std::string(store::unseal(entry_format, file))};
  char first = static_cast<char>(Part::tables);
  for (const Sample& sample : samples()) {
    runtime::Compiled tables = sample.compiled;
    tables.object.bytes.clear();
    seeds.push_back(first + store::encode(tables));
    first += part_count;
  }
  return seeds;
}

}  // namespace adjoin::fuzz
