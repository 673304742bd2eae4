// adjoin.h: sessions and method instances.
#include "runtime/session.h"

#include <string_view>

#include "abi/adjoin.h"
#include "abi/convert.h"
#include "runtime/handles.h"

using adjoin::runtime::guarded;
using adjoin::runtime::is_valid;
using adjoin::runtime::Method;
using adjoin::runtime::read_sized;
using adjoin::runtime::required;
using adjoin::runtime::Session;

const char* adjoin_version(void) { return ADJOIN_VERSION; }

adjoin_status adjoin_session_create(const adjoin_session_options* options, adjoin_session** session,
                                    adjoin_error** error) {
  return guarded(error, [&] {
    adjoin_session*& made = required(session, "session");
    made = new adjoin_session{
        .session = std::make_shared<Session>(read_sized(options, "adjoin_session_options"))};
  });
}

void adjoin_session_release(adjoin_session* session) { adjoin::runtime::release(session); }

adjoin_status adjoin_session_bind_type(adjoin_session* session, const char* name, void* host_type,
                                       adjoin_error** error) {
  return guarded(error, [&] {
    Session& state = *required(session, "session").session;
    const std::string_view given = &required(name, "name");
    required(static_cast<char*>(host_type), "host_type");
    state.types.bind(given.ends_with(']')
                         ? adjoin::abi::to_type(name).text()
                         : std::string(given.substr(given.starts_with('@') ? 1 : 0)),
                     host_type);
  });
}

adjoin_status adjoin_session_bind_function(adjoin_session* session, const char* name,
                                           adjoin_function address, adjoin_error** error) {
  return guarded(error, [&] {
    required(session, "session")
        .session->functions.bind(&required(name, "name"),
                                 &required(reinterpret_cast<const char*>(address), "address"));
  });
}

void adjoin_session_invalidate(adjoin_session* session, const char* name) {
  if (is_valid(session)) session->session->dispatcher.invalidate(name);
}

void adjoin_session_cache_stats(const adjoin_session* session, adjoin_cache_stats* stats) {
  if (!is_valid(session) || stats == nullptr) return;
  adjoin_cache_stats full = session->session->cache.stats();
  full.size = stats->size;
  std::memcpy(stats, &full, std::min(full.size, sizeof full));
}

void adjoin_session_unload(adjoin_session* session) {
  if (is_valid(session)) session->session->cache.unload();
}

adjoin_status adjoin_method_create(adjoin_session* session, const char* text, size_t length,
                                   const char* source_name, const char* function,
                                   adjoin_method** method, adjoin_error** error) {
  return guarded(error, [&] {
    adjoin_method*& made = required(method, "method");
    made = new adjoin_method{
        .method = std::make_shared<Method>(
            required(session, "session").session, std::string_view(&required(text, "text"), length),
            source_name != nullptr ? source_name : "<ir>", function != nullptr ? function : "")};
  });
}

void adjoin_method_release(adjoin_method* method) { adjoin::runtime::release(method); }
