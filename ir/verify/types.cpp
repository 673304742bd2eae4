// Which types and layouts make sense.
#include "ir/verify/types.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "ir/verify/limits.h"

namespace adjoin::ir {
namespace {

constexpr std::int64_t word = 8;

class TypeInspector {
 public:
  explicit TypeInspector(const Module* module) : module_(module) {}

  std::optional<std::string> fault;

  void inspect(const Type& type, int depth, bool in_memory) {
    if (depth > max_nesting) {
      fault = "types nest more than " + std::to_string(max_nesting) + " deep";
    } else if (++parts_ > max_type_parts) {
      fault = "a type has more than " + std::to_string(max_type_parts) + " parts; use an array";
    } else if (type.is(TypeKind::variable) && depth > 0) {
      fault = "a variable cannot be part of another value; `read` it first";
    } else if (type.is(TypeKind::tape) && in_memory) {
      fault = "a tape cannot be stored in memory";
    } else if (type.is(TypeKind::object)) {
      if (module_ != nullptr && !module_->layouts.contains(type.layout())) {
        fault = "there is no layout @" + type.layout();
      }
    } else if (type.is(TypeKind::variable)) {
      inspect(type.element(), depth + 1, in_memory);
    } else if (type.is(TypeKind::array)) {
      inspect_array(type, depth);
    } else if (type.is_aggregate()) {
      inspect_members(type, depth, in_memory);
    }
  }

 private:
  void inspect_array(const Type& array, int depth) {
    if (array.rank() < 0 || array.rank() > max_rank) {
      fault = "an array has at most " + std::to_string(max_rank) + " axes";
    } else if (array.unit_axis() < no_axis || array.unit_axis() >= array.rank()) {
      fault = "an array's unit axis is not one of its axes";
    } else {
      inspect(array.element(), depth + 1, true);
    }
  }

  void inspect_members(const Type& type, int depth, bool in_memory) {
    const std::vector<Type>& members = type.members();
    if (type.is(TypeKind::union_) && (members.empty() || members.size() > max_alternatives)) {
      fault = "a union has from 1 to " + std::to_string(max_alternatives) + " alternatives";
    }
    for (std::size_t k = 0; k < members.size() && !fault; ++k) {
      inspect(members[k], depth + 1, in_memory);
    }
  }

  const Module* module_;
  int parts_ = 0;
};

class LayoutVerifier {
 public:
  LayoutVerifier(const Module& module, const Layout& layout) : module_(module), layout_(layout) {}

  void run() {
    if (layout_.size < 0 || layout_.size > max_layout_size) {
      fail("its size must be from 0 to " + std::to_string(max_layout_size) + " bytes");
    }
    std::set<std::string> names;
    for (const Field& field : layout_.fields) {
      const std::string what = "field \"" + field.name + "\"";
      if (!names.insert(field.name).second) fail(what + " is declared twice");
      check_stored(what, field.type);
      occupy(what, field.offset, field.type.size(), field.type.alignment());
    }
    if (layout_.array) check_array(*layout_.array);
    check_overlaps();
  }

 private:
  struct Extent {
    std::string what;
    std::int64_t start;
    std::int64_t end;
  };

  [[noreturn]] void fail(const std::string& message) const {
    throw Error(Fault::invalid_ir, "in layout @" + layout_.name + ", " + message,
                module_.position(layout_.location));
  }

  void check_stored(const std::string& what, const Type& type) const {
    TypeInspector inspector(&module_);
    inspector.inspect(type, 1, true);
    if (inspector.fault) fail(what + " has a bad type: " + *inspector.fault);
  }

  void check_aligned(const std::string& what, std::int64_t offset, std::int64_t alignment) const {
    if (offset % alignment == 0) return;
    fail(what + " is misaligned: its offset, " + std::to_string(offset) +
         ", must be a multiple of " + std::to_string(alignment));
  }

  void occupy(const std::string& what, std::int64_t offset, std::int64_t size,
              std::int64_t alignment) {
    if (offset < 0 || offset > layout_.size - size) {
      fail(what + " takes " + std::to_string(size) + " bytes at offset " + std::to_string(offset) +
           ", which is outside the size of " + std::to_string(layout_.size));
    }
    check_aligned(what, offset, alignment);
    if (size > 0) extents_.push_back({what, offset, offset + size});
  }

  void check_array(const ArrayStorage& array) {
    check_stored("the array", array.type);
    if (!array.type.is(TypeKind::array)) fail("`array` needs an array type, such as f64[::1]");
    if (!can_be_dense(array.type) || (array.type.rank() > 0 && array.type.unit_axis() == no_axis)) {
      fail("the array is dense, so its first or last axis must be marked `::1`");
    }
    occupy("the shape", array.shape_offset, word * array.type.rank(), word);
    if (array.indirect) {
      occupy("the data pointer", array.data_offset, word, word);
      return;
    }
    if (array.data_offset < layout_.size || array.data_offset > max_layout_size) {
      fail("the elements must follow the " + std::to_string(layout_.size) +
           " bytes that `size` counts; add `indirect` if `data` is the offset of a pointer");
    }
    check_aligned("the data", array.data_offset, array.type.element().alignment());
  }

  void check_overlaps() {
    std::ranges::sort(extents_, {}, &Extent::start);
    for (std::size_t k = 1; k < extents_.size(); ++k) {
      if (extents_[k].start < extents_[k - 1].end) {
        fail(extents_[k].what + " overlaps " + extents_[k - 1].what);
      }
    }
  }

  const Module& module_;
  const Layout& layout_;
  std::vector<Extent> extents_;
};

}  // namespace

std::optional<std::string> fault_in(const Type& type, const Module* module) {
  if (type.is_scalar()) return std::nullopt;
  TypeInspector inspector(module);
  inspector.inspect(type, 0, false);
  return std::move(inspector.fault);
}

bool holds_tape(const Type& type) {
  return type.is_aggregate() ? std::ranges::any_of(type.members(), holds_tape)
                             : type.is(TypeKind::tape);
}

bool can_be_dense(const Type& array) {
  return array.unit_axis() <= 0 || array.unit_axis() == array.rank() - 1;
}

void verify_layout(const Module& module, const Layout& layout) {
  LayoutVerifier(module, layout).run();
}

}  // namespace adjoin::ir
