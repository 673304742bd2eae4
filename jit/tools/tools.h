// Tells debuggers and profilers of linked code. Each keeps one list for the whole process.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace adjoin::jit {

// A copy of an ELF object that says where its code was put, given the address of one function.
std::string placed_object(std::string object, const std::string& function, std::uint64_t address);

// gdb knows of the code until the result is dropped.
std::shared_ptr<void> show_to_gdb(std::string placed);

// Gives why a file could not be written, or "".
std::string show_to_perf(const std::string& placed);

}  // namespace adjoin::jit
