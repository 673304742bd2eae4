// `adjoin precompile`: compiles each function in each mode, and writes the thunks to a bundle.
#include <array>
#include <map>

#include "commands.h"
#include "failure.h"

namespace adjoin::cli {
namespace {

// The thunks, by the names that the bundle gives them.
using Thunks = std::map<std::string, std::shared_ptr<adjoin_thunk>>;

void add_thunks(Thunks& thunks, const Method& method, const Options& options) {
  constexpr std::array mode_names{"primal", "forward", "reverse", "augmented", "pullback"};
  const auto add = [&](const Signature& signature) {
    const std::string name = method.name().substr(1) + "." + mode_names.at(signature.mode);
    if (!thunks.emplace(name, method.thunk(signature)).second) {
      throw UsageError("the bundle would have two thunks named " + name);
    }
  };
  for (const adjoin_mode mode : options.modes) {
    Signature signature = choose_signature(method, options, mode);
    // The host that will call it has made no such promise.
    signature.disposable_shadows = false;
    add(signature);
    if (mode != ADJOIN_AUGMENTED) continue;
    signature.mode = ADJOIN_PULLBACK;
    add(signature);
  }
}

}  // namespace

void precompile(const Options& options, std::ostream& out) {
  Thunks thunks;
  for (const std::string& file : options.files) {
    const Source source(file);
    if (options.functions.empty()) add_thunks(thunks, Method(source, std::nullopt), options);
    for (const std::string& name : options.functions) {
      add_thunks(thunks, Method(source, name), options);
    }
  }
  std::vector<adjoin_bundle_item> items;
  for (const auto& [name, thunk] : thunks) items.push_back({name.c_str(), thunk.get()});
  adjoin_error* error = nullptr;
  adjoin_bundle_write(items.data(), items.size(), options.output.c_str(), nullptr, nullptr, &error);
  check(error, "adjoin");
  for (const auto& [name, thunk] : thunks) out << name << '\n';
}

}  // namespace adjoin::cli
