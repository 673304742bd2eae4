// A function @f of a vector, whose value does not depend on the order of its tasks. Its
// derivatives, in every mode and under every scheduler, must be the interpreter's.
#pragma once

#include <string>
#include <vector>

#include "tests/tasks/hosts.h"

namespace adjoin::testing {

struct Example {
  using Vector = std::vector<double>;

  static constexpr std::size_t size = 48;

  Example(std::string title, std::string source);

  void check(double y, const Vector& dx, double times = 1) const;
  // Checks the interpreted derivative, and gives its text.
  [[nodiscard]] std::string check_core(bool fuses) const;
  void check_native(const Session& session, ThreadHost& host) const;

  std::string name;
  std::string text;
  Vector x;
  double value = 0;
  Vector gradient;
};

}  // namespace adjoin::testing
