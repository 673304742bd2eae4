#include "runtime/tasks/replay.h"

#include <algorithm>
#include <utility>

namespace adjoin::runtime {
namespace {

// Past this many, a strand starts only if nothing else can run. The one that ended last starts
// first, so there are never many more than were alive at once in the forward sweep.
constexpr std::int64_t strands_per_thread = 16;

}  // namespace

Replay::Replay(Team& team) : team_(team), turn_(team.log.stamps) {}

Replay::~Replay() {
  while (spare_) spare_ = std::move(spare_->next_spare);
}

void Replay::launch(Call& call, std::int64_t id, const TaskRecord& record, Body body) {
  Strands made;
  for (std::int64_t k = 0; const TaskRecord::Chunk& chunk : record.chunks) {
    made.emplace(Wait{.number = chunk.ended}, Strand{.id = id, .chunk = k++});
  }
  Lock lock(mutex_);
  Launched& launched = launched_[id] = {&record, std::move(body), std::ssize(made)};
  for (auto& [ended, strand] : made) strand.launched = &launched;
  unstarted_.merge(made);
  recruit(call, lock);
}

bool Replay::undo_wait(std::int64_t id, const TaskRecord& record) {
  const Lock lock(mutex_);
  if (++undone_waits_[id] < record.waits) return false;
  undone_waits_.erase(id);
  return true;
}

bool Replay::pass_cut(Call& call, std::int64_t stamp) noexcept {
  Lock lock(mutex_);
  await(call, {Wait::For::cut, stamp}, lock);
  if (wake({Wait::For::cut, --turn_})) recruit(call, lock);
  lock.unlock();
  return team_.may_go_on(call);
}

bool Replay::await_task(Call& call, std::int64_t id) noexcept {
  Lock lock(mutex_);
  await(call, {Wait::For::task, id}, lock);
  if (!team_.is_cancelled()) launched_.erase(id);
  lock.unlock();
  return team_.may_go_on(call);
}

bool Replay::await_loop(Call& call, std::int64_t id, const TaskRecord& record) noexcept {
  Lock lock(mutex_);
  if (launched_.contains(id)) await(call, {Wait::For::loop, id}, lock);
  launched_.erase(id);
  lock.unlock();
  return team_.may_go_on(call, &record);
}

void Replay::drain() noexcept {
  Lock lock(mutex_);
  drive({Wait::For::everything}, lock);
  const auto jobs = std::move(jobs_);
  lock.unlock();
  for (const std::shared_ptr<Job>& job : jobs) Waiting(team_.root).finish(*job);
}

void Replay::await(Call& call, Wait wait, Lock& lock) noexcept {
  if (has_come(wait)) return;
  if (call.fiber == nullptr) return drive(wait, lock);
  Stack& stack = *static_cast<Stack*>(call.fiber);
  stack.wait = wait;
  lock.unlock();
  stack.suspend();
  lock.lock();
}

void Replay::drive(Wait wait, Lock& lock) noexcept {
  Call& root = team_.root;
  --running_;
  for (std::optional<Waiting> waiting; !has_come(wait);) {
    if (Strands::node_type node = take()) {
      run(std::move(node), {root.host, root.stack_limit}, lock);
      waiting.reset();
    } else if (running_ == 0) {
      root.attempt([] {
        throw gc::Failure(ADJOIN_INTERNAL, "a fault in Adjoin: the tasks' pullbacks have no order");
      });
      team_.cancel();
    } else {
      std::list<std::shared_ptr<Job>> oldest;
      if (root.session.scheduler.is_hosts() && !jobs_.empty()) {
        oldest.splice(oldest.end(), jobs_, jobs_.begin());
      }
      lock.unlock();
      if (!waiting) waiting.emplace(root);
      oldest.empty() ? waiting->pause() : waiting->finish(*oldest.front());
      lock.lock();
    }
  }
  ++running_;
}

void Replay::serve(const Seat& seat) noexcept {
  Lock lock(mutex_);
  while (Strands::node_type node = take()) run(std::move(node), seat, lock);
  --servers_;
}

void Replay::recruit(Call& call, Lock& lock) noexcept {
  Scheduler& scheduler = call.session.scheduler;
  // While the root waits in the host, another job can have its thread.
  const std::int64_t most =
      scheduler.threads() - (scheduler.is_hosts() && scheduler.threads() > 1 ? 0 : 1);
  const std::int64_t count = std::min(std::ssize(ready_) + std::ssize(unstarted_), most - servers_);
  if (count <= 0 || team_.log.is_serial) return;
  servers_ += count;
  std::list<std::shared_ptr<Job>> done;
  while (!jobs_.empty() && jobs_.front()->is_done()) done.splice(done.end(), jobs_, jobs_.begin());
  lock.unlock();
  std::list<std::shared_ptr<Job>> started;
  call.attempt([&] {
    for (const std::shared_ptr<Job>& job : done) Waiting(call).finish(*job);
    for (std::int64_t k = 0; k < count; ++k) {
      scheduler.start(
          started.emplace_back(team_.make_job(call, [this](const Seat& seat) { serve(seat); })));
    }
  });
  if (call.failure) team_.cancel();
  lock.lock();
  jobs_.splice(jobs_.end(), started);
}

bool Replay::has_come(Wait wait) const {
  if (wait.kind == Wait::For::everything) return live_ == 0 && unstarted_.empty();
  if (wait.kind != Wait::For::loop && team_.is_cancelled()) return true;
  if (wait.kind == Wait::For::cut) return turn_ == wait.number;
  const auto found = launched_.find(wait.number);
  return found != launched_.end() && found->second.left == 0;
}

bool Replay::wake(Wait wait) {
  Strands::node_type node = parked_.extract(wait);
  if (!node) return false;
  ready_.insert(std::move(node));
  return true;
}

Replay::Strands::node_type Replay::take() {
  if (!ready_.empty()) return ready_.extract(ready_.begin());
  const bool is_cancelled = team_.is_cancelled();
  if (is_cancelled && !parked_.empty() && has_come(parked_.begin()->first)) {
    return parked_.extract(parked_.begin());
  }
  const std::int64_t most = strands_per_thread * team_.root.session.scheduler.threads();
  if (unstarted_.empty() || (live_ >= most && running_ > 0 && !is_cancelled)) return {};
  Strands::node_type node = unstarted_.extract(std::prev(unstarted_.end()));
  if (spare_) node.mapped().stack = std::exchange(spare_, std::move(spare_->next_spare));
  ++live_;
  return node;
}

void Replay::run(Strands::node_type node, const Seat& seat, Lock& lock) noexcept {
  Strand& strand = node.mapped();
  ++running_;
  lock.unlock();
  const bool has_ended = advance(strand, seat);
  lock.lock();
  --running_;
  if (!has_ended) {
    node.key() = strand.stack->wait;
    (has_come(node.key()) ? ready_ : parked_).insert(std::move(node));
    return;
  }
  --live_;
  if (strand.stack) {
    strand.stack->next_spare = std::move(spare_);
    spare_ = std::move(strand.stack);
  }
  if (--strand.launched->left > 0) return;
  wake({Wait::For::task, strand.id});
  wake({Wait::For::loop, strand.id});
}

// Gives whether the strand has ended.
bool Replay::advance(Strand& strand, const Seat& seat) noexcept {
  if (!strand.call) {
    if (team_.is_cancelled()) return true;
    Call setup(team_, seat);
    const bool is_ready = setup.attempt([&] {
      if (!strand.stack) strand.stack = std::make_unique<Stack>();
      strand.stack->assign([&strand] { strand.launched->body(*strand.call, strand.chunk); });
      auto call = std::make_unique<Call>(team_, seat);
      call->attach(team_.root.heap());
      strand.call = std::move(call);
    });
    team_.report(setup, strand.launched->record);
    if (!is_ready) return true;
  }
  Call& call = *strand.call;
  call.host = seat.host;
  call.fiber = strand.stack.get();
  call.fiber->outer_stack_limit = seat.stack_limit;
  call.stack_limit = call.fiber->stack_limit();
  if (!call.fiber->resume()) return false;
  call.fiber = nullptr;
  call.stack_limit = seat.stack_limit;
  call.finish();
  team_.report(call, strand.launched->record);
  strand.call.reset();
  return true;
}

}  // namespace adjoin::runtime
