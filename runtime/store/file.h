// Whole files, read and replaced through POSIX. Failures are std::system_error.
#pragma once

#include <sys/stat.h>

#include <string>
#include <string_view>
#include <utility>

namespace adjoin::runtime::store {

// Throws what `errno` says.
[[noreturn]] void throw_errno();

class File {
 public:
  // As openat does. It is not inherited by programs that the host starts.
  File(int directory, const std::string& name, int flags, mode_t mode = 0);
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~File();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] struct stat status() const;
  [[nodiscard]] std::string read() const;
  void write(std::string_view bytes) const;
  // Sets the time of modification to now, more finely than the kernel's own clock would.
  void touch() const noexcept;

 private:
  int descriptor_;
};

// Passing the process's limit on a file's size is fatal, so this throws first.
void check_file_size(std::size_t size);

// What the name of a file that is still being written ends with.
inline constexpr std::string_view temporary_suffix = ".tmp";

// Writes a temporary file beside it, and renames that, so a reader sees the old or the new.
void replace_file(int directory, const std::string& name, std::string_view bytes, mode_t mode);

}  // namespace adjoin::runtime::store
