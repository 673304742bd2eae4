// The tally is a file whose length is the number of blocks in use. Appending is atomic, so no
// writer waits for another, and one that is killed leaves nothing locked. Whatever makes the tally
// drift, such as a user deleting entries, is put right by the next sweep.
#include "runtime/store/space.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

namespace adjoin::runtime::store {
namespace {

constexpr std::uint64_t block_size = 4096;
constexpr std::size_t stem_size = 32 + 1 + 16;
// Far longer than any writer takes.
constexpr std::chrono::minutes longest_write{10};
// How often a directory is swept as it fills.
constexpr std::uint64_t sweeps_per_filling = 8;

std::uint64_t blocks_of(std::uint64_t bytes) { return (bytes + block_size - 1) / block_size; }

bool starts_as_entry(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef-") == stem_size &&
         name.substr(stem_size).starts_with(entry_suffix);
}

std::vector<std::string> names_in(const File& directory) {
  // A descriptor of its own, which starts at the beginning and which closedir may close.
  const int descriptor = openat(directory.descriptor(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) throw_errno();
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(descriptor), closedir);
  if (!stream) {
    close(descriptor);
    throw_errno();
  }
  std::vector<std::string> names;
  while (const dirent* item = readdir(stream.get())) {
    if (starts_as_entry(item->d_name)) names.emplace_back(item->d_name);
  }
  return names;
}

// Removes the least recently used until at most `room` blocks are left, and says how many are.
std::uint64_t evict(const File& directory, std::uint64_t room) {
  const std::vector<Listed> entries = list_entries(directory);
  std::uint64_t used = 0;
  for (const Listed& entry : entries) used += blocks_of(entry.bytes);
  for (const Listed& entry : entries) {
    if (used <= room) break;
    unlinkat(directory.descriptor(), entry.name.c_str(), 0);
    used -= blocks_of(entry.bytes);
  }
  return used;
}

}  // namespace

std::vector<Listed> list_entries(const File& directory) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  std::vector<Listed> entries;
  for (std::string& name : names_in(directory)) {
    struct stat status{};
    if (fstatat(directory.descriptor(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    const auto modified = std::chrono::seconds(status.st_mtim.tv_sec) +
                          std::chrono::nanoseconds(status.st_mtim.tv_nsec);
    if (name.size() == stem_size + entry_suffix.size()) {
      entries.push_back({std::move(name), static_cast<std::uint64_t>(status.st_size), modified});
    } else if (name.ends_with(temporary_suffix) && now - modified > longest_write) {
      unlinkat(directory.descriptor(), name.c_str(), 0);
    }
  }
  std::ranges::sort(entries, {}, &Listed::last_used);
  return entries;
}

bool make_room(const File& directory, std::uint64_t bytes, std::uint64_t limit) {
  const std::uint64_t needed = blocks_of(bytes);
  const std::uint64_t most = limit / block_size;
  if (needed > most) return false;
  const File tally(directory.descriptor(), "adjoin.tally",
                   O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR);
  const auto counted = [&] { return static_cast<std::uint64_t>(tally.status().st_size); };
  const std::uint64_t before = counted();
  check_file_size(std::max(bytes, before + needed));
  tally.write(std::string(needed, '\0'));

  const std::uint64_t step = std::max<std::uint64_t>(most / sweeps_per_filling, 1);
  const std::uint64_t after = before + needed;
  if (before != 0 && after <= most && before / step == after / step) return true;
  // Evicting a step more than is needed puts off the next sweep.
  const std::uint64_t room = most - needed;
  const std::uint64_t kept = evict(directory, after > most ? room - std::min(room, step) : room);
  const std::uint64_t total = kept + (std::max(counted(), after) - before);
  check_file_size(total);
  if (ftruncate(tally.descriptor(), static_cast<off_t>(total)) != 0) throw_errno();
  return true;
}

}  // namespace adjoin::runtime::store
