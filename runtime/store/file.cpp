// Nothing is synced: a file that a power cut tears fails its checksum.
#include "runtime/store/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <system_error>

#include "runtime/key.h"

namespace adjoin::runtime::store {
namespace {

// Processes in different containers may have one id, so the time goes in too.
std::string temporary_name(const std::string& name) {
  static std::atomic<std::uint64_t> made = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  const Key unique = KeyBuilder().add(getpid()).add(made++).add(now).key();
  return name + "." + unique.text().substr(0, 16) + std::string(temporary_suffix);
}

}  // namespace

void throw_errno() { throw std::system_error(errno, std::generic_category()); }

File::File(int directory, const std::string& name, int flags, mode_t mode)
    : descriptor_(static_cast<int>(
          TEMP_FAILURE_RETRY(openat(directory, name.c_str(), flags | O_CLOEXEC, mode)))) {
  if (descriptor_ < 0) throw_errno();
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

struct stat File::status() const {
  struct stat found{};
  if (fstat(descriptor_, &found) != 0) throw_errno();
  return found;
}

std::string File::read() const {
  // The spare byte lets the read that finds the end go without growing the string.
  std::string bytes(static_cast<std::size_t>(status().st_size) + 1, '\0');
  for (std::size_t size = 0;;) {
    if (size == bytes.size()) bytes.resize(2 * size);
    const ssize_t got = TEMP_FAILURE_RETRY(::read(descriptor_, &bytes[size], bytes.size() - size));
    if (got < 0) throw_errno();
    if (got == 0) {
      bytes.resize(size);
      return bytes;
    }
    size += static_cast<std::size_t>(got);
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (put < 0) throw_errno();
    bytes.remove_prefix(static_cast<std::size_t>(put));
  }
}

void File::touch() const noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  futimens(descriptor_, std::array{now, now}.data());
}

void check_file_size(std::size_t size) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    throw std::system_error(EFBIG, std::generic_category());
  }
}

void replace_file(int directory, const std::string& name, std::string_view bytes, mode_t mode) {
  check_file_size(bytes.size());
  const std::string temporary = temporary_name(name);
  const File file(directory, temporary, O_WRONLY | O_CREAT | O_EXCL, mode);
  try {
    file.write(bytes);
    file.touch();
    if (renameat(directory, temporary.c_str(), directory, name.c_str()) != 0) throw_errno();
  } catch (...) {
    unlinkat(directory, temporary.c_str(), 0);
    throw;
  }
}

}  // namespace adjoin::runtime::store
