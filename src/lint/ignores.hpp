#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "lint/rules.hpp"
#include "lint/source_file.hpp"

namespace mayfly::linter {

/// A file's `# mayfly: ignore RULE[,RULE] -- reason` comments. Such a comment covers its own line.
/// If it stands alone, it covers the next line that is not a comment.
class Ignores {
 public:
  explicit Ignores(const SourceFile& file);

  /// Returns why a rule is ignored on a line, or an empty string if it is not ignored.
  [[nodiscard]] std::string reason(const Rule& rule, int line) const;
  /// Returns the comments that give no reason, or name no rule that can be ignored.
  [[nodiscard]] const std::vector<Problem>& bad_comments() const { return bad_comments_; }

 private:
  void read_line(const SourceFile& file, int number);

  std::map<std::pair<int, const Rule*>, std::string> reasons_;  // The key is a line and a rule.
  std::vector<Problem> bad_comments_;
};

}  // namespace mayfly::linter
