// Reads the command line into Options, and refuses what a command would otherwise ignore.
#include "options.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <initializer_list>
#include <sstream>
#include <utility>

#include "failure.h"

namespace adjoin::cli {
namespace {

template <class T>
T choose(const std::string& what, const std::string& word,
         std::initializer_list<std::pair<std::string_view, T>> choices) {
  std::string names;
  for (const auto& [name, choice] : choices) {
    if (name == word) return choice;
    names += (names.empty() ? "" : ", ") + std::string(name);
  }
  throw UsageError("'" + word + "' is not a " + what + "; choose one of " + names);
}

// Negative literals, such as -2 and -inf, are not options.
bool is_option(const std::string& word) {
  const bool is_short = word.size() == 2 && std::isalpha(static_cast<unsigned char>(word[1]));
  return word.starts_with("--") || (word.starts_with('-') && is_short);
}

std::uint64_t read_size(const std::string& word) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  for (int shift = 0; const std::string_view unit : {"", "K", "M", "G"}) {
    const bool fits = error == std::errc() && number > 0 && number <= UINT64_MAX >> shift;
    if (fits && unit == end) return number << shift;
    shift += 10;
  }
  throw UsageError("'" + word + "' is not a size; give one such as 4096, 500M or 2G");
}

class Parser {
 public:
  explicit Parser(std::span<const std::string> words) : words_(words) {}

  Options parse() {
    options_.command = choose<Command>("command", words_[next_++],
                                       {{"check", Command::check},
                                        {"run", Command::run},
                                        {"grad", Command::grad},
                                        {"explain", Command::explain},
                                        {"emit", Command::emit},
                                        {"precompile", Command::precompile},
                                        {"cache", Command::cache}});
    while (next_ < words_.size()) {
      const std::string& word = words_[next_++];
      if (word == "--") {
        while (next_ < words_.size()) operands_.push_back(words_[next_++]);
      } else if (is_option(word)) {
        read_option(word);
      } else {
        operands_.push_back(word);
      }
    }
    if (options_.command == Command::emit) read_form();
    if (options_.command == Command::precompile) check_precompile();
    options_.command == Command::cache ? read_cache_action() : read_operands();
    if (options_.command == Command::explain) check_explain();
    return options_;
  }

 private:
  void read_option(const std::string& word) {
    const std::string name = word.substr(0, word.find('='));
    if (word == "--strict") {
      allow(name,
            {Command::run, Command::grad, Command::explain, Command::emit, Command::precompile});
      options_.strict = true;
    } else if (name == "--function" || name == "-f") {
      const std::string function = value_of(word);
      options_.functions.push_back(function.substr(function.starts_with('@') ? 1 : 0));
    } else if (name == "--output" || name == "-o") {
      allow(name, {Command::precompile});
      options_.output = value_of(word);
    } else if (name == "--wrt") {
      allow(name, {Command::grad, Command::explain, Command::emit, Command::precompile});
      std::istringstream list(value_of(word));
      for (std::string item; std::getline(list >> std::ws, item, ',');)
        options_.wrt.push_back(item);
    } else if (name == "--tape-budget") {
      allow(name, {Command::grad, Command::explain, Command::emit, Command::precompile});
      options_.tape_budget = read_size(value_of(word));
    } else if (name == "--seed") {
      allow(name, {Command::grad, Command::explain});
      options_.seeds.push_back(value_of(word));
    } else if (name == "--mode") {
      allow(name, {Command::explain, Command::emit, Command::precompile});
      options_.modes.push_back(choose<adjoin_mode>("mode", value_of(word),
                                                   {{"primal", ADJOIN_PRIMAL},
                                                    {"forward", ADJOIN_FORWARD},
                                                    {"reverse", ADJOIN_REVERSE},
                                                    {"split", ADJOIN_AUGMENTED}}));
    } else {
      throw UsageError("there is no option " + word);
    }
  }

  std::string value_of(const std::string& word) {
    const std::size_t equals = word.find('=');
    std::string value;
    if (equals != std::string::npos) {
      value = word.substr(equals + 1);
    } else if (next_ < words_.size()) {
      value = words_[next_++];
    }
    if (value.empty()) throw UsageError(word.substr(0, equals) + " needs a value");
    return value;
  }

  void allow(const std::string& option, std::initializer_list<Command> commands) const {
    if (std::ranges::count(commands, options_.command) == 0) {
      throw UsageError(words_[0] + " does not take " + option);
    }
  }

