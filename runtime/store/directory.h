// The disk cache: bytes under keys, in a directory that many processes share.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/store/origin.h"
#include "runtime/store/settings.h"
#include "runtime/store/space.h"

namespace adjoin::runtime::store {

// What looking for a key gave.
struct Found {
  std::optional<std::string> bytes;
  std::string why_not;  // empty if there is just no entry
};

// Any thread may use it. It holds nothing open, so the user may delete the directory at any time.
// When the directory cannot be used, `get` and `put` give one warning and do nothing.
class Directory {
 public:
  struct Checked : Listed {
    std::string description;
    bool damaged = false;
  };

  explicit Directory(const Settings& settings)
      : path_(settings.directory), limit_(settings.limit), warner_(settings.warner) {}

  // Empty if the cache is off.
  [[nodiscard]] const std::string& path() const { return path_; }

  [[nodiscard]] Found get(const Key& key, const Origin& origin) const;
  void put(const Key& key, const Origin& origin, std::string_view description,
           std::string_view bytes) const;

  // The origin of the latest entry for this key, whatever it is. Reads the whole directory.
  [[nodiscard]] std::optional<Origin> any_origin(const Key& key) const;

  // Removes the entries for which `wants_removed` says so. Throws ADJOIN_BAD_FILE.
  void visit(const std::function<bool(const Checked&)>& wants_removed) const;

 private:
  // Nothing if it does not exist. Throws std::runtime_error if it is not to be trusted.
  [[nodiscard]] std::optional<File> open() const;
  [[nodiscard]] File open_for_writing() const;
  [[nodiscard]] std::string complaint(const std::runtime_error& error) const;
  void warn(const std::runtime_error& error) const;

  std::string path_;
  std::uint64_t limit_;
  Warner warner_;
};

}  // namespace adjoin::runtime::store
