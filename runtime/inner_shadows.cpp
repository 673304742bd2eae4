#include "runtime/inner_shadows.h"

#include <array>
#include <memory_resource>

#include "ir/survey.h"
#include "runtime/code.h"

namespace adjoin::runtime {

void run_make_zero(Call& call, const jit::Site& site, std::byte* frame) {
  gc::Collector& collector = call.collector();
  gc::ZeroShadows shadows(gc::ZeroShadows::Purpose::one_value);
  {
    std::array<std::byte, 2048> buffer;  // NOLINT(*-member-init)
    std::pmr::monotonic_buffer_resource arena(buffer.data(), buffer.size());
    gc::Reach reach(&collector, &arena);
    reach.add(site.frame, frame, nullptr, 0, "the operand of `make_zero`");
    shadows.expect(reach);
  }
  call.new_shadows = &shadows;
  try {
    shadows.replace(site.frame, frame, collector, call.host);
  } catch (...) {
    call.new_shadows = nullptr;
    throw;
  }
  call.new_shadows = nullptr;
}

void run_survey(Call& call, const jit::Site& site, std::byte* frame) {
  const std::vector<ir::Surveyed> roles = ir::surveyed_in(site.info->text);
  std::vector<std::string> names;
  std::vector<bool> writes;
  for (const ir::Surveyed& role : roles) {
    names.push_back("argument `" + role.name + "` of the inner derivative");
    writes.push_back(role.is_written);
  }
  std::array<std::byte, 2048> buffer;  // NOLINT(*-member-init)
  std::pmr::monotonic_buffer_resource arena(buffer.data(), buffer.size());
  gc::Reach reach(call.collector_if_any(), &arena);
  auto slot = site.frame.references.begin();
  for (std::size_t k = 0; k < roles.size(); ++k) {
    gc::Record record{.references = {*slot}};
    record.references.front().offset = 0;
    const std::byte* primal = frame + (slot++)->offset;
    reach.add(record, primal, roles[k].has_shadow ? frame + (slot++)->offset : nullptr, k,
              names[k]);
  }
  Watch watch;
  const ad::Sharing sharing = find_sharing(reach, writes, names, watch, &arena);
  if (sharing == ad::Sharing::watched) watch.refuse();
  const ir::Type& members = site.info->frame;
  gc::store(frame + members.member_offset(members.members().size() - 1),
            sharing != ad::Sharing::none);
}

}  // namespace adjoin::runtime
