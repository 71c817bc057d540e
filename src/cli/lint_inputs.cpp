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

namespace fs = std::filesystem;

Expected<std::vector<LintInput>> find_inputs(const std::vector<std::string>& paths) {
  std::vector<LintInput> inputs;
  for (const std::string& path : paths) {
    std::error_code error;
    if (path == "-") {
      auto text = read_to_end(STDIN_FILENO, "standard input", linter::max_file_size);
      if (!text) return failure(text);
      inputs.push_back({"<stdin>", true, std::move(*text)});
      continue;
    }
    if (std::error_code ignored; !fs::is_directory(path, ignored)) {
      inputs.push_back({path, true, {}});
      continue;
    }
    std::vector<std::string> found;
    for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      const std::string ending = to_lower(entry->path().extension().string());
      if (name == ".git" || name == "node_modules") entry.disable_recursion_pending();
      if (std::error_code ignored; (ending == ".yaml" || ending == ".yml" || ending == ".json") &&
                                   entry->is_regular_file(ignored)) {
        found.push_back(entry->path().lexically_normal());
      }
    }
    if (error)
      return fail("unreadable_file",
                  fmt::format("cannot read all of {}: {}", quote(path), error.message()),
                  "Check its permissions.");
    std::ranges::sort(found);
    for (std::string& file : found) inputs.push_back({std::move(file), false, {}});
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
    if (reply->status == 404) continue;
    if (!docker::succeeded(*reply)) return docker::refusal("inspect a container", *reply);
    const Json inspected = docker::parse_reply(reply->body);
    inputs.push_back({"container" + text_of(member(inspected, "Name")), true, dump(inspected, 2)});
  }
  return inputs;
}

}  // namespace mayfly::cli
