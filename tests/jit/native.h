// Compiles core form exactly as it is written, with none of Adjoin's own passes, and runs it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ad/pipeline.h"
#include "runtime/call.h"

namespace adjoin::testing {

// Its entry is the text's first function.
ad::Program core_program(const std::string& text);

class Native {
 public:
  explicit Native(const std::string& text, const adjoin_session_options& options = {});

  // Arguments and results are words, and a float is its bits. Throws gc::Failure.
  std::vector<std::int64_t> operator()(const std::vector<std::int64_t>& arguments,
                                       void* host = nullptr);

 private:
  std::shared_ptr<runtime::Session> session_;
  jit::Linker linker_;
  runtime::Code code_;
  std::size_t result_count_ = 0;
};

}  // namespace adjoin::testing
