#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mayfly/error.hpp"
#include "runner/job.hpp"
#include "sandbox/files.hpp"

/// These functions decide where a job's code goes in the sandbox. They do no I/O.
namespace mayfly {

/// The code's file, and how the steps find it.
struct CodePlacement {
  Commands commands;
  /// Where each step starts. Empty means the workspace.
  std::string compile_directory;
  std::string run_directory;
  wire::Texts run_env{};
  /// They refer to the job's source, or to `changed_source`.
  std::vector<Upload> files{};
  std::shared_ptr<const std::string> changed_source{};
};

/// Places the code of a single run or a case. It goes into the workspace only if the program looks
/// for its own file there, or the language's commands do. `case_files` are a case's own sources.
[[nodiscard]] CodePlacement place_code(const Job& job, std::span<const Upload> case_files = {});

/// The path at which a policy's own commands expect the code, in the working directory. It is empty
/// for the commands that mayfly knows.
[[nodiscard]] std::string wanted_code_path(const Job& job);

/// Places the code of a program in a session, as a temporary file. `is_path_in_use` says whether
/// the session has a file at `wanted_code_path`. It fails if the commands can do with no other
/// path.
[[nodiscard]] Expected<CodePlacement> place_session_code(const Job& job, bool is_path_in_use);

/// Fails if the code must be in the workspace, and a file of the request has its name.
[[nodiscard]] Expected<void> check_room_for_code(const Request& request, const Commands& commands);

}  // namespace mayfly
