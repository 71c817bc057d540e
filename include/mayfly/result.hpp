#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/finding.hpp"
#include "mayfly/request.hpp"

namespace mayfly {

/// How a run ended. Expect new values.
enum class Status { ok, error, compile_error, timeout, output_limit, memory_limit, rejected };

/// A file that the guest wrote and that is not returned.
struct OmittedFile {
  std::string path;
  std::int64_t size = 0;
  std::string reason;
};

/// A plot or a value, in each of the formats that it has.
struct Bundle {
  /// The key is a MIME type. "image/png" and "image/jpeg" hold bytes, and the others hold UTF-8.
  std::map<std::string, std::string> forms;
  bool is_value = false;  ///< True for the value of a session's last expression.
};

/// The exception that ended a Python run, or a JavaScript run in a context.
struct GuestException {
  std::string name;
  std::string value;
  std::string traceback;
};

/// The outcome of a run. docs/requests.md says which fields a hostile guest can influence.
struct Result {
  std::string id;
  Status status = Status::error;
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::string stdout_data;  ///< Exact bytes, not always UTF-8.
  std::string stderr_data;
  std::optional<std::string> compile_output;  ///< Set where the language has a compile step.
  /// True if the compile step failed or reached a limit, so that the program never ran. The JSON
  /// form's `step` is then "compile", and otherwise "run".
  bool stopped_compiling = false;
  std::vector<File> files;
  std::vector<OmittedFile> files_omitted;
  std::vector<std::string> files_removed;  ///< Lists at most 1,000. The JSON form omits it.
  std::vector<Finding> findings;
  std::vector<std::string> warnings;
  double wall_ms = 0;
  double cpu_ms = 0;
  std::int64_t peak_memory_bytes = 0;
  std::string runtime;
  std::string image_id;
  std::string sandbox_id;
  bool warm = false;
  std::vector<Bundle> results;
  std::optional<GuestException> exception;
  std::optional<bool> session_alive;  ///< Set in a session.
  /// The session has lost its sandbox, in this run or since the one before, and goes on in a new
  /// one. Its variables are gone. The JSON form has this only if it is true.
  bool restarted = false;
};

[[nodiscard]] std::string_view to_string(Status status);

/// Returns the result as one JSON object.
[[nodiscard]] std::string to_json(const Result& result);

}  // namespace mayfly
