// Wraps the handles of adjoin.h, and words its errors as "file:line:column: cause".
#include "method.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <sstream>
#include <utility>

#include "failure.h"

namespace adjoin::cli {
namespace {

template <class T>
std::unique_ptr<T, void (*)(T*)> own(T* handle, void (*release)(T*)) {
  return {handle, release};
}

std::string place_of(const adjoin_location& location) {
  std::string place = location.file;
  if (location.line > 0) place += ":" + std::to_string(location.line);
  if (location.column > 0) place += ":" + std::to_string(location.column);
  return place;
}

adjoin_signature to_c(const Signature& signature) {
  const bool disposes = signature.mode == ADJOIN_REVERSE && signature.disposable_shadows;
  const unsigned flags = (signature.strict ? ADJOIN_STRICT : 0) |
                         (disposes ? ADJOIN_DISPOSABLE_SHADOWS : 0) |
                         (signature.measures_tape ? ADJOIN_MEASURE_TAPE : 0);
  return {.size = sizeof(adjoin_signature),
          .mode = signature.mode,
          .flags = flags,
          .arguments = signature.arguments.data(),
          .argument_count = signature.arguments.size(),
          .results = signature.results.data(),
          .result_count = signature.results.size(),
          .tape_budget = signature.tape_budget};
}

adjoin_activity activity_named(const std::string& name) {
  if (name == "active") return ADJOIN_ACTIVE;
  if (name == "duplicated") return ADJOIN_DUPLICATED;
  return name == "mixed" ? ADJOIN_MIXED_DUPLICATED : ADJOIN_CONST;
}

}  // namespace

std::string read_file(const std::string& path) {
  std::FILE* file = path == "-" ? stdin : std::fopen(path.c_str(), "rb");
  if (file == nullptr) throw InputError(path, std::strerror(errno));
  std::string text;
  std::array<char, 1 << 16> buffer{};
  while (!std::feof(file) && !std::ferror(file)) {
    text.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), file));
  }
  const int problem = std::ferror(file) ? errno : 0;
  if (file != stdin) std::fclose(file);
  if (problem != 0) throw InputError(path, std::strerror(problem));
  return text;
}

void check(adjoin_error* error, const std::string& place) {
  if (error == nullptr) return;
  const auto owned = own(error, adjoin_error_free);
  std::string cause = adjoin_error_message(error);
  for (std::size_t depth = 1; const auto* call = adjoin_error_location(error, depth); ++depth) {
    cause += "\n  called from " + place_of(*call);
  }
  const adjoin_location* location = adjoin_error_location(error, 0);
  throw InputError(location != nullptr ? place_of(*location) : place, cause);
}

std::shared_ptr<adjoin_session> make_session() {
  adjoin_error* error = nullptr;
  adjoin_session* session = nullptr;
  adjoin_session_create(nullptr, &session, &error);
  check(error, "adjoin");
  return own(session, adjoin_session_release);
}

Method::Method(const Source& source, const std::optional<std::string>& function)
    : source_(source.name) {
  adjoin_error* error = nullptr;
  adjoin_method* method = nullptr;
  adjoin_method_create(make_session().get(), source.text.data(), source.text.size(),
                       source_.c_str(), function ? function->c_str() : nullptr, &method, &error);
  check(error, source_);
  handle_ = own(method, adjoin_method_release);
  read_interface();
}

void Method::read_interface() {
  std::istringstream lines(list(ADJOIN_LIST_INTERFACE, {}));
  std::getline(lines, name_);
  std::string name;
  std::string activity;
  std::string type;
  while (std::getline(lines >> name >> activity >> std::ws, type)) {
    const bool is_parameter = name.starts_with('%');
    (is_parameter ? parameters_ : results_)
        .push_back({is_parameter ? name.substr(1) : "result", type, parse_type(type),
                    activity_named(activity)});
  }
  if (results_.size() == 1) return;
  for (std::size_t k = 0; k < results_.size(); ++k) results_[k].name += " " + std::to_string(k);
}

std::string Method::heading() const {
  std::string list;
  for (const Variable& parameter : parameters_) {
    list += (list.empty() ? "%" : ", %") + parameter.name + ": " + parameter.type_text;
  }
  return name_ + "(" + list + ")";
}

std::string Method::list(adjoin_listing listing, const Signature& signature) const {
  const adjoin_signature request = to_c(signature);
  adjoin_error* error = nullptr;
  char* text = nullptr;
  adjoin_method_list(handle_.get(), listing, &request, &text, &error);
  check(error, source_);
  return own(text, adjoin_text_free).get();
}

std::string Method::explain(const Signature& signature) const {
  adjoin_error* error = nullptr;
  char* text = nullptr;
  adjoin_thunk_explain(thunk(signature).get(), &text, &error);
  check(error, source_);
  return own(text, adjoin_text_free).get();
}

std::shared_ptr<adjoin_thunk> Method::thunk(const Signature& signature) const {
  const adjoin_signature request = to_c(signature);
  adjoin_error* error = nullptr;
  adjoin_thunk* made = nullptr;
  adjoin_thunk_create(handle_.get(), &request, &made, &error);
  check(error, source_);
  return own(made, adjoin_thunk_release);
}

void Method::call(const Signature& signature, const std::vector<void*>& arguments,
                  const std::vector<void*>& results) const {
  adjoin_error* error = nullptr;
  adjoin_thunk_call(thunk(signature).get(), nullptr, arguments.data(), arguments.size(),
                    results.data(), results.size(), &error);
  check(error, source_);
}

}  // namespace adjoin::cli
