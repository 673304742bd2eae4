// A build is known by the id that the linker wrote into it, which is a hash of its content.
#include "runtime/store/origin.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "jit/machine.h"

namespace adjoin::runtime::store {
namespace {

std::string_view content(const dl_phdr_info& object, const Elf64_Phdr& segment) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return {reinterpret_cast<const char*>(object.dlpi_addr + segment.p_vaddr), segment.p_filesz};
}

std::string_view build_id_among(std::string_view notes) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = sizeof note + padded(note.n_namesz);
    if (start + padded(note.n_descsz) > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU")) {
      return notes.substr(start, note.n_descsz);
    }
    notes.remove_prefix(start + padded(note.n_descsz));
  }
  return {};
}

Key identify(const dl_phdr_info& object) {
  const std::span segments(object.dlpi_phdr, object.dlpi_phnum);
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const std::string_view id = build_id_among(content(object, segment));
    if (!id.empty()) return hash(id);
  }
  // Someone has removed the id, so all the code and constants must be read.
  KeyBuilder builder;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R) {
      builder.add(hash(content(object, segment)));
    }
  }
  return builder.key();
}

Key this_build() {
  const auto look = [](dl_phdr_info* object, std::size_t, void* found) {
    const auto holds_this_code = [&](const Elf64_Phdr& segment) {
      const std::uintptr_t address =
          reinterpret_cast<std::uintptr_t>(&identify) - object->dlpi_addr;
      return segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_memsz;
    };
    if (std::ranges::none_of(std::span(object->dlpi_phdr, object->dlpi_phnum), holds_this_code)) {
      return 0;
    }
    *static_cast<dl_phdr_info*>(found) = *object;
    return 1;
  };
  dl_phdr_info object{};
  dl_iterate_phdr(look, &object);
  return identify(object);
}

Key this_machine() {
  const jit::Machine& host = jit::Machine::host();
  return KeyBuilder().add(host.triple).add(host.cpu).add(host.features).add(host.vector_math).key();
}

}  // namespace

Origin Origin::here(std::uint64_t hooks) {
  static const Key build = this_build();
  static const Key machine = this_machine();
  return {build, machine, hooks};
}

Origin Origin::read(Reader& reader) { return {reader.key(), reader.key(), reader.number()}; }

void Origin::write(Writer& writer) const {
  writer.key(build);
  writer.key(machine);
  writer.number(hooks);
}

std::string Origin::difference(const Origin& other) const {
  if (build != other.build) return "by another build of Adjoin";
  return machine != other.machine ? "for another CPU or math library" : "for other hooks";
}

}  // namespace adjoin::runtime::store
