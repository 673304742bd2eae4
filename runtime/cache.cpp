// An object is fetched or compiled once for each key, and linked once for each set of positions.
#include "runtime/cache.h"

#include <algorithm>
#include <exception>

#include "jit/tools/tools.h"
#include "runtime/native_stack.h"
#include "runtime/progress.h"
#include "runtime/routines.h"
#include "runtime/session.h"
#include "runtime/store/compiled.h"

namespace adjoin::runtime {

Cache::Cache(Session& session, const store::Settings& settings)
    : directory(settings), session_(session), settings_(settings) {}

store::Origin Cache::origin() const {
  std::uint64_t bits = 0;
  for (const bool present :
       {session_.has_collector(), session_.movement.objects, session_.movement.elements,
        session_.hooks.write_barrier != nullptr, session_.hooks.safepoint != nullptr}) {
    bits = 2 * bits + (present ? 1 : 0);
  }
  return store::Origin::here(bits);
}

std::shared_ptr<const Code> Cache::find(const Method& method, const Request& request, void* host) {
  Key key = key_of(method, request);
  // Only then does an object depend on positions.
  if (wants_lines()) key = KeyBuilder().add(key).add(method.positions->key()).key();
  std::shared_ptr<const Code> code = find_linked(key, method);
  if (code) {
    ++memory_hits_;
    return code;
  }
  const adjoin_hooks& hooks = session_.hooks;
  // Kept aside, because an exception in flight is thread-local state, and a hook follows.
  std::exception_ptr thrown;
  if (hooks.enter_blocking != nullptr) hooks.enter_blocking(host);
  try {
    with_stack(stack_for_parsing, [&] { code = build({key, method, request}); });
  } catch (...) {
    thrown = std::current_exception();
  }
  if (hooks.leave_blocking != nullptr) hooks.leave_blocking(host);
  if (thrown) std::rethrow_exception(thrown);
  return code;
}

std::shared_ptr<const Code> Cache::find_linked(const Key& key, const Method& method) {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return nullptr;
  const auto linked = entry->second->linked.find(method.positions->key());
  return linked == entry->second->linked.end() ? nullptr : linked->second;
}

std::shared_ptr<const Code> Cache::build(const Job& job) {
  gc::give_way_to_fork();
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Entry> entry =
      entries_.try_emplace(job.key, std::make_shared<Entry>()).first->second;
  lock.unlock();

  const std::scoped_lock building(entry->building);
  if (entry->compiled) ++memory_hits_;
  if (auto code = find_linked(job.key, job.method)) return code;
  jit::Stopwatch stopwatch;
  const std::string story = entry->compiled ? "" : obtain(job, *entry, stopwatch);
  const std::shared_ptr<const Code> code = link(job, entry->compiled);
  stopwatch.lap("linking");
  if (settings_.explains && !story.empty()) explain(story, stopwatch);
  lock.lock();
  return entry->linked[job.method.positions->key()] = code;
}

std::string Cache::obtain(const Job& job, Entry& entry, jit::Stopwatch& stopwatch) {
  const std::string subject = describe(job.method, job.request);
  const store::Origin here = origin();
  const store::Found bundled = find_bundled(job.key, here);
  const store::Found stored = bundled.bytes ? bundled : directory.get(job.key, here);
  if (stored.bytes) {
    entry.compiled = std::make_shared<Compiled>(store::decode(*stored.bytes));
    stopwatch.lap("reading");
    ++(bundled.bytes ? bundle_hits_ : disk_hits_);
    return "loaded " + subject + (bundled.bytes ? ", from a bundle" : ", from disk");
  }
  std::string reason = bundled.why_not.empty() ? stored.why_not : bundled.why_not;
  if (reason.empty() && settings_.explains) {
    const std::optional<store::Origin> other = directory.any_origin(job.key);
    reason = other && *other != here ? "its entry was made " + here.difference(*other)
                                     : "it has no entry";
  }
  stopwatch.lap("searching");
  with_stack(stack_for_compiling, [&] {
    const SlowNotice notice(subject);
    entry.compiled =
        std::make_shared<Compiled>(compile(job.method, job.request, wants_lines(), stopwatch));
  });
  ++compiled_;
  if (!directory.path().empty()) {
    directory.put(job.key, here, subject, store::encode(*entry.compiled));
    stopwatch.lap("writing");
  }
  return "compiled " + subject + ", because " + reason;
}

void Cache::add(const std::shared_ptr<const store::Bundle>& bundle) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(bundles_, [](const auto& each) { return each.expired(); });
  bundles_.push_back(bundle);
}

