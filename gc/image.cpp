#include "gc/image.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>
#include <unordered_map>

#include "gc/failure.h"
#include "gc/graph.h"

namespace adjoin::gc {
namespace {

// Where an array of no elements points, so that it differs from the null array.
alignas(cache_line) constexpr std::byte no_elements{};

// A reference's first word in an image: these, or one more than a node, or else an opaque object.
constexpr std::int64_t null_code = 0;
constexpr std::int64_t empty_code = -1;
constexpr std::int64_t first_opaque = -2;

[[noreturn]] void cannot_copy() {
  throw Failure(ADJOIN_UNSUPPORTED,
                "cannot checkpoint this loop, because its state has two array objects, or arrays "
                "of different references, in one buffer. Pass a copy of one of them");
}

void copy_slots(std::span<const Slot> slots, const std::byte* from, std::byte* to) {
  for (const Slot& slot : slots) {
    std::memcpy(to + slot.offset, from + slot.offset, static_cast<std::size_t>(slot.size));
  }
}

std::size_t packed_size(const Record& record, const Axes& axes) {
  std::int64_t bytes = record.size;
  for (const Axis& axis : axes) bytes *= axis.size;
  return static_cast<std::size_t>(bytes);
}

}  // namespace

class Image::Writer {
 public:
  Writer(Image& image, const Graph& primals, const Graph& shadows) : image_(image) {
    for (const Graph* graph : {&primals, &shadows}) {
      for (const Graph::Part& part : graph->parts) add(part, graph == &primals);
    }
    // The widest of those that start together comes first, and spares the others their pieces.
    std::ranges::sort(arrays_, {}, [](const Array& array) {
      return std::tuple(array.range.low, -array.range.high, !array.has_floats);
    });
    for (auto first = arrays_.begin(), end = first; first != arrays_.end(); first = end) {
      Range range = first->range;
      for (; end != arrays_.end() && end->range.low < range.high; ++end) {
        range.high = std::max(range.high, end->range.high);
      }
      add_block({first, end}, range);
    }
  }

  void write(std::span<const std::byte> value) {
    image_.data_ = image_.pool_.take(std::max<std::size_t>(image_.data_size(), 1));
    std::byte* to = image_.data_.start;
    std::ranges::copy(value, to);
    for (const Slot& slot : image_.slots_) encode(slot, to + slot.offset);
    to += value.size();
    for (std::size_t k = 0; k < sources_.size(); ++k)
      to = write(image_.pieces_[k], sources_[k], to);
  }

 private:
  struct Array {
    const Graph::Part* part;
    Range range;
    bool has_floats;
  };

  void add(const Graph::Part& part, bool has_floats) {
    const View& view = part.view;
    if (part.kind != Graph::Kind::fields) {
      if (!view.is_empty()) arrays_.push_back({&part, view.range(), has_floats});
      return;
    }
    const std::size_t node = image_.nodes_.size();
    if (!objects_.emplace(view.at.owner, node).second) return;
    image_.nodes_.push_back({.type = part.type});
    if (part.type->storage) image_.nodes_.back().shape = (&part)[1].view.shape();
    add_piece({.node = node, .record = view.record, .is_fields = true, .has_floats = has_floats},
              view.at.data);
  }

  void add_piece(Piece piece, const std::byte* source) {
    if (piece.record->size == 0 || (!piece.has_floats && piece.record->is_all_floats())) return;
    image_.pieces_.push_back(std::move(piece));
    sources_.push_back(source);
  }

