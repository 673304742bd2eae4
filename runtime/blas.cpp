#include "runtime/blas.h"

#include <string>

namespace adjoin::runtime {

BlasRoutines::BlasRoutines(const FunctionTable& functions, char prefix) {
  const auto find = [&](const char* name) -> BlasRoutine {
    const std::string stem = prefix + std::string(name);
    if (const void* wide = functions.find(stem + "_64_")) return {wide, true};
    return {functions.find(stem + "_")};
  };
  gemm = find("gemm");
  gemv = find("gemv");
  ger = find("ger");
  syrk = find("syrk");
  trmm = find("trmm");
  trmv = find("trmv");
  trsm = find("trsm");
  trsv = find("trsv");
  potrf = find("potrf");
  getrf = find("getrf");
  syevd = find("syevd");
}

}  // namespace adjoin::runtime
