// Lowers a kernel to a call of the runtime, which knows what BLAS the host has.
#include <cstring>

#include "jit/lower/operations.h"

namespace adjoin::jit {

void lower_kernel(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  const ir::Kernel kernel = ir::Kernel::of(op.symbol);
  llvm::Value* frame = emitter.scratch(sizeof(KernelCall));

  static_assert(std::has_unique_object_representations_v<ir::Kernel>);
  std::array<std::int64_t, offsetof(KernelCall, element_size) / word> words{};
  std::memcpy(words.data(), &kernel, sizeof kernel);
  Parts all;
  for (const std::int64_t each : words) all.push_back(unit.integer(each));
  all.append({unit.integer(op.operands.front()->type.element().size()), unit.integer(0)});
  for (std::size_t k = 0; k < kernel.arity(); ++k) {
    const ir::Type& type = op.operands[k]->type;
    const Parts parts = emitter.use(op.operands[k]);
    const bool is_vector = type.rank() == 1;
    std::array sizes{parts[part::size(0)], is_vector ? unit.integer(1) : parts[part::size(1)]};
    std::array strides{parts[part::stride(type, 0)],
                       is_vector ? unit.integer(0) : parts[part::stride(type, 1)]};
    const std::size_t first = kernel.forms[k].is_transposed ? 1 : 0;
    all.append(
        {parts[part::data], sizes[first], sizes[1 - first], strides[first], strides[1 - first]});
  }
  unit.store_leaf(all, frame);
  emitter.call_routine("kernel", site_of(op), {frame});
  if (!kernel.can_fail()) return;
  emitter.define(op.result(), {unit.load(unit.builder.getInt64Ty(),
                                         unit.at(frame, offsetof(KernelCall, info)))});
}

}  // namespace adjoin::jit
