// The value is surveyed first, so that arrays which overlap are known before any gets a shadow.
#include "runtime/make_zero.h"

#include <cstring>
#include <vector>

#include "runtime/call.h"
#include "runtime/interface.h"

namespace adjoin::runtime {

std::optional<gc::Failure> make_zero(Session& session, const adjoin_call& options,
                                     const ir::Type& type, const void* primal, void* shadow) {
  const gc::Record record = session.types.record(type);
  const auto* start = static_cast<const std::byte*>(primal);
  std::vector<std::byte> value(start, start + record.size);
  Recording recording(session, 0, gc::ZeroShadows::Purpose::one_value);
  Call call(session, options);
  call.recording = &recording;
  call.attempt([&] {
    call.attach(heap_of(session, options, lives_in_heap(record)));
    gc::Reach reach(call.collector_if_any(), std::pmr::new_delete_resource());
    reach.add(record, value.data(), nullptr, 0, "the primal");
    recording.private_shadows.expect(reach);
    recording.private_shadows.replace(record, value.data(), call.collector(), call.host);
    call.hand_over(record, value.data());
    std::ranges::copy(value, static_cast<std::byte*>(shadow));
  });
  return call.take_failure();
}

}  // namespace adjoin::runtime
