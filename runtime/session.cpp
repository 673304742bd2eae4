// Checks a host's hooks and flags against each other.
#include "runtime/session.h"

namespace adjoin::runtime {
namespace {

adjoin_hooks checked_hooks(const adjoin_session_options& options) {
  const adjoin_hooks hooks = read_sized(options.hooks, "adjoin_hooks");
  const bool allocates = hooks.allocate != nullptr;
  if (allocates != (hooks.root != nullptr) || allocates != (hooks.unroot != nullptr) ||
      allocates != (hooks.type_of != nullptr)) {
    throw gc::Failure(ADJOIN_MISUSE,
                      "a host with a collector gives all of the hooks allocate, root, unroot and "
                      "type_of, and any other host gives none of them");
  }
  if ((options.flags & ~std::uint64_t{ADJOIN_OBJECTS_MOVE | ADJOIN_ELEMENTS_MOVE}) != 0) {
    throw gc::Failure(ADJOIN_MISUSE, "the session's flags include one that this version lacks");
  }
  if (!allocates && (options.flags != 0 || hooks.write_barrier != nullptr)) {
    throw gc::Failure(ADJOIN_MISUSE,
                      "only a host with a collector can move objects or have a write barrier: give "
                      "the allocate hook too");
  }
  if ((hooks.spawn == nullptr) != (hooks.wait == nullptr) ||
      (hooks.try_lock == nullptr) != (hooks.unlock == nullptr)) {
    throw gc::Failure(ADJOIN_MISUSE,
                      "the hooks spawn and wait go together, and so do try_lock and unlock");
  }
  return hooks;
}

}  // namespace

Session::Session(const adjoin_session_options& options)
    : hooks(checked_hooks(options)),
      data(options.data),
      movement{.objects = options.flags != 0,
               .elements = (options.flags & ADJOIN_ELEMENTS_MOVE) != 0},
      types(movement),
      cache(*this, store::Settings(options)),
      scheduler(hooks, options) {
  if (has_collector()) collector.emplace(hooks, data, types);
}

std::shared_ptr<gc::Heap> Session::make_heap() {
  return std::make_shared<gc::Heap>(std::shared_ptr<gc::Pool>(shared_from_this(), &pool));
}

}  // namespace adjoin::runtime
