// The `adjoin` command: picks what to do, and turns failures into exit codes.
#include <adjoin.h>

#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "commands.h"
#include "failure.h"

namespace adjoin::cli {
namespace {

constexpr int exit_bad_input = 1;
constexpr int exit_bad_usage = 2;

void execute(const Options& options, const std::string& file) {
  const Method method(Source(file), options.functions.empty()
                                        ? std::nullopt
                                        : std::optional(options.functions.back()));
  if (options.command == Command::check) std::cout << method.source() << ": ok\n";
  if (options.command == Command::run) run(method, options, std::cout);
  if (options.command == Command::grad) grad(method, options, std::cout);
  if (options.command == Command::explain) explain(method, options, std::cout);
  if (options.command == Command::emit) emit(method, options, std::cout);
}

int execute(const Options& options) {
  if (options.command == Command::help) std::cout << help_text();
  if (options.command == Command::version) std::cout << "adjoin " << adjoin_version() << '\n';
  int code = 0;
  const auto attempt = [&](const auto& work) {
    try {
      work();
    } catch (const InputError& error) {
      std::cerr << error.what() << '\n';
      code = exit_bad_input;
    }
  };
  if (options.command == Command::cache) {
    attempt([&] { cache(options.cache_action, std::cout); });
  } else if (options.command == Command::precompile) {
    attempt([&] { precompile(options, std::cout); });
  } else {
    for (const std::string& file : options.files) attempt([&] { execute(options, file); });
  }
  if (!std::cout.flush()) throw std::runtime_error("could not write the output");
  return code;
}

}  // namespace
}  // namespace adjoin::cli

int main(int argc, char** argv) {
  using namespace adjoin::cli;
  try {
    const std::vector<std::string> words(argv + 1, argv + argc);
    return execute(parse_options(words));
  } catch (const UsageError& error) {
    std::cerr << "adjoin: " << error.what() << "\nSee adjoin --help.\n";
    return exit_bad_usage;
  } catch (const std::exception& error) {
    std::cerr << "adjoin: " << error.what() << '\n';
    return exit_bad_input;
  }
}
