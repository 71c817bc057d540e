#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lint/rules.hpp"

namespace mayfly::linter {

/// A file's lines, and its `# mayfly: ignore RULE[,RULE] -- reason` comments. One covers its own
/// line or, where it stands alone, the next.
class SourceFile {
 public:
  explicit SourceFile(std::string text);
  SourceFile(const SourceFile&) = delete;
  SourceFile& operator=(const SourceFile&) = delete;

  [[nodiscard]] std::string_view line(int number) const;
  /// Why a rule is ignored on a line; empty if it is not.
  [[nodiscard]] std::string reason_to_ignore(const Rule& rule, int line) const;
  [[nodiscard]] const std::vector<Problem>& bad_ignores() const { return bad_ignores_; }

 private:
  void read_ignore(int number);

  std::string text_;
  std::vector<std::string_view> lines_;
  std::map<std::pair<int, const Rule*>, std::string> reasons_;
  std::vector<Problem> bad_ignores_;
};

}  // namespace mayfly::linter
