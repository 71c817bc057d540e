#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lint/rules.hpp"

namespace mayfly::linter {

/// A file's lines, and its `# mayfly: ignore RULE[,RULE] -- reason` comments. Such a comment covers
/// its own line. If it stands alone, it covers the next line that is not a comment.
class SourceFile {
 public:
  /// A file that cannot be decoded is taken as empty.
  explicit SourceFile(std::string_view bytes);
  SourceFile(const SourceFile&) = delete;
  SourceFile& operator=(const SourceFile&) = delete;

  /// Returns a line without its line break. Lines count from 1, and one past the end is empty.
  [[nodiscard]] std::string_view line(int number) const;
  /// Returns why a rule is ignored on a line, or an empty string if it is not ignored.
  [[nodiscard]] std::string reason_to_ignore(const Rule& rule, int line) const;
  /// Returns the ignore comments that give no reason, or name no rule that can be ignored.
  [[nodiscard]] const std::vector<Problem>& bad_ignores() const { return bad_ignores_; }

 private:
  void read_ignore(int number);
  [[nodiscard]] int skip_comment_lines(int first) const;

  std::string text_;
  std::vector<std::string_view> lines_;                         // These point into `text_`.
  std::map<std::pair<int, const Rule*>, std::string> reasons_;  // The key is a line and a rule.
  std::vector<Problem> bad_ignores_;
};

}  // namespace mayfly::linter
