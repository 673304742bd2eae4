// A bundle, whatever it holds, gives thunks or a status that blames the file.
#include "runtime/store/bundle.h"

#include <memory>
#include <optional>
#include <set>

#include "tests/fuzz/targets.h"
#include "tests/support/modules.h"

namespace adjoin::fuzz {
namespace {

using runtime::store::Bundle;

constexpr runtime::store::Format bundle_format{"ADJOINBU", 1, "a bundle"};

template <class Handle, class Create, class... Arguments>
std::shared_ptr<Handle> try_to(Create create, void (*release)(Handle*), Arguments... arguments) {
  Handle* made = nullptr;
  adjoin_error* error = nullptr;
  const adjoin_status status = create(arguments..., &made, &error);
  const std::shared_ptr<adjoin_error> held(error, adjoin_error_free);
  if (status == ADJOIN_OK) return {made, release};
  expect(status != ADJOIN_INTERNAL && status != ADJOIN_OUT_OF_MEMORY, adjoin_error_message(error));
  return nullptr;
}

std::optional<Bundle> read(std::string_view sealed) {
  try {
    return Bundle::read(sealed);
  } catch (const runtime::store::Damaged&) {
    return std::nullopt;
  }
}

// Most changes leave most recipes as they were, and those need not be compiled again.
bool is_new(const Bundle& bundle, const Bundle::Recipe& recipe) {
  static std::set<runtime::Key> seen;
  Bundle alone{.texts = {bundle.texts[recipe.text]}, .items = {{.recipe = recipe}}};
  alone.items[0].recipe->text = 0;
  alone.items[0].recipe->source_name.clear();
  alone.items[0].recipe->tape_budget = recipe.tape_budget != 0 ? 1 : 0;
  return seen.insert(runtime::hash(alone.write())).second;
}

// Its code becomes another build's, so that it is never linked.
std::string disarmed(Bundle bundle) {
  for (auto& [key, piece] : bundle.code) piece.origin.build = {};
  return bundle.write();
}

}  // namespace

Reach try_bundle(std::string_view input) {
  if (input.empty()) return Reach::rejected;
  const std::string sealed = input.front() % 4 == 0
                                 ? std::string(input.substr(1))
                                 : runtime::store::seal(bundle_format, input.substr(1));
  const std::optional<Bundle> content = read(sealed);
  if (content) {
    const std::string written = content->write();
    expect(Bundle::read(written).write() == written, "a bundle does not survive writing");
  }

  const adjoin_session_options options{.size = sizeof options, .cache_directory = ""};
  const auto session = try_to(adjoin_session_create, adjoin_session_release, &options);
  const std::string bytes = content ? disarmed(*content) : sealed;
  const auto bundle = try_to(adjoin_bundle_open, adjoin_bundle_release, session.get(),
                             "test.bundle", bytes.data(), bytes.size());
  expect(content.has_value() == (bundle != nullptr), "reading and opening disagree");
  if (!content) return Reach::rejected;

  Reach reach = Reach::read;
  for (std::size_t k = 0; k < content->items.size(); ++k) {
    const Bundle::Item& item = content->items[k];
    const adjoin_bundle_item* listed = adjoin_bundle_at(bundle.get(), k);
    expect(listed != nullptr && listed->name == item.name &&
               std::string_view(static_cast<const char*>(listed->data), listed->data_size) ==
                   item.data,
           "an item is not listed as it is stored");
    if (item.recipe && !is_new(*content, *item.recipe)) continue;
    if (try_to(adjoin_bundle_thunk, adjoin_thunk_release, bundle.get(), listed->name)) {
      expect(item.recipe.has_value(), "an item with no recipe gave a thunk");
      reach = Reach::used;
    }
  }
  return reach;
}

Inputs bundle_seeds() {
  Bundle released =
      Bundle::read(testing::read_file(ADJOIN_TESTS_DIR "/released/0.1/thunks.bundle"));
  for (auto& [key, piece] : released.code) piece.bytes = "code";
  const Bundle small{.texts = {"func @f(%x:f64)->f64{return %x}", "func @g(%x:f32[:],%n:i8){}"},
                     .items = {{"data", "the host's"},
                               {"f", "",
                                Bundle::Recipe{.source_name = "f.ir",
                                               .mode = ADJOIN_AUGMENTED,
                                               .width = 2,
                                               .tape_budget = 4096,
                                               .arguments = {ADJOIN_ACTIVE},
                                               .results = {ADJOIN_ACTIVE},
                                               .unmodified = {1}}},
                               {"g", "",
                                Bundle::Recipe{.text = 1,
                                               .function = "g",
                                               .mode = ADJOIN_FORWARD,
                                               .flags = ADJOIN_STRICT,
                                               .arguments = {ADJOIN_DUPLICATED, ADJOIN_CONST},
                                               .unmodified = {0, 0}}}},
                     .code = {{{}, {.bytes = "code"}}}};
  Inputs seeds;
  for (const std::string& sealed : {released.write(), small.write()}) {
    seeds.push_back('\1' + std::string(runtime::store::unseal(bundle_format, sealed)));
    seeds.push_back('\0' + sealed);
  }
  return seeds;
}

}  // namespace adjoin::fuzz
