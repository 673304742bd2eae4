// One run of a checkpointed loop: its checkpoints, and the replays that reverse it.
//
// The forward sweep runs on the caller's memory, and throws each block's tape away. The reverse
// sweep restores a checkpoint into private memory, runs on from there, and tapes the last leaf.
// Both use the same compiled function with the same limits, so they agree to the last bit.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/checkpoint/block.h"
#include "runtime/checkpoint/gauge.h"
#include "runtime/checkpoint/journal.h"
#include "runtime/checkpoint/schedule.h"
#include "runtime/checkpoint/state.h"

namespace adjoin::runtime::checkpoint {

// Its methods throw gc::Failure, or Stopped.
// NOLINTNEXTLINE(misc-multiple-inheritance)
class Plan final : public gc::Attachment, public gc::Dispensable {
 public:
  // Takes the first checkpoint, of the state in `frame`. It does not let the collector run.
  // `stride` is 0 if no block has run yet.
  Plan(Call& call, const Segment& segment, const std::byte* frame, std::int64_t stride);
  ~Plan() override;

  // What it needs besides the tape of one block.
  [[nodiscard]] std::int64_t least_bytes() const {
    return costs_.state + state_.overwritten_bytes();
  }

  // Runs the loop to its end, and leaves its results in `frame`. From here on a tape must own it.
  void run(Call& call, std::byte* frame);
  // Reverses all of that. `frame` is the pullback's.
  void reverse(Call& call, const Segment& pullback, std::byte* frame);

  void trace(gc::Tracer& tracer) override;
  // Drops all checkpoints but the first, which costs the reverse sweep one more run of the loop.
  void shed() override;

 private:
  struct Checkpoint {
    std::int64_t block = 0;  // the next to run
    std::unique_ptr<gc::Image> image;
    Journal::Position position;
  };
  class Running;

  [[nodiscard]] std::int64_t held() const;
  void charge();
  [[nodiscard]] std::int64_t spare(const Call& call, std::int64_t blocks) const;
  [[nodiscard]] std::int64_t iterations_in(std::int64_t block) const {
    return block == 0 ? first_ : stride_;
  }
  void save(const Call& call, std::int64_t block);
  void drop(std::size_t k);
  Segment::Block run_block(Call& call, std::int64_t block, bool replays);
  void discard_tape(Call& call);
  bool learn_costs(const Call& call, Segment::Block last, std::int64_t blocks);
  void check_room(const Call& call, Segment::Block last, std::int64_t blocks) const;
  void save_by_count(const Call& call, std::int64_t blocks, bool has_news);
  void save_by_doubling(const Call& call);
  void check_replay(const Call& call, std::int64_t block) const;
  std::int64_t replay_to_last_leaf(Call& call, std::int64_t end);

  const Segment segment_;
  const bool calls_out_;
  State state_;
  std::vector<Checkpoint> checkpoints_;
  std::int64_t checkpoint_bytes_ = 0;
  Journal journal_;
  std::map<std::int64_t, Key> digests_;  // of the first run's states, if it calls out

  std::shared_ptr<gc::Budget> budget_;  // null if there is none
  std::int64_t charged_ = 0;            // to that
  std::int64_t kept_before_ = 0;        // Call::kept_bytes, at the start
  TapeGauge tape_gauge_;
  StateGauge state_gauge_;
  Costs costs_;         // as those expect them
  std::int64_t first_;  // the iterations in the first block
  std::int64_t stride_;
  std::int64_t blocks_ = 0;
  std::int64_t gap_ = 1;  // from the last checkpoint to the next, in the first run

  std::optional<gc::Tape> tape_;
  std::vector<std::int64_t> launches_;
  std::optional<gc::ZeroShadows> private_shadows_;

  // The caller's shadows on entry and on exit, and those of the last two replays.
  Adjoints on_entry_;
  Adjoints on_exit_;
  Adjoints later_;
  Adjoints earlier_;
};

}  // namespace adjoin::runtime::checkpoint
