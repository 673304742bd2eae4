// Runs a segment or its pullback once, and tells how much memory a call's tapes take.
#pragma once

#include <cstdint>
#include <exception>

#include "runtime/call.h"

namespace adjoin::runtime::checkpoint {

// Thrown when generated code has failed, and the call has been told why.
struct Stopped : std::exception {};

// A function that gives what it takes (see ir/segment.h). Its frame is a tape, the state, and room
// for the results, which is zero between runs.
class Segment {
 public:
  Segment(const jit::Site& of, jit::Run run);

  struct Block {
    std::int64_t left = 0;   // iterations; negative if that is not known
    std::int64_t bytes = 0;  // that it recorded, with the memory that those keep alive
  };
  // The frame must be traced.
  Block advance(Call& call, std::byte* frame, gc::Tape& tape, std::int64_t iterations) const;
  void pull_back(Call& call, std::byte* frame, gc::Tape& tape) const;
  void clear_results(std::byte* frame) const;
  // Makes the state in `frame` the results in `to`.
  void give(const std::byte* frame, std::byte* to) const;

  // How many iterations make a block. The first block has one, and these are its figures. It does
  // not depend on the room that is left, so a replay of an outer loop cuts this one up as before.
  [[nodiscard]] std::int64_t stride(const Call& call, const std::byte* frame, Block first) const;
  [[nodiscard]] bool is_automatic() const { return site.info->flags.has(ir::Flag::automatic); }

  const jit::Site& site;

 private:
  [[nodiscard]] std::int64_t array_bytes(const std::byte* frame) const;

  jit::Run run_;
  std::size_t results_at_;
  std::size_t state_size_;
};

// What is left of the call's budget; without one, more than any machine has.
std::int64_t room_in(const Call& call);

// The same, but if that is less than `wanted`, earlier loops first give up what they can.
std::int64_t make_room(const Call& call, std::int64_t wanted);
// A share of the call's whole budget.
std::int64_t part_of_budget(const Call& call, std::int64_t parts);

// The length to allow for in a loop that has run that many blocks, and cannot tell when it ends.
inline std::int64_t guess_length(std::int64_t blocks) { return (blocks + 1000) * 1000; }

// Throws the error for a budget that is `short_by` too small, or a little less. A replay is let
// through, since its first run was.
void over_budget(const Call& call, std::int64_t short_by, std::int64_t state, std::int64_t step,
                 bool state_grows = false);

}  // namespace adjoin::runtime::checkpoint
