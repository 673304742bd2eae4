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

Plan::Plan(Call& call, const Segment& segment, const std::byte* frame, std::int64_t stride)
    : segment_(segment),
      calls_out_(segment.site.info->flags.has(ir::Flag::host)),
      state_(call, segment.site, frame),
      budget_(call.tape_meter().budget),
      kept_before_(call.kept_bytes),
      first_(std::max<std::int64_t>(stride, 1)),
      stride_(stride),
      on_entry_(state_.adjoints(call)) {
  save(call, 0);
}

Plan::~Plan() {
  if (!budget_) return;
  budget_->withdraw(*this);
  budget_->used -= charged_;
}

void Plan::charge() {
  const std::int64_t change = held() - charged_;
  charged_ += change;
  if (budget_ && change != 0) budget_->used += change;
}

void Plan::shed() {
  while (checkpoints_.size() > 1) drop(checkpoints_.size() - 1);
}

std::int64_t Plan::held() const {
  return checkpoint_bytes_ + state_.overwritten_bytes() + journal_.bytes();
}

// More than is ample would only be slower, since less of it would stay in the CPU's caches.
// The plan's own tape must be empty.
std::int64_t Plan::spare(const Call& call, std::int64_t blocks) const {
  const std::int64_t ample = ample_memory(blocks, costs_) + costs_.state - checkpoint_bytes_;
  const std::int64_t room = std::min(room_in(call), ample);
  const bool is_alone = call.team == nullptr || (&call == &call.team->root &&
                                                 call.rounds_running == 0 && call.children.empty());
  if (is_alone || !budget_) return room;
  // A plan that is running cannot be made to shed, so each thread keeps to a share.
  const std::int64_t share = budget_->limit / (2 * call.session.scheduler.threads());
  return std::min(room, std::max(share, least_memory(blocks, costs_)) - checkpoint_bytes_);
}

void Plan::save(const Call& call, std::int64_t block) {
  checkpoints_.push_back({block, state_.save(call), journal_.position});
  const std::int64_t bytes = checkpoints_.back().image->bytes();
  checkpoint_bytes_ += bytes;
  if (block == 0) state_gauge_.add(0, bytes);
  costs_.state = std::max(costs_.state, bytes);
  if (calls_out_ && block > 0 && block == blocks_) digests_[block] = state_.digest(call);
  if (block > 0) charge();  // The first is charged only if the plan is run.
}

void Plan::drop(std::size_t k) {
  checkpoint_bytes_ -= checkpoints_[k].image->bytes();
  checkpoints_.erase(checkpoints_.begin() + static_cast<std::ptrdiff_t>(k));
  charge();
}

Segment::Block Plan::run_block(Call& call, std::int64_t block, bool replays) {
  const Running running(*this, call, replays);
  return segment_.advance(call, state_.frame(), *tape_, iterations_in(block));
}

void Plan::discard_tape(Call& call) {
  tape_->clear();
  for (const std::int64_t id : launches_) call.team->log.erase(id);
  launches_.clear();
  call.kept_bytes = kept_before_;
  charge();
}

// Gives whether the size to expect of a checkpoint has changed. `blocks` is the length of the loop,
// as far as it is known.
bool Plan::learn_costs(const Call& call, Segment::Block last, std::int64_t blocks) {
  tape_gauge_.add(last.bytes);
  tape_gauge_.estimate(costs_);
  if (last.left != 0 && !state_gauge_.is_due(blocks_)) return false;
  state_gauge_.add(blocks_, state_.bytes(call));
  const std::int64_t expected = state_gauge_.expected(blocks);
  return std::exchange(costs_.state, expected) != expected;
}

