// A sandbox's files: their bytes at /files, and the rest as Connect calls.

#include <sys/stat.h>

#include "server/adapters/e2b/multipart.hpp"
#include "server/adapters/e2b/sandboxes.hpp"
#include "server/adapters/reader.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server::e2b {
namespace {

using Shared = std::shared_ptr<Sandbox>;

std::string name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

Expected<Response> read_file(Exchange& exchange, const Shared& sandbox) {
  OpenSession& open = *sandbox->open;
  if (const auto room =
          exchange.share.reserve_result(open.policy.max_result_bytes(), exchange.hung_up);
      !room)
    return failure(room);
  return open.session.get_file(resolved(field(exchange.query, "path")), exchange.hung_up)
      .map(download);
}

Expected<Response> write_files(Exchange& exchange, const Shared& sandbox) {
  const auto parts = file_parts(exchange.header("content-type"), exchange.body);
  if (!parts) return failure(parts);
  Json written = Json::array();
  for (const Part& part : *parts) {
    const std::string path =
        resolved(exchange.query.contains("path") && parts->size() == 1 ? exchange.query["path"]
                                                                       : part.filename);
    if (const auto put =
            sandbox->open->session.put_file({path, std::string(part.content)}, exchange.hung_up);
        !put)
      return failure(put);
    written.push_back({{"name", name_of(path)}, {"path", path}, {"type", "file"}});
  }
  return json_reply(written);
}

Json entry_of(const FileInfo& file) {
  std::string permissions = S_ISDIR(file.mode) ? "d" : S_ISLNK(file.mode) ? "L" : "-";
  for (unsigned bit = 9; bit-- > 0;)
    permissions += (file.mode >> bit & 1U) != 0 ? "xwr"[bit % 3] : '-';
  return {{"name", name_of(file.path)},
          {"path", file.path},
          {"type", S_ISDIR(file.mode) ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE"},
          {"size", std::to_string(file.size)},
          {"mode", file.mode & 0777U},
          {"permissions", permissions},
          {"owner", "user"},
          {"group", "user"},
          {"modifiedTime", timestamp(file.modified)}};
}

Expected<Response> call(Exchange& exchange, const Shared& sandbox) {
  const std::string& method = exchange.parameters.at(0);
  if (method != "Stat" && method != "MakeDir" && method != "Move" && method != "Remove" &&
      method != "ListDir")
    return unsupported("watching files");
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  const std::string path = resolved(reader.text(method == "Move" ? "destination" : "path"));
  const std::string source = resolved(reader.text("source"));
  const int depth =
      method == "ListDir"
          ? static_cast<int>(std::clamp(reader.number("depth").value_or(1), 1.0, 1000.0))
          : 0;
  Session& session = sandbox->open->session;
  const std::stop_token& stop = exchange.hung_up;
  Expected<void> done = reader.outcome();
  if (done && method == "MakeDir") done = session.make_folder(path, stop);
  if (done && method == "Move") done = session.move_file(source, path, stop);
  if (done && method == "Remove") {
    done = session.remove_file(path, stop);
    if (done || done.error().code == "file_not_found") return json_reply(Json::object());
  }
  const auto files = done.and_then([&] { return session.list_files(path, depth, stop); });
  if (!files) return failure(files);
  const bool itself = files->size() == 1 && files->front().path == path;
  if (itself == (depth > 0)) return fail("invalid_request", "the path is not a directory", "");
  if (itself) return json_reply({{"entry", entry_of(files->front())}});
  Json entries = Json::array();
  for (const FileInfo& file : *files) entries.push_back(entry_of(file));
  return json_reply({{"entries", std::move(entries)}});
}

}  // namespace

std::vector<SandboxRoute> file_routes() {
  return {{"GET", "/files", read_file}, {"POST", "/files", write_files}};
}

std::vector<SandboxRoute> filesystem_routes() {
  return {{"POST", "/filesystem.Filesystem/{}", call}};
}

}  // namespace mayfly::server::e2b
