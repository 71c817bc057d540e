#include "runner/session_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "audit/records.hpp"
#include "base/fail.hpp"
#include "base/finding_json.hpp"
#include "base/text.hpp"
#include "request/limits.hpp"
#include "sandbox/errors.hpp"
#include "scan/scan.hpp"
#include "wire/metadata.hpp"

namespace mayfly {
namespace {

Expected<void> check_path(const std::string& path) {
  if (is_sandbox_path(path) && is_utf8(path)) return {};
  return fail(
      "invalid_request", fmt::format("the path {} is malformed", quote(path)),
      "Use a UTF-8 path such as in/a.csv, of at most 1024 bytes, with no '.' or '..' part.");
}

Expected<void> check_upload(const File& file, const PolicySpec& policy) {
  if (auto checked = check_path(file.path); !checked) return checked;
  if (std::ssize(file.content) > policy.filesystem.workspace.count) {
    return fail(
        "request_too_large",
        "the file is larger than the workspace's " + format_size(policy.filesystem.workspace),
        "Send less, or raise filesystem.workspace in the policy.");
  }
  const std::vector<Finding> findings = scan::scan_file(file, policy);
  if (findings.empty()) return {};
  return fail("file_refused", "the scan refuses the file: " + describe(findings.front()),
              findings.front().fix);
}

Expected<void> check_metadata(const wire::Texts& metadata) {
  if (wire::is_valid_metadata(metadata)) return {};
  return fail(
      "invalid_request", "the file's metadata is too large, or has an empty key",
      fmt::format("Send keys of 1 to {} bytes, and at most {} bytes in all. Each key counts "
                  "{} bytes more than it has.",
                  wire::max_metadata_key, wire::max_metadata_size, wire::metadata_prefix.size()));
}

// Like a variable's value, a value of the metadata may be a secret.
Json upload_details(const File& file, const wire::Texts& metadata) {
  Json details = audit::digest(file.content);
  for (std::size_t at = 0; at < metadata.size(); at += 2)
    details["metadata"].push_back(metadata[at]);
  return details;
}

Expected<void> check_move(const std::string& from, const std::string& to,
                          const PolicySpec& policy) {
  if (auto checked = check_path(from); !checked) return checked;
  if (auto checked = check_path(to); !checked) return checked;
  // Renaming would bring in source code that the scan has not seen.
  if (policy.scan == ScanMode::reject && scan::is_code(to)) {
    return fail("file_refused",
                "the policy has 'scan: reject', so no file may be given a source's name",
                "Put the file under that name.");
  }
  return {};
}

}  // namespace

template <class T>
Expected<T> SessionFiles::in_turn(Effect effect, const std::stop_token& stop, const Call<T>& call) {
  const auto turn = sandbox_.take_turn(stop);
  if (!turn) return failure(turn);
  Expected<T> outcome = call((*turn)->live().sandbox(), (*turn)->stop());
  if (effect == Effect::changes) (*turn)->save_workspace();
  if (!(*turn)->live().is_sound()) {
    (*turn)->lose_sandbox("its sandbox died");
    // The next sandbox would lack the change.
    if (outcome && effect == Effect::changes) outcome = sandbox_lost();
  }
  if (!outcome && sandbox_.has_ended()) return Failure(sandbox_.ended_error());
  return outcome;
}

Expected<void> SessionFiles::record(const char* action, const std::string& path,
                                    const Json& details) {
  Json record{{"event", "file"}, {"session", session_id_}, {"action", action}, {"path", path}};
  record.update(details);
  return pipeline_.record(std::move(record));
}

Expected<void> SessionFiles::change(const char* action, const std::string& path,
                                    const Json& details, const std::stop_token& stop,
                                    const Call<void>& call) {
  return in_turn<void>(Effect::changes, stop,
                       [&](Sandbox& sandbox, const std::stop_token& turn_stop) {
                         auto logged = record(action, path, details);
                         return logged ? call(sandbox, turn_stop) : logged;
                       });
}

Expected<void> SessionFiles::put(const File& file, const std::stop_token& stop,
                                 const wire::Texts& metadata) {
  if (auto checked = check_upload(file, pipeline_.spec()); !checked) return checked;
  if (auto checked = check_metadata(metadata); !checked) return checked;
  const std::array uploads{Upload{.path = file.path,
                                  .content = file.content,
                                  .placement = wire::FileHeader::atomic,
                                  .metadata = metadata}};
  return change("put", file.path, upload_details(file, metadata), stop,
                [&](Sandbox& sandbox, const std::stop_token& turn_stop) {
                  return sandbox.put(uploads, turn_stop);
                });
}

Expected<std::string> SessionFiles::get(const std::string& path, const std::stop_token& stop) {
  if (const auto checked = check_path(path); !checked) return failure(checked);
  const auto read = [&](Sandbox& sandbox,
                        const std::stop_token& turn_stop) -> Expected<std::string> {
    auto content = sandbox.read_file(path, pipeline_.spec().limits.files, turn_stop);
    if (!content) return content;
    const auto logged = record("get", path, audit::digest(*content));
    if (!logged) return failure(logged);
    return content;
  };
  return in_turn<std::string>(Effect::reads, stop, read);
}

Expected<std::vector<FileInfo>> SessionFiles::list(const std::string& path, int depth,
                                                   const std::stop_token& stop) {
  if (!path.empty()) {
    if (const auto checked = check_path(path); !checked) return failure(checked);
  }
  return in_turn<std::vector<FileInfo>>(Effect::reads, stop,
                                        [&](Sandbox& sandbox, const std::stop_token& turn_stop) {
                                          return sandbox.list(path, std::max(depth, 0), turn_stop);
                                        });
}

Expected<std::vector<FileDetails>> SessionFiles::describe(const std::string& path, int depth,
                                                          const std::stop_token& stop) {
  if (const auto checked = check_path(path); !checked) return failure(checked);
  const auto ask = [&](Sandbox& sandbox, const std::stop_token& turn_stop) {
    return sandbox.describe(path, depth, turn_stop);
  };
  return in_turn<std::vector<FileDetails>>(Effect::reads, stop, ask);
}

Expected<std::string> SessionFiles::watch(const WatchRequest& request,
                                          const std::stop_token& stop) {
  if (const auto checked = check_path(request.path); !checked) return failure(checked);
  const auto turn = sandbox_.take_turn(stop);
  if (!turn) return failure(turn);
  if (const auto has_room = watchers_.check_room(); !has_room) return failure(has_room);
  const auto logged = record("watch", request.path, {{"recursive", request.is_recursive}});
  if (!logged) return failure(logged);
  return watchers_.start(**turn, request);
}

Expected<void> SessionFiles::remove(const std::string& path, const std::stop_token& stop) {
  if (auto checked = check_path(path); !checked) return checked;
  return change("remove", path, Json::object(), stop,
                [&](Sandbox& sandbox, const std::stop_token& turn_stop) {
                  return sandbox.remove(path, turn_stop);
                });
}

Expected<void> SessionFiles::move(const std::string& from, const std::string& to,
                                  const std::stop_token& stop) {
  if (auto checked = check_move(from, to, pipeline_.spec()); !checked) return checked;
  return change("move", from, {{"target", to}}, stop,
                [&](Sandbox& sandbox, const std::stop_token& turn_stop) {
                  return sandbox.move(from, to, turn_stop);
                });
}

Expected<void> SessionFiles::make_folder(const std::string& path, const std::stop_token& stop) {
  if (auto checked = check_path(path); !checked) return checked;
  return change("make_folder", path, Json::object(), stop,
                [&](Sandbox& sandbox, const std::stop_token& turn_stop) {
                  return sandbox.make_folder(path, turn_stop);
                });
}

}  // namespace mayfly
