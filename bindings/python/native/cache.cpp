// Passes bytes to and from the disk cache and bundles. What the bytes mean is the package's affair.
#include "cache.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "thunk.h"

namespace adjoin::python {
namespace {

using Bytes = Handle<char, adjoin_text_free>;
using Item = std::tuple<std::string, const Thunk*, nb::bytes>;

struct Bundle {
  Handle<adjoin_bundle, adjoin_bundle_release> handle;
};

nb::tuple cache_stats() {
  adjoin_cache_stats stats{};
  stats.size = sizeof stats;
  adjoin_session_cache_stats(session(), &stats);
  return nb::make_tuple(stats.compiled, stats.memory_hits, stats.disk_hits, stats.bundle_hits,
                        stats.code_bytes);
}

nb::object cache_get(const nb::bytes& key) {
  std::size_t size = 0;
  const Bytes found(adjoin_cache_get(session(), key.data(), key.size(), &size));
  return found ? nb::object(nb::bytes(found.get(), size)) : nb::none();
}

void cache_put(const nb::bytes& key, const nb::bytes& data) {
  adjoin_cache_put(session(), key.data(), key.size(), data.data(), data.size());
}

const char* checked_path(const nb::bytes& path) {
  if (std::char_traits<char>::length(path.c_str()) != path.size()) {
    throw nb::value_error("embedded null byte");
  }
  return path.c_str();
}

nb::bytes write_bundle(const std::vector<Item>& given, const std::optional<nb::bytes>& path) {
  std::vector<adjoin_bundle_item> items;
  items.reserve(given.size());
  for (const auto& [name, thunk, data] : given) {
    items.push_back({.name = name.c_str(),
                     .thunk = thunk == nullptr ? nullptr : thunk->handle(),
                     .data = data.data(),
                     .data_size = data.size()});
  }
  char* bytes = nullptr;
  std::size_t size = 0;
  adjoin_error* error = nullptr;
  const adjoin_status status = adjoin_bundle_write(
      items.data(), items.size(), path ? checked_path(*path) : nullptr, &bytes, &size, &error);
  raise_unless_ok(status, error);
  const Bytes owned(bytes);
  return nb::bytes(bytes, size);
}

Bundle open_bundle(const nb::bytes& path, const std::optional<nb::bytes>& data) {
  adjoin_bundle* bundle = nullptr;
  adjoin_error* error = nullptr;
  const adjoin_status status =
      adjoin_bundle_open(session(), checked_path(path), data ? data->data() : nullptr,
                         data ? data->size() : 0, &bundle, &error);
  raise_unless_ok(status, error);
  return Bundle{.handle{bundle, {}}};
}

nb::list items_of(const Bundle& bundle) {
  nb::list items;
  for (std::size_t i = 0; const auto* item = adjoin_bundle_at(bundle.handle.get(), i); ++i) {
    items.append(nb::make_tuple(decode(item->name), nb::bytes(item->data, item->data_size)));
  }
  return items;
}

}  // namespace

void define_cache(nb::module_& module) {
  module.def("cache_stats", cache_stats);
  module.def("cache_get", cache_get);
  module.def("cache_put", cache_put);
  module.def("take_warning", take_warning);
  module.def("unload", [] { adjoin_session_unload(session()); });
  module.def("write_bundle", write_bundle, nb::arg(), nb::arg().none());
  nb::class_<Bundle>(module, "Bundle")
      .def_static("open", open_bundle, nb::arg(), nb::arg().none())
      .def("items", items_of)
      .def("close", [](Bundle& bundle) { bundle.handle.reset(); });
}

}  // namespace adjoin::python
