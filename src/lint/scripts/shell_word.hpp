#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mayfly::linter::scripts {

/// A text that is made of pieces of a file, and knows where each of its bytes comes from.
struct MappedText {
  std::string text;
  std::vector<std::uint32_t> offsets;  ///< There is one offset in the file for each byte.

  void append(char byte, std::size_t offset) {
    text += byte;
    offsets.push_back(static_cast<std::uint32_t>(offset));
  }
  /// Appends the bytes of another text from `begin` up to `end`.
  void append(const MappedText& other, std::size_t begin, std::size_t end) {
    for (std::size_t at = begin; at < end; ++at) append(other.text[at], other.offsets[at]);
  }
};

/// A word of a shell command, without its quotes. `$HOME` has become "~", `$PWD` has become ".",
/// and any other expansion has become `unknown_text`, whose first and last bytes map to the first
/// and last bytes of that expansion.
struct Word : MappedText {
  std::size_t start = 0;  ///< The offset in the file of the word's first byte, or of its quote.
  bool has_unquoted_expansion = false;
  bool is_list = false;  ///< Whether it has an expansion such as "$@" or "${NAME[@]}".
};

/// A simple command, without its redirections and without keywords such as `if` before it.
struct Command {
  std::vector<Word> words;
  /// Whether it is put in a variable or an alias, where it can also be a sentence for a person.
  bool is_stored = false;
};

}  // namespace mayfly::linter::scripts
