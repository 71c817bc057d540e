#include "compat/mcp/tool.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "base/crypto.hpp"
#include "compat/mcp/tool_descriptions.hpp"
#include "compat/mcp/tool_results.hpp"
#include "compat/reader.hpp"
#include "compat/translation.hpp"

namespace mayfly::compat::mcp {
namespace {

constexpr std::size_t max_session_name = 256;
// A call gives this name to have the server pick one.
constexpr std::string_view new_session = "new";
// JavaScript and Bash keep their variables only in a run that names a context.
constexpr const char* session_context = "main";

// `name` is what an error calls the entry.
Expected<File> read_given_file(const Json& entry, const std::string& name) {
  if (!entry.is_object()) {
    return fail("invalid_request", name + " is not an object",
                "Give an object with path, and content or content_base64.");
  }
  Reader reader(entry);
  File file{.path = reader.required_text("path"), .content = reader.text("content")};
  if (reader.has("content") == reader.has("content_base64"))
    reader.reject("content", "or content_base64 must be given, and not both");
  if (reader.has("content_base64"))
    file.content = reader.decode_base64("content_base64", reader.text("content_base64"));
  if (const auto read = reader.outcome(); !read)
    return fail("invalid_request", name + "." + read.error().message, "");
  if (const auto checked = check_workspace_path(file.path); !checked) return failure(checked);
  return file;
}

Expected<std::vector<File>> read_given_files(const Json& entries) {
  if (!entries.is_null() && (!entries.is_array() || entries.size() > max_given_files)) {
    return fail("invalid_request",
                fmt::format("files must be an array of at most {} files", max_given_files),
                "Put more files into a session with further calls.");
  }
  std::vector<File> files;
  for (const Json& entry : entries) {
    auto file = read_given_file(entry, fmt::format("files[{}]", files.size()));
    if (!file) return failure(file);
    files.push_back(std::move(*file));
  }
  return files;
}

Expected<void> upload(Service& service, const Client& client, const SessionHandle& session,
                      const std::vector<File>& files) {
  if (files.empty()) return {};
  auto ticket = service.admit_file_call(client.caller, session);
  if (!ticket) return failure(ticket);
  for (const File& file : files) {
    if (auto written = ticket->write(file); !written) return written;
  }
  return {};
}

Result result_of_upload() {
  Result result;
  result.status = Status::ok;
  result.exit_code = 0;
  result.session_alive = true;
  return result;
}

}  // namespace

struct Tools::RunArguments {
  Request request;
  std::string session;  // Empty for a run on its own.
  bool end_session = false;
};

Expected<Json> Tools::describe(const service::Key& key) {
  const auto policy = service_.default_policy(key);
  if (!policy) return failure(policy);
  return Json::array(
      {describe_run_code(*policy, service_.session_defaults()), describe_read_file()});
}

Json Tools::run_code(const Client& client, const Json& arguments) {
  return result_or_refusal(client, run(client, arguments));
}

Json Tools::read_file(const Client& client, const Json& arguments) {
  return result_or_refusal(client, read(client, arguments));
}

Json Tools::result_or_refusal(const Client& client, Expected<Json> result) {
  if (result) return std::move(*result);
  service_.record_failure(client.caller, result.error());
  return tool_error(result.error());
}

Expected<Json> Tools::run(const Client& client, const Json& json) {
  const auto policy = service_.default_policy(client.caller.key);
  if (!policy) return failure(policy);
  Reader reader(json);
  RunArguments arguments{.request = {.code = reader.required_text("code"),
                                     .language = reader.text("language"),
                                     .policy = policy->name()},
                         .session = reader.text("session"),
                         .end_session = reader.flag("end_session").value_or(false)};
  if (arguments.session.size() > max_session_name)
    reader.reject("session", "must have at most 256 bytes");
  if (const auto read = reader.outcome(); !read) return failure(read);
  auto files = read_given_files(member(json, "files"));
  if (!files) return failure(files);
  arguments.request.files = std::move(*files);

  if (!arguments.session.empty()) return run_in_session(client, *policy, std::move(arguments));
  const auto result = service_.run(client.caller, std::move(arguments.request));
  if (!result) return failure(result);
  return run_result(*result);
}

Expected<Json> Tools::run_in_session(const Client& client, const Policy& policy,
                                     RunArguments arguments) {
  const bool server_picks_name = arguments.session == new_session;
  const std::string name = server_picks_name ? random_hex(12) : arguments.session;
  const auto named = sessions_.find_or_open(client, policy, name, arguments.request.language);
  if (!named) return failure(named);

  auto result = upload_and_run(client, named->session, std::move(arguments.request));
  if (!result) {
    // Only a result carries the name, so nobody could use or close this session.
    if (server_picks_name) named->session->close();
    return failure(result);
  }
  if (arguments.end_session) {
    named->session->close();
    result->session_alive = false;
  }
  return run_result(*result,
                    {.name = name, .is_unexpectedly_new = named->is_new && !server_picks_name});
}

// The files go in before the run and not with it, so that they outlive a restart in this very run.
Expected<Result> Tools::upload_and_run(const Client& client, const SessionHandle& session,
                                       Request request) {
  // Empty code is not run, because a compiler would refuse it.
  const bool only_uploads = request.code.empty() && !request.files.empty();
  const auto uploaded = upload(service_, client, session, std::exchange(request.files, {}));
  if (!uploaded) return failure(uploaded);
  if (only_uploads) return result_of_upload();
  request.context = session_context;
  auto ticket =
      service_.admit_run(client.caller, std::move(request), session, service::WhenBusy::wait);
  if (!ticket) return failure(ticket);
  return std::move(*ticket).run();
}

Expected<Json> Tools::read(const Client& client, const Json& json) {
  Reader reader(json);
  const SessionFile file{.session = reader.required_text("session"),
                         .path = reader.required_text("path")};
  const double offset = reader.number("offset").value_or(0);
  if (offset < 0 || offset != std::floor(offset))
    reader.reject("offset", "must be a whole number of bytes, 0 or more");
  if (const auto read = reader.outcome(); !read) return failure(read);

  const auto bytes = sessions_.read_file(client, file.session, file.path);
  if (!bytes) return failure(bytes);
  if (offset > static_cast<double>(bytes->size())) {
    return fail("invalid_request", "offset is past the end of the file",
                fmt::format("Give an offset of at most {}.", bytes->size()));
  }
  return file_part_result(file, *bytes, static_cast<std::size_t>(offset));
}

}  // namespace mayfly::compat::mcp
