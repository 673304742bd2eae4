// Describes, classifies, wraps and allocates NumPy arrays.
#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <nanobind/stl/vector.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <new>
#include <utility>
#include <vector>

namespace adjoin::python {
namespace {

// NumPy keeps free blocks of up to this many bytes, and at such a size alignment gains nothing.
constexpr std::size_t small_array = 512;

enum class Unit : std::uint8_t { none, first, last };

PyArrayObject* as_array(nb::handle object) {
  if (!PyArray_Check(object.ptr())) throw nb::type_error("expected a NumPy array");
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

// NumPy leaves a stride arbitrary if it is never used.
npy_intp stride_of(PyArrayObject* array, int axis) {
  const bool unused = PyArray_DIM(array, axis) == 1 || PyArray_SIZE(array) == 0;
  return unused ? PyArray_ITEMSIZE(array) : PyArray_STRIDE(array, axis);
}

Unit unit_axis(PyArrayObject* array) {
  const int rank = PyArray_NDIM(array);
  if (rank == 0) return Unit::none;
  if (stride_of(array, rank - 1) == PyArray_ITEMSIZE(array)) return Unit::last;
  return stride_of(array, 0) == PyArray_ITEMSIZE(array) ? Unit::first : Unit::none;
}

std::int64_t classify(nb::handle object) {
  PyArrayObject* array = as_array(object);
  std::int64_t kind = PyArray_TYPE(array);
  kind = (kind * 128) + PyArray_NDIM(array);
  kind = (kind * 2) + (PyArray_ISWRITEABLE(array) ? 1 : 0);
  kind = (kind * 2) + (PyArray_ISBEHAVED_RO(array) ? 1 : 0);
  return (kind * 4) + static_cast<int>(unit_axis(array));
}

nb::bytes describe(nb::handle array) {
  const auto rank = static_cast<std::size_t>(PyArray_NDIM(as_array(array)));
  std::vector<std::int64_t> words(descriptor_words(rank));
  describe_array(array, rank, words.data());
  return nb::bytes(words.data(), words.size() * sizeof(std::int64_t));
}

// The addresses from the array's lowest byte to just past its highest.
std::pair<std::intptr_t, std::intptr_t> extent(PyArrayObject* array) {
  auto low = std::bit_cast<std::intptr_t>(PyArray_DATA(array));
  if (PyArray_SIZE(array) == 0) return {low, low};
  std::intptr_t high = low + PyArray_ITEMSIZE(array);
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    const npy_intp reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

nb::object wrap(PyArray_Descr* dtype, int rank, const npy_intp* shape, const npy_intp* strides,
                void* data, int flags, nb::handle base) {
  Py_INCREF(dtype);
  nb::object array = nb::steal(
      PyArray_NewFromDescr(&PyArray_Type, dtype, rank, shape, strides, data, flags, nullptr));
  if (!array.is_valid()) throw nb::python_error();
  if (data != nullptr && PyArray_SetBaseObject(as_array(array), base.inc_ref().ptr()) != 0) {
    throw nb::python_error();
  }
  return array;
}

nb::object view(std::uintptr_t data, const std::vector<npy_intp>& shape,
                const std::vector<npy_intp>& strides, nb::handle dtype, bool writable,
                nb::handle base) {
  if (!PyArray_DescrCheck(dtype.ptr()) || shape.size() != strides.size()) {
    throw nb::type_error("expected a dtype, and a stride for each axis");
  }
  return wrap(reinterpret_cast<PyArray_Descr*>(dtype.ptr()), static_cast<int>(shape.size()),
              shape.data(), strides.data(), std::bit_cast<void*>(data),
              writable ? NPY_ARRAY_WRITEABLE : 0, base);
}

// Memory for gradients. malloc hands large blocks back to the system, so a training loop would
// fault its gradients' pages in again at each step. The latest few are kept. The GIL guards them.
class Blocks {
 public:
  static constexpr std::size_t alignment = 64;

  void* take(std::size_t bytes) {
    const auto kept = std::ranges::find(kept_, bytes, size_of);
    if (kept != kept_.end()) {
      void* data = *kept;
      kept_.erase(kept);
      kept_bytes_ -= bytes;
      return data;
    }
    auto* start = static_cast<std::byte*>(operator new(bytes + alignment, aligned));
    std::memcpy(start, &bytes, sizeof bytes);
    return start + alignment;
  }

  void give_back(void* data) {
    if (size_of(data) < smallest_kept) {
      release(data);
      return;
    }
    kept_.push_back(data);
    kept_bytes_ += size_of(data);
    while (kept_bytes_ > most_bytes || kept_.size() > most_blocks) {
      kept_bytes_ -= size_of(kept_.front());
      release(kept_.front());
      kept_.erase(kept_.begin());
    }
  }

  Blocks() { kept_.reserve(most_blocks + 1); }

 private:
  static constexpr std::align_val_t aligned{alignment};
  static constexpr std::size_t smallest_kept = std::size_t{64} << 10U;
  static constexpr std::size_t most_bytes = std::size_t{64} << 20U;
  static constexpr std::size_t most_blocks = 16;

  // A block's size lies in front of its data.
  static std::size_t size_of(const void* data) {
    std::size_t bytes = 0;
    std::memcpy(&bytes, static_cast<const std::byte*>(data) - alignment, sizeof bytes);
    return bytes;
  }
  static void release(void* data) {
    operator delete(static_cast<std::byte*>(data) - alignment, aligned);
  }

  std::vector<void*> kept_;
  std::size_t kept_bytes_ = 0;
};

Blocks& blocks() {
  static Blocks only;
  return only;
}

}  // namespace

void describe_array(nb::handle object, std::size_t rank, std::int64_t* words) {
  PyArrayObject* array = as_array(object);
  if (std::cmp_not_equal(PyArray_NDIM(array), rank)) throw nb::type_error("wrong array rank");
  words[0] = 0;
  words[1] = std::bit_cast<std::int64_t>(PyArray_DATA(array));
  for (std::size_t axis = 0; axis < rank; ++axis) {
    words[2 + axis] = PyArray_DIM(array, static_cast<int>(axis));
    words[2 + rank + axis] = stride_of(array, static_cast<int>(axis));
  }
}

std::int64_t kind_of(PyObject* object) {
  return PyArray_CheckExact(object) ? classify(object) : -1;
}

bool are_apart(std::span<PyObject* const> arrays) {
  std::vector<std::pair<std::intptr_t, std::intptr_t>> extents;
  extents.reserve(arrays.size());
  for (PyObject* array : arrays) extents.push_back(extent(as_array(array)));
  std::ranges::sort(extents);
  const auto meet = [](const auto& a, const auto& b) { return b.first < a.second; };
  return std::ranges::adjacent_find(extents, meet) == extents.end();
}

nb::object zeros_like(nb::handle object) {
  PyArrayObject* array = as_array(object);
  const auto bytes = static_cast<std::size_t>(PyArray_NBYTES(array));
  const int order = unit_axis(array) == Unit::first ? NPY_ARRAY_F_CONTIGUOUS : 0;
  if (bytes <= small_array) {
    nb::object zeros = wrap(PyArray_DESCR(array), PyArray_NDIM(array), PyArray_DIMS(array), nullptr,
                            nullptr, order, {});
    std::memset(PyArray_DATA(as_array(zeros)), 0, bytes);
    return zeros;
  }
  void* data = blocks().take(bytes);
  const nb::capsule base(data, [](void* block) noexcept { blocks().give_back(block); });
  std::memset(data, 0, bytes);
  return wrap(PyArray_DESCR(array), PyArray_NDIM(array), PyArray_DIMS(array), nullptr, data,
              order | NPY_ARRAY_WRITEABLE, base);
}

void define_arrays(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() != 0) throw nb::python_error();
  module.def("classify", classify);
  module.def("describe", describe);
  module.def("are_apart", [](const nb::list& arrays) {
    return are_apart({PySequence_Fast_ITEMS(arrays.ptr()), arrays.size()});
  });
  module.def("view", view);
  module.def("zeros_like", zeros_like);
}

}  // namespace adjoin::python
