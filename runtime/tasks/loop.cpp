// The launcher and some helpers each take the next chunk until none is left. With a halo they do
// that in rounds, each of every so many chunks.
#include "runtime/tasks/loop.h"

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "runtime/checkpoint/journal.h"
#include "runtime/tasks/locks.h"
#include "runtime/tasks/replay.h"

namespace adjoin::runtime {
namespace {

using ir::Flag;

class Loop {
 public:
  Loop(Call& call, jit::Run chunk, const TaskFrame& frame)
      : call_(call),
        chunk_(chunk),
        frame_(frame),
        low_(operand(ir::chunk::low)),
        length_(operand(ir::chunk::high) - low_),
        count_(operand(ir::chunk::count)) {}

  void run() noexcept {
    const Call::Rooted rooted(call_, frame_.site.frame, frame_.bytes.data());
    if (count_ > 0 && call_.attempt([&] { prepare(); })) {
      record_ != nullptr && record_->takes_turns ? replay() : run_rounds();
    }
    if (call_.failure) return;
    add_up();
    if (frame_.has(Flag::augmented)) frame_.give_id(id_);
    if (frame_.has(Flag::augmented) && record_ != nullptr && call_.loops_running > 0) count_tapes();
    if (frame_.has(Flag::reverse) && record_ != nullptr && !call_.retains_tape) {
      call_.attempt([&] { call_.team->log.erase(id_); });
    }
  }

 private:
  [[nodiscard]] std::uint64_t operand(std::size_t k) const {
    return gc::load<std::uint64_t>(&frame_.bytes[frame_.leading(k)]);
  }
  std::byte* frame_of(std::uint64_t k) { return &frames_[k * frame_.bytes.size()]; }

  void count_tapes() {
    for (TaskRecord::Chunk& chunk : record_->chunks) {
      chunk.tape.settle();
      call_.launched_bytes += chunk.tape.used() + std::int64_t{sizeof chunk};
    }
  }

  void prepare() {
    Session& session = call_.session;
    TaskLog& log = call_.make_team().log;
    frames_.resize(count_ * frame_.bytes.size());
    if (frame_.has(Flag::augmented)) {
      id_ = session.scheduler.next_id();
      record_ = &log.add(id_, static_cast<std::int64_t>(count_), session.pool, call_.tape_meter());
      if (call_.stretch != nullptr) call_.stretch->launches->push_back(id_);
    } else if (frame_.has(Flag::reverse)) {
      id_ = frame_.given_id();
      record_ = log.find(id_);
    }
  }

  void run_chunk(Call& task, std::uint64_t k, std::uint64_t slot) {
    std::byte* own = frame_of(k);
    std::ranges::copy(frame_.bytes, own);
    const auto start = [&](std::uint64_t n) {
      return low_ + (n * (length_ / count_)) + std::min(n, length_ % count_);
    };
    gc::store(own + frame_.leading(ir::chunk::low), start(k));
    gc::store(own + frame_.leading(ir::chunk::high), start(k + 1));
    gc::store(own + frame_.leading(ir::chunk::number), k);
    gc::store(own + frame_.leading(ir::chunk::slot), slot);
    if (frame_.has(Flag::reverse)) return pull_back(task, chunk_, own, record_->chunks[k].tape);

    const std::size_t outer_locks = std::exchange(task.inherited_locks, task.locks.size());
    const std::int64_t turns = task.turns;
    const gc::Tape* tapes = task.latest_tape();
    if (record_ != nullptr) gc::store(own, &record_->chunks[k].tape);
    if (chunk_(&task, own) != 0) task.team->cancel();
    release_locks(task, std::exchange(task.inherited_locks, outer_locks));
    task.drop_tapes_after(tapes);
    if (task.turns != turns) takes_turns_ = true;
    if (record_ != nullptr) record_->chunks[k].ended = ++task.team->log.endings;
  }

