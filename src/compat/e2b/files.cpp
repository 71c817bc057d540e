// A sandbox's files: their bytes at /files, and everything else as Connect calls.

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "compat/e2b/file_json.hpp"
#include "compat/e2b/routes.hpp"
#include "compat/e2b/upload_request.hpp"
#include "compat/e2b/watchers.hpp"
#include "compat/reader.hpp"

namespace mayfly::compat::e2b {
namespace {

using service::FileTicket;

constexpr double max_list_depth = 1000;

Expected<Response> download(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  auto ticket = service.admit_file_call(*exchange.caller, sandbox.session);
  if (!ticket) return failure(ticket);
  auto bytes = ticket->read(absolute_path(field(exchange.query, "path")));
  if (!bytes) return failure(bytes);
  return http::download(std::move(*bytes));
}

Expected<Response> upload(Service& service, Exchange& exchange, const Sandbox& sandbox) {
  const auto metadata = read_metadata_headers(exchange);
  if (!metadata) return failure(metadata);
  // The ticket comes first, because decompressing the body is work too.
  auto ticket = service.admit_file_call(*exchange.caller, sandbox.session);
  if (!ticket) return failure(ticket);
  const auto files = take_uploaded_files(exchange);
  if (!files) return failure(files);

  Json entries = Json::array();
  for (const File& file : *files) {
    const auto written = ticket->write(file, *metadata);
    if (!written) return failure(written);
    entries.push_back(written_file_json(file.path, *metadata));
  }
  return json_reply(entries);
}

// The arguments of any of the Connect calls. The paths are absolute.
struct Arguments {
  std::string path;
  std::string source;
  std::string destination;
  int depth = 1;
};

// In this order, what a folder holds comes right after the folder.
bool precedes_depth_first(const FileDetails& left, const FileDetails& right) {
  const auto rank = [](unsigned char letter) { return letter == '/' ? 0 : letter; };
  return std::ranges::lexicographical_compare(left.info.path, right.info.path, {}, rank, rank);
}

Expected<Json> describe(FileTicket& ticket, const std::string& path) {
  const auto listing = ticket.describe(path, 0);
  if (!listing) return failure(listing);
  if (listing->empty()) return fail("file_not_found", "the file was not found", "");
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
  auto listing = ticket.describe(arguments.path, arguments.depth);
  if (!listing) return failure(listing);
  std::ranges::sort(*listing, precedes_depth_first);
  Json entries = Json::array();
  for (const FileDetails& file : *listing) entries.push_back(entry_json(file));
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
  if (method == methods.end()) return unsupported("the call " + quote(exchange.parameters.at(0)));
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
  std::vector<SandboxRoute> routes = watcher_routes();
  routes.push_back({"POST", "/filesystem.Filesystem/{}", call_filesystem});
  return routes;
}

}  // namespace mayfly::compat::e2b
