// Changes IR text a token, a line or a region at a time, and tries again until the verifier accepts
// it. Changes to bytes hardly ever get that far.
#include <algorithm>
#include <map>
#include <sstream>

#include "ir/text/lexer.h"
#include "tests/fuzz/targets.h"
#include "tests/support/modules.h"
#include "tests/support/random.h"

namespace adjoin::fuzz {
namespace {

using Lines = std::vector<std::string>;
using ir::text::Token;
using ir::text::TokenKind;

constexpr int attempts = 12;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_SPELLING(name, text, ...) text,
constexpr std::string_view opcodes[] = {ADJOIN_OPCODES(ADJOIN_SPELLING)};
constexpr std::string_view flags[] = {ADJOIN_FLAGS(ADJOIN_SPELLING)};
#undef ADJOIN_SPELLING
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
constexpr std::string_view integers[] = {
    "0", "1", "-1", "2", "3", "7", "64", "255", "4096", "2147483648", "281474976710656",
    "4611686018427387904", "9223372036854775807", "-9223372036854775808"};
constexpr std::string_view reals[] = {"0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "1e308", "inf", "nan"};
constexpr std::string_view types[] = {
    "bool", "i8", "i32", "i64", "f32", "f64", "any", "tape", "c128", "()", "(f64, i64)", "f64[]",
    "f64[:]", "f64[::1]", "f64[:, ::1]", "f64[::1, :]", "i64[::1]", "any[::1]", "f64[::1][::1]",
    "union(f64, ())", "(f64[:], f64)", "()[::1]"};

// After `$`: f, i and b are an f64, an i64 and a bool, a is an array, o an object, t a tape, v a
// variable, and x any value. T is a type, F a function, L a label, and r and s are new names.
constexpr std::string_view statements[] = {
    "$r = mul $f, $f", "$r = div $f, $f", "$r = max $f, $f", "$r = exp $f", "$r = pow $f, $f",
    "$r = stop_gradient $f", "$r = scale $f, $f", "$r = add $i, $i", "$r = mul.checked $i, $i",
    "$r = sub.exact $i, $i", "$r = floordiv $i, $i", "$r = shl $i, $i", "$r = wrap $i, $i",
    "$r = lt $f, $f", "$r = lt $i, $i", "$r = eq $x, $x", "$r = select $b, $x, $x",
    "$r = convert $x : $T", "$r = bitcast $f : i64", "$r = tuple $x, $x", "$r = extract #0 $x",
    "$r = inject #0 $f : union(f64, ())", "$r = project #0 $x", "$r = tag $x", "$r = var $x",
    "$r = read $v", "write $v, $x", "$r = alloc $i : $T[::1]", "$r = alloc.zeroed $i, $i : f64[:, ::1]",
    "$r = alloc : $T[]", "$r = dim #0 $a", "$r = load $a[$i]", "$r = load $a[$i, $i]",
    "store $a[$i], $x", "store $a[$i, $i], $f", "accumulate $a[$i], $f", "$r = pick #0 $a, $i",
    "$r = slice #0 $a, $i, $i, $i", "$r = transpose #0 $a", "$r = shear #0 $a", "$r = cast $a : f64[:]",
    "$r = reshape $a, $i, $i : f64[:, ::1]", "$r = reshape $a, $i : f64[::1]", "$r = reshape $a : f64[]",
    "$r = can_reshape #1 $a, $i", "$r = cast $o : any", "$r = is_null $x", "$r = elements $o",
    "check #300 \"{f}\" $b, $f", "check #1 \"\" $b", "$r = site #1 \"\"", "$r = dot $a, $a",
    "axpy $f, $a, $a", "gemv $f, $a, $a, $f, $a", "$r = potrf.lower $a", "$r = call $F($x)",
    "$r = call $F($x, $x)", "call $F($x)", "$r = dynamic \"d\"($o)", "$r = host \"h\"($x) : $T",
    "$r = host.reads \"h\"($x) : $T", "$r = foreign \"c\"($x) : f64", "$r = spawn $F($x)",
    "$r = wait $x", "wait $i", "$r, $s = atomic_add $a[$i], $x", "$r = atomic_load $a[$i]",
    "$r, $s = atomic_cas $a[$i], $x, $x", "atomic_store $a[$i], $x", "lock $a[$i]", "unlock $a[$i]",
    "$r = trylock.host $o", "$r, $s = autodiff.forward $F \"d:d\"($x, $x)",
    "$r, $s = autodiff.reverse $F \"d:d\"($x, $x, $f)", "$r = make_zero $x", "checkpoint",
    "$r = new_tape", "$r = new_tape #0", "push #0 $t, $x", "$r = pop #0 $t : $T",
    "$r = reserve #1 $t, $i : f64[::1]", "$r = take #1 $t, $i : f64[::1]", "$r = private_shadow $x",
    "watch $a[$i]", "check_shadow \"\" $x, $x", "$r = survey \"Dx\" $x, $x", "safepoint $i",
    "$r = threads", "$r = child $i", "$r = cut", "cut.reverse $i", "alone", "hold $a[$i]", "unhold",
    "if $b {\nreturn $x\n}", "if $b {\nbreak $L $x\n}", "if $b {\ncontinue $L $x\n}",
    "if $b {\nfail #300 \"\"\n}", "if $b {\nunsupported \"\"\n}", "if $b {\nunreachable\n}",
    "if $b {\nraise zero:any, $i, $i, 0, 0, 0\n}", "unreachable", "fail #300 \"\"",
    "$r = if $b {\nyield $x\n} else {\nyield $x\n}",
    "$r = for %$s in $i to $i carry($s = $f) {\nyield $s\n}"};

// To go around some lines.
constexpr std::pair<std::string_view, std::string_view> regions[] = {
    {"if $b {", "}"}, {"for $r in 0 to $i {", "}"}, {"for.down $r in $i to $i {", "}"},
    {"for.parallel $r in 0 to $i {", "}"}, {"for $r in 0 to $i {", "checkpoint\n}"},
    {"while {", "yield $b\n}"}, {"block ^b {", "}"}, {"try {", "} catch($r, $s) {\n}"},
    {"try ^t {", "} catch($r, $s) {\nrethrow ^t\n}"}, {"try {\n} finally {", "}"},
    {"try {", "} finally {\n}"}};
// clang-format on

Lines lines_of(std::string_view text) {
  Lines lines;
  std::istringstream stream{std::string(text)};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::string joined(const Lines& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

// They point into the line.
std::vector<Token> tokens_of(const std::string& line) {
  std::vector<Token> tokens;
  ir::text::Lexer lexer(line, "");
  while (!lexer.peek().is(TokenKind::end)) tokens.push_back(lexer.next());
  return tokens;
}

void replace(std::string& line, const Token& token, const std::string& text) {
  line.replace(token.text.data() - line.data(), token.text.size(), text);
}

bool is_of_class(const ir::Type& type, char letter) {
  const std::map<char, ir::TypeKind> kinds{
      {'f', ir::TypeKind::f64},   {'i', ir::TypeKind::i64},  {'b', ir::TypeKind::boolean},
      {'a', ir::TypeKind::array}, {'t', ir::TypeKind::tape}, {'v', ir::TypeKind::variable}};
  if (letter == 'x') return !type.is(ir::TypeKind::variable);
  return letter == 'o' ? type.is_pointer() : type.is(kinds.at(letter));
}

// One change to a text that verifies.
class Change {
 public:
  Change(const ir::Module& module, Lines lines, testing::Random& random)
      : module_(module), lines_(std::move(lines)), random_(random), at_(any_line(lines_)) {
    survey();
  }

  std::string make(const Lines& donor) {
    const int roll = random_.between(0, 99);
    if (roll < 25) {
      insert(fill(random_.among(statements)));
    } else if (roll < 37) {
      insert(adapt(donor.empty() ? lines_[any_line(lines_)] : donor[any_line(donor)]));
    } else if (roll < 47) {
      wrap();
    } else if (roll < 54) {
      lines_.erase(lines_.begin() + at_);
    } else if (roll < 59) {
      std::swap(lines_[at_], lines_[any_line(lines_)]);
    } else if (roll < 64) {
      return retype();
    } else {
      change_token();
    }
    return joined(lines_);
  }

 private:
  int any_line(const Lines& lines) {
    return random_.between(0, static_cast<int>(lines.size()) - 1);
  }

  // Finds the types of the function's values, and the names that its earlier lines mention.
  void survey() {
    int start = at_;
    while (start > 0 && !lines_[start].starts_with("func @")) --start;
    const ir::Function* fn = module_.find(lines_[start].substr(
        std::min<std::size_t>(6, lines_[start].size()), lines_[start].find('(') - 6));
    if (fn == nullptr) return;
    const auto note = [&](const ir::Values& values) {
      for (const ir::Value* value : values) types_["%" + value->name] = value->type;
    };
    note(fn->body.arguments);
    ir::walk(fn->body, [&](const ir::Op& op) {
      note(op.results);
      for (const ir::Region& region : op.regions) note(region.arguments);
    });
    std::vector<std::size_t> scopes;
    for (int k = start; k < at_; ++k) {
      for (const Token& token : tokens_of(lines_[k])) {
        if (token.is("{")) scopes.push_back(visible_.size());
        if (token.is("}") && !scopes.empty()) {
          visible_.resize(scopes.back());
          scopes.pop_back();
        }
        if (token.is(TokenKind::value)) visible_.emplace_back(token.text);
        if (token.is(TokenKind::label)) label_ = token.text;
      }
    }
  }

  template <class Suits>
  std::string value_that(const Suits& suits, std::string_view otherwise) {
    Lines found;
    for (const std::string& name : visible_) {
      if (types_.contains(name) && suits(types_.at(name))) found.push_back(name);
    }
    return found.empty() || random_.percent(8) ? std::string(otherwise) : random_.among(found);
  }

  std::string literal_of(const ir::Type& type) {
    if (type.is(ir::TypeKind::i64)) return std::string(random_.among(integers));
    if (type.is(ir::TypeKind::f64)) return std::string(random_.among(reals));
    return "zero:" + type.text();
  }

  std::string value_like(const ir::Type& type) {
    return value_that([&](const ir::Type& other) { return other == type; }, literal_of(type));
  }

  std::string fill_hole(char letter) {
    if (letter == 'r' || letter == 's') return "%" + (letter + suffix_);
    if (letter == 'f') return value_like(ir::TypeKind::f64);
    if (letter == 'i') return value_like(ir::TypeKind::i64);
    if (letter == 'b') return value_like(ir::TypeKind::boolean);
    if (letter == 'T') return std::string(random_.among(types));
    if (letter == 'F') return "@" + random_.among(module_.functions)->name;
    if (letter == 'L') return label_;
    return value_that([&](const ir::Type& type) { return is_of_class(type, letter); },
                      letter == 't' ? "zero:tape" : "zero:" + std::string(random_.among(types)));
  }

  std::string fill(std::string_view pattern) {
    std::string text;
    std::string other;  // the two operands that are most often alike
    for (std::size_t k = 0; k < pattern.size(); ++k) {
      if (pattern[k] != '$') {
        text += pattern[k];
      } else if (pattern[++k] == 'x' && types_.contains(other) && random_.percent(70)) {
        text += value_like(types_.at(other));
      } else {
        const std::string filling = fill_hole(pattern[k]);
        if (pattern[k] == 'x') other = filling;
        text += text.ends_with('%') ? "i" + suffix_ : filling;
      }
    }
    return text;
  }

  // Gives a line from elsewhere new results, and operands that are visible here.
  std::string adapt(const std::string& line) {
    const std::size_t equals = line.find(" = ");
    std::string adapted;
    std::size_t done = 0;
    for (const Token& token : tokens_of(line)) {
      if (!token.is(TokenKind::value)) continue;
      const std::size_t start = token.text.data() - line.data();
      const std::string name(token.text);
      adapted += line.substr(done, start - done);
      if (equals != std::string::npos && start < equals) {
        adapted += done == 0 ? fill_hole('r') : name + suffix_;
      } else if (types_.contains(name)) {
        adapted += value_like(types_.at(name));
      } else {
        adapted += fill_hole(adapted.ends_with('[') ? 'i' : random_.among({'x', 'a', 'f', 'i'}));
      }
      done = start + name.size();
    }
    return adapted + line.substr(done);
  }

  // And uses the result further down, or else the passes would just remove it.
  void insert(const std::string& statement) {
    lines_.insert(lines_.begin() + at_, statement);
    const std::string name = fill_hole('r');
    if (!statement.starts_with(name)) return;
    ir::Type type;
    for (const auto& fn : testing::load(joined(lines_)).functions) {
      ir::walk(fn->body, [&](const ir::Op& op) {
        if (!op.results.empty() && "%" + op.result()->name == name) type = op.result()->type;
      });
    }
    for (std::size_t k = at_ + 1; k < lines_.size() && !lines_[k].ends_with("}"); ++k) {
      for (const Token& token : tokens_of(lines_[k])) {
        const std::string old(token.text);
        if (!types_.contains(old) || types_.at(old) != type || random_.percent(30)) continue;
        if (lines_[k].find(old + " = ") == std::string::npos)
          return replace(lines_[k], token, name);
      }
    }
  }

  void wrap() {
    const auto& [open, close] = random_.among(regions);
    std::size_t end = at_;
    std::ptrdiff_t depth = 0;
    for (int left = random_.between(1, 4); end < lines_.size() && (left > 0 || depth > 0); --left) {
      depth += std::ranges::count(lines_[end], '{') - std::ranges::count(lines_[end], '}');
      if (depth < 0) break;
      ++end;
    }
    lines_.insert(lines_.begin() + static_cast<std::ptrdiff_t>(end), fill(close));
    lines_.insert(lines_.begin() + at_, fill(open));
  }

  // A type is seldom changed in one place alone.
  std::string retype() {
    const std::string from(random_.among({"f64", "f64", "i64", "::1", "f64[::1]", "f64[:]"}));
    const std::string to(from == "::1" ? ":" : random_.among(types));
    std::string text = joined(lines_);
    for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
      text.replace(at, from.size(), to);
    }
    return text;
  }

  std::string other_word(const std::string& word) {
    if (std::ranges::count(types, word) != 0) return std::string(random_.among(types));
    const int roll = random_.between(0, 9);
    if (roll < 2) return word.substr(0, word.rfind('.'));
    if (roll < 7) return word + "." + std::string(random_.among(flags));
    return std::string(random_.among(opcodes));
  }

  void change_token() {
    std::string& line = lines_[at_];
    const std::vector<Token> tokens = tokens_of(line);
    std::vector<Token> choices;
    std::ranges::copy_if(tokens, std::back_inserter(choices),
                         [](const Token& token) { return !token.is(TokenKind::punctuation); });
    if (choices.empty()) return;
    const Token& token = random_.among(choices);
    std::string text(token.text);
    if (types_.contains(text)) {
      text = random_.percent(25) ? literal_of(types_.at(text)) : value_like(types_.at(text));
    } else if (token.is(TokenKind::number)) {
      const bool is_real = text.find('.') != std::string::npos;
      const ir::Type type = is_real ? ir::TypeKind::f64 : ir::TypeKind::i64;
      text = random_.percent(60) ? literal_of(type) : value_like(type);
    } else if (token.is(TokenKind::word)) {
      text = other_word(text);
    } else if (token.is(TokenKind::string) && text.size() > 2) {
      const int place = random_.between(1, static_cast<int>(text.size()) - 2);
      text.replace(place, 1, random_.among({"", "c", "d", "D", "n", "s", "t", "v", " "}));
    } else {
      text = fill_hole(token.is(TokenKind::label) ? 'L' : 'F');
    }
    replace(line, token, text);
  }

  const ir::Module& module_;
  Lines lines_;
  testing::Random& random_;
  int at_;
  std::string suffix_ = std::to_string(random_.between(0, 9999));
  std::map<std::string, ir::Type> types_;
  Lines visible_;
  std::string label_ = "^b";
};

}  // namespace

std::string mutate_text(std::string_view input, std::string_view donor, std::uint64_t seed) {
  testing::Random random(seed);
  if (random.percent(8)) return with_choices(input, random.between(0, 9999));
  ir::Module module;
  try {
    module = testing::load(input);
  } catch (const ir::Error&) {
    return std::string(input);
  }
  if (module.functions.empty()) return std::string(input);
  const Lines lines = lines_of(input);
  const Lines spare = lines_of(donor);
  for (int attempt = 0; attempt < attempts; ++attempt) {
    try {
      const std::string changed = Change(module, lines, random).make(spare);
      if (changed != input && testing::complaint(changed).empty()) return changed;
    } catch (const ir::Error&) {  // NOLINT(bugprone-empty-catch): the next attempt may do
    }
  }
  return std::string(input);
}

}  // namespace adjoin::fuzz
