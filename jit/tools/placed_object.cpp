// Generated code has one section, so one address places all of it.
#include <llvm/Object/ELFObjectFile.h>

#include "jit/tools/tools.h"

namespace adjoin::jit {

std::string placed_object(std::string object, const std::string& function, std::uint64_t address) {
  using File = llvm::object::ELF64LEObjectFile;
  const File file = llvm::cantFail(File::create(llvm::MemoryBufferRef(object, "")));
  for (const llvm::object::ELFSymbolRef symbol : file.symbols()) {
    if (llvm::cantFail(symbol.getName()) == function) address -= llvm::cantFail(symbol.getValue());
  }
  for (const auto& section : llvm::cantFail(file.getELFFile().sections())) {
    auto& header = const_cast<File::Elf_Shdr&>(section);  // NOLINT(*-const-cast): in `object`
    if ((header.sh_flags & llvm::ELF::SHF_EXECINSTR) != 0) {
      header.sh_addr = address;
    } else {
      header.sh_flags = header.sh_flags & ~std::uint64_t{llvm::ELF::SHF_ALLOC};
    }
  }
  return object;
}

}  // namespace adjoin::jit
