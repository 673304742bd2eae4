// Turns a site into the words and the locations of an error.
#include "runtime/code.h"

#include <bit>
#include <charconv>

namespace adjoin::jit {
namespace {

// Runaway recursion passes through many more calls than anyone will read.
constexpr std::size_t longest_trace = 64;

std::string float_text(std::int64_t bits) {
  std::array<char, 32> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), std::bit_cast<double>(bits)).ptr};
}

}  // namespace

std::string Site::message(const std::array<std::int64_t, 3>& quoted) const {
  if (info->opcode == ir::Opcode::host) return "the host's function \"" + info->text + "\" failed";
  if (info->opcode == ir::Opcode::dynamic || info->status != ADJOIN_PROGRAM_FAILED) {
    return info->text;
  }
  std::string text;
  std::size_t used = 0;
  for (std::string_view left = info->text; !left.empty();) {
    const std::size_t length = left.starts_with("{}") ? 2 : left.starts_with("{f}") ? 3 : 1;
    if (length == 1) {
      text += left.front();
    } else {
      text += length == 2 ? std::to_string(quoted.at(used)) : float_text(quoted.at(used));
      ++used;
    }
    left.remove_prefix(length);
  }
  return text;
}

void Site::add_to(gc::Failure& failure) const noexcept {
  const std::vector<ir::Location>& locations = code->compiled->locations;
  try {
    for (ir::LocationId id = info->location; id != 0 && failure.trace.size() < longest_trace;
         id = locations[id].inlined_at) {
      ir::SourcePosition position = (*code->positions)[locations[id].position];
      if (position.line > 0) failure.trace.push_back(std::move(position));
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a short trace will do
  }
}

}  // namespace adjoin::jit

namespace adjoin::runtime {

Code::Reworded::Reworded(const jit::Site& like, const std::string& message)
    : info(*like.info), site(info, *like.code) {
  info.text = message;
}

const jit::Site& Code::reworded(const jit::Site& site, const std::string& message) const {
  const std::scoped_lock lock(mutex_);
  return reworded_.try_emplace({&site, message}, site, message).first->second.site;
}

}  // namespace adjoin::runtime
