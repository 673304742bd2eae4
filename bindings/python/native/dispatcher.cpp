#include "dispatcher.h"

#include <nanobind/stl/vector.h>

#include <array>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <utility>
#include <vector>

#include "arrays.h"
#include "thunk.h"

namespace adjoin::python {
namespace {

enum class Source : std::uint8_t { argument, member, entry, attribute, call, zeros };
enum class Test : std::uint8_t { identity, absence, instance, array, length, nothing };
enum class Made : std::uint8_t { result, step, constant, tuple };

using Objects = std::pmr::vector<nb::object>;

// The GIL guards it.
struct Counts {
  std::int64_t suspensions = 0;
  std::uint64_t taken = 0;
};

Counts& counts() {
  static Counts only;
  return only;
}

std::int64_t number_in(nb::handle object) {
  return PyLong_CheckExact(object.ptr()) ? PyLong_AsLongLong(object.ptr()) : -1;
}

// Its objects are borrowed from the shortcut's description.
class Step {
 public:
  explicit Step(nb::handle row)
      : source_(static_cast<Source>(number_in(row[0]))),
        test_(static_cast<Test>(number_in(row[3]))),
        a_(row[1].ptr()),
        b_(row[2].ptr()),
        expected_(row[4].ptr()),
        first_(number_in(a_)),
        second_(number_in(b_)),
        wanted_(test_ == Test::array || test_ == Test::length ? number_in(expected_) : 0) {}

  [[nodiscard]] bool is_argument() const { return source_ == Source::argument; }
  // The step whose array this one makes a shadow for, or -1.
  [[nodiscard]] std::int64_t shadowed() const { return source_ == Source::zeros ? first_ : -1; }

  // Null if there is none.
  [[nodiscard]] nb::object find(PyObject* arguments, const Objects& found) const {
    switch (source_) {
      case Source::argument:
        return nb::borrow(PyTuple_GET_ITEM(arguments, first_));
      case Source::member:
        return nb::borrow(PyTuple_GET_ITEM(found[first_].ptr(), second_));
      case Source::entry:
        return nb::borrow(PyDict_GetItemWithError(a_, b_));
      case Source::attribute:
        return nb::getattr(a_, b_, nb::handle());
      case Source::call:
        return nb::handle(a_)();
      case Source::zeros:
        break;
    }
    return zeros_like(found[first_]);
  }

  [[nodiscard]] bool passes(PyObject* object) const {
    if (object == nullptr) return test_ == Test::absence;
    switch (test_) {
      case Test::identity:
        return object == expected_;
      case Test::instance:
        return reinterpret_cast<PyObject*>(Py_TYPE(object)) == expected_;
      case Test::array:
        return kind_of(object) == wanted_;
      case Test::length:
        return PyTuple_CheckExact(object) && PyTuple_GET_SIZE(object) == wanted_;
      default:
        return test_ == Test::nothing;
    }
  }

 private:
  Source source_;
  Test test_;
  PyObject *a_, *b_, *expected_;
  std::int64_t first_, second_, wanted_;  // the same as numbers, where they are
};

class Shortcut {
 public:
  Shortcut(const nb::object& thunk, const nb::tuple& steps, std::vector<std::size_t> arguments,
           const nb::tuple& outputs)
      : description(nb::make_tuple(thunk, steps, outputs)),
        thunk_(&nb::cast<const Thunk&>(thunk)),
        arguments_(std::move(arguments)) {
    if (arguments_.size() != thunk_->argument_count()) throw nb::type_error("wrong arguments");
    for (const nb::handle row : steps) {
      const Step& step = steps_.emplace_back(row);
      argument_count_ += step.is_argument() ? 1 : 0;
      if (step.shadowed() >= 0) shadowed_.push_back(step.shadowed());
    }
    for (const nb::handle row : outputs) {
      outputs_.push_back({static_cast<Made>(number_in(row[0])), number_in(row[1]), row[2].ptr()});
    }
  }

  // Null if the call is of another kind.
  nb::object take(PyObject* self, PyObject* given) const {
    if (PyTuple_GET_SIZE(given) != argument_count_) return {};
    std::array<std::byte, 1024> usual;  // NOLINT(*-member-init)
    std::pmr::monotonic_buffer_resource memory(usual.data(), usual.size());
    Objects found(&memory);
    found.reserve(steps_.size());
    for (const Step& step : steps_) {
      if (!step.passes(found.emplace_back(step.find(given, found)).ptr())) return {};
    }
    std::pmr::vector<PyObject*> picked(&memory);
    if (shadowed_.size() > 1) {  // Arrays that overlap need shadows that do.
      for (const std::size_t step : shadowed_) picked.push_back(found[step].ptr());
      if (!are_apart(picked)) return {};
    }
    picked.resize(arguments_.size());
    for (std::size_t k = 0; k < picked.size(); ++k) picked[k] = found[arguments_[k]].ptr();

    ++counts().taken;
    Objects results(thunk_->result_count(), &memory);
    try {
      thunk_->run(picked, {}, results);
    } catch (const nb::python_error& error) {
      nb::list leaves;
      for (PyObject* leaf : picked) leaves.append(nb::handle(leaf));
      nb::handle(self).attr("_fail")(error.value(), nb::handle(given), leaves);
      throw;
    }
    return assemble(found, results);
  }

