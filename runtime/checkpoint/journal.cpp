#include "runtime/checkpoint/journal.h"

#include <algorithm>

#include "runtime/call.h"

namespace adjoin::runtime::checkpoint {
namespace {

// A loop that first runs during another's replay keeps a journal of its own, from the outer one's.
void write_out_to(const Stretch* end, Call& call, const Outcome& outcome) {
  for (const Stretch* stretch = call.stretch; stretch != end; stretch = stretch->outer) {
    if (stretch->journal != nullptr) stretch->journal->write(call, outcome);
  }
}

}  // namespace

void Journal::write(Call& call, const Outcome& outcome) {
  if (outcome.may_fail) bytes_.push_back(static_cast<std::byte>(outcome.succeeded));
  if (!outcome.succeeded) {
    errors_.push_back(outcome.raised);
  } else if (outcome.references.empty()) {
    bytes_.insert(bytes_.end(), outcome.result.begin(), outcome.result.end());
  } else {
    images_.emplace_back(outcome.result, outcome.references, std::span<const gc::Slot>(),
                         call.collector_if_any(), call.session.pool);
    image_bytes_ += images_.back().bytes();
  }
  position = {bytes_.size(), images_.size(), errors_.size()};
}

void Journal::read(Call& call, Outcome& outcome) {
  const auto take = [](auto& items, std::size_t& next) -> auto& {
    if (next >= items.size()) diverged();
    return items[next++];
  };
  outcome.succeeded = !outcome.may_fail || take(bytes_, position.bytes) != std::byte{};
  if (!outcome.succeeded) {
    outcome.raised = take(errors_, position.errors);
  } else if (outcome.references.empty()) {
    if (outcome.result.size() > bytes_.size() - position.bytes) diverged();
    const auto first = bytes_.begin() + static_cast<std::ptrdiff_t>(position.bytes);
    std::copy(first, first + std::ssize(outcome.result), outcome.result.data());
    position.bytes += outcome.result.size();
  } else {
    gc::Image& image = take(images_, position.images);
    if (!image.is_of(outcome.result.size(), outcome.references)) diverged();
    image.restore(outcome.result.data(), &call.collector(), call.host);
  }
}

void Journal::trace(gc::Tracer& tracer) {
  for (gc::Image& image : images_) image.trace(tracer);
  for (void*& error : errors_) tracer.trace(error);
}

bool recall(Call& call, Outcome& outcome) {
  const Stretch* source = call.stretch;
  while (source != nullptr && !source->replays) source = source->outer;
  if (source == nullptr || source->journal == nullptr) return false;
  source->journal->read(call, outcome);
  write_out_to(source, call, outcome);
  return true;
}

void remember(Call& call, const Outcome& outcome) { write_out_to(nullptr, call, outcome); }

void diverged() {
  throw gc::Failure(ADJOIN_UNSUPPORTED,
                    "cannot checkpoint this loop, because a replay did not repeat its first run. "
                    "A call out of it must have changed memory that it reads. Have that call "
                    "return the new values instead, or leave the loop unmarked");
}

}  // namespace adjoin::runtime::checkpoint
