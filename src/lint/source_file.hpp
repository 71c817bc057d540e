#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"
#include "policy/yaml.hpp"

namespace mayfly::linter {

/// A file that the linter has read, as text, as lines and as YAML.
class SourceFile {
 public:
  using Documents = tl::expected<std::vector<yaml::NodePtr>, Problem>;

  SourceFile(std::string name, std::string bytes);
  SourceFile(const SourceFile&) = delete;
  SourceFile& operator=(const SourceFile&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  /// Any file may turn out to be a policy, so all are decoded as the library decodes a policy.
  [[nodiscard]] const Expected<std::string>& text() const { return text_; }

  /// A file that cannot be decoded has one empty line.
  [[nodiscard]] int line_count() const { return static_cast<int>(lines_.size()); }
  /// Returns a line without its line break. Lines count from 1, and one past the end is empty.
  [[nodiscard]] std::string_view line(int number) const;

  /// Parses the file as YAML or JSON, the first time that it is called.
  [[nodiscard]] const Documents& documents();

  /// Marks a script or a file of variables. Any of its lines can be a secret, so none is ever
  /// shown.
  void hide_lines() { hides_lines_ = true; }
  [[nodiscard]] bool hides_lines() const { return hides_lines_; }

 private:
  std::string name_;
  std::string bytes_;
  Expected<std::string> text_;
  std::vector<std::string_view> lines_;  // These point into `text_`.
  std::optional<Documents> documents_;
  bool hides_lines_ = false;
};

}  // namespace mayfly::linter