  void work(Call& task, std::uint64_t slot) {
    while (!task.team->is_cancelled()) {
      const std::uint64_t k = next_.fetch_add(rounds_);
      if (k >= count_) return;
      run_chunk(task, k, slot);
      if (task.failure) return task.team->cancel();
    }
  }

  void run_round(std::uint64_t round) {
    Team& team = *call_.team;
    Scheduler& scheduler = call_.session.scheduler;
    // A replay that is compared with its first run must round its sums in the same way.
    const bool must_repeat = call_.stretch != nullptr && call_.stretch->is_compared() &&
                             (frame_.has(Flag::shared) || frame_.has(Flag::reverse));
    // A chunk might want a lock that the launcher holds.
    const bool is_alone = must_repeat || (frame_.has(Flag::ordered) && !call_.locks.empty()) ||
                          (frame_.has(Flag::reverse) && team.log.is_serial);
    const std::uint64_t workers = std::min<std::uint64_t>(is_alone ? 1 : scheduler.threads(),
                                                          ((count_ - round - 1) / rounds_) + 1);
    next_ = round;
    std::vector<std::shared_ptr<Job>> helpers;
    const bool has_started = call_.attempt_here([&] {
      for (std::uint64_t slot = 1; slot < workers; ++slot) {
        scheduler.start(helpers.emplace_back(team.make_job(call_, [this, slot](const Seat& seat) {
          if (next_ >= count_) return;
          call_.team->run_task(seat, this, [this, slot](Call& task) { work(task, slot); });
        })));
      }
    });
    ++call_.rounds_running;
    has_started ? work(call_, 0) : team.cancel();
    --call_.rounds_running;
    team.report(call_, this);
    for (const std::shared_ptr<Job>& helper : helpers) Waiting(call_).finish(*helper);
  }

  void run_rounds() {
    const std::uint64_t halo = operand(ir::chunk::halo);
    if (halo != 0) rounds_ = std::min(((halo - 1) / (length_ / count_)) + 2, count_);
    call_.attempt([&] {
      for (std::uint64_t round = 0; round < rounds_ && !call_.team->is_cancelled(); ++round) {
        run_round(round);
      }
    });
    if (!call_.team->may_go_on(call_, this) || !takes_turns_) return;
    ++call_.turns;
    if (record_ != nullptr) record_->takes_turns = true;
  }

  void replay() {
    Replay* replay = nullptr;
    call_.attempt([&] {
      replay = &call_.team->replay();
      replay->launch(call_, id_, *record_, [this](Call& task, std::int64_t k) {
        run_chunk(task, static_cast<std::uint64_t>(k), static_cast<std::uint64_t>(k));
      });
    });
    if (replay != nullptr) replay->await_loop(call_, id_, *record_);
  }

  void add_up() {
    for (const gc::Slot& slot : frame_.site.frame.floats) {
      if (slot.offset < frame_.results_at()) continue;
      const bool is_single = slot.size == sizeof(float);
      double sum = 0;
      for (std::uint64_t k = 0; k < count_; ++k) {
        const std::byte* part = frame_of(k) + slot.offset;
        sum += is_single ? gc::load<float>(part) : gc::load<double>(part);
      }
      std::byte* result = frame_.bytes.data() + slot.offset;
      is_single ? gc::store(result, static_cast<float>(sum)) : gc::store(result, sum);
    }
  }

  Call& call_;
  jit::Run chunk_;
  const TaskFrame& frame_;
  // Unsigned, since a loop may have more iterations than an i64 can count.
  std::uint64_t low_;
  std::uint64_t length_;
  std::uint64_t count_;
  std::uint64_t rounds_ = 1;
  std::int64_t id_ = 0;
  TaskRecord* record_ = nullptr;
  // One for each chunk. Its references are read before anything can move them.
  std::vector<std::byte> frames_;
  std::atomic<std::uint64_t> next_ = 0;
  std::atomic<bool> takes_turns_ = false;
};

}  // namespace

void run_loop(Call& call, jit::Run chunk, const TaskFrame& frame) noexcept {
  Loop(call, chunk, frame).run();
}

}  // namespace adjoin::runtime
