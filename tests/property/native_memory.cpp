// The two kinds of memory that machine code runs on.
#include "tests/property/native_memory.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <set>
#include <stdexcept>

#include "ir/text/parse.h"

namespace adjoin::testing {
namespace {

class HeapMemory final : public NativeMemory {
 public:
  void open(adjoin_session* session) override {
    adjoin_heap* heap = nullptr;
    adjoin_error* error = nullptr;
    require_ok(adjoin_heap_create(session, &heap, &error), error);
    heap_.reset(heap);
  }

  [[nodiscard]] adjoin_heap* heap() const override { return heap_.get(); }

  void allocate(const ir::Type& type, const std::vector<std::int64_t>& shape,
                void* value) override {
    const std::string name = type.is_pointer() ? type.layout() : type.text();
    adjoin_error* error = nullptr;
    require_ok(
        adjoin_heap_allocate(heap(), name.c_str(), shape.data(), shape.size(), value, &error),
        error);
  }

  [[nodiscard]] std::string layout_of(const void* object) const override {
    return adjoin_heap_layout_of(object);
  }
  void keep(void* object) override { adjoin_heap_keep(heap(), object); }
  void release(void* owner) override { adjoin_array_release(owner); }

 private:
  std::unique_ptr<adjoin_heap, void (*)(adjoin_heap*)> heap_{nullptr, adjoin_heap_release};
};

// It frees nothing: a missing root shows as an address that was not brought up to date.
class MovingMemory final : public NativeMemory {
 public:
  explicit MovingMemory(const ir::Module& module) : module_(module) {}

  void configure(adjoin_session_options& options, adjoin_hooks& hooks) override {
    options.data = this;
    options.flags = ADJOIN_OBJECTS_MOVE | ADJOIN_ELEMENTS_MOVE;
    hooks.allocate = [](void* host, const adjoin_allocation* request, void** object, void** data,
                        void**) {
      auto& self = static_cast<MovingMemory&>(**static_cast<NativeMemory**>(host));
      self.collect();
      *object = self.make(*request, data);
      return 0;
    };
    hooks.root = [](void* self, adjoin_roots* roots) {
      static_cast<MovingMemory*>(self)->roots_.insert(roots);
    };
    hooks.unroot = [](void* self, adjoin_roots* roots) {
      static_cast<MovingMemory*>(self)->roots_.erase(roots);
    };
    hooks.type_of = [](const void* object) -> void* { return header_of(object).host_type; };
  }

  void allocate(const ir::Type& type, const std::vector<std::int64_t>& shape,
                void* value) override {
    const std::string name = type.is_pointer() ? type.layout() : type.text();
    const ir::Layout* layout = type.is_pointer() ? &module_.layouts.at(name) : nullptr;
    std::int64_t bytes = layout != nullptr ? layout->size : 0;
    if (!shape.empty()) bytes += shape[0] * (layout ? layout->array->type : type).element().size();
    void* data = nullptr;
    void* object =
        make({name.c_str(), nullptr, static_cast<std::size_t>(bytes), shape.size(), shape.data()},
             &data);
    if (layout != nullptr) {
      *static_cast<void**>(value) = object;
      return;
    }
    const ADJOIN_ARRAY(1) array{object, data, {shape[0]}, {type.element().size()}};
    std::memcpy(value, &array, sizeof array);
  }

  [[nodiscard]] std::string layout_of(const void* object) const override {
    return *static_cast<const std::string*>(header_of(object).host_type);
  }

  void collect() override {
    if (moves_ > max_moves) return;
    moves_ += live_.size();
    ++epoch_;
    for (std::byte*& object : live_) {
      Header& old = header_of(object);
      std::byte* copy = reserve(old);
      std::copy_n(object, old.bytes, copy);
      std::fill_n(object, old.bytes, std::byte{0xDB});
      object = old.next = copy;
    }
    for (std::byte* object : live_) update_contents(object);
    for (adjoin_roots* roots : roots_) {
      const auto visit = [](void** slot, void* self) {
        *slot = static_cast<MovingMemory*>(self)->forwarded(static_cast<std::byte*>(*slot));
      };
      adjoin_roots_trace(roots, visit, this);
    }
  }

