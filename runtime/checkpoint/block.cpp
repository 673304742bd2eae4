#include "runtime/checkpoint/block.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "gc/memory.h"
#include "gc/view.h"
#include "ir/segment.h"
#include "runtime/checkpoint/journal.h"

namespace adjoin::runtime::checkpoint {
namespace {

constexpr std::size_t state_at = sizeof(gc::Tape*);

// Enough that the cost of a call is lost in it.
constexpr std::int64_t block_bytes = std::int64_t{16} << 10;
// The first iteration may have been cheaper than the rest, unless all are alike.
constexpr std::int64_t most_long_steps = 16;
constexpr std::int64_t most_short_steps = 1024;

}  // namespace

Segment::Segment(const jit::Site& of, jit::Run run) : site(of), run_(run) {
  const ir::Type& frame = of.info->frame;
  results_at_ = static_cast<std::size_t>(frame.member_offset(frame.members().size() - 1));
  state_size_ = static_cast<std::size_t>(frame.members().back().size());
}

Segment::Block Segment::advance(Call& call, std::byte* frame, gc::Tape& tape,
                                std::int64_t iterations) const {
  const auto taken = [&] { return tape.used() + call.kept_bytes + call.launched_bytes; };
  const std::int64_t before = taken();
  gc::store(frame + state_at, iterations);
  pull_back(call, frame, tape);
  tape.settle();
  return {gc::load<std::int64_t>(frame + state_at), std::max<std::int64_t>(taken() - before, 1)};
}

void Segment::pull_back(Call& call, std::byte* frame, gc::Tape& tape) const {
  gc::store(frame, &tape);
  if (run_(&call, frame) != 0) throw Stopped();
  std::memmove(frame + state_at, frame + results_at_, state_size_);
  clear_results(frame);
  gc::store(frame, static_cast<gc::Tape*>(nullptr));
}

void Segment::clear_results(std::byte* frame) const {
  std::memset(frame + results_at_, 0, state_size_);
}

void Segment::give(const std::byte* frame, std::byte* to) const {
  std::memmove(to + results_at_, frame + state_at, state_size_);
}

// Of the arrays in the frame that are state.
std::int64_t Segment::array_bytes(const std::byte* frame) const {
  std::int64_t bytes = 0;
  auto slot = site.frame.references.begin();
  for (std::size_t k = 1; const char role : site.info->text) {
    if (!site.info->frame.members()[k++].is_reference()) continue;
    if (role == ir::role::state && slot->is_array()) {
      const gc::View view = gc::View::of_array(*slot->type, frame + slot->offset);
      bytes += gc::dense_bytes(*slot->type, view.shape());
    }
    ++slot;
  }
  return bytes;
}

std::int64_t Segment::stride(const Call& call, const std::byte* frame, Block first) const {
  const char steps = site.info->text.front();
  std::int64_t most = steps == ir::role::short_steps ? most_short_steps : most_long_steps;
  // The first may have skipped the work, and then the state is the best guide to it.
  if (steps == ir::role::uneven_steps) {
    most = std::clamp<std::int64_t>(part_of_budget(call, 64) / (array_bytes(frame) + 1), 1, most);
  }
  if (first.left > 0) most = std::min<std::int64_t>(most, std::llround(std::sqrt(first.left)));
  const std::int64_t bytes = std::min(block_bytes, part_of_budget(call, 64));
  return std::clamp<std::int64_t>(bytes / first.bytes, 1, most);
}

std::int64_t room_in(const Call& call) {
  const gc::Budget* budget = call.recording->meter.budget.get();
  return budget != nullptr ? budget->limit - budget->used - call.kept_bytes : gc::max_bytes;
}

std::int64_t make_room(const Call& call, std::int64_t wanted) {
  gc::Budget* budget = call.recording->meter.budget.get();
  if (budget != nullptr && room_in(call) < wanted) budget->reclaim();
  return room_in(call);
}

std::int64_t part_of_budget(const Call& call, std::int64_t parts) {
  const gc::Budget* budget = call.recording->meter.budget.get();
  return (budget != nullptr ? budget->limit : gc::max_bytes) / parts;
}

void over_budget(const Call& call, std::int64_t short_by, std::int64_t state, std::int64_t step,
                 bool state_grows) {
  if (!call.recording->meter.budget) return;
  for (const Stretch* stretch = call.stretch; stretch != nullptr; stretch = stretch->outer) {
    if (stretch->replays) return;
  }
  const std::int64_t limit = call.recording->meter.budget->limit;
  // Other loops share the budget, and what they will yet take is not known.
  if (call.recording->meter.budget->loops_running > 1 || call.rounds_running > 0) {
    short_by = std::max(short_by, limit / 2);
  }
  std::string advice = ". Raise tape_budget to that, or for speed to many times more";
  if (state_grows) {
    advice += ". Its state grows as it runs: if it keeps past states, keep only what you need";
  } else if (step / 64 > state && state > 0) {
    advice += ". If a step holds a long loop, mark that as checkpointed";
  }
  throw gc::Failure(
      ADJOIN_OUT_OF_MEMORY,
      "the tape budget of " + gc::bytes_text(limit) + " is too small for this loop, which needs " +
          gc::bytes_text(limit + short_by) + ": one copy of its state takes " +
          gc::bytes_text(state) + ", and one step records " + gc::bytes_text(step) + advice);
}

}  // namespace adjoin::runtime::checkpoint
