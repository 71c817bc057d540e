#include "container/files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "audit/records.hpp"
#include "base/fail.hpp"
#include "base/finding_json.hpp"
#include "base/text.hpp"
#include "container/paths.hpp"
#include "plan/scratch_folders.hpp"
#include "policy/scratch_paths.hpp"
#include "request/names.hpp"
#include "runner/runner_parts.hpp"
#include "scan/scan.hpp"

namespace mayfly::container {
namespace {

// A file's header in a tar, with room for a long name.
constexpr std::int64_t reply_bytes_per_entry = 3 * kib;

Failure no_such_file(const std::string& path) {
  return fail("file_not_found",
              fmt::format("Could not find the file {} in container", printable(path)), "");
}

Expected<void> check_path(const std::string& path) {
  if (path == "/" || (is_sandbox_path(path) && is_utf8(path))) return {};
  return fail("invalid_request", fmt::format("the path {} is malformed", quote(path)),
              "Use a UTF-8 path of at most 1024 bytes.");
}

template <class T>
Expected<T> with_dockers_words(Expected<T> outcome, const std::string& path) {
  if (!outcome && outcome.error().code == "file_not_found") return no_such_file(path);
  return outcome;
}

void warn_about_files(const std::vector<std::string>& warnings, OutputLog& output) {
  constexpr std::size_t max_warnings = 10;
  for (std::size_t index = 0; index < std::min(warnings.size(), max_warnings); ++index) {
    output.append(Stream::err, fmt::format("mayfly: {}\n", printable(warnings[index])));
  }
  if (warnings.size() <= max_warnings) return;
  output.append(Stream::err, fmt::format("mayfly: {} more warnings about files\n",
                                         warnings.size() - max_warnings));
}

}  // namespace

Files::Files(const Context& context, const Blueprint& blueprint, BoundPaths binds)
    : context_(context),
      blueprint_(blueprint),
      kept_(blueprint.shape.scratch),
      binds_(std::move(binds)) {
  // A bind inside another is copied after it.
  std::ranges::sort(binds_, {}, [](const auto& bound) { return bound->bind().target; });
  // As with Docker's mounts, another bind, a tmpfs or a volume hides a part of a bind.
  for (const auto& bound : binds_) {
    for (const auto& other : binds_) bound->leave_out(other->bind().target);
    for (const WantedFolder& folder : blueprint.config.folders) bound->leave_out(folder.path);
    for (const std::string& volume : blueprint.image.volumes) bound->leave_out(clean_path(volume));
  }
  for (const std::string& path : blueprint.plain_folders) {
    kept_.add({.path = path, .mode = S_IFDIR | 0755, .modified_seconds = unix_seconds()});
  }
}

Expected<service::Claim> Files::admit(service::Caller& caller, std::int64_t reply_bytes) {
  return context_.service.admit(caller, service::Allowance::file_calls,
                                {.reply_bytes = reply_bytes});
}

// No code runs in this sandbox. It only shows the image's files.
Expected<std::shared_ptr<LiveSandbox>> Files::look_into_image(service::Caller& caller) {
  auto live = LiveSandbox::take(context_, without_python(blueprint_.shape), caller,
                                service::Allowance::file_calls);
  if (live) (*live)->expect_clean_exit();
  return live;
}

Expected<void> Files::record(const char* action, const std::string& path,
                             const std::vector<FileEntry>& entries) {
  Json files = Json::array();
  for (const FileEntry& entry : entries) {
    if (!S_ISREG(entry.mode)) continue;
    files.push_back(audit::digest(entry.content));
    files.back()["path"] = entry.path;
  }
  return context_.parts().pipeline.record({{"event", "file"},
                                           {"container", blueprint_.id},
                                           {"action", action},
                                           {"path", path},
                                           {"files", std::move(files)}});
}

// A sandbox follows the links among a path's folders itself. Kept files need that done for them.
std::string Files::locate(const Sandbox* sandbox, const std::string& path) const {
  if (sandbox != nullptr) return path;
  return path_below(kept_.follow_links(parent_of(path)), path.substr(path.rfind('/')));
}

Expected<PathInfo> Files::stat(Sandbox* sandbox, const std::string& given_path,
                               service::Caller& caller) {
  const std::string path = locate(sandbox, given_path);
  if (const auto checked = check_path(path); !checked) return failure(checked);
  if (sandbox != nullptr) {
    const auto slot = admit(caller, 0);
    if (!slot) return failure(slot);
    return with_dockers_words(stat_path(*sandbox, path, caller.stop), path);
  }
  if (auto info = kept_.stat(path)) return std::move(*info);
  if (kept_.covers(path)) return no_such_file(path);
  const auto image = look_into_image(caller);
  if (!image) return failure(image);
  return with_dockers_words(stat_path((*image)->sandbox(), path, caller.stop), path);
}

Expected<std::vector<FileEntry>> Files::read(Sandbox* sandbox, const std::string& given_path,
                                             service::Caller& caller) {
  const std::string path = locate(sandbox, given_path);
  if (const auto checked = check_path(path); !checked) return failure(checked);
  const Bytes limit = context_.spec().limits.files;
  auto slot = admit(caller, limit.count + reply_bytes_per_entry * std::int64_t{wire::max_files});
  if (!slot) return failure(slot);

  Expected<Tree> tree;
  if (sandbox != nullptr) {
    tree = read_tree(*sandbox, path, limit, caller.stop);
  } else if (kept_.covers(path)) {
    tree = kept_.read(path, limit);
  } else {
    // A call must not wait for a second place while it holds one.
    slot->release();
    const auto image = look_into_image(caller);
    if (!image) return failure(image);
    Sandbox& borrowed = (*image)->sandbox();
    if (const auto put = kept_.restore(borrowed, caller.stop); !put) return failure(put);
    tree = read_tree(borrowed, path, limit, caller.stop);
  }
  if (!tree) return failure(with_dockers_words(std::move(tree), path));
  if (!tree->is_whole) return too_much_to_copy(path, limit);
  if (tree->entries.empty()) return no_such_file(path);
  if (const auto logged = record("get", path, tree->entries); !logged) return failure(logged);
  return std::move(tree->entries);
}

Expected<void> Files::check_upload(const std::vector<FileEntry>& entries) const {
  const PolicySpec& policy = context_.spec();
  const std::vector<ScratchFolder>& scratch = blueprint_.shape.scratch;
  for (const FileEntry& entry : entries) {
    if (auto checked = check_path(entry.path); !checked) return checked;
    const bool is_fixed_folder = leads_to_scratch(entry.path, scratch);
    if (is_fixed_folder && S_ISDIR(entry.mode)) continue;
    if (is_fixed_folder || (policy.filesystem.read_only && !is_in_scratch(entry.path, scratch))) {
      return fail("forbidden", fmt::format("{} is on the read-only root", quote(entry.path)),
                  "Copy to /workspace or /tmp, or add the folder to filesystem.scratch in the "
                  "policy.");
    }
    if (policy.scan != ScanMode::reject) continue;
    if (S_ISLNK(entry.mode) && scan::is_code(entry.path)) {
      return fail(
          "forbidden",
          fmt::format("the scan refuses {}, a link with a source's name", quote(entry.path)),
          "Copy the file itself under that name.");
    }
    const std::vector<Finding> findings = scan::scan_file({entry.path, entry.content}, policy);
    if (findings.empty()) continue;
    return fail("forbidden", "the scan refuses the file: " + describe(findings.front()),
                findings.front().fix);
  }
  return {};
}

Expected<void> Files::write(Sandbox* sandbox, const std::string& given_folder,
                            std::vector<FileEntry>& entries, service::Caller& caller) {
  const std::string folder = sandbox != nullptr ? given_folder : kept_.follow_links(given_folder);
  if (folder != given_folder) {
    for (FileEntry& entry : entries) {
      entry.path = path_below(folder, entry.path.substr(given_folder.size()));
    }
  }
  const auto info = stat(sandbox, folder, caller);
  if (!info) return failure(info);
  if (!S_ISDIR(info->mode)) {
    return fail("invalid_request", "extraction point is not a directory: " + quote(folder), "");
  }
  if (auto checked = check_upload(entries); !checked) return checked;
  const auto slot = admit(caller, 0);
  if (!slot) return failure(slot);
  if (auto logged = record("put", folder, entries); !logged) return logged;
  if (sandbox != nullptr) return write_entries(*sandbox, entries, caller.stop);
  for (const FileEntry& entry : entries) kept_.add(entry);
  return {};
}

Expected<void> Files::move_into(Sandbox& sandbox, OutputLog& output, const std::stop_token& stop) {
  for (const std::string& folder : kept_.partial_folders()) {
    output.append(Stream::err, fmt::format("mayfly: not all of {} was kept from the last start\n",
                                           quote(folder)));
  }
  if (auto restored = kept_.restore(sandbox, stop); !restored) return restored;
  {
    const std::lock_guard lock(binds_mutex_);
    for (const auto& bound : binds_) bound->forget_what_was_read();
  }
  return update_binds(sandbox, output, stop);
}

void Files::save(Sandbox& sandbox, const std::stop_token& stop) {
  kept_.save(sandbox, context_.spec().limits.files, stop);
  for (const std::string& path : blueprint_.plain_folders) {
    if (!kept_.stat(path)) kept_.add({.path = path, .mode = S_IFDIR | 0755});
  }
}

Expected<void> Files::copy_in(const std::string& target, BoundPath::Changes changes,
                              Sandbox& sandbox, const std::stop_token& stop) {
  for (const std::string& path : changes.removed) {
    auto removed = sandbox.remove(path_below(target, path), stop);
    if (!removed && removed.error().code != "file_not_found") return removed;
  }
  if (changes.entries.empty()) return {};
  for (FileEntry& entry : changes.entries) entry.path = path_below(target, entry.path);
  if (auto checked = check_upload(changes.entries); !checked) return checked;
  if (auto logged = record("put", target, changes.entries); !logged) return logged;
  return write_entries(sandbox, changes.entries, stop);
}

Expected<void> Files::update_binds(Sandbox& sandbox, OutputLog& output,
                                   const std::stop_token& stop) {
  const std::lock_guard lock(binds_mutex_);
  for (const auto& bound : binds_) {
    const auto deliver = [&](BoundPath::Changes changes) {
      warn_about_files(changes.warnings, output);
      return copy_in(bound->bind().target, std::move(changes), sandbox, stop);
    };
    auto sent = bound->send_changes(context_.spec().filesystem.workspace, deliver);
    if (!sent) return sent;
  }
  return {};
}

std::vector<std::string> Files::copy_out(BoundPath& bound, Sandbox& sandbox) {
  const std::string& target = bound.bind().target;
  const Bytes limit = context_.spec().limits.files;
  // Only its content tells whether a file has changed, so the unchanged ones are read too.
  auto tree = read_tree(sandbox, target, Bytes{limit.count + bound.synced_size().count}, {});
  if (!tree) return {fmt::format("{} is not copied back: {}", quote(target), tree.error().message)};

  for (FileEntry& entry : tree->entries) entry.path.erase(0, target.size() + 1);
  std::vector<std::string> warnings = bound.write_back(tree->entries, limit);
  if (!tree->is_whole) warnings.push_back(error_text(too_much_to_copy(target, limit).value()));
  return warnings;
}

void Files::write_binds_back(Sandbox& sandbox, OutputLog& output) {
  const std::lock_guard lock(binds_mutex_);
  for (const auto& bound : binds_) {
    if (bound->bind().writable) warn_about_files(copy_out(*bound, sandbox), output);
  }
}

}  // namespace mayfly::container