  nb::object description;  // keeps alive all that the rest borrows

 private:
  struct Output {
    Made made;
    std::int64_t index;
    PyObject* maker;
  };

  [[nodiscard]] nb::object assemble(const Objects& found, const Objects& results) const {
    Objects stack(found.get_allocator());
    stack.reserve(outputs_.size());
    for (const auto& [made, index, maker] : outputs_) {
      if (made == Made::result) {
        stack.push_back(maker == Py_None ? results[index] : nb::handle(maker)(results[index]));
      } else if (made == Made::tuple) {
        nb::object tuple = nb::steal(PyTuple_New(index));
        if (!tuple.is_valid()) throw nb::python_error();
        for (std::int64_t k = index; k-- > 0; stack.pop_back()) {
          PyTuple_SET_ITEM(tuple.ptr(), k, stack.back().release().ptr());
        }
        stack.push_back(std::move(tuple));
      } else {
        stack.push_back(made == Made::step ? found[index] : nb::borrow(maker));
      }
    }
    return std::move(stack.back());
  }

  const Thunk* thunk_;
  std::vector<Step> steps_;
  std::vector<std::size_t> arguments_;  // the step of each of the thunk's
  std::vector<std::size_t> shadowed_;
  std::vector<Output> outputs_;
  Py_ssize_t argument_count_ = 0;
};

struct Dispatcher {
  // The newest first. A call shares the one that it is taking, which another thread may replace.
  std::array<std::shared_ptr<const Shortcut>, 4> shortcuts;
};

void add_shortcut(Dispatcher& self, const nb::object& thunk, const nb::tuple& steps,
                  std::vector<std::size_t> arguments, const nb::tuple& outputs) {
  auto moving = std::make_shared<const Shortcut>(thunk, steps, std::move(arguments), outputs);
  for (auto& shortcut : self.shortcuts) std::swap(shortcut, moving);
}

nb::object dispatch(PyObject* self, PyObject* arguments, PyObject* keywords) {
  if (!nb::inst_ready(self)) throw nb::type_error("this Dispatcher has not been initialised");
  const bool has_keywords = keywords != nullptr && PyDict_GET_SIZE(keywords) != 0;
  if (!has_keywords && counts().suspensions == 0) {
    for (const auto& slot : nb::inst_ptr<Dispatcher>(self)->shortcuts) {
      const auto shortcut = slot;  // NOLINT(performance-unnecessary-copy-*): the call's share.
      if (!shortcut) break;
      if (nb::object value = shortcut->take(self, arguments); value.is_valid()) return value;
    }
  }
  const nb::object named = has_keywords ? nb::borrow(keywords) : nb::dict();
  return nb::handle(self).attr("_run")(nb::handle(arguments), named);
}

PyObject* call(PyObject* self, PyObject* arguments, PyObject* keywords) {
  try {
    return dispatch(self, arguments, keywords).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
  return nullptr;
}

// A shortcut holds its function's globals, which may hold the dispatcher.
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  for (const auto& shortcut : nb::inst_ptr<Dispatcher>(self)->shortcuts) {
    if (shortcut) Py_VISIT(shortcut->description.ptr());
  }
  return 0;
}

int clear(PyObject* self) {
  if (nb::inst_ready(self)) std::exchange(nb::inst_ptr<Dispatcher>(self)->shortcuts, {});
  return 0;
}

}  // namespace

void define_dispatcher(nb::module_& module) {
  static std::array<PyType_Slot, 4> slots{{{Py_tp_call, reinterpret_cast<void*>(call)},
                                           {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                           {Py_tp_clear, reinterpret_cast<void*>(clear)},
                                           {0, nullptr}}};
  nb::class_<Dispatcher>(module, "Dispatcher", nb::type_slots(slots.data()))
      .def(nb::init<>())
      .def("_add_shortcut", add_shortcut);
  module.def("suspend_shortcuts", [](std::int64_t change) { counts().suspensions += change; });
  module.def("shortcuts_taken", [] { return counts().taken; });
}

}  // namespace adjoin::python
