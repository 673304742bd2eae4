// Bundles in memory, for tests that use the library as a host does.
#pragma once

#include "tests/runtime/client.h"

namespace adjoin::testing {

inline std::string pack(const std::vector<adjoin_bundle_item>& items) {
  char* bytes = nullptr;
  std::size_t size = 0;
  attempt(adjoin_bundle_write, items.data(), items.size(), nullptr, &bytes, &size).require();
  return {std::shared_ptr<char>(bytes, adjoin_text_free).get(), size};
}

struct Bundle {
  Bundle(const Session& session, const std::string& bytes) {
    adjoin_bundle* made = nullptr;
    attempt(adjoin_bundle_open, session.handle.get(), "test.bundle", bytes.data(), bytes.size(),
            &made)
        .require();
    handle = {made, adjoin_bundle_release};
  }

  [[nodiscard]] Thunk thunk(const char* name) const {
    adjoin_thunk* made = nullptr;
    attempt(adjoin_bundle_thunk, handle.get(), name, &made).require();
    return {{made, adjoin_thunk_release}};
  }

  std::shared_ptr<adjoin_bundle> handle;
};

}  // namespace adjoin::testing
