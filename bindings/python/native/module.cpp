// The extension `_adjoin`: adjoin.h for the package's own use. _adjoin.pyi describes each name.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <string>

#include "arrays.h"
#include "blas.h"
#include "cache.h"
#include "dispatcher.h"
#include "session.h"
#include "thunk.h"

namespace adjoin::python {
namespace {

Method create_method(const std::string& text, const std::string& source_name) {
  adjoin_method* method = nullptr;
  adjoin_error* error = nullptr;
  const adjoin_status status = adjoin_method_create(session(), text.data(), text.size(),
                                                    source_name.c_str(), nullptr, &method, &error);
  raise_unless_ok(status, error);
  return Method{.handle{method, {}}};
}

Heap create_heap() {
  adjoin_heap* heap = nullptr;
  adjoin_error* error = nullptr;
  const adjoin_status status = adjoin_heap_create(session(), &heap, &error);
  raise_unless_ok(status, error);
  return Heap{.handle{heap, {}}};
}

std::uintptr_t new_object(const Heap& heap, const char* layout) {
  std::uintptr_t object = 0;
  adjoin_error* error = nullptr;
  const adjoin_status status =
      adjoin_heap_allocate(heap.handle.get(), layout, nullptr, 0, &object, &error);
  raise_unless_ok(status, error);
  return object;
}

nb::bytes new_vector(const Heap& heap, const char* type, std::int64_t length) {
  std::array<std::int64_t, descriptor_words(1)> vector{};
  adjoin_error* error = nullptr;
  const adjoin_status status =
      adjoin_heap_allocate(heap.handle.get(), type, &length, 1, vector.data(), &error);
  raise_unless_ok(status, error);
  return nb::bytes(vector.data(), sizeof vector);
}

Owner retain(std::uintptr_t owner) {
  adjoin_array_retain(std::bit_cast<void*>(owner));
  return Owner{.handle{std::bit_cast<void*>(owner), {}}};
}

bool bind_function(const char* name, std::uintptr_t address) {
  adjoin_error* error = nullptr;
  const adjoin_status status = adjoin_session_bind_function(
      session(), name, std::bit_cast<adjoin_function>(address), &error);
  if (status == ADJOIN_MISUSE && address != 0) {
    adjoin_error_free(error);
    return false;
  }
  raise_unless_ok(status, error);
  return true;
}

nb::bytes read(std::uintptr_t address, std::size_t size) {
  return nb::bytes(std::bit_cast<const void*>(address), size);
}

void write(std::uintptr_t address, const nb::bytes& data) {
  if (data.size() != 0) std::memcpy(std::bit_cast<void*>(address), data.data(), data.size());
}

template <class T>
bool swap_if_equal(std::uintptr_t address, const nb::bytes& expected, const nb::bytes& desired) {
  T old{};
  T replacement{};
  std::memcpy(&old, expected.data(), sizeof(T));
  std::memcpy(&replacement, desired.data(), sizeof(T));
  return std::atomic_ref(*std::bit_cast<T*>(address)).compare_exchange_strong(old, replacement);
}

bool compare_exchange(std::uintptr_t address, const nb::bytes& expected, const nb::bytes& desired) {
  switch (expected.size() == desired.size() ? expected.size() : 0) {
    case 1:
      return swap_if_equal<std::uint8_t>(address, expected, desired);
    case 2:
      return swap_if_equal<std::uint16_t>(address, expected, desired);
    case 4:
      return swap_if_equal<std::uint32_t>(address, expected, desired);
    case 8:
      return swap_if_equal<std::uint64_t>(address, expected, desired);
    default:
      throw nb::value_error("expected two values of 1, 2, 4 or 8 bytes");
  }
}

void define(nb::module_& module) {
  nb::set_leak_warnings(false);  // Compiled code is cached for as long as the process lives.
  note_main_thread();
  find_blas();
  define_failure(module);
  define_arrays(module);
  define_cache(module);
  define_dispatcher(module);
  nb::class_<Method>(module, "Method").def_static("create", create_method);
  const nb::class_<Tape> tape(module, "Tape");
  nb::class_<Owner>(module, "Owner").def_static("retain", retain);
  nb::class_<Heap>(module, "Heap")
      .def_static("create", create_heap)
      .def("new_object", new_object)
      .def("new_vector", new_vector);
  using Numbers = const std::vector<int>&;
  using Formats = const std::vector<std::string>&;
  nb::class_<Thunk>(module, "Thunk")
      .def(nb::init<const Method&, int, std::uint32_t, std::uint64_t, std::size_t, Numbers, Numbers,
                    Formats, Formats>())
      .def("explain", &Thunk::explain)
      .def("may_write",
           [](const Thunk& thunk, std::size_t parameter) {
             return adjoin_thunk_may_write(thunk.handle(), parameter) != 0;
           })
      .def("call", &Thunk::call, nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(),
           nb::arg().none());
  module.def("bind_function", bind_function);
  module.def("read", read);
  module.def("write", write);
  module.def("compare_exchange", compare_exchange);
  module.def("version", adjoin_version);
}

}  // namespace
}  // namespace adjoin::python

// NOLINTNEXTLINE: nanobind's macro.
NB_MODULE(_adjoin, module) { adjoin::python::define(module); }
