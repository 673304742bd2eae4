// The CPU that this process runs on, and the math libraries that it has.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace adjoin::jit {

struct VectorVariant {
  int lanes = 0;
  std::string symbol;
};

class Machine {
 public:
  static const Machine& host();

  std::string triple;
  std::string cpu;
  std::string features;
  std::string vector_math;  // the release of libmvec, which settles what it holds, or empty
  int vector_bits = 128;

  // The versions in libmvec of a C function, such as "expf", that this CPU can run. LLVM's own
  // table stops at 256 bits, and lacks many.
  [[nodiscard]] std::vector<VectorVariant> vector_variants(std::string_view function, int arity,
                                                           int element_bits) const;

  // A function of libmvec, libm or libc, or null.
  [[nodiscard]] void* find(const std::string& symbol) const;

 private:
  Machine();

  bool has_avx2_ = false;
  void* libm_;
  void* libmvec_;
};

}  // namespace adjoin::jit
