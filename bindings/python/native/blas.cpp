// A lookup on an extension's handle searches the libraries that it was linked to.
#include "blas.h"

#include <dlfcn.h>
#include <nanobind/nanobind.h>

#include <map>
#include <string>

namespace adjoin::python {
namespace {

namespace nb = nanobind;

std::map<std::string, void*>& routines() {
  static std::map<std::string, void*> found;
  return found;
}

void search(void* library, const std::string& stem, bool is_wide) {
  for (const std::string prefix : {"scipy_", ""}) {
    if (void* address = dlsym(library, (prefix + stem + "_64_").c_str())) {
      routines().emplace(stem + "_64_", address);
      return;
    }
    // A name with no suffix does not say how wide its integers are. In a wide build it is unsure,
    // since a library may have both kinds.
    if (void* address = is_wide ? nullptr : dlsym(library, (prefix + stem + "_").c_str())) {
      routines().emplace(stem + "_", address);
      return;
    }
  }
}

}  // namespace

void find_blas() {
  try {
    const nb::module_ linalg = nb::module_::import_("numpy.linalg._umath_linalg");
    const bool is_wide = nb::cast<bool>(linalg.attr("_ilp64"));
    const nb::object path = nb::module_::import_("os").attr("fsencode")(linalg.attr("__file__"));
    void* library = dlopen(nb::bytes(path).c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return;
    for (const char* name : {"gemm", "gemv", "ger", "syrk", "trmm", "trmv", "trsm", "trsv", "potrf",
                             "getrf", "syevd"}) {
      for (const std::string type : {"s", "d"}) search(library, type + name, is_wide);
    }
  } catch (const nb::python_error& error) {
    // With a NumPy that is laid out otherwise, Adjoin's own loops do the work.
    if (!error.matches(PyExc_ImportError) && !error.matches(PyExc_AttributeError)) throw;
  }
}

void bind_blas(adjoin_session* session) {
  for (const auto& [name, address] : routines()) {
    adjoin_session_bind_function(session, name.c_str(), reinterpret_cast<adjoin_function>(address),
                                 nullptr);
  }
}

}  // namespace adjoin::python
