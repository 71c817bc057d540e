#include "cli/lint_inputs.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "backend/docker/engine.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "lint/model.hpp"

namespace mayfly::cli {
namespace {

namespace fs = std::filesystem;

bool is_yaml_or_json_file(const fs::directory_entry& entry) {
  const std::string extension = to_lower(entry.path().extension().string());
  if (extension != ".yaml" && extension != ".yml" && extension != ".json") return false;
  std::error_code ignored;
  return entry.is_regular_file(ignored);
}

// Returns the sorted paths of the YAML and JSON files below a folder.
Expected<std::vector<std::string>> find_files(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, error);
  const fs::recursive_directory_iterator end;
  while (!error && entry != end) {
    const std::string name = entry->path().filename();
    if (name == ".git" || name == "node_modules") entry.disable_recursion_pending();
    if (is_yaml_or_json_file(*entry)) files.push_back(entry->path().lexically_normal());
    entry.increment(error);
  }
  if (error) {
    return fail("unreadable_file",
                fmt::format("cannot read all of {}: {}", quote(folder), error.message()),
                "Check its permissions.");
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

Expected<std::vector<LintInput>> find_inputs(const std::vector<std::string>& paths) {
  std::vector<LintInput> inputs;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (path == "-") {
      auto text = read_to_end(STDIN_FILENO, "standard input", linter::max_file_size);
      if (!text) return failure(text);
      inputs.push_back({.name = "<stdin>", .text = std::move(*text)});
    } else if (fs::is_directory(path, ignored)) {
      auto files = find_files(path);
      if (!files) return failure(files);
      for (std::string& file : *files) {
        inputs.push_back({.name = std::move(file), .selection = linter::Selection::discovered});
      }
    } else {
      inputs.push_back({.name = path});
    }
  }
  return inputs;
}

Expected<std::vector<LintInput>> running_containers(const RunnerOptions& options) {
  docker::Engine engine(options.engine_address, options.engine_timeout);
  const auto listed = engine.json("list containers", {.path = "/containers/json"});
  if (!listed) return failure(listed);
  std::vector<LintInput> inputs;
  for (const Json& container : *listed) {
    const auto reply = engine.call(
        {.path = "/containers/" + docker::url_escape(text_of(member(container, "Id"))) + "/json"});
    if (!reply) return failure(reply);
    // The container was removed after it was listed.
    if (reply->status == 404) continue;
    if (!docker::succeeded(*reply)) return docker::refusal("inspect a container", *reply);
    const Json inspected = docker::parse_reply(reply->body);
    // Docker's names start with a slash. The reply is indented so that each finding has its line.
    const std::string name = "container" + text_of(member(inspected, "Name"));
    inputs.push_back({.name = name, .text = dump(inspected, /*indent=*/2)});
  }
  return inputs;
}

}  // namespace mayfly::cli
