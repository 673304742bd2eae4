// A method instance: verified IR, the hash of its content, and apart from both, its locations.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/ir.h"
#include "runtime/key.h"

namespace adjoin::runtime {

class Session;

// The compiler sees a method only with stand-ins for its positions: the nth that it has is line n.
// So no location can get into code, and methods that differ only in theirs can share it.
class Positions {
 public:
  // Replaces the module's positions by stand-ins.
  explicit Positions(ir::Module& module);

  [[nodiscard]] ir::SourcePosition operator[](const ir::SourcePosition& stand_in) const;
  [[nodiscard]] const Key& key() const { return key_; }

  // Runs `work`, and gives any ir::Error that it throws its real position.
  template <class Work>
  auto relocating(const Work& work) const {
    try {
      return work();
    } catch (const ir::Error& error) {
      throw ir::Error(error.fault(), error.what(), (*this)[error.position()]);
    }
  }

 private:
  std::vector<ir::SourcePosition> positions_;
  Key key_;
};

struct Method {
  // `name` is the function's, or empty for the first. Throws ir::Error or gc::Failure.
  Method(std::shared_ptr<Session> owner, std::string_view given, std::string given_name,
         const std::string& name);

  [[nodiscard]] ir::SourcePosition position() const;

  std::shared_ptr<Session> session;
  // As the host gave them, for bundles.
  std::string text;
  std::string source_name;
  ir::Module module;  // the function and what it calls
  const ir::Function* function = nullptr;
  std::shared_ptr<const Positions> positions;
  Key content;
};

}  // namespace adjoin::runtime
