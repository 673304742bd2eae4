// A tape as the host holds it: a recording, and all that is needed to pull it back safely.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/call.h"
#include "runtime/thunk.h"

namespace adjoin::runtime {

// A call that has claimed a tape is alone in using it, and is the one that traces its recording. So
// no slot is shown to a collector twice. Every claim ends in `put_down`, `give_up` or `spend`.
class Tape final : public gc::Roots {
 public:
  // A tape starts claimed by the augmented call.
  Tape(const Thunk& augmented, bool host_traces);
  ~Tape() override;

  // Notes the code that is about to record on it, and the shadows in that call's frame.
  void start(const Code& code, const std::byte* frame);

  // Takes a count on the owner of an argument, which the host may release before the pullback.
  void hold(void* owner);

  // Throws ADJOIN_TAPE_MISMATCH or ADJOIN_TAPE_SPENT.
  void claim(const Thunk& pullback);
  // Throws ADJOIN_INVALID_SHADOW unless this frame has the shadows that `start` was given.
  void check_shadows(const Interface& pullback, const std::byte* frame) const;

  // Makes it ready for a pullback, rooted wherever the call is.
  void put_down(const Call& call);
  void give_up() noexcept { state_ = State::ready; }
  void spend() noexcept;

  Recording& recording() { return *recording_; }
  [[nodiscard]] const Code& code() const { return *code_; }
  [[nodiscard]] const std::shared_ptr<gc::Heap>& heap() const { return heap_; }
  // The shadows that `start` was given, which the claiming call must trace too.
  std::byte* saved_frame() { return frame_.data(); }
  [[nodiscard]] const gc::Record& saved_shadows() const { return interface_->shadows; }

 private:
  enum class State : std::uint8_t { claimed, ready, spent };

  void trace(gc::Tracer& tracer) override;

  std::shared_ptr<Session> session_;
  std::shared_ptr<const Interface> interface_;
  Key key_;
  bool host_traces_;
  std::atomic<State> state_ = State::claimed;
  std::shared_ptr<const Code> code_;
  std::shared_ptr<gc::Heap> heap_;
  gc::Collector* rooted_in_ = nullptr;
  std::vector<void*> held_;
  std::vector<std::byte> frame_;
  std::optional<Recording> recording_;
};

}  // namespace adjoin::runtime