  // Gives the node, and the original's address of the start of its elements.
  std::pair<std::size_t, std::intptr_t> add_node(std::span<const Array> arrays, Range range) {
    const Array* object = nullptr;
    for (const Array& array : arrays) {
      if (array.part->kind != Graph::Kind::elements) continue;
      const bool is_other =
          object != nullptr && object->part->view.at.owner != array.part->view.at.owner;
      if (is_other || array.range != range) cannot_copy();
      object = &array;
    }
    if (object != nullptr) return {objects_.at(object->part->view.at.owner), range.low};

    const TypeInfo& type = *arrays.front().part->type->flat;
    const std::int64_t size = type.record.size;
    for (const Array& array : arrays) {
      if (type.record.references.empty() && array.part->view.record->references.empty()) continue;
      if (array.part->type->flat != &type || (array.range.low - range.low) % size != 0)
        cannot_copy();
    }
    // Numbers keep their place in a cache line, on which the rounding of a BLAS may depend.
    const std::int64_t skew =
        type.record.references.empty() ? range.low % std::int64_t{cache_line} : 0;
    image_.nodes_.push_back({&type, {(skew + range.high - range.low + size - 1) / size}});
    return {image_.nodes_.size() - 1, range.low - skew};
  }

  void add_block(std::span<const Array> arrays, Range range) {
    const auto [node, start] = add_node(arrays, range);
    blocks_[range.low] = {node, start};
    const Array* cover = nullptr;
    for (const Array& array : arrays) {
      const View& view = array.part->view;
      if (cover != nullptr && cover->range.contains(array.range) &&
          cover->has_floats >= array.has_floats && cover->part->view.record == view.record) {
        continue;
      }
      Piece piece{.node = node, .record = view.record, .axes = view.axes};
      piece.has_floats = array.has_floats;
      const std::byte* source = view.at.data;
      if (is_contiguous(view)) {
        cover = &array;
        source += array.range.low - address_of(source);
        piece.axes = {
            {(array.range.high - array.range.low) / view.record->size, view.record->size}};
        piece.is_raw =
            view.record->references.empty() && (array.has_floats || view.record->floats.empty());
        image_.nodes_[node].is_filled |= piece.is_raw && array.range == range;
      }
      piece.offset = address_of(source) - start;
      add_piece(std::move(piece), source);
    }
  }

  // In place.
  void encode(const Slot& slot, std::byte* at) {
    if (!slot.is_array()) {
      void* object = load<void*>(at);
      if (object == nullptr) return store(at, null_code);
      if (const auto found = objects_.find(object); found != objects_.end()) {
        return store(at, found->second + 1);
      }
      store(at, first_opaque - std::ssize(image_.opaque_));
      return image_.opaque_.push_back(object);
    }
    const View view = View::of_array(*slot.type, at);
    if (view.is_empty()) return store(at, view.at.data == nullptr ? null_code : empty_code);
    const auto [node, start] = std::prev(blocks_.upper_bound(view.range().low))->second;
    store(at, node + 1);
    store(at + sizeof(void*), address_of(view.at.data) - start);
  }

  std::byte* write(const Piece& piece, const std::byte* source, std::byte* to) {
    const Record& record = *piece.record;
    if (piece.is_raw) return std::copy_n(source, packed_size(record, piece.axes), to);
    for_each_pair(piece.axes, piece.axes, [&](std::int64_t offset, std::int64_t) {
      if (piece.has_floats) copy_slots(record.floats, source + offset, to);
      copy_slots(record.integers, source + offset, to);
      copy_slots(record.references, source + offset, to);
      for (const Slot& slot : record.references) encode(slot, to + slot.offset);
      to += record.size;
    });
    return to;
  }

