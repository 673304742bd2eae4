// adjoin.h: bundles. A thunk in one is made as any other is, and the cache finds its code.
#include "runtime/store/bundle.h"

#include <fcntl.h>

#include <map>
#include <set>
#include <system_error>

#include "abi/adjoin.h"
#include "abi/convert.h"
#include "runtime/handles.h"
#include "runtime/native_stack.h"
#include "runtime/session.h"
#include "runtime/store/compiled.h"
#include "runtime/thunk.h"

namespace store = adjoin::runtime::store;
using adjoin::abi::bytes_at;
using adjoin::gc::Failure;
using adjoin::runtime::guarded;
using adjoin::runtime::is_valid;
using adjoin::runtime::required;
using adjoin::runtime::Thunk;

struct adjoin_bundle {
  ADJOIN_MARKED_AS(bundle);
  std::shared_ptr<adjoin::runtime::Session> session;
  std::string path;
  std::shared_ptr<const store::Bundle> content;
  // These two point into the content.
  std::vector<adjoin_bundle_item> items;
  std::map<std::string_view, const store::Bundle::Recipe*> recipes;
};

namespace {

class Packer {
 public:
  void add(const adjoin_bundle_item& item) {
    const std::string name = &required(item.name, "name");
    if (!names_.insert(name).second) {
      throw Failure(ADJOIN_MISUSE, "two items of the bundle are named \"" + name + "\"");
    }
    bundle_.items.push_back({name, std::string(bytes_at(item.data, item.data_size, "data"))});
    if (item.thunk == nullptr) return;
    const Thunk& thunk = *required(item.thunk, "thunk").thunk;
    bundle_.items.back().recipe = recipe_of(thunk);
    add_code(thunk);
  }

  [[nodiscard]] std::string bytes() const { return bundle_.write(); }

 private:
  store::Bundle::Recipe recipe_of(const Thunk& thunk) {
    const adjoin::runtime::Method& method = *thunk.method;
    const auto [text, is_new] = texts_.try_emplace(method.text, bundle_.texts.size());
    if (is_new) bundle_.texts.push_back(method.text);
    store::Bundle::Recipe recipe = adjoin::abi::to_recipe(thunk.signature());
    recipe.text = text->second;
    recipe.source_name = method.source_name;
    recipe.function = method.function->name;
    if (thunk.interface->pass == adjoin::runtime::Pass::pullback) recipe.mode = ADJOIN_PULLBACK;
    return recipe;
  }

  void add_code(const Thunk& thunk) {
    adjoin::runtime::Session& session = *thunk.method->session;
    const store::Origin origin = session.cache.origin();
    for (const adjoin::runtime::Code* code : session.dispatcher.with_targets(thunk.variants())) {
      const auto [first, end] = bundle_.code.equal_range(code->key);
      if (std::none_of(first, end, [&](const auto& had) { return had.second.origin == origin; })) {
        bundle_.code.insert({code->key, {origin, store::encode(*code->compiled)}});
      }
    }
  }

  store::Bundle bundle_;
  std::set<std::string> names_;
  std::map<std::string_view, std::size_t> texts_;
};

void write_file(const std::string& path, std::string_view bytes) {
  try {
    // Renaming would put a file in the place of a device, a pipe or a link.
    struct stat status{};
    if (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
      store::File(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, DEFFILEMODE).write(bytes);
    } else {
      store::replace_file(AT_FDCWD, path, bytes, DEFFILEMODE);
    }
  } catch (const std::system_error& error) {
    throw Failure(ADJOIN_BAD_FILE, "cannot write the bundle " + path + ": " + error.what());
  }
}

store::Bundle read_bundle(const std::string& path, const void* bytes, std::size_t size) {
  try {
    if (bytes != nullptr) return store::Bundle::read(bytes_at(bytes, size, "bytes"));
    return store::Bundle::read(store::File(AT_FDCWD, path, O_RDONLY).read());
  } catch (const std::runtime_error& error) {
    const bool is_damaged = dynamic_cast<const store::Damaged*>(&error) != nullptr;
    throw Failure(ADJOIN_BAD_FILE,
                  "cannot open the bundle " + path + ": " +
                      (is_damaged ? std::string("it ") + error.what() + "; precompile it again"
                                  : error.what()));
  }
}

}  // namespace

adjoin_status adjoin_bundle_write(const adjoin_bundle_item* items, size_t count, const char* path,
                                  char** bytes, size_t* size, adjoin_error** error) {
  return guarded(error, [&] {
    if (count != 0) required(items, "items");
    if (bytes != nullptr) required(size, "size");
    if (bytes == nullptr) required(path, "path");
    Packer packer;
    adjoin::runtime::with_stack(adjoin::runtime::stack_for_parsing, [&] {
      for (const adjoin_bundle_item& item : std::span(items, count)) packer.add(item);
    });
    const std::string packed = packer.bytes();
    if (path != nullptr) write_file(path, packed);
    if (bytes == nullptr) return;
    *bytes = adjoin::abi::copy_for_host(packed);
    *size = packed.size();
  });
}

adjoin_status adjoin_bundle_open(adjoin_session* session, const char* path, const void* bytes,
                                 size_t size, adjoin_bundle** bundle, adjoin_error** error) {
  return guarded(error, [&] {
    adjoin_bundle*& made = required(bundle, "bundle");
    if (bytes == nullptr) required(path, "path");
    auto opened = std::make_unique<adjoin_bundle>();
    opened->session = required(session, "session").session;
    opened->path = path != nullptr ? path : "<bytes>";
    opened->content = std::make_shared<store::Bundle>(read_bundle(opened->path, bytes, size));
    for (const store::Bundle::Item& item : opened->content->items) {
      opened->items.push_back({item.name.c_str(), nullptr, item.data.data(), item.data.size()});
      if (item.recipe) opened->recipes.emplace(item.name, &*item.recipe);
    }
    opened->session->cache.add(opened->content);
    made = opened.release();
  });
}

void adjoin_bundle_release(adjoin_bundle* bundle) { adjoin::runtime::release(bundle); }

const adjoin_bundle_item* adjoin_bundle_at(const adjoin_bundle* bundle, size_t index) {
  return is_valid(bundle) && index < bundle->items.size() ? &bundle->items[index] : nullptr;
}

adjoin_status adjoin_bundle_thunk(const adjoin_bundle* bundle, const char* name,
                                  adjoin_thunk** thunk, adjoin_error** error) {
  adjoin_method method;
  store::Bundle::Recipe recipe;
  const adjoin_status status = guarded(error, [&] {
    const auto found = required(bundle, "bundle").recipes.find(&required(name, "name"));
    if (found == bundle->recipes.end()) {
      throw Failure(ADJOIN_MISUSE, "the bundle " + bundle->path + " has no thunk \"" + name + "\"");
    }
    recipe = *found->second;
    method.method = std::make_shared<adjoin::runtime::Method>(
        bundle->session, bundle->content->texts[recipe.text], recipe.source_name, recipe.function);
  });
  if (status != ADJOIN_OK) return status;
  const adjoin_signature signature{.size = sizeof signature,
                                   .mode = recipe.mode,
                                   .flags = recipe.flags,
                                   .arguments = recipe.arguments.data(),
                                   .argument_count = recipe.arguments.size(),
                                   .results = recipe.results.data(),
                                   .result_count = recipe.results.size(),
                                   .unmodified = recipe.unmodified.data(),
                                   .width = recipe.width,
                                   .tape_budget = recipe.tape_budget};
  return adjoin_thunk_create(&method, &signature, thunk, error);
}
