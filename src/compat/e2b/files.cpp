// A sandbox's files: their bytes at /files, and everything else as Connect calls.

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "compat/e2b/routes.hpp"
#include "compat/reader.hpp"
#include "http/multipart.hpp"

namespace mayfly::compat::e2b {
namespace {

using service::FileTicket;

constexpr double max_list_depth = 1000;

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

Expected<Response> download(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  auto ticket = service.admit_file_call(*exchange.caller, sandbox.session);
  if (!ticket) return failure(ticket);
  auto bytes = ticket->read(absolute_path(field(exchange.query, "path")));
  if (!bytes) return failure(bytes);
  return http::download(std::move(*bytes));
}

Expected<Response> upload(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  auto files = http::take_form_files(exchange);
  if (!files) return failure(files);
  // A signed URL allows one path, so no part may name another.
  if (files->size() > 1 && !field(exchange.query, "path").empty())
    return fail("invalid_request", "the URL names one path, but the form has several files",
                "Send one file, or leave the path out.");
  // The query can name a single file. Several files are named by their parts.
  if (files->size() == 1 && !field(exchange.query, "path").empty())
    files->front().filename = field(exchange.query, "path");

  auto ticket = service.admit_file_call(*exchange.caller, sandbox.session);
  if (!ticket) return failure(ticket);
  Json entries = Json::array();
  for (http::FormFile& file : *files) {
    const std::string path = absolute_path(file.filename);
    const auto written = ticket->write({.path = path, .content = std::move(file.content)});
    if (!written) return failure(written);
    entries.push_back({{"name", base_name(path)}, {"path", path}, {"type", "file"}});
  }
  return json_reply(entries);
}

// Formats a mode as Go does, such as "drwxr-xr-x".
std::string format_mode(std::uint32_t mode) {
  std::string text = "-rwxrwxrwx";
  if (S_ISDIR(mode)) text[0] = 'd';
  if (S_ISLNK(mode)) text[0] = 'L';
  std::uint32_t permission = S_IRUSR;
  for (std::size_t at = 1; at < text.size(); ++at) {
    if ((mode & permission) == 0) text[at] = '-';
    permission >>= 1U;
  }
  return text;
}

Json entry_json(const FileInfo& file) {
  return {{"name", base_name(file.path)},
          {"path", file.path},
          {"type", S_ISDIR(file.mode) ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE"},
          {"size", std::to_string(file.size)},
          {"mode", file.mode & 0777U},
          {"permissions", format_mode(file.mode)},
          {"owner", "user"},
          {"group", "user"},
          {"modifiedTime", timestamp(file.modified)}};
}

// The arguments of any of the Connect calls. The paths are absolute.
struct Arguments {
  std::string path;
  std::string source;
  std::string destination;
  int depth = 1;
};

// A listing has the path itself if that is a file, or if the depth is 0.
bool is_only_itself(const std::vector<FileInfo>& listing, const std::string& path) {
  return listing.size() == 1 && listing.front().path == path;
}

Failure not_a_directory() { return fail("invalid_request", "the path is not a directory", ""); }

Expected<Json> describe(FileTicket& ticket, const std::string& path) {
  const auto listing = ticket.list(path, 0);
  if (!listing) return failure(listing);
  if (!is_only_itself(*listing, path)) return not_a_directory();
  return Json{{"entry", entry_json(listing->front())}};
}

Expected<Json> stat_file(FileTicket& ticket, const Arguments& arguments) {
  return describe(ticket, arguments.path);
}

Expected<Json> make_folder(FileTicket& ticket, const Arguments& arguments) {
  const auto made = ticket.make_folder(arguments.path);
  if (!made) return failure(made);
  return describe(ticket, arguments.path);
}

Expected<Json> move_file(FileTicket& ticket, const Arguments& arguments) {
  const auto moved = ticket.move(arguments.source, arguments.destination);
  if (!moved) return failure(moved);
  return describe(ticket, arguments.destination);
}

Expected<Json> remove_file(FileTicket& ticket, const Arguments& arguments) {
  const auto removed = ticket.remove(arguments.path);
  if (!removed && removed.error().code != "file_not_found") return failure(removed);
  return Json::object();
}

Expected<Json> list_folder(FileTicket& ticket, const Arguments& arguments) {
  const auto listing = ticket.list(arguments.path, arguments.depth);
  if (!listing) return failure(listing);
  if (is_only_itself(*listing, arguments.path)) return not_a_directory();
  Json entries = Json::array();
  for (const FileInfo& file : *listing) entries.push_back(entry_json(file));
  return Json{{"entries", std::move(entries)}};
}

Expected<Arguments> take_arguments(Exchange& exchange) {
  const auto body = take_object(exchange);
  if (!body) return failure(body);
  Reader reader(*body);
  Arguments arguments{.path = absolute_path(reader.text("path")),
                      .source = absolute_path(reader.text("source")),
                      .destination = absolute_path(reader.text("destination"))};
  const double depth = reader.number("depth").value_or(1);
  arguments.depth = static_cast<int>(std::clamp(depth, 1.0, max_list_depth));
  if (const auto read = reader.outcome(); !read) return failure(read);
  return arguments;
}

Expected<Response> call_filesystem(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  using Method = Expected<Json> (*)(FileTicket&, const Arguments&);
  static const std::map<std::string, Method> methods{{"Stat", stat_file},
                                                     {"MakeDir", make_folder},
                                                     {"Move", move_file},
                                                     {"Remove", remove_file},
                                                     {"ListDir", list_folder}};
  const auto method = methods.find(exchange.parameters.at(0));
  if (method == methods.end()) return unsupported("watching files");
  const auto arguments = take_arguments(exchange);
  if (!arguments) return failure(arguments);
  auto ticket = service.admit_file_call(*exchange.caller, sandbox.session);
  if (!ticket) return failure(ticket);
  const auto reply = method->second(*ticket, *arguments);
  if (!reply) return failure(reply);
  return json_reply(*reply);
}

}  // namespace

std::vector<SandboxRoute> file_routes() {
  return {{"GET", "/files", download}, {"POST", "/files", upload}};
}

std::vector<SandboxRoute> filesystem_routes() {
  return {{"POST", "/filesystem.Filesystem/{}", call_filesystem}};
}

}  // namespace mayfly::compat::e2b