void Plan::check_room(const Call& call, Segment::Block last, std::int64_t blocks) const {
  // No loop is long enough to need this many checkpoints.
  if (room_in(call) - last.bytes >= 16 * costs_.state) return;
  // A loop inside this one takes less when there is less, so earlier blocks are no guide.
  const std::int64_t usual = std::min(last.bytes, costs_.block);
  const Costs costs{state_gauge_.largest(), usual, last.bytes - usual};
  const std::int64_t wanted = least_memory(blocks, costs) - checkpoint_bytes_;
  const std::int64_t room = make_room(call, wanted);
  if (room >= wanted) return;
  const std::int64_t length = last.left < 0 ? guess_length(blocks) : blocks;
  const std::int64_t journal_rate = (journal_.bytes() + blocks_ - 1) / blocks_;
  // The journal is taken to grow as it has, for as long again if the end is not in sight.
  const std::int64_t to_come = last.left < 0 ? blocks_ : blocks - blocks_;
  // So is the state.
  const Costs at_end{state_gauge_.expected(blocks_ + to_come), costs.block, costs.burst};
  const std::int64_t needed =
      least_memory(length, at_end) - checkpoint_bytes_ +
      (std::min(to_come, gc::max_bytes / std::max<std::int64_t>(journal_rate, 1)) * journal_rate);
  // With a larger budget, blocks are longer, and so is the start that is taped without a plan.
  const std::int64_t short_by = (needed - room) * (segment_.is_automatic() ? 12 : 9) / 8;
  over_budget(call, short_by, costs.state + state_.overwritten_bytes(),
              (last.bytes + journal_rate) / iterations_in(blocks_ - 1), state_gauge_.is_growing());
}

// Half of the room is left for the code that follows the loop. The reverse sweep has it all.
void Plan::save_by_count(const Call& call, std::int64_t blocks, bool has_news) {
  const auto gap_from = [&](std::int64_t start) {
    const Step step = next_step(blocks - start, spare(call, blocks), costs_);
    return step.saves ? step.advance : blocks;
  };
  // The first block is short, so it takes two to know the costs.
  if (blocks_ <= 2 || has_news) gap_ = gap_from(checkpoints_.back().block);
  if (blocks_ - checkpoints_.back().block < gap_) return;
  if (spare(call, blocks) >= costs_.state + costs_.block + costs_.burst &&
      room_in(call) - costs_.state >= checkpoint_bytes_ + costs_.state) {
    save(call, blocks_);
  }
  gap_ = gap_from(blocks_);
}

// With no end in sight the checkpoints are spread evenly, and thinned whenever they fill half the
// memory. The other half is for the binomial schedule within each gap.
void Plan::save_by_doubling(const Call& call) {
  while (blocks_ % gap_ == 0) {
    const std::int64_t after = spare(call, blocks_) - costs_.state;
    const std::int64_t leaf = costs_.block + costs_.burst;
    if (after >= std::max(checkpoint_bytes_, leaf)) return save(call, blocks_);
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
    if (stride_ == 0) stride_ = segment_.stride(call, state_.frame(), block);
    const bool is_typical = blocks_ > 1 || stride_ == first_;
    const std::int64_t blocks = blocks_ + (block.left > 0 ? ((block.left - 1) / stride_) + 1 : 0);
    const bool has_news = learn_costs(call, block, blocks);
    check_room(call, block, blocks);
    // The journal, or the steps, have grown into their room.
    while (checkpoints_.size() > 1 && room_in(call) < block.bytes) drop(checkpoints_.size() - 1);
    if (block.left == 0) break;
    if (block.left < 0) {
      save_by_doubling(call);
    } else if (is_typical) {
      save_by_count(call, blocks, has_news);
    }
  }
  tape_.reset();
  call.launched_bytes += held() + costs_.block + costs_.burst;
  if (calls_out_) digests_[blocks_] = state_.digest(call);
  on_exit_ = state_.adjoints(call);
  segment_.give(state_.frame(), frame);
  state_.forget();
  if (budget_ && checkpoints_.size() > 1) budget_->offer(*this);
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
  // An outer loop may have left less room than the first run had. It is too late to fail, so this
  // one takes what it needs to finish.
  const auto choose_step = [&] {
    const std::int64_t least = least_memory(end - at, costs_) - costs_.state;
    return next_step(end - at, std::max(spare(call, blocks_), least), costs_);
  };
  for (;;) {
    const Step step = choose_step();
    for (const std::int64_t stop = at + step.advance; at < stop; ++at) {
      run_block(call, at, true);
      discard_tape(call);
    }
    if (!step.saves || choose_step().advance == 0) return at;
    save(call, at);
  }
}

void Plan::reverse(Call& call, const Segment& pullback, std::byte* frame) {
  tape_.emplace(call.session.pool, call.tape_meter());
  if (budget_) budget_->withdraw(*this);
  discard_tape(call);
  later_ = on_exit_;
  for (std::int64_t end = blocks_; end > 0;) {
    const std::int64_t start = replay_to_last_leaf(call, end);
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
