#include "runner/code_placement.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "plan/code_file.hpp"
#include "plan/sandbox_spec.hpp"
#include "wire/frames.hpp"

namespace mayfly {
namespace {

using wire::FileHeader;

std::string code_name_of(const Commands& commands) {
  return std::filesystem::path(commands.code_file).filename();
}

std::string working_directory_of(const Request& request) {
  return request.directory.empty() ? workspace_folder : request.directory;
}

std::string path_in_working_directory(const Job& job) {
  return std::filesystem::path(job.request.directory) / code_name_of(job.commands);
}

// Whether the request has a folder of that name, or a file that is not the code itself.
bool is_name_taken(const Request& request, const std::string& name) {
  return std::ranges::any_of(request.files, [&](const File& file) {
    if (file.path == name) return file.content != request.code;
    return file.path.starts_with(name + "/");
  });
}

// The words with which a program finds or loads its own file.
std::vector<std::string> self_references(CodeReader reader, const std::string& module) {
  if (reader == CodeReader::python) {
    return {"__file__", "argv[0]", "import " + module, "from " + module + " import"};
  }
  if (reader == CodeReader::node) {
    return {"__filename", "import.meta", "argv[1]", "cluster", "./" + module};
  }
  if (reader == CodeReader::bash) return {"$0", "${0", "BASH_SOURCE"};
  return {};
}

bool looks_for_own_file(const Job& job, std::span<const Upload> case_files) {
  const std::filesystem::path name = code_name_of(job.commands);
  const std::string ending = name.extension();
  std::vector<std::string_view> sources{job.source};
  for (const File& file : job.request.files) {
    if (file.path.ends_with(ending)) sources.emplace_back(file.content);
  }
  for (const Upload& file : case_files) {
    if (file.path.ends_with(ending)) sources.push_back(file.content);
  }
  for (const std::string& word : self_references(code_reader_of(job.commands), name.stem())) {
    const auto has_word = [&](std::string_view source) { return contains(source, word); };
    if (std::ranges::any_of(sources, has_word)) return true;
  }
  return false;
}

CodePlacement with_policy_commands(const Job& job) {
  return {.commands = job.commands,
          .compile_directory = job.request.directory,
          .run_directory = job.request.directory};
}

CodePlacement in_working_directory(const Job& job, FileHeader::Placement how) {
  CodePlacement placement = with_policy_commands(job);
  const std::string name = code_name_of(job.commands);
  if (code_reader_of(job.commands) == CodeReader::python) {
    // The waiting interpreter was started with its own path, and follows this link.
    placement.files.push_back({.path = job.commands.code_file,
                               .placement = FileHeader::atomic,
                               .mode = S_IFLNK,
                               .link_target = working_directory_of(job.request) + "/" + name});
  }
  placement.files.push_back({path_in_working_directory(job), job.source, how});
  return placement;
}

// Bash opens the file in the code's folder, so that $0 and its messages have the file's plain name.
// The first command then goes to the working directory. It shares the code's first line, so that
// the lines keep their numbers.
void start_bash_in(const std::string& folder, const Job& job, CodePlacement& placement) {
  placement.run_directory = folder;
  placement.run_env = {"_MAYFLY_DIRECTORY=" + working_directory_of(job.request)};
  placement.changed_source = std::make_shared<const std::string>(
      fmt::format(". {}/bash/enter.sh; {}", wire::volume_path, job.source));
}

// The compiler works in the code's folder, so that its messages have the file's plain name.
void compile_in(const std::string& folder, const Job& job, CodePlacement& placement) {
  Commands& commands = placement.commands;
  placement.compile_directory = folder;
  commands.compile.push_back("-iquote" + working_directory_of(job.request));
  const std::string output = compiler_output_of(commands);
  std::ranges::replace(commands.run, "./" + output, folder + "/" + output);
}

CodePlacement in_own_folder(const Job& job, const std::string& folder, FileHeader::Placement how) {
  CodePlacement placement = with_policy_commands(job);
  const std::string name = code_name_of(job.commands);
  std::string path = folder + "/" + name;
  switch (code_reader_of(job.commands)) {
    case CodeReader::python:
      path = job.commands.code_file;
      break;
    case CodeReader::node:
      // node/bootstrap.js runs this file under the name that the command has.
      placement.run_env = {"_MAYFLY_CODE_FILE=" + path};
      break;
    case CodeReader::bash:
      start_bash_in(folder, job, placement);
      break;
    case CodeReader::c_compiler:
      compile_in(folder, job, placement);
      break;
    case CodeReader::module_engine:
      std::ranges::replace(placement.commands.run, "./" + name, path);
      break;
    case CodeReader::other_interpreter:
    case CodeReader::unknown:
      std::ranges::replace(placement.commands.run, name, path);
      break;
  }
  const std::string_view source = placement.changed_source ? *placement.changed_source : job.source;
  placement.files.push_back({path, source, how});
  return placement;
}

bool has_own_commands(const Commands& commands) {
  const CodeReader reader = code_reader_of(commands);
  return reader == CodeReader::other_interpreter || reader == CodeReader::unknown;
}

Failure code_needs_path(const Commands& commands) {
  return fail("invalid_request",
              fmt::format("the path {} is taken by the code, which this language's commands need "
                          "in the working directory",
                          quote(commands.code_file)),
              "Give your file another name, or change the language's 'file' in the policy.");
}

}  // namespace

CodePlacement place_code(const Job& job, std::span<const Upload> case_files) {
  const bool is_wanted_in_workspace =
      has_own_commands(job.commands) || looks_for_own_file(job, case_files);
  if (is_wanted_in_workspace && !is_name_taken(job.request, code_name_of(job.commands))) {
    return in_working_directory(job, FileHeader::direct);
  }
  return in_own_folder(job, code_folder, FileHeader::direct);
}

std::string wanted_code_path(const Job& job) {
  return has_own_commands(job.commands) ? path_in_working_directory(job) : "";
}

Expected<CodePlacement> place_session_code(const Job& job, bool is_path_in_use) {
  const bool is_taken = is_path_in_use || is_name_taken(job.request, code_name_of(job.commands));
  if (has_own_commands(job.commands) && !is_taken) {
    return in_working_directory(job, FileHeader::temporary);
  }
  if (code_reader_of(job.commands) == CodeReader::unknown) return code_needs_path(job.commands);
  return in_own_folder(job, session_code_folder, FileHeader::temporary);
}

Expected<void> check_room_for_code(const Request& request, const Commands& commands) {
  if (code_reader_of(commands) != CodeReader::unknown) return {};
  if (!is_name_taken(request, commands.code_file)) return {};
  return code_needs_path(commands);
}

}  // namespace mayfly
