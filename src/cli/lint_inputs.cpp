#include "cli/lint_inputs.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "backend/docker/engine.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "lint/paths.hpp"
#include "lint/team/excludes.hpp"

namespace mayfly::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unchecked_folders = ".git node_modules";

bool may_be_checkable(const fs::path& file) {
  // This is enough for a #! line.
  constexpr Bytes start_size{256};
  const std::string& path = file.native();
  const std::string_view name = linter::file_name_of(path);
  if (name == linter::config_file_name) return false;
  if (name == ".env" || linter::has_yaml_or_json_name(path)) return true;
  // A virtual environment has thousands of other people's programs, docker-py among them.
  if (contains(path, "/site-packages/")) return false;
  const std::string start = file.has_extension() ? "" : read_start(path, start_size);
  return linter::script_kind(path, start).has_value();
}

class InputFinder {
 public:
  explicit InputFinder(const LintExclusions& exclusions) : exclusions_(exclusions) {}

  void add(linter::Input input) { found_.inputs.push_back(std::move(input)); }

  void add_named_file(const std::string& path) {
    if (linter::file_name_of(path) == linter::config_file_name) return;
    if (!leaves_out(path, /*named_folder=*/"")) add({.name = path});
  }

  // A folder below the named one that cannot be listed becomes an input, and so a finding.
  Expected<void> add_folder(const std::string& folder) {
    const std::size_t first = found_.inputs.size();
    if (const std::error_code error = walk(folder, folder)) {
      return fail("unreadable_file",
                  fmt::format("cannot read {}: {}", quote(folder), error.message()),
                  "Check its permissions.");
    }
    const auto added = found_.inputs.begin() + static_cast<std::ptrdiff_t>(first);
    std::ranges::sort(added, found_.inputs.end(), {}, &linter::Input::name);
    return {};
  }

  LintInputs take() {
    std::ranges::sort(found_.excluded);
    return std::move(found_);
  }

 private:
  std::error_code walk(const fs::path& folder, const std::string& named_folder) {
    std::error_code error;
    const fs::directory_iterator end;
    for (fs::directory_iterator entry(folder, error); !error && entry != end;
         entry.increment(error)) {
      visit(*entry, named_folder);
    }
    return error;
  }

  void visit(const fs::directory_entry& entry, const std::string& named_folder) {
    std::error_code ignored;
    const bool is_folder = entry.is_directory(ignored);
    if (is_folder && is_one_of(entry.path().filename().native(), unchecked_folders)) return;
    if (!is_folder && !(entry.is_regular_file(ignored) && may_be_checkable(entry.path()))) return;

    linter::Input input{.name = linter::normal_path(entry.path()),
                        .selection = linter::Selection::discovered,
                        .checked_folder = named_folder};
    if (leaves_out(input.name, named_folder)) return;
    if (is_folder && entry.is_symlink(ignored)) {
      // A folder inside the named one is reached by its real path.
      if (linter::is_inside(named_folder, input.name)) return;
      // What it leads to is no part of the project.
      input.unentered = {.message = "it links to a folder outside the checked one",
                         .fix = "Name that folder too, or leave it out with --exclude.",
                         .may_hold_settings = false};
    } else if (is_folder) {
      const std::error_code error = walk(entry.path(), named_folder);
      if (!error) return;
      input.unentered = {.message = "the folder cannot be listed: " + error.message(),
                         .fix = "Check its permissions, or leave it out with --exclude."};
    }
    add(std::move(input));
  }

  bool leaves_out(const std::string& path, const std::string& named_folder) {
    const bool by_config =
        exclusions_.config != nullptr && is_excluded_by(*exclusions_.config, path);
    if (!by_config && !matches_globs(path, named_folder)) return false;
    found_.excluded.push_back(path);
    return true;
  }

  [[nodiscard]] bool matches_globs(const std::string& path, const std::string& named_folder) const {
    const std::vector<std::string>& globs = exclusions_.globs;
    if (globs.empty()) return false;
    if (linter::is_excluded(linter::relative_to(named_folder, path), globs)) return true;
    // A bare name is not looked for in the folders above the named one.
    return std::ranges::any_of(globs, [&](const std::string& glob) {
      const bool is_path = glob.find('/') < glob.size() - 1 && !glob.starts_with("**/");
      return is_path && (linter::is_excluded(path, {glob}) ||
                         linter::is_excluded(linter::relative_to("", path), {glob}));
    });
  }

  const LintExclusions& exclusions_;
  LintInputs found_;
};

}  // namespace

Expected<LintInputs> find_inputs(const std::vector<std::string>& paths,
                                 const LintExclusions& exclusions) {
  InputFinder finder(exclusions);
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (path == "-") {
      auto text = read_to_end(STDIN_FILENO, "standard input", linter::max_file_size);
      if (!text) return failure(text);
      finder.add({.name = "<stdin>", .text = std::move(*text)});
    } else if (fs::is_directory(path, ignored)) {
      if (const auto added = finder.add_folder(path); !added) return failure(added);
    } else {
      finder.add_named_file(path);
    }
  }
  return finder.take();
}

Expected<std::vector<linter::Input>> running_containers(const RunnerOptions& options) {
  docker::Engine engine(options.engine_address, options.engine_timeout);
  const auto listed = engine.json("list containers", {.path = "/containers/json"});
  if (!listed) return failure(listed);
  std::vector<linter::Input> inputs;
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
