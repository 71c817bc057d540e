#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "lint/entry.hpp"
#include "lint/ignores.hpp"
#include "lint/rules.hpp"
#include "lint/secrets.hpp"
#include "lint/sources.hpp"

namespace mayfly::linter {

/// Gathers the findings about one model. It applies inline ignores, adds source lines, and keeps
/// the model's secrets out of both lines and messages.
class Collector {
 public:
  Collector(const Model& model, Sources& sources);

  /// Adds a finding that is about no container. An empty fix stands for the rule's own.
  void add(const Rule& rule, Severity severity, const Place& place, std::string message,
           std::string_view fix = {});
  /// Returns the callback through which a rule reports its findings about a container.
  [[nodiscard]] Report report_for(const Rule& rule, const Container& container);
  /// Adds a finding for each ignore comment of the file that has no effect.
  void add_bad_ignores(const std::string& file);

  /// Returns the findings, sorted by place.
  [[nodiscard]] std::vector<Entry> finish();

 private:
  struct OpenFile {
    const SourceFile& source;
    Ignores ignores;
  };

  void add_about(const Container& container, const Rule& rule, Severity severity,
                 const Place& place, std::string predicate);
  Entry& add_entry(const Rule& rule, Severity severity, const Place& place, std::string message,
                   std::string_view fix);
  [[nodiscard]] bool shows_secret(const std::string& message, const Place& place) const;
  [[nodiscard]] const OpenFile* open(const std::string& file);
  [[nodiscard]] std::string reason_to_ignore(const Rule& rule, const Place& place);
  [[nodiscard]] bool has_hint_of_secret(const SourceFile& file);
  [[nodiscard]] std::string_view line_to_show(const Finding& finding);

  Sources& sources_;
  std::map<std::string, std::optional<OpenFile>> files_;
  std::map<const SourceFile*, bool> hints_of_secrets_;
  KnownSecrets secrets_;
  std::set<std::pair<std::string, int>> secret_lines_;  // Each is a file and a line number.
  // The container that was last found to lack something, and the value that its entries share.
  const Container* last_lacking_ = nullptr;
  std::shared_ptr<const Text> last_lacking_subject_;
  std::vector<Entry> entries_;
};

}  // namespace mayfly::linter