  Image& image_;
  std::vector<Array> arrays_;
  std::vector<const std::byte*> sources_;  // for each piece
  std::unordered_map<const void*, std::size_t> objects_;
  std::map<std::intptr_t, std::pair<std::size_t, std::intptr_t>> blocks_;  // as `add_node` gives
};

Image::Image(std::size_t value_size, std::span<const Slot> primals, std::span<const Slot> shadows,
             Pool& pool)
    : pool_(pool), value_size_(value_size), slots_(primals.begin(), primals.end()) {
  slots_.insert(slots_.end(), shadows.begin(), shadows.end());
}

Image::Image(std::span<const std::byte> value, std::span<const Slot> primals,
             std::span<const Slot> shadows, const Collector* collector, Pool& pool)
    : Image(value.size(), primals, shadows, pool) {
  const Graph of_primals(primals, value.data(), collector);
  const Graph of_shadows(shadows, value.data(), collector);
  Writer(*this, of_primals, of_shadows).write(value);
}

Image::~Image() {
  if (data_.start != nullptr) pool_.give(data_);
}

std::int64_t Image::measure(std::span<const std::byte> value, std::span<const Slot> primals,
                            std::span<const Slot> shadows, const Collector* collector, Pool& pool) {
  Image outline(value.size(), primals, shadows, pool);
  const Graph of_primals(primals, value.data(), collector);
  const Graph of_shadows(shadows, value.data(), collector);
  const Writer writer(outline, of_primals, of_shadows);
  return outline.bytes() + static_cast<std::int64_t>(outline.data_size());
}

std::size_t Image::data_size() const {
  std::size_t bytes = value_size_;
  for (const Piece& piece : pieces_) bytes += packed_size(*piece.record, piece.axes);
  return bytes;
}

std::byte* Image::elements_of(std::size_t node) const {
  const TypeInfo& type = *nodes_[node].type;
  return type.is_array ? made_[node].data : View::of_elements(type, made_[node].owner).at.data;
}

// Gives the object or the owner.
void* Image::decode(const Slot& slot, const std::byte* from, std::byte* to) const {
  const auto code = load<std::int64_t>(from + slot.offset);
  Reference made;
  if (code > 0) {
    const auto node = static_cast<std::size_t>(code - 1);
    made.owner = made_[node].owner;
    if (slot.is_array()) {
      made.data = elements_of(node) + load<std::int64_t>(from + slot.offset + sizeof(void*));
    }
  } else if (code == empty_code) {
    made.data = const_cast<std::byte*>(&no_elements);  // NOLINT(*-const-cast): it has no room
  } else if (code != null_code) {
    made.owner = opaque_[static_cast<std::size_t>(first_opaque - code)];
  }
  copy_slots({&slot, 1}, from, to);
  slot.is_array() ? store(to + slot.offset, made) : store(to + slot.offset, made.owner);
  return made.owner;
}

const std::byte* Image::restore(const Piece& piece, const std::byte* from,
                                const Collector& collector, void* host) const {
  const Record& record = *piece.record;
  const Reference& made = made_[piece.node];
  std::byte* start = (piece.is_fields ? made.data : elements_of(piece.node)) + piece.offset;
  if (piece.is_raw) {
    const std::size_t bytes = packed_size(record, piece.axes);
    std::memcpy(start, from, bytes);
    return from + bytes;
  }
  for_each_pair(piece.axes, piece.axes, [&](std::int64_t offset, std::int64_t) {
    if (piece.has_floats) copy_slots(record.floats, from, start + offset);
    copy_slots(record.integers, from, start + offset);
    for (const Slot& slot : record.references) {
      collector.write_barrier(host, made.owner, decode(slot, from, start + offset));
    }
    from += record.size;
  });
  return from;
}

void Image::restore(std::byte* value, Collector* collector, void* host) {
  made_.clear();
  made_.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    const Fill fill = node.is_filled ? Fill::unspecified : Fill::zeros;
    const Reference made = collector->allocate(host, *node.type, node.shape, fill);
    made_.push_back(made);
  }
  const std::byte* from = data_.start + value_size_;
  for (const Piece& piece : pieces_) from = restore(piece, from, *collector, host);
  std::copy_n(data_.start, value_size_, value);
  for (const Slot& slot : slots_) decode(slot, data_.start, value);
  made_ = {};
}

bool Image::is_of(std::size_t size, std::span<const Slot> slots) const {
  const auto alike = [](const Slot& a, const Slot& b) {
    return a.offset == b.offset && a.type == b.type;
  };
  return size == value_size_ && std::ranges::equal(slots, slots_, alike);
}

std::int64_t Image::bytes() const {
  return static_cast<std::int64_t>(sizeof(Image) + data_.bytes + (slots_.size() * sizeof(Slot)) +
                                   (nodes_.size() * sizeof(Node)) +
                                   (pieces_.size() * sizeof(Piece)));
}

void Image::trace(Tracer& tracer) {
  for (void*& object : opaque_) tracer.trace(object);
  for (Reference& reference : made_) tracer.trace(reference);
}

}  // namespace adjoin::gc
