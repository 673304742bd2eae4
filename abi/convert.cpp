// A C enum can hold any number, so each is checked as one.
#include "abi/convert.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <string>

#include "ir/text/parse.h"
#include "ir/verify/types.h"
#include "runtime/handles.h"
#include "runtime/native_stack.h"
#include "runtime/session.h"

namespace adjoin::abi {
namespace {

constexpr std::array modes{ad::Mode::primal, ad::Mode::forward, ad::Mode::reverse, ad::Mode::split,
                           ad::Mode::split};
constexpr std::array activities{ad::Activity::constant, ad::Activity::active,
                                ad::Activity::duplicated, ad::Activity::duplicated_no_need,
                                ad::Activity::mixed};

[[noreturn]] void refuse(const runtime::Method& method, const std::string& message) {
  gc::Failure failure(ADJOIN_MISUSE, message);
  failure.trace.push_back(method.position());
  throw failure;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

template <class Table, class Enum>
auto look_up(const runtime::Method& method, const Table& table, const Enum& given,
             const std::string& what) {
  const auto number = gc::load<unsigned>(reinterpret_cast<const std::byte*>(&given));
  if (number >= table.size()) refuse(method, std::to_string(number) + " is not " + what);
  return table[number];
}

std::vector<ad::Activity> to_activities(const runtime::Method& method, const adjoin_activity* given,
                                        std::size_t count, std::size_t wanted,
                                        const std::string& what) {
  std::vector<ad::Activity> list(wanted, ad::Activity::constant);
  if (given == nullptr) return list;
  if (count != wanted) {
    refuse(method, "@" + method.function->name + " has " + std::to_string(wanted) + " " + what +
                       ", but the signature has " + std::to_string(count));
  }
  for (std::size_t k = 0; k < count; ++k) {
    list[k] = look_up(method, activities, given[k], "an adjoin_activity");
  }
  return list;
}

}  // namespace

ad::Signature to_signature(const runtime::Method& method, const adjoin_signature& given) {
  const adjoin_signature full = runtime::read_sized(&given, "adjoin_signature");
  constexpr std::uint32_t known = ADJOIN_STRICT | ADJOIN_DISPOSABLE_SHADOWS | ADJOIN_MEASURE_TAPE;
  if ((full.flags & ~known) != 0) {
    refuse(method, "the signature's flags include one that this version lacks");
  }
  if (full.width > ADJOIN_MAX_WIDTH) {
    refuse(method, "a batch has at most " + std::to_string(ADJOIN_MAX_WIDTH) + " lanes, not " +
                       std::to_string(full.width) + ": split it over several calls");
  }
  const ir::Region& body = method.function->body;
  ad::Signature signature{.mode = look_up(method, modes, full.mode, "an adjoin_mode"),
                          .arguments = to_activities(method, full.arguments, full.argument_count,
                                                     body.arguments.size(), "arguments"),
                          .results = to_activities(method, full.results, full.result_count,
                                                   body.yields.size(), "results"),
                          .strict = (full.flags & ADJOIN_STRICT) != 0,
                          .disposable_shadows = (full.flags & ADJOIN_DISPOSABLE_SHADOWS) != 0,
                          .tape_budget = full.tape_budget,
                          .measures_tape = (full.flags & ADJOIN_MEASURE_TAPE) != 0};
  if (full.width > 1 && signature.mode != ad::Mode::primal) signature.width = full.width;
  if (full.unmodified != nullptr && signature.mode == ad::Mode::split) {
    signature.unmodified.assign(full.unmodified, full.unmodified + body.arguments.size());
  }
  return signature;
}

runtime::store::Bundle::Recipe to_recipe(const ad::Signature& signature) {
  const auto number = [](const auto& table, auto value) {
    return std::ranges::find(table, value) - table.begin();
  };
  const auto numbers = [&](const std::vector<ad::Activity>& given) {
    std::vector<adjoin_activity> list;
    list.reserve(given.size());
    for (const ad::Activity activity : given) {
      list.push_back(static_cast<adjoin_activity>(number(activities, activity)));
    }
    return list;
  };
  runtime::store::Bundle::Recipe recipe{
      .mode = static_cast<adjoin_mode>(number(modes, signature.mode)),
      .arguments = numbers(signature.arguments),
      .results = numbers(signature.results),
      .unmodified = {signature.unmodified.begin(), signature.unmodified.end()}};
  recipe.unmodified.resize(recipe.arguments.size());
  if (signature.width > 1) recipe.width = signature.width;
  if (signature.strict) recipe.flags |= ADJOIN_STRICT;
  if (signature.disposable_shadows) recipe.flags |= ADJOIN_DISPOSABLE_SHADOWS;
  if (signature.measures_tape) recipe.flags |= ADJOIN_MEASURE_TAPE;
  recipe.tape_budget = signature.tape_budget;
  return recipe;
}

ir::Type to_type(const char* text) {
  // Each character can open one more level of nesting.
  constexpr std::size_t stack_per_character = 1024;
  ir::Type type;
  runtime::with_stack(std::clamp(std::strlen(text) * stack_per_character, std::size_t{32} << 10,
                                 runtime::stack_for_parsing),
                      [&] { type = ir::parse_type(text); });
  if (ir::holds_tape(type)) throw gc::Failure(ADJOIN_MISUSE, "a host's value cannot hold a tape");
  return type;
}

std::string_view bytes_at(const void* bytes, std::size_t size, const char* name) {
  if (size == 0) return {};
  return {&runtime::required(static_cast<const char*>(bytes), name), size};
}

char* copy_for_host(std::string_view bytes) {
  auto* copy = static_cast<char*>(std::malloc(bytes.size() + 1));
  if (copy == nullptr) throw std::bad_alloc();
  copy[bytes.copy(copy, bytes.size())] = '\0';
  return copy;
}

}  // namespace adjoin::abi
