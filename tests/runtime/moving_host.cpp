// A copying collector. It also checks the write barrier, by remembering what each object held.
#include "tests/runtime/moving_host.h"

#include <cstdlib>
#include <cstring>
#include <utility>

namespace adjoin::testing {

struct MovingHost::Header {
  const std::pair<const std::string, Kind>* type;
  std::size_t bytes;
  void* moved_to;
  std::byte* remembered;  // a copy of the object as the last collection left it

  std::byte* object() { return reinterpret_cast<std::byte*>(this + 1); }

  template <class Visit>
  void for_each_slot(const Visit& visit) {
    const Kind& kind = type->second;
    for (std::size_t at = 0; at < bytes; at += kind.size) {
      for (const std::size_t offset : kind.pointers) visit(at + offset, false);
      for (const std::size_t offset : kind.arrays) visit(at + offset, true);
    }
  }
};

namespace {

MovingHost& host_of(void* pointer) { return *static_cast<MovingHost*>(pointer); }

void* pointer_at(std::byte* address) { return *reinterpret_cast<void**>(address); }

}  // namespace

MovingHost::MovingHost() : session(hooks(), this, ADJOIN_OBJECTS_MOVE | ADJOIN_ELEMENTS_MOVE) {
  bind("f64[::1]", {8});
}

MovingHost::~MovingHost() {
  for (Header* block : blocks_) std::free(block);
  for (Header* block : poisoned_) std::free(block);
}

MovingHost::Header& MovingHost::header_of(const void* object) {
  return const_cast<Header*>(static_cast<const Header*>(object))[-1];
}

adjoin_hooks MovingHost::hooks() {
  adjoin_hooks hooks{};
  hooks.allocate = [](void* host, const adjoin_allocation* request, void** object, void** data,
                      void**) {
    if (host_of(host).interrupt()) return 1;
    *object = *data = host_of(host).allocate(request->type, request->bytes);
    return 0;
  };
  hooks.root = [](void* host, adjoin_roots* roots) {
    if (!host_of(host).roots.insert(roots).second) FAIL_CHECK("rooted twice");
  };
  hooks.unroot = [](void* host, adjoin_roots* roots) {
    if (host_of(host).roots.erase(roots) != 1) FAIL_CHECK("unrooted, but not rooted");
  };
  hooks.type_of = [](const void* object) {
    return const_cast<void*>(static_cast<const void*>(header_of(object).type));
  };
  hooks.write_barrier = [](void* host, void* parent, void*) {
    host_of(host).barrier_parents.insert(parent);
  };
  hooks.tape_bytes = [](void* host, std::int64_t change) { host_of(host).tape_bytes += change; };
  hooks.safepoint = [](void* host, void**) { return host_of(host).interrupt() ? 1 : 0; };
  hooks.enter_blocking = [](void* host) {
    if (host != nullptr) host_of(host).collect();
  };
  hooks.call = [](void* host, const char* name, void* const* arguments, std::size_t, void* result,
                  void**) {
    return !host_of(host).interrupt() && host_of(host).on_call(name, arguments, result) ? 0 : 1;
  };
  hooks.resolve = [](void* host, const char* name, void* const* types, std::size_t count,
                     adjoin_method** method, void**) {
    if (host_of(host).interrupt()) return 1;
    std::vector<std::string> names;
    names.reserve(count);
    for (std::size_t k = 0; k < count; ++k) {
      names.push_back(types[k] != nullptr ? static_cast<decltype(Header::type)>(types[k])->first
                                          : "null");
    }
    const std::string text = host_of(host).on_resolve(name, names);
    if (!text.empty()) *method = host_of(host).session.raw_method(text);
    return 0;
  };
  return hooks;
}

void MovingHost::bind(const std::string& name, Kind kind) {
  auto& type = *kinds_.emplace(name, std::move(kind)).first;
  attempt(adjoin_session_bind_type, session.handle.get(), name.c_str(), &type).require();
}

void* MovingHost::allocate(const std::string& name, std::size_t bytes) {
  const std::size_t padded = (bytes + 7) / 8 * 8;
  auto* block = static_cast<Header*>(std::calloc(1, sizeof(Header) + (2 * padded)));
  const auto type = kinds_.find(name);
  REQUIRE_MESSAGE(type != kinds_.end(), name);
  *block = {&*type, bytes, nullptr, block->object() + padded};
  blocks_.push_back(block);
  return block->object();
}

void*& MovingHost::make(const std::string& name) {
  void*& object = hold(allocate(name, kinds_.at(name).size));
  barrier_parents.insert(object);
  return object;
}

Array<1>& MovingHost::make_doubles(const std::vector<double>& items) {
  void* object = allocate("f64[::1]", 8 * items.size());
  std::ranges::copy(items, static_cast<double*>(object));
  return hold(Array<1>{object, object, {std::ssize(items)}, {8}});
}

void MovingHost::let_go() {
  held_.clear();
  held_arrays_.clear();
  collect();
}

bool MovingHost::interrupt() {
  collect();
  return hooks_until_failure-- == 0;
}

void MovingHost::move(void*& object) {
  if (object == nullptr) return;
  Header& old = header_of(object);
  if (old.moved_to == nullptr) {
    old.moved_to = allocate(old.type->first, old.bytes);
    std::memcpy(old.moved_to, object, old.bytes);
  }
  object = old.moved_to;
}

void MovingHost::move(Array<0>& array) {
  if (array.owner == nullptr) return;
  const auto offset = static_cast<std::byte*>(array.data) - static_cast<std::byte*>(array.owner);
  move(array.owner);
  array.data = static_cast<std::byte*>(array.owner) + offset;
}

void MovingHost::check_barriers() const {
  for (Header* block : blocks_) {
    block->for_each_slot([&](std::size_t offset, bool) {
      const void* child = pointer_at(block->object() + offset);
      if (child != nullptr && child != pointer_at(block->remembered + offset)) {
        CHECK_MESSAGE(barrier_parents.contains(block->object()), block->type->first);
      }
    });
  }
}

void MovingHost::collect() {
  check_barriers();
  barrier_parents.clear();
  const std::vector<Header*> old = std::exchange(blocks_, {});
  const adjoin_visit visit = [](void** slot, void* host) { host_of(host).move(*slot); };
  for (adjoin_roots* each : roots) adjoin_roots_trace(each, visit, this);
  for (adjoin_tape* tape : traced_tapes) adjoin_tape_trace(tape, visit, this);
  for (void*& object : held_) move(object);
  for (Array<1>& array : held_arrays_) move(reinterpret_cast<Array<0>&>(array));
  for (std::size_t k = 0; k < blocks_.size(); ++k) {  // NOLINT(*-loop-convert): it grows
    Header* block = blocks_[k];
    block->for_each_slot([&](std::size_t offset, bool is_array) {
      std::byte* slot = block->object() + offset;
      is_array ? move(*reinterpret_cast<Array<0>*>(slot)) : move(*reinterpret_cast<void**>(slot));
    });
    std::memcpy(block->remembered, block->object(), block->bytes);
  }
  for (Header* block : old) {
    std::memset(block->object(), 0xff, block->bytes);
    block->type = nullptr;
    poisoned_.push_back(block);
  }
  for (; poisoned_.size() > 10000; poisoned_.pop_front()) std::free(poisoned_.front());
}

}  // namespace adjoin::testing
