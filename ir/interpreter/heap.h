// The interpreter's values and memory.
//
// Memory is a list of leaves rather than bytes, so that each float has room for its tangent, and so
// that an access of the wrong type or outside an array can be told from a right one.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/ir.h"

namespace adjoin::ir::interpreter {

struct Array;
struct Object;
struct Tape;

// A value of any type. The default is the zero of every type.
struct Datum {
  std::int64_t integer = 0;  // held as in a constant Value, and so is `real`
  double real = 0;
  double tangent = 0;  // a double even for an f32
  const Array* array = nullptr;
  Object* object = nullptr;
  Tape* tape = nullptr;
  const std::vector<Datum>* leaves = nullptr;  // of a tuple or a union
};

using Data = std::vector<Datum>;
using Indices = std::vector<std::int64_t>;

struct Buffer {
  Type element;
  std::size_t width = 0;  // leaves in each element
  Data cells;
  bool freed = false;
};

struct Array {
  Buffer* buffer = nullptr;  // null in a view of `zero`
  std::int64_t offset = 0;   // in elements, as the strides are
  Indices shape;
  Indices strides;
  bool stray = false;  // an unchecked view that left its array, which is a fault only if it is used

  [[nodiscard]] std::span<Datum> element(std::span<const std::int64_t> indices) const;
  // Every element, the last axis changing fastest.
  [[nodiscard]] std::vector<std::span<Datum>> elements() const;
};

struct Object {
  const Layout* layout = nullptr;
  std::map<std::string, Data> fields;  // the leaves of each
  const Array* elements = nullptr;
};

struct Tape {
  struct Entry {
    std::int64_t slot = 0;
    std::vector<Type> types;
    Data values;
    bool reserved = false;
  };
  std::vector<Entry> entries;
  std::vector<Buffer*> taken;  // which the next push overwrites
};

// What the `site` operation names.
struct Site {
  std::string message;  // with its placeholders
  SourcePosition position;
};

// Owns all that its data point to, cycles included, until it is destroyed.
class Heap {
 public:
  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;

  // Numbered from 1. They are here because an error may pass from one module's code to another's.
  std::vector<Site> sites;

  // These are zeroed.
  Datum make_array(const Type& type, const Indices& shape);
  Datum make_object(const Layout& layout, const Indices& shape = {});
  Datum make_tape(Tape content = {});
  Datum make_view(Array view);

  // The value of `type` that has these leaves.
  Datum assemble(const Type& type, std::span<const Datum> leaves);

  // Which copy stands for each piece of memory.
  struct Copies {
    std::map<const Buffer*, Buffer*> buffers;
    std::map<const Object*, Object*> objects;
  };

  // A copy of all that `leaf` reaches, with the same sharing, and every float zero.
  Datum make_zero(const Datum& leaf, Copies& copies);
  // The same, with one copy of each piece for as long as the heap lasts.
  Datum private_shadow(const Datum& leaf) { return make_zero(leaf, private_shadows_); }
  // Zeroes their floats again, as the runtime does between two pullbacks of one tape.
  void clear_private_shadows();

 private:
  Datum zero_shell(const Datum& leaf, Copies& copies, std::vector<Data*>& unfinished);

  std::deque<Buffer> buffers_;
  std::deque<Array> arrays_;
  std::deque<Object> objects_;
  std::deque<Tape> tapes_;
  std::deque<Data> aggregates_;
  std::map<std::string, Layout> layouts_;  // copies, since an object may outlive its module
  Copies private_shadows_;
};

std::size_t leaf_count(const Type& type);

// The inverse of Heap::assemble.
Data leaves_of(const Type& type, const Datum& value);

}  // namespace adjoin::ir::interpreter