  void read_form() {
    if (operands_.empty()) throw UsageError("emit needs a form and a file");
    const std::string form = operands_.front();
    operands_.erase(operands_.begin());
    options_.listing = choose<adjoin_listing>("form", form,
                                              {{"ir", ADJOIN_LIST_SOURCE},
                                               {"primal", ADJOIN_LIST_CORE},
                                               {"derivative", ADJOIN_LIST_CORE},
                                               {"llvm", ADJOIN_LIST_LLVM},
                                               {"asm", ADJOIN_LIST_ASSEMBLY}});
    const bool plain = form == "ir" || form == "primal";
    options_.mode = plain ? ADJOIN_PRIMAL : ADJOIN_REVERSE;
    if (!options_.modes.empty()) options_.mode = options_.modes.back();
    const bool differentiates = options_.mode != ADJOIN_PRIMAL;
    if (plain ? differentiates : form == "derivative" && !differentiates) {
      throw UsageError("emit " + form + " does not go with that --mode");
    }
    if (!differentiates && !options_.wrt.empty()) throw UsageError("--wrt needs a derivative");
  }

  void check_explain() {
    if (!options_.modes.empty()) options_.mode = options_.modes.back();
    if (options_.mode != ADJOIN_REVERSE && !options_.arguments.empty()) {
      throw UsageError("explain takes arguments only in reverse mode, as grad does");
    }
  }

  void check_precompile() {
    if (options_.output.empty()) throw UsageError("precompile needs --output BUNDLE");
    if (options_.modes.empty()) options_.modes.push_back(ADJOIN_REVERSE);
  }

  void read_cache_action() {
    if (operands_.size() != 1 || !options_.functions.empty()) {
      throw UsageError("cache takes just one of list, size, verify and clear");
    }
    options_.cache_action = choose<CacheAction>("cache command", operands_.front(),
                                                {{"list", CacheAction::list},
                                                 {"size", CacheAction::size},
                                                 {"verify", CacheAction::verify},
                                                 {"clear", CacheAction::clear}});
  }

  void read_operands() {
    if (operands_.empty()) throw UsageError(words_[0] + " needs a file");
    if (options_.command == Command::emit && operands_.size() > 1) {
      throw UsageError("emit takes one file, and no arguments");
    }
    const bool takes_many =
        options_.command == Command::check || options_.command == Command::precompile;
    const auto files_end = takes_many ? operands_.end() : operands_.begin() + 1;
    options_.files.assign(operands_.begin(), files_end);
    options_.arguments.assign(files_end, operands_.end());
  }

  std::span<const std::string> words_;
  std::size_t next_ = 0;
  std::vector<std::string> operands_;
  Options options_;
};

}  // namespace

Options parse_options(std::span<const std::string> words) {
  if (words.empty())
    throw UsageError("a command is needed: check, run, grad, explain, emit, precompile or cache");
  if (words[0] == "help") return {.command = Command::help};
  for (const std::string& word : words) {
    if (word == "--") break;
    if (word == "--help" || word == "-h") return {.command = Command::help};
    if (word == "--version") return {.command = Command::version};
  }
  return Parser(words).parse();
}

std::string_view help_text() {
  return R"text(Checks, runs and differentiates functions written in Adjoin's IR.

usage: adjoin check FILE...            parse and verify
       adjoin run FILE [ARGUMENT...]   print the results, and the arguments that changed
       adjoin grad FILE [ARGUMENT...]  the same, and then the gradient
       adjoin explain FILE [ARGUMENT...]
                                       say what each line puts on the tape, and which loops
                                       did not vectorise; with arguments, count the bytes
       adjoin emit FORM FILE           print ir, primal, derivative, llvm or asm
       adjoin precompile FILE... -o BUNDLE
                                       write thunks named FUNCTION.MODE to a bundle
       adjoin cache ACTION             list, size, verify or clear the disk cache

An ARGUMENT is a literal such as 2.5, true, "[[1, 2], [3, 4]]" or "(1.5, [2])", or @PATH for
a file that holds one. A FILE of - is the standard input.

  -f, --function NAME  the function to use (default: the first in the file); precompile takes many
  -o, --output BUNDLE  precompile: the file to write
  --wrt LIST           the arguments to differentiate, by name or by position from 0,
                       with commas between (default: all that hold floats)
  --seed LITERAL       grad: the cotangent of a result, once for each that holds floats
                       (default: 1, if there is only one float among the results)
  --mode MODE          primal, forward, reverse or split (default: reverse): one for emit and
                       explain, and any number for precompile
  --tape-budget SIZE   checkpoint loops so that the tape fits in SIZE, such as 500M
  --strict             no contraction, reassociation or vector math
  -h, --help           print this
  --version            print the version

Set ADJOIN_EXPLAIN=1 to be told why each thunk was compiled, and where the time went.
Set ADJOIN_PERF=1 or ADJOIN_GDB=1 to show the generated code to that tool, with its lines.
The exit code is 0, or 1 for a fault in the input, or 2 for one in the command line.
)text";
}

}  // namespace adjoin::cli
