// The disk cache, bundles, and the counts of both.
#pragma once

#include "session.h"

namespace adjoin::python {

void define_cache(nb::module_& module);

}  // namespace adjoin::python
