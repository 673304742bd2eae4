// NumPy arrays as Adjoin sees them, and the reverse. Only arrays.cpp includes NumPy.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>

namespace adjoin::python {

namespace nb = nanobind;

// The size of an ADJOIN_ARRAY, in 8-byte words.
constexpr std::size_t descriptor_words(std::size_t rank) { return 2 + (2 * rank); }

// Writes the ADJOIN_ARRAY of an ndarray, which must have this rank.
void describe_array(nb::handle object, std::size_t rank, std::int64_t* words);

// Imports NumPy, and adds the functions on arrays that _adjoin.pyi lists.
void define_arrays(nb::module_& module);

}  // namespace adjoin::python