  void* moved(void* object) override {
    if (met_stale_) throw std::runtime_error("error: a collection met a stale reference");
    while (header_of(object).next != nullptr) object = header_of(object).next;
    return object;
  }

 private:
  static constexpr std::size_t max_moves = 200'000;

  // The references in an object, or in each element of an array.
  struct Shape {
    std::vector<ir::Leaf> references;
    std::size_t stride = 0;  // 0 for an object
  };

  struct alignas(16) Header {
    const Shape* shape = nullptr;
    void* host_type = nullptr;
    std::size_t bytes = 0;
    std::size_t epoch = 0;
    std::byte* next = nullptr;
  };

  static Header& header_of(const void* object) {
    return *(static_cast<Header*>(const_cast<void*>(object)) - 1);
  }

  std::byte* reserve(Header header) {
    header.epoch = epoch_;
    std::vector<Header>& block = blocks_.emplace_back(2 + (header.bytes / sizeof(Header)));
    block.front() = header;
    return reinterpret_cast<std::byte*>(&block[1]);
  }

  const Shape& shape_of(const std::string& name) {
    const auto [entry, is_new] = shapes_.try_emplace(name);
    if (!is_new) return entry->second;
    const auto add = [&](const ir::Type& type, std::int64_t offset) {
      for (const ir::Leaf& leaf : leaves(type)) {
        if (!leaf.type.is_reference()) continue;
        entry->second.references.push_back({leaf.type, offset + leaf.offset});
      }
    };
    if (const auto layout = module_.layouts.find(name); layout != module_.layouts.end()) {
      for (const ir::Field& field : layout->second.fields) add(field.type, field.offset);
    } else {
      const ir::Type element = ir::parse_type(name).element();
      add(element, 0);
      entry->second.stride = element.size();
    }
    return entry->second;
  }

  void* make(const adjoin_allocation& request, void** data) {
    std::byte* object = reserve({.shape = &shape_of(request.type), .bytes = request.bytes});
    live_.push_back(object);
    *data = object;
    const auto layout = module_.layouts.find(request.type);
    if (layout == module_.layouts.end()) return object;
    header_of(object).host_type = const_cast<std::string*>(&layout->first);
    if (const auto& array = layout->second.array) {
      std::memcpy(object + array->shape_offset, request.shape, sizeof(std::int64_t) * request.rank);
      *data = object + array->data_offset;
    }
    return object;
  }

  std::byte* forwarded(std::byte* object) {
    const Header& header = header_of(object);
    if (header.epoch == epoch_) return object;
    met_stale_ |= header.epoch + 1 != epoch_;
    return header.next;
  }

  void update_contents(std::byte* object) {
    const Header& header = header_of(object);
    const std::size_t stride = header.shape->stride != 0 ? header.shape->stride : header.bytes;
    for (std::size_t at = 0; at < header.bytes; at += stride) {
      for (const ir::Leaf& leaf : header.shape->references) {
        auto* words = reinterpret_cast<std::byte**>(object + at + leaf.offset);
        if (words[0] == nullptr) continue;
        std::byte* now = forwarded(words[0]);
        if (leaf.type.is(ir::TypeKind::array)) words[1] = now + (words[1] - words[0]);
        words[0] = now;
      }
    }
  }

  const ir::Module& module_;
  std::map<std::string, Shape> shapes_;
  std::deque<std::vector<Header>> blocks_;
  std::vector<std::byte*> live_;
  std::set<adjoin_roots*> roots_;
  std::size_t epoch_ = 0;
  std::size_t moves_ = 0;
  bool met_stale_ = false;
};

}  // namespace

std::unique_ptr<NativeMemory> make_heap_memory() { return std::make_unique<HeapMemory>(); }

std::unique_ptr<NativeMemory> make_moving_memory(const ir::Module& module) {
  return std::make_unique<MovingMemory>(module);
}

void require_ok(adjoin_status status, adjoin_error* const& error) {
  if (status == ADJOIN_OK) return;
  const std::string message = adjoin_error_message(error);
  adjoin_error_free(error);
  throw std::runtime_error("error: " + message);
}

}  // namespace adjoin::testing
