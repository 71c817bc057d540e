#include <sys/stat.h>

#include <utility>

#include "base/crypto.hpp"
#include "compat/docker/call.hpp"
#include "compat/docker/tar.hpp"
#include "compat/docker/views.hpp"
#include "container/paths.hpp"

namespace mayfly::compat::docker {
namespace {

using container::FileEntry;

constexpr const char* stat_header = "X-Docker-Container-Path-Stat";
// Go's os.FileMode has its own bits for a file's type.
constexpr std::uint32_t go_folder_bit = 1U << 31U;
constexpr std::uint32_t go_link_bit = 1U << 27U;

struct ArchivePath {
  std::string path;
  std::string name;  ///< The name of an archive's top entry.
};

Expected<ArchivePath> read_archive_path(const Call& call) {
  const std::string given = call.query("path");
  if (given.empty()) return fail("invalid_request", "the parameter path is empty", "Give a path.");
  const std::string path = container::clean_path(given);
  // "folder/." asks for what is in the folder, without the folder's own name.
  if (path == "/" || given.ends_with("/.")) return ArchivePath{path, "."};
  return ArchivePath{path, path.substr(path.rfind('/') + 1)};
}

std::string encode_stat(const std::string& name, const container::PathInfo& info) {
  std::uint32_t mode = info.mode & ACCESSPERMS;
  if (S_ISDIR(info.mode)) mode |= go_folder_bit;
  if (S_ISLNK(info.mode)) mode |= go_link_bit;
  // Some clients take a size of 0 to mean that a folder is missing.
  const std::int64_t size = S_ISDIR(info.mode) ? 4096 : info.size;
  const std::string json = dump({{"name", name},
                                 {"size", size},
                                 {"mode", mode},
                                 {"mtime", format_time(info.modified)},
                                 {"linkTarget", info.link_target}});
  return to_base64(json);
}

Expected<http::Response> stat_archive(Call& call, const container::ContainerPtr& container) {
  const auto wanted = read_archive_path(call);
  if (!wanted) return failure(wanted);
  const auto info = container->stat(wanted->path, call.caller());
  if (!info) return failure(info);
  return http::Response{.content_type = "application/x-tar",
                        .headers = {{stat_header, encode_stat(wanted->name, *info)}}};
}

Expected<http::Response> get_archive(Call& call, const container::ContainerPtr& container) {
  const auto wanted = read_archive_path(call);
  if (!wanted) return failure(wanted);
  auto entries = container->read(wanted->path, call.caller());
  if (!entries) return failure(entries);

  const FileEntry& top = entries->front();
  const std::chrono::sys_seconds modified{std::chrono::seconds(top.modified_seconds)};
  const std::string stat =
      encode_stat(wanted->name, {{top.path, std::ssize(top.content), top.mode, modified}});
  // A link may have led to another path than the wanted one.
  const std::size_t prefix_size = top.path == "/" ? 0 : top.path.size();
  for (FileEntry& entry : *entries) {
    entry.path.replace(0, prefix_size, wanted->name);
    if (entry.modified_seconds == 0) entry.modified_seconds = unix_seconds();
  }
  const User& user = spec_of(container->policy()).user;
  return http::Response{.content_type = "application/x-tar",
                        .body = write_tar(*entries, user.uid, user.gid),
                        .headers = {{stat_header, stat}}};
}

Expected<http::Response> put_archive(Call& call, const container::ContainerPtr& container) {
  const auto wanted = read_archive_path(call);
  if (!wanted) return failure(wanted);
  // A compressed archive can hold this much, however small it is.
  const Bytes limit{container->policy().workspace_bytes()};
  const auto reserved = call.engine.service().reserve_reply(call.caller(), limit.count);
  if (!reserved) return failure(reserved);
  auto entries = read_tar(call.exchange.body, limit);
  if (!entries) return failure(entries);

  const auto written =
      call.engine.write_files(*container, wanted->path, std::move(*entries), call.caller());
  if (!written) return failure(written);
  return http::Response{.content_type = "text/plain"};
}

}  // namespace

Routes archive_routes() {
  return {{"HEAD", "/containers/{}/archive", with_container(stat_archive)},
          {"GET", "/containers/{}/archive", with_container(get_archive)},
          {"PUT", "/containers/{}/archive", with_container(put_archive)}};
}

}  // namespace mayfly::compat::docker
