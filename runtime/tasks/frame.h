// The operands and results of a `parallel` or a `spawn`, as jit::SiteInfo::frame lays them out.
#pragma once

#include "runtime/call.h"

namespace adjoin::runtime {

class TaskFrame {
 public:
  TaskFrame(const jit::Site& of, std::byte* start)
      : site(of),
        bytes(start, static_cast<std::size_t>(of.frame.size)),
        operands_(of.info->frame.members().size() - 1),
        results_at_(of.info->frame.member_offset(operands_)) {}

  [[nodiscard]] bool has(ir::Flag flag) const { return site.info->flags.has(flag); }
  // If so, that is the first operand.
  [[nodiscard]] bool has_tape() const { return has(ir::Flag::augmented) || has(ir::Flag::reverse); }

  // Where one of the i64 operands that follow the tape lies.
  [[nodiscard]] std::size_t leading(std::size_t k) const { return 8 * (k + (has_tape() ? 1 : 0)); }
  // Of a reverse: the id of its record, which is the last operand.
  [[nodiscard]] std::int64_t given_id() const {
    return gc::load<std::int64_t>(bytes.data() + site.info->frame.member_offset(operands_ - 1));
  }
  // Of an operation whose last result is an id.
  void give_id(std::int64_t id) const { gc::store(bytes.last(sizeof id).data(), id); }
  [[nodiscard]] std::int64_t results_at() const { return results_at_; }

  const jit::Site& site;
  const std::span<std::byte> bytes;

 private:
  std::size_t operands_;
  std::int64_t results_at_;
};

// Runs a pullback on a frame that starts with its tape.
inline void pull_back(Call& call, jit::Run pullback, std::byte* frame, gc::Tape& tape) {
  gc::store(frame, &tape);
  if (call.retains_tape) tape.preserve();
  pullback(&call, frame);
  if (call.retains_tape) tape.rewind();
}

}  // namespace adjoin::runtime
