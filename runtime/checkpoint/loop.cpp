// A loop that is checkpointed only for the sake of a budget starts like any other, on its caller's
// tape. It hands the rest of its iterations to a plan once it sees that they would not fit.
#include "runtime/checkpoint/loop.h"

#include <algorithm>
#include <memory>

#include "runtime/checkpoint/plan.h"

namespace adjoin::runtime::checkpoint {
namespace {

// What the loop leaves on top of its caller's tape.
struct Note {
  std::int64_t taped_blocks = 0;
  std::int64_t kept_before = 0;
  Plan* plan = nullptr;
};

// Counts as a running loop, for the call and its budget, for as long as it lives.
class Inside {
 public:
  explicit Inside(Call& call) : call_(call) { count(1); }
  Inside(const Inside&) = delete;
  Inside& operator=(const Inside&) = delete;
  ~Inside() { count(-1); }

 private:
  void count(int change) {
    call_.loops_running += change;
    if (const auto& budget = call_.recording->meter.budget) budget->loops_running += change;
  }

  Call& call_;
};

class ForwardLoop {
 public:
  ForwardLoop(Call& call, const Segment& segment, std::byte* frame)
      : call_(call), segment_(segment), frame_(frame), tape_(*gc::load<gc::Tape*>(frame)) {}

  void run() {
    tape_.settle();
    note_.kept_before = call_.kept_bytes;
    make_room(call_, part_of_budget(call_, 4));
    if (segment_.is_automatic()) {
      tape_while_it_fits();
    } else {
      adopt(std::make_unique<Plan>(call_, segment_, frame_, 0));
    }
    note_.plan != nullptr ? note_.plan->run(call_, frame_) : segment_.give(frame_, frame_);
    gc::store(tape_.numbers.push(sizeof note_), note_);
  }

 private:
  void adopt(std::unique_ptr<Plan> plan) {
    note_.plan = plan.get();
    tape_.attachments.push_back(std::move(plan));
  }

  // Half of what is left is for the code that follows. If the length is not known, a quarter of the
  // room is spent on finding out whether the loop is short.
  void tape_while_it_fits() {
    const std::int64_t room_before = room_in(call_);
    std::int64_t stride = 1;
    std::int64_t state = 0;  // once a plan has been tried
    for (;;) {
      const Segment::Block block = segment_.advance(call_, frame_, tape_, stride);
      const std::int64_t step = std::max<std::int64_t>(block.bytes / stride, 1);
      if (++note_.taped_blocks == 1) stride = segment_.stride(call_, frame_, block);
      const bool is_typical = note_.taped_blocks > 1 || stride == 1;
      std::int64_t room = make_room(call_, 0);
      const std::int64_t rest =
          block.left < 0 || block.left > gc::max_bytes / step ? gc::max_bytes : block.left * step;
      const bool is_tight =
          block.left < 0 ? room < room_before - (room_before / 4) : is_typical && rest > room / 2;
      if (state == 0 && (room < 0 || (block.left != 0 && is_tight))) {
        auto plan = std::make_unique<Plan>(call_, segment_, frame_, stride);
        state = plan->least_bytes();
        room = make_room(call_, state + block.bytes);
        if (block.left != 0 && state + block.bytes <= std::min(room, rest)) {
          return adopt(std::move(plan));
        }
      }
      if (room < 0) {
        const std::int64_t blocks = block.left < 0 ? guess_length(0) : (block.left / stride) + 1;
        // With a larger budget the taped start is longer too.
        const std::int64_t planned =
            ((least_memory(blocks, {state, block.bytes}) + (2 * block.bytes)) * 3 / 2) -
            room_before;
        over_budget(call_, std::max<std::int64_t>(std::min(planned, rest - room), 1), state, step);
      }
      if (block.left == 0) return;
    }
  }

  Call& call_;
  const Segment& segment_;
  std::byte* frame_;
  gc::Tape& tape_;
  Note note_;
};

void reverse_loop(Call& call, const Segment& pullback, std::byte* frame) {
  gc::Tape& tape = *gc::load<gc::Tape*>(frame);
  const auto note = gc::load<Note>(tape.numbers.pop(sizeof(Note)));
  if (note.plan != nullptr) {
    tape.settle();
    note.plan->reverse(call, pullback, frame);
    if (!call.retains_tape) tape.detach(*note.plan);
  }
  for (std::int64_t k = 0; k < note.taped_blocks; ++k) pullback.pull_back(call, frame, tape);
  pullback.give(frame, frame);
  call.kept_bytes = note.kept_before;
}

}  // namespace

void run_loop(Call& call, const jit::Site& site, jit::Run run, std::byte* frame) noexcept {
  const Segment segment(site, run);
  segment.clear_results(frame);
  const Call::Rooted rooted(call, site.frame, frame);
  call.attempt([&] {
    const Inside inside(call);
    try {
      if (site.info->flags.has(ir::Flag::reverse)) return reverse_loop(call, segment, frame);
      ForwardLoop(call, segment, frame).run();
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): the call has its failure
    }
  });
}

}  // namespace adjoin::runtime::checkpoint
