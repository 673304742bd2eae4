// adjoin.h: thunks and tapes. A call by argument vector goes through libffi to the thunk's native
// entry point, so both ways of calling run the same code.
#include "runtime/thunk.h"

#include <ffi.h>

#include <array>
#include <memory_resource>

#include "abi/adjoin.h"
#include "abi/convert.h"
#include "runtime/handles.h"
#include "runtime/invoke.h"
#include "runtime/tape.h"

namespace adjoin::abi {
namespace {

// The entry point's first parameters: the thunk, the call and the error.
constexpr std::size_t leading = 3;

ffi_type* ffi_type_of(const ir::Type& type) {
  switch (type.kind()) {
    case ir::TypeKind::boolean:
      return &ffi_type_uint8;
    case ir::TypeKind::i8:
      return &ffi_type_sint8;
    case ir::TypeKind::i16:
      return &ffi_type_sint16;
    case ir::TypeKind::i32:
      return &ffi_type_sint32;
    case ir::TypeKind::i64:
      return &ffi_type_sint64;
    case ir::TypeKind::f32:
      return &ffi_type_float;
    case ir::TypeKind::f64:
      return &ffi_type_double;
    default:
      return &ffi_type_pointer;
  }
}

// Every thunk that has a handle is one of these.
class CallableThunk : public runtime::Thunk {
 public:
  CallableThunk(std::shared_ptr<const runtime::Method> of, ad::Signature signature,
                runtime::Pass pass)
      : Thunk(std::move(of), std::move(signature), pass), types_(leading, &ffi_type_pointer) {
    for (const auto& item : interface->arguments) types_.push_back(ffi_type_of(item.type));
    types_.insert(types_.end(), interface->results.size(), &ffi_type_pointer);
    if (ffi_prep_cif(&cif_, FFI_DEFAULT_ABI, static_cast<unsigned>(types_.size()), &ffi_type_sint32,
                     types_.data()) != FFI_OK) {
      throw gc::Failure(ADJOIN_INTERNAL, "libffi cannot describe the thunk's entry point");
    }
  }

  // Throws only before the entry point is called.
  adjoin_status call(const adjoin_thunk* handle, const adjoin_call* options,
                     std::span<void* const> arguments, std::span<void* const> results,
                     adjoin_error** error) const {
    check_list(arguments, interface->arguments.size(), "arguments");
    check_list(results, interface->results.size(), "results");
    std::array<std::byte, 512> buffer;  // NOLINT(*-member-init)
    std::pmr::monotonic_buffer_resource arena(buffer.data(), buffer.size());
    std::pmr::vector<const void*> values(&arena);
    values.reserve(types_.size());
    values.assign({&handle, &options, &error});
    for (std::size_t k = 0; k < arguments.size(); ++k) {
      if (arguments[k] == nullptr) runtime::refuse_null(true, k);
      const bool by_value = jit::is_passed_by_value(interface->arguments[k].type);
      values.push_back(by_value ? arguments[k] : &arguments[k]);
    }
    for (void* const& result : results) values.push_back(&result);
    ffi_arg status = 0;
    ffi_call(&cif_, entry(), &status, const_cast<void**>(values.data()));  // NOLINT(*-const-cast)
    return static_cast<adjoin_status>(status);
  }

 private:
  static void check_list(std::span<void* const> list, std::size_t wanted, const char* name) {
    if (list.size() != wanted) {
      throw gc::Failure(ADJOIN_MISUSE, "the thunk has " + std::to_string(wanted) + " " + name +
                                           ", but the call has " + std::to_string(list.size()));
    }
    if (wanted != 0) runtime::required(list.data(), name);
  }

  std::vector<ffi_type*> types_;
  mutable ffi_cif cif_{.abi = FFI_DEFAULT_ABI};  // libffi only reads it
};

}  // namespace
}  // namespace adjoin::abi

using adjoin::abi::CallableThunk;
using adjoin::runtime::guarded;
using adjoin::runtime::is_valid;
using adjoin::runtime::Pass;
using adjoin::runtime::required;

adjoin_status adjoin_thunk_create(const adjoin_method* method, const adjoin_signature* signature,
                                  adjoin_thunk** thunk, adjoin_error** error) {
  return guarded(error, [&] {
    adjoin_thunk*& made = required(thunk, "thunk");
    const auto& instance = required(method, "method").method;
    auto converted = adjoin::abi::to_signature(*instance, required(signature, "signature"));
    const bool is_pullback =
        converted.mode == adjoin::ad::Mode::split && signature->mode == ADJOIN_PULLBACK;
    made = new adjoin_thunk{
        .thunk = std::make_shared<CallableThunk>(instance, std::move(converted),
                                                 is_pullback ? Pass::pullback : Pass::first)};
  });
}

void adjoin_thunk_release(adjoin_thunk* thunk) { adjoin::runtime::release(thunk); }

adjoin_status adjoin_thunk_call(const adjoin_thunk* thunk, const adjoin_call* call,
                                void* const* arguments, size_t argument_count, void* const* results,
                                size_t result_count, adjoin_error** error) {
  try {
    // A hook may release the handle, and with it the code that is running.
    const adjoin_thunk held = required(thunk, "thunk");
    return static_cast<const CallableThunk&>(*held.thunk)
        .call(&held, call, {arguments, argument_count}, {results, result_count}, error);
  } catch (...) {
    return adjoin::runtime::report(adjoin::gc::Failure::current(), error);
  }
}

int adjoin_thunk_may_write(const adjoin_thunk* thunk, size_t parameter) {
  if (!is_valid(thunk)) return 0;
  const std::vector<bool>& writes = thunk->thunk->writes();
  return parameter < writes.size() && writes[parameter] ? 1 : 0;
}

adjoin_entry adjoin_thunk_entry(const adjoin_thunk* thunk) {
  return is_valid(thunk) ? thunk->thunk->entry() : nullptr;
}

void adjoin_tape_drop(adjoin_tape* tape) { adjoin::runtime::release(tape); }

void adjoin_tape_trace(adjoin_tape* tape, adjoin_visit visit, void* data) {
  if (is_valid(tape) && visit != nullptr) tape->tape->visit_all(visit, data);
}

void adjoin_roots_trace(adjoin_roots* roots, adjoin_visit visit, void* data) {
  if (roots != nullptr && visit != nullptr) {
    static_cast<adjoin::gc::Roots*>(roots)->visit_all(visit, data);
  }
}
