// Writes the two files that perf reads: a map of names, which `perf report` finds by itself, and a
// jitdump with the code and its lines, which `perf inject --jit` adds to a recording.
#include <fcntl.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Object/ELFObjectFile.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <system_error>

#include "jit/symbols.h"
#include "jit/tools/tools.h"

namespace adjoin::jit {
namespace {

constexpr std::uint32_t jitdump_magic = 0x4A695444;
constexpr std::uint32_t code_load = 0;
constexpr std::uint32_t code_debug_info = 2;

template <class... Numbers>
std::string packed(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

// By the clock of `perf record -k 1`.
std::uint64_t perf_time() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<std::uint64_t>((time.tv_sec * 1'000'000'000) + time.tv_nsec);
}

std::string jitdump_record(std::uint32_t kind, const std::string& body) {
  constexpr std::size_t header_size = 16;
  return packed(kind, static_cast<std::uint32_t>(header_size + body.size()), perf_time()) + body;
}

[[noreturn]] void cannot_write(const std::string& path) {
  throw std::system_error(errno, std::generic_category(), "cannot write " + path);
}

// Others may write to the map too, as Python does. A file that another user made is left alone.
void append_to(const std::string& path, const std::string& bytes) {
  const int file =
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK, 0600);
  if (file < 0) cannot_write(path);
  struct stat status{};
  const bool is_own = fstat(file, &status) == 0 && status.st_uid == geteuid();
  const bool is_written = is_own && write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  const int cause = is_own ? errno : EPERM;
  close(file);
  errno = cause;
  if (!is_written) cannot_write(path);
}

// perf learns the dump's path from seeing it mapped, and writes its own files beside it.
std::string start_jitdump(std::uint32_t pid) {
  const char* temporary = secure_getenv("TMPDIR");
  std::string folder = std::string(temporary != nullptr ? temporary : "/tmp") + "/adjoin-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) cannot_write(folder);
  const std::string path = folder + "/jit-" + std::to_string(pid) + ".dump";
  constexpr std::uint32_t version = 1;
  constexpr std::uint32_t size = 40;
  append_to(path, packed(jitdump_magic, version, size, std::uint32_t{llvm::ELF::EM_X86_64}, 0U, pid,
                         perf_time(), std::uint64_t{0}));
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const void* mapped = mmap(nullptr, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
  close(file);
  if (mapped == MAP_FAILED) cannot_write(path);
  return path;
}

// Code that belongs to no line is counted with the line before it.
std::string line_record(llvm::DWARFContext& dwarf, llvm::object::SectionedAddress start,
                        std::uint64_t size) {
  std::string entries;
  std::uint64_t count = 0;
  const auto add = [&](std::uint64_t address, const llvm::DILineInfo& line) {
    entries += packed(address, line.Line, 0U) + line.FileName + '\0';
    ++count;
  };
  llvm::DILineInfo last;
  for (const auto& [address, line] : dwarf.getLineInfoForAddressRange(
           start, size, llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath)) {
    if (line.Line != 0) add(address, last = line);
  }
  if (count == 0) return "";
  add(start.Address + size, last);  // perf ends the table at the last entry
  return jitdump_record(code_debug_info, packed(start.Address, count) + entries);
}

}  // namespace

std::string show_to_perf(const std::string& placed) {
  static std::mutex mutex;
  static std::uint32_t owner = 0;  // A forked child starts a dump of its own.
  static auto& dump = *new std::string;
  static std::uint64_t functions = 0;

  const auto file =
      llvm::cantFail(llvm::object::ELF64LEObjectFile::create(llvm::MemoryBufferRef(placed, "")));
  const auto dwarf = llvm::DWARFContext::create(file);
  const auto pid = static_cast<std::uint32_t>(getpid());
  const std::scoped_lock lock(mutex);
  std::string names;
  std::string records;
  for (const llvm::object::ELFSymbolRef symbol : file.symbols()) {
    if (symbol.getELFType() != llvm::ELF::STT_FUNC || symbol.getSize() == 0) continue;
    llvm::StringRef own = llvm::cantFail(symbol.getName());
    own.consume_front(symbols::function);
    const std::string name = "adjoin:" + own.str();
    const std::uint64_t address = llvm::cantFail(symbol.getAddress());
    const std::uint64_t size = symbol.getSize();
    names += llvm::utohexstr(address) + " " + llvm::utohexstr(size) + " " + name + "\n";
    records +=
        line_record(*dwarf, {address, llvm::cantFail(symbol.getSection())->getIndex()}, size);
    const auto* code = reinterpret_cast<const char*>(address);  // NOLINT(*-int-to-ptr)
    records += jitdump_record(code_load, packed(pid, pid, address, address, size, ++functions) +
                                             name + '\0' + std::string(code, size));
  }
  try {
    append_to("/tmp/perf-" + std::to_string(pid) + ".map", names);
    if (owner != pid) dump = start_jitdump(pid);
    owner = pid;
    append_to(dump, records);
  } catch (const std::system_error& error) {
    return error.what();
  }
  return "";
}

}  // namespace adjoin::jit
