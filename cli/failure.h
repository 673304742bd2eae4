// The two ways in which a command fails, each with its own exit code.
#pragma once

#include <stdexcept>
#include <string>

namespace adjoin::cli {

// The command line does not say what to do. Exits with 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A fault in the program or its arguments. Exits with 1.
class InputError : public std::runtime_error {
 public:
  // `place` is "file:line:column", or as much of that as is known.
  InputError(const std::string& place, const std::string& cause)
      : std::runtime_error(place + ": " + cause) {}
};

}  // namespace adjoin::cli
