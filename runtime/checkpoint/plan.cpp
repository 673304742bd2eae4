#include "runtime/checkpoint/plan.h"

#include <algorithm>
#include <utility>

#include "runtime/tasks/team.h"

namespace adjoin::runtime::checkpoint {

// Has the call's routines serve a stretch for as long as it lives.
class Plan::Running {
 public:
  Running(Plan& plan, Call& call, bool replays)
      : call_(call),
        stretch_{call.stretch, plan.calls_out_ ? &plan.journal_ : nullptr, replays,
                 &plan.private_shadows_, &plan.launches_} {
    call.stretch = &stretch_;
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    stretch_.private_shadows->reset();
    call_.stretch = stretch_.outer;
  }

 private:
  Call& call_;
  Stretch stretch_;
};

Plan::Plan(Call& call, const Segment& segment, const std::byte* frame)
    : segment_(segment),
      calls_out_(segment.site.info->flags.has(ir::Flag::host)),
      state_(call, segment.site, frame),
      room_(room_in(call)),
      kept_before_(call.kept_bytes),
      on_entry_(state_.adjoints(call)) {
  save(call, 0);
}

std::int64_t Plan::held() const {
  return checkpoint_bytes_ + state_.overwritten_bytes() + journal_.bytes();
}

// More than is ample would only be slower, since less of it would stay in the CPU's caches.
std::int64_t Plan::spare(std::int64_t blocks) const {
  const std::int64_t ample = ample_memory(blocks, costs_) + costs_.state - checkpoint_bytes_;
  return std::min(room_ - held(), ample);
}

void Plan::save(const Call& call, std::int64_t block) {
  checkpoints_.push_back({block, state_.save(call), journal_.position});
  const std::int64_t bytes = checkpoints_.back().image->bytes();
  checkpoint_bytes_ += bytes;
  costs_.state = std::max(costs_.state, bytes);
  if (calls_out_ && block > 0 && block == blocks_) digests_[block] = state_.digest(call);
}

void Plan::drop(std::size_t k) {
  checkpoint_bytes_ -= checkpoints_[k].image->bytes();
  checkpoints_.erase(checkpoints_.begin() + static_cast<std::ptrdiff_t>(k));
}

Segment::Block Plan::run_block(Call& call, std::int64_t block, bool replays) {
  const Running running(*this, call, replays);
  return segment_.advance(call, state_.frame(), *tape_, block == 0 ? 1 : stride_);
}

void Plan::discard_tape(Call& call) {
  tape_->clear();
  for (const std::int64_t id : launches_) call.team->log.erase(id);
  launches_.clear();
  call.kept_bytes = kept_before_ + held();
}

// A block of several iterations that turns out too large is let through, since the loop has moved
// on.
void Plan::check_room(const Call& call, Segment::Block last) const {
  const std::int64_t step = blocks_ == 1 ? last.bytes : last.bytes / stride_;
  const std::int64_t state = checkpoints_.front().image->bytes() + state_.overwritten_bytes();
  const std::int64_t needed = state + journal_.bytes() + step;
  if (needed > room_) over_budget(call, needed - room_, state, step);
}

void Plan::save_by_count(const Call& call, std::int64_t blocks) {
  const auto gap_from = [&](std::int64_t start) {
    const Step step = next_step(blocks - start, spare(blocks), costs_);
    return step.saves ? step.advance : blocks;
  };
  // The first block is short, so it takes two to know the costs.
  if (blocks_ <= 2) gap_ = gap_from(checkpoints_.back().block);
  if (blocks_ - checkpoints_.back().block < gap_) return;
  if (spare(blocks) >= costs_.state + costs_.block) save(call, blocks_);
  gap_ = gap_from(blocks_);
}

// With no end in sight the checkpoints are spread evenly, and thinned whenever they fill half the
// memory. The other half is for the binomial schedule within each gap.
void Plan::save_by_doubling(const Call& call) {
  while (blocks_ % gap_ == 0) {
    const std::int64_t after = spare(blocks_) - costs_.state;
    if (after >= std::max(checkpoint_bytes_, costs_.block)) return save(call, blocks_);
    gap_ *= 2;
    for (std::size_t k = checkpoints_.size(); k-- > 1;) {
      if (checkpoints_[k].block % gap_ != 0) drop(k);
    }
  }
}

void Plan::run(Call& call, std::byte* frame) {
  state_.save_overwritten(call);
  tape_.emplace(call.session.pool, call.tape_meter());
  discard_tape(call);
  for (;;) {
    const Segment::Block block = run_block(call, blocks_++, false);
    discard_tape(call);
    if (blocks_ == 1) stride_ = segment_.stride(block, room_);
    costs_.block = std::max(costs_.block, block.bytes);
    check_room(call, block);
    if (block.left == 0) break;
    if (block.left < 0) {
      save_by_doubling(call);
    } else if (blocks_ > 1 || stride_ == 1) {
      save_by_count(call, blocks_ + ((block.left - 1) / stride_) + 1);
    }
  }
  tape_.reset();
  call.kept_bytes = kept_before_ + held();
  if (calls_out_) digests_[blocks_] = state_.digest(call);
  on_exit_ = state_.adjoints(call);
  segment_.give(state_.frame(), frame);
  state_.forget();
}

void Plan::check_replay(const Call& call, std::int64_t block) const {
  const auto found = digests_.find(block);
  if (found != digests_.end() && found->second != state_.digest(call)) diverged();
}

// Gives the block at which that leaf starts.
std::int64_t Plan::replay_to_last_leaf(Call& call, std::int64_t end) {
  state_.restore(call, *checkpoints_.back().image);
  journal_.position = checkpoints_.back().position;
  std::int64_t at = checkpoints_.back().block;
  for (;;) {
    const Step step = next_step(end - at, spare(blocks_), costs_);
    for (const std::int64_t stop = at + step.advance; at < stop; ++at) {
      discard_tape(call);
      run_block(call, at, true);
    }
    if (!step.saves || next_step(end - at, spare(blocks_), costs_).advance == 0) return at;
    save(call, at);
  }
}

void Plan::reverse(Call& call, const Segment& pullback, std::byte* frame) {
  tape_.emplace(call.session.pool, call.tape_meter());
  later_ = on_exit_;
  for (std::int64_t end = blocks_; end > 0;) {
    const std::int64_t start = replay_to_last_leaf(call, end);
    discard_tape(call);
    earlier_ = state_.adjoints(call);
    for (std::int64_t block = start; block < end; ++block) run_block(call, block, true);
    check_replay(call, end);
    move_adjoints(later_, state_.adjoints(call));
    later_ = std::exchange(earlier_, {});
    for (; end > start; --end) pullback.pull_back(call, frame, *tape_);
    // The first stays, for a tape that is pulled back again.
    if (checkpoints_.size() > 1 && checkpoints_.back().block == end) drop(checkpoints_.size() - 1);
    discard_tape(call);
  }
  move_adjoints(std::exchange(later_, {}), on_entry_);
  state_.forget();
  tape_.reset();
}

void Plan::trace(gc::Tracer& tracer) {
  state_.trace(tracer);
  journal_.trace(tracer);
  for (const Checkpoint& checkpoint : checkpoints_) checkpoint.image->trace(tracer);
  if (tape_) tape_->trace(tracer);
  if (private_shadows_) private_shadows_->trace(tracer);
  for (Adjoints* views : {&on_entry_, &on_exit_, &later_, &earlier_}) {
    for (gc::View& view : *views) tracer.trace(view.at);
  }
}

}  // namespace adjoin::runtime::checkpoint
