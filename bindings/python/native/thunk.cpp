// Packs Python values into a frame, calls the thunk without the GIL, and unpacks its results.
#include "thunk.h"

#include <array>
#include <bit>
#include <cstring>
#include <memory_resource>
#include <optional>

#include "arrays.h"
#include "locks.h"

namespace adjoin::python {
namespace {

template <class T>
void put(std::int64_t* words, T value) {
  std::memcpy(words, static_cast<const void*>(&value), sizeof(T));
}

template <class T>
T get(const std::int64_t* words) {
  T value{};
  std::memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

template <class T>
T unless_raised(T value) {
  if (value == static_cast<T>(-1) && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

void pack(const Thunk::Slot& slot, nb::handle value, std::int64_t* words) {
  // A narrow integer is the low bytes of its word.
  static_assert(std::endian::native == std::endian::little);
  switch (slot.format) {
    case 'A':
      describe_array(value, slot.rank, words);
      break;
    case 'T':
      put(words, nb::cast<const Tape&>(value).handle.get());
      break;
    case 'd':
      put(words, unless_raised(PyFloat_AsDouble(value.ptr())));
      break;
    case 'f':
      put(words, static_cast<float>(unless_raised(PyFloat_AsDouble(value.ptr()))));
      break;
    case '?':
      put(words, unless_raised(PyObject_IsTrue(value.ptr())));
      break;
    case 'Q':
      put(words, unless_raised(PyLong_AsUnsignedLongLong(nb::int_(value).ptr())));
      break;
    default:
      put(words, unless_raised(PyLong_AsLongLong(value.ptr())));
  }
}

nb::object unpack(const Thunk::Slot& slot, const std::int64_t* words) {
  switch (slot.format) {
    case 'A':
      return nb::make_tuple(Owner{.handle{get<void*>(words), {}}},
                            nb::bytes(words, descriptor_words(slot.rank) * sizeof *words));
    case 'T':
      return nb::cast(Tape{.handle{get<adjoin_tape*>(words), {}}});
    case 'd':
      return nb::float_(get<double>(words));
    case 'f':
      return nb::float_(static_cast<double>(get<float>(words)));
    case '?':
      return nb::bool_(get<bool>(words));
    case 'b':
      return nb::int_(get<std::int8_t>(words));
    case 'h':
      return nb::int_(get<std::int16_t>(words));
    case 'i':
      return nb::int_(get<std::int32_t>(words));
    case 'q':
      return nb::int_(*words);
    default:  // Unsigned, in a word that began as zero.
      return nb::int_(get<std::uint64_t>(words));
  }
}

std::vector<adjoin_activity> as_activities(const std::vector<int>& numbers) {
  std::vector<adjoin_activity> activities;
  activities.reserve(numbers.size());
  for (const int number : numbers) activities.push_back(static_cast<adjoin_activity>(number));
  return activities;
}

}  // namespace

Thunk::Thunk(const Method& method, int mode, std::uint32_t flags, std::uint64_t tape_budget,
             std::size_t width, const std::vector<int>& activities,
             const std::vector<int>& result_activities, const std::vector<std::string>& arguments,
             const std::vector<std::string>& results)
    : argument_count_(arguments.size()) {
  add_slots(arguments);
  add_slots(results);
  const std::vector<adjoin_activity> of_arguments = as_activities(activities);
  const std::vector<adjoin_activity> of_results = as_activities(result_activities);
  adjoin_signature signature{};
  signature.size = sizeof signature;
  signature.mode = static_cast<adjoin_mode>(mode);
  signature.flags = flags;
  signature.tape_budget = tape_budget;
  signature.width = width;
  signature.arguments = of_arguments.data();
  signature.argument_count = of_arguments.size();
  signature.results = of_results.data();
  signature.result_count = of_results.size();

  adjoin_thunk* thunk = nullptr;
  adjoin_error* error = nullptr;
  adjoin_status status = ADJOIN_OK;
  {
    const Unlocked unlocked;
    status = adjoin_thunk_create(method.handle.get(), &signature, &thunk, &error);
  }
  raise_unless_ok(status, error);
  handle_.reset(thunk);
}

nb::bytes Thunk::explain() const {
  char* text = nullptr;
  adjoin_error* error = nullptr;
  adjoin_status status = ADJOIN_OK;
  {
    const Unlocked unlocked;
    status = adjoin_thunk_explain(handle_.get(), &text, &error);
  }
  raise_unless_ok(status, error);
  const Handle<char, adjoin_text_free> owned(text);
  return nb::bytes(text);
}

void Thunk::add_slots(const std::vector<std::string>& formats) {
  for (const std::string& format : formats) {
    const bool is_array = format.at(0) == 'A';
    const std::size_t rank = is_array ? std::stoul(format.substr(1)) : 0;
    slots_.push_back({.format = format.at(0), .rank = rank, .offset = words_});
    words_ += is_array ? descriptor_words(rank) : 1;
  }
}

void Thunk::run(std::span<PyObject* const> arguments, const Surroundings& around,
                std::span<nb::object> results) const {
  std::array<std::byte, 2048> usual_frame;  // NOLINT(*-member-init): the vectors initialise it.
  std::pmr::monotonic_buffer_resource memory(usual_frame.data(), usual_frame.size());
  std::pmr::vector<std::int64_t> words(words_, &memory);
  std::pmr::vector<void*> values(slots_.size(), &memory);
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    values[i] = &words[slots_[i].offset];
    if (i < argument_count_) pack(slots_[i], arguments[i], &words[slots_[i].offset]);
  }

  adjoin_error* error = nullptr;
  adjoin_status status = ADJOIN_OK;
  Locks* const locks = around.locks;
  {
    Unlocked unlocked(locks, around.interpreter);
    adjoin_call call{};
    call.size = sizeof call;
    call.flags = around.flags;
    call.host = &unlocked;
    call.heap = around.heap == nullptr ? nullptr : around.heap->handle.get();
    status = adjoin_thunk_call(handle_.get(), &call, values.data(), argument_count_,
                               values.data() + argument_count_, result_count(), &error);
    if (locks != nullptr) locks->finish();
  }
  if (locks != nullptr && status != ADJOIN_OK) locks->restore_exception();
  raise_unless_ok(status, error, locks != nullptr ? locks->misuse() : nullptr);

  for (std::size_t i = argument_count_; i < slots_.size(); ++i) {
    results[i - argument_count_] = unpack(slots_[i], &words[slots_[i].offset]);
  }
}

nb::list Thunk::call(const nb::list& arguments, const Heap* heap, std::uint64_t flags,
                     nb::handle locks, nb::handle interpreter) const {
  if (arguments.size() != argument_count_) throw nb::type_error("wrong number of arguments");
  std::optional<Locks> given;
  if (!locks.is_none() && nb::len(locks) != 0) given.emplace(locks);
  std::vector<nb::object> results(result_count());
  run({PySequence_Fast_ITEMS(arguments.ptr()), argument_count_},
      {.heap = heap,
       .flags = flags,
       .locks = given ? &*given : nullptr,
       .interpreter = interpreter.is_none() ? nullptr : interpreter.ptr()},
      results);
  nb::list listed;
  for (const nb::object& result : results) listed.append(result);
  return listed;
}

}  // namespace adjoin::python
