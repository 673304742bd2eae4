// An entry is code that this process will run. So it must lie in a directory that only this user
// can change, be this user's own file, and prove that it is whole and is the one that was asked
// for. Each check is made on the open descriptor, so nothing can be swapped in after it.
#include "runtime/store/directory.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "gc/failure.h"

namespace adjoin::runtime::store {
namespace {

constexpr Format entry_format{"ADJOINCE", 1, "a cache entry"};
// No compile makes as much, so a larger file is not even read.
constexpr off_t largest_entry = off_t{1} << 31;

struct Entry {
  Origin origin;
  std::string description;
  std::string bytes;
};

// Several builds and machines can share a directory, each with its own entry for a key.
std::string name_of(const Key& key, const Origin& origin) {
  Writer writer;
  origin.write(writer);
  return key.text() + "-" + hash(writer.bytes).text().substr(0, 16) + std::string(entry_suffix);
}

// Null if only this user can change it.
const char* distrust(const struct stat& status) {
  if (status.st_uid != geteuid()) return "belongs to another user";
  return (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 ? "is writable by others" : nullptr;
}

Entry read_entry(const File& file, const std::string& name) {
  const struct stat status = file.status();
  if (!S_ISREG(status.st_mode) || status.st_size > largest_entry) {
    throw Damaged("is not a cache entry");
  }
  if (const char* reason = distrust(status)) throw Damaged(reason);
  const std::string sealed = file.read();
  Reader reader(unseal(entry_format, sealed));
  const Key key = reader.key();
  Entry entry{Origin::read(reader), std::string(reader.text()), std::string(reader.text())};
  reader.expect_end();
  if (name_of(key, entry.origin) != name) throw Damaged("belongs under another key");
  return entry;
}

// Nothing if there is no such file. Throws Damaged.
std::optional<Entry> load(const File& directory, const std::string& name, bool counts_as_use) {
  try {
    // Opening a pipe must not wait for a writer.
    const File file(directory.descriptor(), name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    Entry entry = read_entry(file, name);
    if (counts_as_use) file.touch();
    return entry;
  } catch (const std::system_error& error) {
    if (error.code().value() == ENOENT) return std::nullopt;
    throw Damaged(std::string("cannot be read: ") + error.what());
  }
}

void make_directories(const std::filesystem::path& path) {
  std::filesystem::path so_far;
  for (const std::filesystem::path& part : path) {
    so_far /= part;
    if (access(so_far.c_str(), F_OK) == 0) continue;
    if (mkdir(so_far.c_str(), S_IRWXU) != 0 && errno != EEXIST) throw_errno();
  }
}

}  // namespace

std::optional<File> Directory::open() const {
  if (path_.empty() || (access(path_.c_str(), F_OK) != 0 && errno == ENOENT)) return std::nullopt;
  File directory(AT_FDCWD, path_, O_RDONLY | O_DIRECTORY);
  if (const char* reason = distrust(directory.status())) {
    throw std::runtime_error(std::string("it ") + reason);
  }
  return directory;
}

File Directory::open_for_writing() const {
  make_directories(path_);
  std::optional<File> directory = open();
  if (!directory) throw std::system_error(ENOENT, std::generic_category());
  // The kernel would let root write all the same.
  if ((directory->status().st_mode & S_IWUSR) == 0) throw std::runtime_error("it is read-only");
  return std::move(*directory);
}

std::string Directory::complaint(const std::runtime_error& error) const {
  return "cannot use the cache directory " + path_ + ": " + error.what();
}

void Directory::warn(const std::runtime_error& error) const {
  warner_.once(path_,
               complaint(error) +
                   ". New code will not be kept. Set ADJOIN_CACHE_DIR to a directory that you "
                   "alone can write, or set ADJOIN_CACHE=off");
}

Found Directory::get(const Key& key, const Origin& origin) const {
  if (path_.empty()) return {.why_not = "the disk cache is off"};
  try {
    const std::optional<File> directory = open();
    std::optional<Entry> entry =
        directory ? load(*directory, name_of(key, origin), true) : std::nullopt;
    if (!entry || entry->origin != origin) return {};
    return {std::move(entry->bytes)};
  } catch (const Damaged& damage) {
    return {.why_not = std::string("its entry ") + damage.what()};
  } catch (const std::runtime_error& error) {
    warn(error);
    return {.why_not = "the cache directory cannot be used"};
  }
}

void Directory::put(const Key& key, const Origin& origin, std::string_view description,
                    std::string_view bytes) const {
  if (path_.empty()) return;
  Writer body;
  body.key(key);
  origin.write(body);
  body.text(description);
  body.text(bytes);
  const std::string sealed = seal(entry_format, body.bytes);
  const std::string name = name_of(key, origin);
  try {
    const File directory = open_for_writing();
    // If the new bytes cannot be written, the old ones must not stand in for them.
    try {
      if (make_room(directory, sealed.size(), limit_)) {
        replace_file(directory.descriptor(), name, sealed, S_IRUSR | S_IWUSR);
        return;
      }
    } catch (const std::system_error& error) {
      warn(error);
    }
    unlinkat(directory.descriptor(), name.c_str(), 0);
  } catch (const std::runtime_error& error) {
    warn(error);
  }
}

std::optional<Origin> Directory::any_origin(const Key& key) const {
  try {
    const std::optional<File> directory = open();
    if (!directory) return std::nullopt;
    std::string latest;
    for (const Listed& listed : list_entries(*directory)) {
      if (listed.name.starts_with(key.text())) latest = listed.name;
    }
    const std::optional<Entry> entry = load(*directory, latest, false);
    return entry ? std::optional(entry->origin) : std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

void Directory::visit(const std::function<bool(const Checked&)>& wants_removed) const {
  try {
    const std::optional<File> directory = open();
    if (!directory) return;
    for (const Listed& listed : list_entries(*directory)) {
      Checked checked{listed};
      try {
        const std::optional<Entry> entry = load(*directory, listed.name, false);
        if (!entry) continue;
        checked.description = entry->description;
      } catch (const Damaged& damage) {
        checked = {listed, damage.what(), true};
      }
      if (!wants_removed(checked)) continue;
      if (unlinkat(directory->descriptor(), listed.name.c_str(), 0) != 0 && errno != ENOENT) {
        throw_errno();
      }
    }
  } catch (const std::runtime_error& error) {
    throw gc::Failure(ADJOIN_BAD_FILE, complaint(error));
  }
}

}  // namespace adjoin::runtime::store
