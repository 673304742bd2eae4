// NumPy arrays as Adjoin sees them, and the reverse. Only arrays.cpp includes NumPy.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace adjoin::python {

namespace nb = nanobind;

// The size of an ADJOIN_ARRAY, in 8-byte words.
constexpr std::size_t descriptor_words(std::size_t rank) { return 2 + (2 * rank); }

// Writes the ADJOIN_ARRAY of an ndarray, which must have this rank.
void describe_array(nb::handle object, std::size_t rank, std::int64_t* words);

// These three are as in _adjoin.pyi, but `kind_of` gives -1 for what is not exactly an ndarray.
std::int64_t kind_of(PyObject* object);
bool are_apart(std::span<PyObject* const> arrays);
nb::object zeros_like(nb::handle object);

// Imports NumPy, and adds the functions on arrays that _adjoin.pyi lists.
void define_arrays(nb::module_& module);

}  // namespace adjoin::python
