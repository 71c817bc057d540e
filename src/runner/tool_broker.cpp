#include "runner/tool_broker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "audit/records.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"

namespace mayfly {
namespace {

constexpr std::int64_t max_tool_calls = 1000;
// This bounds what the host queues for a sandbox that does not read its answers.
constexpr std::size_t max_tool_bytes = 64 * mib;
constexpr std::size_t max_tool_error = 4 * kib;
constexpr Bytes max_tool_message{wire::max_tool_message};

// The guest sees only the message.
Failure tool_error(const std::string& message) { return fail("tool_failed", message, ""); }

Expected<std::string> call_function(const Tool& tool, const ToolCall& call) {
  try {
    return tool.function(call);
  } catch (const std::exception& exception) {
    return tool_error(exception.what());
  } catch (...) {
    return tool_error("it threw an exception of an unknown type");
  }
}

// Gives the result as plain JSON, or the error as the guest is to see it.
Expected<std::string> checked_result(const std::string& name, const Expected<std::string>& result) {
  if (!result) {
    return tool_error(fmt::format("the tool {} failed: {}", quote(name),
                                  result.error().message.substr(0, max_tool_error)));
  }
  if (result->size() <= wire::max_tool_message) {
    const auto value = parse_exact_json(*result, wire::max_tool_message);
    if (!value) {
      return tool_error(fmt::format("the result of the tool {} is not valid JSON: {}", quote(name),
                                    value.error().message));
    }
    std::string json = dump_exact(*value);
    if (json.size() <= wire::max_tool_message) return json;
  }
  return tool_error(fmt::format("the result of the tool {} is larger than {}; ask it for less",
                                quote(name), format_size(max_tool_message)));
}

std::string descriptions_of(const std::vector<Tool>& tools) {
  Json descriptions = Json::object();
  for (const Tool& tool : tools) descriptions[tool.name] = tool.description;
  return dump(descriptions);
}

}  // namespace

Millis ToolBroker::time_to_handle_error(Millis timeout) {
  return std::min<Millis>(timeout / 4, 500ms);
}

void ToolBroker::open(Process& process) {
  const std::lock_guard lock(mutex_);
  process_ = &process;
}

void ToolBroker::take(std::string_view bytes) {
  if (is_malformed_) return;
  unread_ += bytes;
  std::string_view rest = unread_;
  while (rest.size() >= 2 * sizeof(wire::Number)) {
    std::string_view after_header = rest;
    wire::Number connection = 0;
    wire::Number size = 0;
    is_malformed_ = !wire::take(after_header, connection) || !wire::take(after_header, size) ||
                    size > max_tool_message.count + 1;
    if (is_malformed_ || size > std::ssize(after_header)) break;
    join_finished_threads();
    const std::lock_guard lock(mutex_);
    serve(connection, after_header.substr(0, static_cast<std::size_t>(size)));
    rest = after_header.substr(static_cast<std::size_t>(size));
  }
  unread_.erase(0, unread_.size() - rest.size());
}

void ToolBroker::serve(wire::Number connection, std::string_view request) {
  byte_count_ += request.size();
  if (byte_count_ > max_tool_bytes) {
    refuse_further_calls(fmt::format("a run's tool calls and their results may have {} in all",
                                     format_size({max_tool_bytes})));
  }
  // An empty request asks for the descriptions, and is no call.
  if (!request.empty() && call_count_ == max_tool_calls) {
    refuse_further_calls(fmt::format("a run may make at most {} tool calls", max_tool_calls));
  }
  if (final_error_) {
    send(connection, dump({{"error", *final_error_}, {"is_final", true}}));
  } else if (request.empty()) {
    send_result(connection, descriptions_of(tools_));
  } else if (const auto started = start_call(connection, request); !started) {
    const std::string& reason = started.error().message;
    log_.record({{"event", "tool_refused"}, {"call", call_count_}, {"reason", reason}});
    send_error(connection, reason);
  }
}

const Tool* ToolBroker::find_tool(const std::string& name) const {
  const auto found = std::ranges::find(tools_, name, &Tool::name);
  return found == tools_.end() ? nullptr : &*found;
}

Expected<ToolCall> ToolBroker::read_call(std::string_view request) const {
  if (request.size() > wire::max_tool_message) {
    return tool_error("a tool call may have at most " + format_size(max_tool_message));
  }
  const auto root = parse_exact_json(request, wire::max_tool_message);
  if (!root) return tool_error("the call is not valid JSON: " + root.error().message);
  const std::string name = text_of(member(*root, "name"));
  if (find_tool(name) == nullptr) {
    std::vector<std::string> offered;
    for (const Tool& tool : tools_) offered.push_back(tool.name);
    return tool_error(
        fmt::format("there is no tool {}; this run has: {}", quote(name), join(offered)));
  }
  const Json& arguments = member(*root, "arguments");
  if (!arguments.is_object()) return tool_error("a tool's arguments must be an object");
  return ToolCall{log_.run_id(), call_count_, name, dump_exact(arguments),
                  calls_ended_.get_token()};
}

Expected<void> ToolBroker::start_call(wire::Number connection, std::string_view request) {
  ++call_count_;
  // Only a supervisor that has been tampered with passes on more.
  if (open_calls_.size() >= wire::max_open_tool_calls) {
    return tool_error("too many tool calls are under way at once");
  }
  auto call = read_call(request);
  if (!call) return failure(call);
  if (log_.has_file()) {
    const bool is_logged = log_.record({{"event", "tool_call"},
                                        {"call", call->call},
                                        {"name", call->name},
                                        {"arguments", audit::digest(call->arguments)}});
    if (!is_logged) return tool_error("the host cannot write the call to its audit log");
  }
  const Tool& tool = *find_tool(call->name);
  open_calls_[call_count_] = {connection, tool.name};
  try {
    threads_[call_count_] =
        std::jthread([this, &tool, call = std::move(*call)] { run_tool(tool, call); });
  } catch (const std::system_error& cause) {
    finish_call(call_count_, tool_error(no_thread(cause).value().message));
  }
  return {};
}

void ToolBroker::run_tool(const Tool& tool, const ToolCall& call) {
  const Expected<std::string> result = checked_result(tool.name, call_function(tool, call));
  const std::lock_guard lock(mutex_);
  finish_call(call.call, result);
  finished_threads_.push_back(call.call);
}

// A call that has been ended already gets no second answer.
void ToolBroker::finish_call(std::int64_t number, const Expected<std::string>& result) {
  const auto call = open_calls_.extract(number);
  if (!call) return;
  const wire::Number connection = call.mapped().connection;
  if (log_.has_file()) {
    // A result, and an error's text too, may hold the host's secrets.
    const Json digest = audit::digest(result ? *result : result.error().message);
    const bool is_logged = log_.record(
        {{"event", "tool_result"}, {"call", number}, {result ? "result" : "error", digest}});
    if (!is_logged) {
      send_error(connection, "the host cannot write the result to its audit log");
      return;
    }
  }
  if (result) {
    send_result(connection, *result);
  } else {
    send_error(connection, result.error().message);
  }
}

void ToolBroker::join_finished_threads() {
  std::unique_lock lock(mutex_);
  const std::vector<std::int64_t> finished = std::exchange(finished_threads_, {});
  lock.unlock();
  for (const std::int64_t number : finished) threads_.erase(number);
}

void ToolBroker::refuse_further_calls(const std::string& reason) {
  if (final_error_) return;
  final_error_ = reason;
  log_.record({{"event", "tool_refused"}, {"call", call_count_ + 1}, {"reason", reason}});
}

void ToolBroker::end_calls() {
  {
    const std::lock_guard lock(mutex_);
    if (!final_error_) final_error_ = "the run has no time left for a tool call";
    while (!open_calls_.empty()) {
      const auto& [number, call] = *open_calls_.begin();
      finish_call(number, tool_error(fmt::format("the tool {} did not answer within the run's time",
                                                 quote(call.name))));
    }
  }
  calls_ended_.request_stop();
}

void ToolBroker::close() {
  {
    const std::lock_guard lock(mutex_);
    process_ = nullptr;
  }
  calls_ended_.request_stop();
}

void ToolBroker::send_result(wire::Number connection, const std::string& json) {
  send(connection, R"({"result":)" + json + "}");
}

void ToolBroker::send_error(wire::Number connection, const std::string& message) {
  send(connection, dump({{"error", message}}));
}

void ToolBroker::send(wire::Number connection, std::string json) {
  byte_count_ += json.size();
  if (process_ != nullptr) process_->answer_tool_call({connection, std::move(json)});
}

}  // namespace mayfly
