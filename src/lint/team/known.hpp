#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>

#include "lint/report/summary.hpp"
#include "mayfly/error.hpp"

namespace mayfly::linter {

/// The findings that a team has seen, and accepts for now. A finding is recognised by its file, its
/// rule and its message, so it stays known when its line moves. For the same reason, rewording a
/// message makes the findings in users' files new again.
class KnownFindings {
 public:
  /// The files of the findings are stored relative to the folder of `path`.
  explicit KnownFindings(std::string path);

  /// Fails with "invalid_known_findings".
  [[nodiscard]] static Expected<KnownFindings> parse(std::string_view bytes,
                                                     const std::string& path);
  /// The file can be at most 64MiB.
  [[nodiscard]] static Expected<KnownFindings> read(const std::string& path);

  /// Adds each of the summary's findings that a baseline does not enforce.
  void add_all(const Summary& summary, bool has_baseline);
  /// Moves the findings that are known to the summary's `known`. If a finding now occurs more often
  /// than it did, the last ones are new.
  void apply(Summary& summary, bool has_baseline) const;

  /// Returns the file's text, with one finding a line and in a fixed order.
  [[nodiscard]] std::string format() const;
  /// Replaces the file. It refuses to replace any other kind of file.
  [[nodiscard]] Expected<void> write() const;

 private:
  using Key = std::tuple<std::string, std::string, std::string>;  // A file, a rule and a message.
  [[nodiscard]] Key key_of(const Finding& finding) const;

  std::string path_;
  std::map<Key, std::int64_t> counts_;
};

}  // namespace mayfly::linter
