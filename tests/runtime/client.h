// adjoin.h with destructors, for tests that use the library as a host does.
#pragma once

#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "adjoin.h"

namespace adjoin::testing {

template <std::size_t N>
struct Array {
  void* owner = nullptr;
  void* data = nullptr;
  std::array<std::int64_t, N> shape{};
  std::array<std::int64_t, N> strides{};
};

// Every `step`th of `count` elements from `first`.
template <class T>
Array<1> view(T* first, std::int64_t count, std::int64_t step = 1) {
  return {nullptr, first, {count}, {step * static_cast<std::int64_t>(sizeof(T))}};
}

template <class T>
Array<1> view(std::vector<T>& items) {
  return view(items.data(), std::ssize(items));
}

inline std::vector<double> doubles(const Array<1>& array) {
  std::vector<double> items(array.shape[0]);
  for (std::int64_t k = 0; k < array.shape[0]; ++k) {
    items[k] = static_cast<double*>(array.data)[k * array.strides[0] / 8];
  }
  return items;
}

struct Outcome {
  Outcome(adjoin_status given, adjoin_error* made) : status(given), error(made, adjoin_error_free) {
    REQUIRE(adjoin_error_status(made) == given);
  }

  [[nodiscard]] std::string message() const { return adjoin_error_message(error.get()); }
  [[nodiscard]] bool says(const std::string& words) const {
    return message().find(words) != std::string::npos;
  }
  [[nodiscard]] std::int64_t code() const { return adjoin_error_code(error.get()); }
  [[nodiscard]] std::vector<int> lines() const {
    std::vector<int> all;
    while (const adjoin_location* at = adjoin_error_location(error.get(), all.size())) {
      all.push_back(at->line);
    }
    return all;
  }
  void require() const { REQUIRE_MESSAGE(status == ADJOIN_OK, message()); }

  adjoin_status status;
  std::shared_ptr<adjoin_error> error;
};

// Calls a function of the ABI whose last parameter is the error.
template <class Function, class... Arguments>
Outcome attempt(Function function, Arguments... arguments) {
  adjoin_error* error = nullptr;
  const adjoin_status status = function(arguments..., &error);
  return {status, error};
}

using Pointers = std::vector<void*>;
using Activities = std::vector<adjoin_activity>;

struct Thunk {
  Outcome operator()(const Pointers& arguments, const Pointers& results,
                     adjoin_call call = {}) const {
    call.size = sizeof call;
    return attempt(adjoin_thunk_call, handle.get(), &call, arguments.data(), arguments.size(),
                   results.data(), results.size());
  }

  std::shared_ptr<adjoin_thunk> handle;
};

struct Method {
  [[nodiscard]] Thunk thunk(adjoin_mode mode = ADJOIN_PRIMAL, const Activities& arguments = {},
                            const Activities& results = {}, std::uint32_t flags = 0,
                            std::size_t width = 0) const {
    const adjoin_signature signature{
        sizeof signature, mode,    flags, arguments.data(), arguments.size(), results.data(),
        results.size(),   nullptr, width};
    adjoin_thunk* made = nullptr;
    attempt(adjoin_thunk_create, handle.get(), &signature, &made).require();
    return {{made, adjoin_thunk_release}};
  }

  std::shared_ptr<adjoin_method> handle;
};

struct Session {
  explicit Session(adjoin_hooks hooks = {}, void* data = nullptr, std::uint64_t flags = 0) {
    hooks.size = sizeof hooks;
    handle = create({sizeof(adjoin_session_options), &hooks, data, flags});
  }

  static Session with(const adjoin_session_options& options) {
    Session session;
    session.handle = create(options);
    return session;
  }

  static std::shared_ptr<adjoin_session> create(const adjoin_session_options& options) {
    adjoin_session* made = nullptr;
    attempt(adjoin_session_create, &options, &made).require();
    return {made, adjoin_session_release};
  }

  // The caller releases it.
  [[nodiscard]] adjoin_method* raw_method(const std::string& text) const {
    adjoin_method* made = nullptr;
    attempt(adjoin_method_create, handle.get(), text.data(), text.size(), "test.ir", nullptr, &made)
        .require();
    return made;
  }
  [[nodiscard]] Method method(const std::string& text) const {
    return {{raw_method(text), adjoin_method_release}};
  }
  [[nodiscard]] Thunk primal(const std::string& text) const { return method(text).thunk(); }

  [[nodiscard]] std::shared_ptr<adjoin_heap> heap() const {
    adjoin_heap* made = nullptr;
    attempt(adjoin_heap_create, handle.get(), &made).require();
    return {made, adjoin_heap_release};
  }

  [[nodiscard]] adjoin_cache_stats stats() const {
    adjoin_cache_stats stats{sizeof stats};
    adjoin_session_cache_stats(handle.get(), &stats);
    return stats;
  }

  std::shared_ptr<adjoin_session> handle;
};

}  // namespace adjoin::testing
