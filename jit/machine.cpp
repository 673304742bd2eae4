// All that the JIT knows of x86-64 and of glibc.
#include "jit/machine.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>

#include <set>

namespace adjoin::jit {

const Machine& Machine::host() {
  static const Machine machine;
  return machine;
}

Machine::Machine()
    : triple(llvm::sys::getProcessTriple()),
      cpu(llvm::sys::getHostCPUName()),
      libm_(dlopen("libm.so.6", RTLD_NOW | RTLD_LOCAL)),
      libmvec_(dlopen("libmvec.so.1", RTLD_NOW | RTLD_LOCAL)) {
  std::set<std::string> sorted;
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    sorted.insert((feature.second ? "+" : "-") + feature.first().str());
  }
  for (const std::string& feature : sorted) features += (features.empty() ? "" : ",") + feature;
  if (libmvec_ != nullptr) vector_math = gnu_get_libc_version();
  has_avx2_ = sorted.contains("+avx2");
  if (sorted.contains("+avx")) vector_bits = 256;
  if (sorted.contains("+avx512f")) vector_bits = 512;
}

std::vector<VectorVariant> Machine::vector_variants(std::string_view function, int arity,
                                                    int element_bits) const {
  std::vector<VectorVariant> variants;
  for (int bits = 128; bits <= vector_bits; bits *= 2) {
    // The vector function ABI names each instruction set by a letter.
    const char isa = bits == 128 ? 'b' : bits == 512 ? 'e' : has_avx2_ ? 'd' : 'c';
    const int lanes = bits / element_bits;
    std::string symbol = std::string("_ZGV") + isa + "N" + std::to_string(lanes) +
                         std::string(static_cast<std::size_t>(arity), 'v') + "_";
    symbol += function;
    if (find(symbol) != nullptr) variants.push_back({lanes, std::move(symbol)});
  }
  return variants;
}

void* Machine::find(const std::string& symbol) const {
  void* library = symbol.starts_with("_ZGV") ? libmvec_ : libm_;
  return library != nullptr ? dlsym(library, symbol.c_str()) : nullptr;
}

}  // namespace adjoin::jit
