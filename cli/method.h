// One function of an IR file, loaded through adjoin.h. Every failure becomes an InputError.
#pragma once

#include <adjoin.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "type.h"

namespace adjoin::cli {

// A parameter or a result.
struct Variable {
  std::string name;  // without "%"
  std::string type_text;
  Type type;
  adjoin_activity activity;  // the one that differentiates it in reverse mode, if any does
};

struct Signature {
  adjoin_mode mode = ADJOIN_PRIMAL;
  bool strict = false;
  // In reverse mode. A command that fails prints no gradient.
  bool disposable_shadows = true;
  bool measures_tape = false;
  std::uint64_t tape_budget = 0;
  std::vector<adjoin_activity> arguments;
  std::vector<adjoin_activity> results;
};

// The whole of a file, or of the standard input if `path` is "-".
std::string read_file(const std::string& path);

// Frees the error, if there is one, and throws it. `place` is for one that has no location.
void check(adjoin_error* error, const std::string& place);

std::shared_ptr<adjoin_session> make_session();

struct Source {
  explicit Source(const std::string& path)
      : name(path == "-" ? "<stdin>" : path), text(read_file(path)) {}

  std::string name;
  std::string text;
};

class Method {
 public:
  // Without `function`, takes the file's first.
  Method(const Source& source, const std::optional<std::string>& function);

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<Variable>& parameters() const { return parameters_; }
  [[nodiscard]] const std::vector<Variable>& results() const { return results_; }
  // Such as "@f(%x: f64)".
  [[nodiscard]] std::string heading() const;

  [[nodiscard]] std::string list(adjoin_listing listing, const Signature& signature) const;
  [[nodiscard]] std::string explain(const Signature& signature) const;
  [[nodiscard]] std::shared_ptr<adjoin_thunk> thunk(const Signature& signature) const;
  // Compiles a thunk and calls it, with the lists that adjoin_thunk_call takes.
  void call(const Signature& signature, const std::vector<void*>& arguments,
            const std::vector<void*>& results) const;

 private:
  void read_interface();

  std::string source_;
  std::string name_;
  std::vector<Variable> parameters_;
  std::vector<Variable> results_;
  std::shared_ptr<adjoin_method> handle_;
};

}  // namespace adjoin::cli
