#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "batch/grader.hpp"
#include "cli/command.hpp"

namespace mayfly::cli {

/// The arguments of `mayfly grade`, as they were typed.
struct GradeFlags {
  std::optional<std::string> file;
  std::optional<std::string> cases;
  std::optional<std::string> problems;
  std::optional<std::string> out;
  std::optional<std::string> jobs;
  std::optional<std::string> k;
  bool json = false;

  // These go into the requests.
  std::optional<std::string> language;
  std::optional<std::string> compare;
  std::optional<std::string> tolerance;
  std::optional<std::string> checker;
  std::optional<std::string> timeout;
  std::optional<std::string> cpu_time;
  std::optional<std::string> memory;
  std::vector<std::string> files;
  bool stop_at_first_failure = false;

  // These say who grades.
  std::optional<std::string> server;
  std::optional<std::string> policy;
  std::optional<std::string> audit;
  std::string retry_for = "1m";
  EngineFlags engine;
};

/// What every form of the command makes of its flags.
// NOLINTNEXTLINE(bugprone-exception-escape): moving a Json does not throw
struct GradeSettings {
  /// With --server this is the default policy, which serves only to name a file's language.
  Policy policy;
  /// The request fields that the flags set.
  Json fields;
  Millis retry_for{};
};

/// Checks the flags' values, and reads the files that --checker and --file name.
[[nodiscard]] Expected<GradeSettings> read_grade_settings(const GradeFlags& flags);

/// Reads a solution or a checker into the fields "code" and "language". Without a given language,
/// the file's ending must name one.
[[nodiscard]] Expected<Json> read_program(const std::string& path,
                                          const std::optional<std::string>& language,
                                          const GradeFlags& flags, const Policy& policy);

/// Whether the path of a --file is that file, or a folder above it.
[[nodiscard]] bool includes_file(const std::string& given, const std::string& file);

/// Makes the grader that the flags name. A local one starts threads, so create Signals first.
[[nodiscard]] Expected<std::unique_ptr<batch::Grader>> make_grader(const GradeFlags& flags,
                                                                   const Policy& policy,
                                                                   std::size_t pool_size);

}  // namespace mayfly::cli
