// `adjoin cache`: shows, checks and empties the disk cache.
#include <ctime>
#include <iomanip>
#include <sstream>
#include <stdexcept>

#include "commands.h"
#include "failure.h"

namespace adjoin::cli {
namespace {

struct Entry {
  std::string file;
  std::string description;
  std::uint64_t bytes;
  std::time_t last_used;
  bool damaged;
};

std::vector<Entry> read_entries(adjoin_session* session, bool removes) {
  struct Visit {
    std::vector<Entry> entries;
    bool removes;
  } visit{{}, removes};
  const auto note = [](const adjoin_cache_entry* entry, void* data) {
    Visit& state = *static_cast<Visit*>(data);
    state.entries.push_back(
        {entry->file, entry->description, entry->bytes, entry->last_used, entry->damaged != 0});
    return state.removes ? 1 : 0;
  };
  adjoin_error* error = nullptr;
  adjoin_cache_visit(session, note, &visit, &error);
  check(error, "adjoin");
  return visit.entries;
}

std::string size_text(std::uint64_t bytes) {
  const bool is_large = bytes >= 1 << 20;
  std::ostringstream text;
  text << std::fixed << std::setprecision(1)
       << static_cast<double>(bytes) / (is_large ? 1 << 20 : 1 << 10)
       << (is_large ? " MiB" : " KiB");
  return text.str();
}

std::string summary(const std::vector<Entry>& entries) {
  std::uint64_t bytes = 0;
  for (const Entry& entry : entries) bytes += entry.bytes;
  return std::to_string(entries.size()) + (entries.size() == 1 ? " entry, " : " entries, ") +
         size_text(bytes);
}

void list(const std::vector<Entry>& entries, std::ostream& out) {
  for (const Entry& entry : entries) {
    std::tm local{};
    localtime_r(&entry.last_used, &local);
    out << std::put_time(&local, "%F %R") << std::setw(12) << size_text(entry.bytes) << "  "
        << (entry.damaged ? entry.file + " " : "") << entry.description << '\n';
  }
}

void verify(const std::vector<Entry>& entries, const std::string& directory, std::ostream& out) {
  std::size_t damaged = 0;
  for (const Entry& entry : entries) {
    if (!entry.damaged) continue;
    ++damaged;
    out << directory << '/' << entry.file << ' ' << entry.description << '\n';
  }
  if (damaged != 0) {
    throw InputError(directory, std::to_string(damaged) + " of " + std::to_string(entries.size()) +
                                    " damaged; each is compiled again when it is next needed");
  }
  out << directory << ": " << summary(entries) << ", none damaged\n";
}

}  // namespace

void cache(CacheAction action, std::ostream& out) {
  const std::shared_ptr<adjoin_session> session = make_session();
  const char* directory = adjoin_cache_directory(session.get());
  if (directory == nullptr) throw std::runtime_error("the disk cache is off: see ADJOIN_CACHE");
  const std::vector<Entry> entries = read_entries(session.get(), action == CacheAction::clear);
  if (action == CacheAction::list) list(entries, out);
  if (action == CacheAction::size) out << directory << ": " << summary(entries) << '\n';
  if (action == CacheAction::verify) verify(entries, directory, out);
  if (action == CacheAction::clear) out << directory << ": removed " << summary(entries) << '\n';
}

}  // namespace adjoin::cli
