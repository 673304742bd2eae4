// adjoin.h: memory for a host without a collector, and shadows.
#include <string_view>

#include "abi/adjoin.h"
#include "abi/convert.h"
#include "gc/view.h"
#include "runtime/handles.h"
#include "runtime/make_zero.h"
#include "runtime/session.h"

namespace gc = adjoin::gc;
namespace ir = adjoin::ir;
using adjoin::runtime::guarded;
using adjoin::runtime::is_valid;
using adjoin::runtime::required;
using adjoin::runtime::Session;

namespace {

const gc::TypeInfo& allocatable_type(Session& session, const char* text) {
  const std::string_view name = text;
  const gc::TypeInfo* type = session.types.find(name);
  if (type == nullptr) {
    type = &session.types.info(
        name.ends_with(']')
            ? adjoin::abi::to_type(text)
            : ir::Type::object(std::string(name.substr(name.starts_with('@') ? 1 : 0))));
  }
  if (type->unit_axis > 0 && type->unit_axis != type->rank - 1) {
    throw gc::Failure(ADJOIN_MISUSE, "a dense array's unit axis is its first or its last");
  }
  return *type;
}

std::span<const int64_t> checked_shape(const gc::TypeInfo& type, const int64_t* sizes,
                                       size_t rank) {
  const int wanted = type.elements != nullptr ? type.elements->rank : type.rank;
  if (rank != static_cast<size_t>(wanted)) {
    throw gc::Failure(ADJOIN_MISUSE, type.name + " has rank " + std::to_string(wanted) + ", not " +
                                         std::to_string(rank));
  }
  if (rank != 0) required(sizes, "shape");
  const std::span shape(sizes, rank);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    throw gc::Failure(ADJOIN_MISUSE, "an array cannot have a negative size");
  }
  return shape;
}

}  // namespace

void adjoin_array_retain(void* owner) { gc::Heap::retain(owner); }

void adjoin_array_release(void* owner) { gc::Heap::release(owner); }

adjoin_status adjoin_heap_create(adjoin_session* session, adjoin_heap** heap,
                                 adjoin_error** error) {
  return guarded(error, [&] {
    adjoin_heap*& made = required(heap, "heap");
    Session& state = *required(session, "session").session;
    if (state.has_collector()) {
      throw gc::Failure(ADJOIN_MISUSE, "the session has the host's collector, so it needs no heap");
    }
    made = new adjoin_heap{.session = &state, .heap = state.make_heap()};
  });
}

void adjoin_heap_release(adjoin_heap* heap) { adjoin::runtime::release(heap); }

adjoin_status adjoin_heap_allocate(adjoin_heap* heap, const char* type, const int64_t* shape,
                                   size_t rank, void* value, adjoin_error** error) {
  return guarded(error, [&] {
    gc::Heap& memory = *required(heap, "heap").heap;
    std::byte* out = &required(static_cast<std::byte*>(value), "value");
    const gc::TypeInfo& info = allocatable_type(*heap->session, &required(type, "type"));
    const std::span<const int64_t> sizes = checked_shape(info, shape, rank);
    // The host may be holding what a call made, on its way to storing it in the new object.
    const gc::Heap::Pause pause(&memory);
    gc::View made{memory.allocate(nullptr, info, sizes, gc::Fill::zeros), &info.record, {}};
    memory.keep(made.at.owner);
    if (!info.is_array) {
      gc::store(out, made.at.owner);
      return;
    }
    for (const int64_t size : sizes) made.axes.push_back({size, 0});
    gc::make_dense(info, made.axes);
    made.write(out);
  });
}

void adjoin_heap_keep(adjoin_heap* heap, void* object) {
  if (is_valid(heap)) heap->heap->keep(object);
}

const char* adjoin_heap_layout_of(const void* object) {
  return object != nullptr ? gc::Heap::type_of(object).name.c_str() : nullptr;
}

adjoin_status adjoin_make_zero(adjoin_session* session, const adjoin_call* call, const char* type,
                               const void* primal, void* shadow, adjoin_error** error) {
  return guarded(error, [&] {
    const std::shared_ptr<Session> held = required(session, "session").session;
    const auto failure =
        adjoin::runtime::make_zero(*held, adjoin::runtime::read_sized(call, "adjoin_call"),
                                   adjoin::abi::to_type(&required(type, "type")),
                                   &required(static_cast<const std::byte*>(primal), "primal"),
                                   &required(static_cast<std::byte*>(shadow), "shadow"));
    if (failure) throw gc::Failure(*failure);
  });
}
