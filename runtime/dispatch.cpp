// A redefinition marks resolutions stale, which empties every inline cache that holds them.
#include "runtime/dispatch.h"

#include <algorithm>
#include <array>
#include <set>

#include "runtime/call.h"
#include "runtime/handles.h"

namespace adjoin::runtime {
namespace {

// More operands than this are matched in the session's table alone.
constexpr std::size_t most_cached_operands = 16;

// The host type, or in Adjoin's own heap the TypeInfo.
const void* type_of(const Session& session, const void* object) {
  if (object == nullptr) return nullptr;
  return session.has_collector() ? session.hooks.type_of(object) : &gc::Heap::type_of(object);
}

const gc::TypeInfo* layout_of(const Session& session, const void* type) {
  return session.has_collector() ? session.types.layout_of(type)
                                 : static_cast<const gc::TypeInfo*>(type);
}

void* host_type(const Session& session, const void* type) {
  if (type == nullptr || session.has_collector()) return const_cast<void*>(type);  // NOLINT
  const gc::TypeInfo& layout = *layout_of(session, type);
  if (layout.host_type == nullptr) {
    throw gc::Failure(ADJOIN_MISUSE, "cannot dispatch on a @" + layout.name +
                                         ", which has no host type: see adjoin_session_bind_type");
  }
  return layout.host_type;
}

[[noreturn]] void fail(std::int64_t code, std::string message, void* raised) {
  gc::Failure failure(ADJOIN_PROGRAM_FAILED, std::move(message), raised);
  failure.code = code;
  throw failure;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

std::string describe(const Session& session, const std::string& name,
                     std::span<const void* const> types) {
  std::string list;
  for (const void* type : types) {
    const gc::TypeInfo* layout = type != nullptr ? layout_of(session, type) : nullptr;
    list += list.empty() ? "" : ", ";
    list += layout != nullptr ? layout->name : type == nullptr ? "null" : "an unknown type";
  }
  return "\"" + name + "\" for (" + list + ")";
}

std::shared_ptr<const Method> ask_host(const Call& call, const std::string& name,
                                       std::span<const void* const> types) {
  const Session& session = call.session;
  adjoin_method* found = nullptr;
  void* raised = nullptr;
  int status = 0;
  if (session.hooks.resolve != nullptr) {
    std::vector<void*> host_types;
    for (const void* type : types) host_types.push_back(host_type(session, type));
    status = session.hooks.resolve(call.host, name.c_str(), host_types.data(), types.size(), &found,
                                   &raised);
  }
  const std::unique_ptr<adjoin_method> handle(is_valid(found) ? found : nullptr);
  if (status != 0) {
    fail(ADJOIN_CODE_HOST, "the host failed to resolve " + describe(session, name, types), raised);
  }
  if (found != nullptr && !handle) required(found, "method");
  if (!handle) {
    fail(ADJOIN_CODE_NO_METHOD, "there is no method " + describe(session, name, types), nullptr);
  }
  if (handle->method->session.get() != &session) {
    throw gc::Failure(ADJOIN_MISUSE, "the resolve hook gave a method of another session");
  }
  return handle->method;
}

// What the operands share with each other, and with the caller, is not known.
Request request_of(const jit::Site& site) {
  const ir::Flags flags = site.info->flags;
  return {.signature = {.strict = site.code->compiled->options.strict},
          .sharing = flags.has(ir::Flag::watched) ? ad::Sharing::watched : ad::Sharing::possible,
          .dynamic = Request::Dynamic{site.info->arity, flags}};
}

}  // namespace

const jit::Target* Dispatcher::find_cached(const Session& session, const jit::Site& site,
                                           void* const* operands) noexcept {
  const std::size_t arity = site.info->arity;
  if (arity > most_cached_operands) return nullptr;
  std::array<const void*, most_cached_operands> types;  // NOLINT(*-member-init)
  for (std::size_t k = 0; k < arity; ++k) types[k] = type_of(session, operands[k]);
  for (const std::atomic<const Resolution*>& way : site.cache.ways) {
    const Resolution* known = way.load(std::memory_order_acquire);
    if (known == nullptr || known->stale.load(std::memory_order_acquire)) continue;
    std::size_t same = 0;
    while (same < arity && known->types[same] == types[same]) ++same;
    if (same == arity) return &known->target;
  }
  return nullptr;
}

const jit::Target& Dispatcher::find(Call& call, const jit::Site& site, void* const* operands) {
  Selector selector{site.info->flags.bits(), site.code->compiled->options.strict, {}};
  for (const void* operand : std::span(operands, site.info->arity)) {
    selector.types.push_back(type_of(call.session, operand));
  }
  const Resolution& resolution = resolve(call, site, selector);
  InlineCache& cache = site.cache;
  cache.ways[cache.misses++ % cache.ways.size()] = &resolution;
  return resolution.target;
}

const Resolution& Dispatcher::resolve(Call& call, const jit::Site& site, const Selector& selector) {
  const auto is_current = [](const Resolution& resolution) { return !resolution.stale; };
  std::unique_lock lock(mutex_);
  Name& name = names_[site.info->text];
  std::list<Resolution>& known = name.resolutions[selector];
  if (const auto current = std::ranges::find_if(known, is_current); current != known.end()) {
    return *current;
  }
  const std::uint64_t epoch = name.epoch;
  lock.unlock();

  const std::shared_ptr<const Method> method = ask_host(call, site.info->text, selector.types);
  const std::shared_ptr<const Code> code =
      call.session.cache.find(*method, request_of(site), call.host);
  const jit::Target target{code->library.exports.front(), code->library.exports.back()};

  lock.lock();
  auto found = std::ranges::find(known, target.entry,
                                 [](const Resolution& each) { return each.target.entry; });
  if (found == known.end()) {
    std::vector<const void*> types = selector.types;
    found = known.emplace(known.end());
    found->target = target;
    found->code = code.get();
    found->types = std::move(types);
  }
  // An answer that a redefinition overtook serves this call, but no later one.
  if (name.epoch == epoch && std::ranges::none_of(known, is_current)) found->stale = false;
  return *found;
}

void Dispatcher::invalidate(const char* name) {
  const std::scoped_lock lock(mutex_);
  const auto [first, end] = name != nullptr ? names_.equal_range(std::string_view(name))
                                            : std::pair(names_.begin(), names_.end());
  for (auto entry = first; entry != end; ++entry) {
    ++entry->second.epoch;
    for (auto& [selector, resolutions] : entry->second.resolutions) {
      for (Resolution& resolution : resolutions) resolution.stale = true;
    }
  }
}

void Dispatcher::clear() {
  const std::scoped_lock lock(mutex_);
  names_.clear();
}

std::vector<const Code*> Dispatcher::with_targets(std::vector<const Code*> code) {
  const std::scoped_lock lock(mutex_);
  std::set<const Name*> seen;
  for (std::size_t k = 0; k < code.size(); ++k) {
    for (const jit::Site& site : code[k]->sites) {
      const auto name = site.is_dynamic() ? names_.find(site.info->text) : names_.end();
      if (name == names_.end() || !seen.insert(&name->second).second) continue;
      for (const auto& [selector, resolutions] : name->second.resolutions) {
        for (const Resolution& resolution : resolutions) {
          if (!resolution.stale) code.push_back(resolution.code);
        }
      }
    }
  }
  return code;
}

}  // namespace adjoin::runtime
