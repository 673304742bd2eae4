// The string of a `survey`: a word for each reference, which is a letter and then a name for
// errors. The letter is `d` if a shadow follows the reference, and a capital if its memory may be
// written.
#pragma once

#include <sstream>
#include <string>
#include <vector>

namespace adjoin::ir {

struct Surveyed {
  std::string name;
  bool has_shadow = false;
  bool is_written = false;

  [[nodiscard]] std::string text() const {
    const char* letters = has_shadow ? "dD" : "cC";
    return letters[is_written ? 1 : 0] + name;
  }
};

inline std::vector<Surveyed> surveyed_in(const std::string& text) {
  std::vector<Surveyed> roles;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const char letter = word.front();
    roles.push_back(
        {word.substr(1), letter == 'd' || letter == 'D', letter == 'C' || letter == 'D'});
  }
  return roles;
}

}  // namespace adjoin::ir