store::Found Cache::find_bundled(const Key& key, const store::Origin& here) {
  const std::scoped_lock lock(mutex_);
  store::Found found;
  for (const auto& each : bundles_) {
    const std::shared_ptr<const store::Bundle> bundle = each.lock();
    if (!bundle) continue;
    for (auto [piece, end] = bundle->code.equal_range(key); piece != end; ++piece) {
      if (piece->second.origin == here) return {piece->second.bytes};
      found.why_not = "its bundle was made " + here.difference(piece->second.origin);
    }
  }
  return found;
}

std::shared_ptr<const Code> Cache::link(const Job& job, std::shared_ptr<const Compiled> compiled) {
  auto code = std::make_shared<Code>();
  code->key = job.key;
  code->compiled = std::move(compiled);
  code->positions = job.method.positions;
  code->is_dynamic_target = job.request.dynamic.has_value();
  for (const jit::SiteInfo& info : code->compiled->object.sites) {
    jit::Site& site = code->sites.emplace_back(info, *code);
    if (!info.frame.is_scalar()) site.frame = session_.types.record(info.frame);
    code->site_table.push_back(&site);
    if (info.opcode == ir::Opcode::kernel && !code->blas) {
      code->blas =
          std::make_unique<Blas>(Blas{{session_.functions, 's'}, {session_.functions, 'd'}});
    }
  }
  std::vector<const gc::TypeInfo*> types;
  for (const jit::TypeUse& use : code->compiled->object.types) {
    types.push_back(&session_.types.info(use.type));
    if (use.tested && types.back()->host_type == nullptr) {
      throw gc::Failure(ADJOIN_MISUSE, "the method tests for " + use.type.text() +
                                           ", which has no host type: give it one with "
                                           "adjoin_session_bind_type before making the thunk");
    }
  }
  const jit::Routines routines = routines_of(session_);
  const auto functions = [&](const std::string& name) { return session_.functions.at(name); };
  code->library =
      linker_.link(code->compiled->object, {&routines, code->site_table.data(), types, functions});
  if (wants_lines()) show_to_tools(*code);
  return code;
}

void Cache::show_to_tools(Code& code) const {
  const jit::Object& object = code.compiled->object;
  const std::string placed =
      jit::placed_object(object.bytes, object.exports.front(),
                         reinterpret_cast<std::uintptr_t>(code.library.exports.front()));
  if (settings_.shows_to_gdb) code.gdb_entry = jit::show_to_gdb(placed);
  const std::string trouble = settings_.shows_to_perf ? jit::show_to_perf(placed) : "";
  if (!trouble.empty())
    settings_.warner.once("ADJOIN_PERF", "ADJOIN_PERF is on, but Adjoin " + trouble);
}

// Inline caches and tapes point to dynamic targets without owning them. But only code that is in
// use can lead there, and no code can come into use while the mutex is held.
void Cache::unload() {
  const auto is_held = [](const auto& pointer) { return pointer.use_count() > 1; };
  const std::scoped_lock lock(mutex_);
  bool dispatches = false;
  for (const auto& [key, entry] : entries_) {
    for (const auto& [positions, code] : entry->linked) {
      dispatches |= is_held(code) && std::ranges::any_of(code->sites, &jit::Site::is_dynamic);
    }
  }
  if (!dispatches) session_.dispatcher.clear();
  for (const auto& [key, entry] : entries_) {
    std::erase_if(entry->linked, [&](const auto& linked) {
      return !is_held(linked.second) && !(dispatches && linked.second->is_dynamic_target);
    });
  }
  std::erase_if(entries_, [&](const auto& entry) {
    return !is_held(entry.second) && entry.second->linked.empty();
  });
}

adjoin_cache_stats Cache::stats() {
  adjoin_cache_stats stats{sizeof stats, compiled_, memory_hits_, disk_hits_, bundle_hits_};
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, entry] : entries_) {
    for (const auto& [positions, code] : entry->linked) {
      stats.code_bytes += code->compiled->object.bytes.size();
    }
  }
  return stats;
}

}  // namespace adjoin::runtime
