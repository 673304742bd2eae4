// Runs ad::prepare on IR text, and the result in the interpreter.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ad/pipeline.h"
#include "ir/interpreter/interpreter.h"

namespace adjoin::testing {

// Activities by their first letters, the arguments' before the results': "dac:a".
ad::Signature signature(ad::Mode mode, std::string_view activities);

class Prepared {
 public:
  // The text's first function. The module is verified after every pass.
  Prepared(std::string_view text, const ad::Signature& signature);

  // How many operations have that opcode, outside code that can only fail. With a depth, only those
  // in exactly that many loops.
  [[nodiscard]] int count(ir::Opcode code, int loop_depth = -1) const;

  ir::interpreter::Datum vector(const std::vector<double>& elements);
  static std::vector<double> elements(const ir::interpreter::Datum& vector);

  ir::interpreter::Outcome call(const ir::interpreter::Data& arguments);
  // The results of a call that takes and gives floats.
  std::vector<double> operator()(const std::vector<double>& arguments);

  ad::Program program;
  ir::interpreter::Heap heap;
  ir::interpreter::Environment environment;
};

}  // namespace adjoin::testing
