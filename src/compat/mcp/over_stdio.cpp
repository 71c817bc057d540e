#include "compat/mcp/over_stdio.hpp"

#include <poll.h>

#include <array>
#include <cerrno>
#include <future>
#include <list>
#include <system_error>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "base/write_all.hpp"
#include "compat/mcp/rpc.hpp"
#include "compat/translation.hpp"
#include "http/body.hpp"

namespace mayfly::compat::mcp {
namespace {

constexpr std::size_t max_line = 32 * mib;
constexpr std::size_t max_calls = 64;
constexpr int stop_check_millis = 100;
// How long calls may go on after the input has ended, as it does at once when they are piped in.
constexpr auto grace_period = 3s;
// There is one client, so there is one scope.
constexpr const char* scope = "";

class StdioServer {
 public:
  StdioServer(Service& service, service::Key key, Streams streams)
      : service_(service), key_(std::move(key)), streams_(streams), rpc_(service) {}

  void serve(const std::stop_token& stop) {
    read_input(stop);
    const Deadline end = Clock::now() + grace_period;
    while (calls_under_way() > 0 && Clock::now() < end && !stop.stop_requested())
      sleep_for(10ms, stop);
    closing_.request_stop();
  }

 private:
  void read_input(const std::stop_token& stop) {
    std::array<char, 64 * kib> buffer;
    pollfd input{.fd = streams_.input, .events = POLLIN, .revents = 0};
    while (!stop.stop_requested()) {
      if (poll(&input, 1, stop_check_millis) <= 0) continue;
      const ssize_t count = read(streams_.input, buffer.data(), buffer.size());
      if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
      if (count <= 0) {
        // The last line may have no line end.
        finish_line();
        return;
      }
      split_into_lines(std::string_view(buffer.data(), static_cast<std::size_t>(count)));
    }
  }

  void split_into_lines(std::string_view bytes) {
    while (true) {
      const std::size_t end = bytes.find('\n');
      // The rest of a line that is too long is dropped, and finish_line refuses the line.
      if (line_.size() <= max_line) line_ += bytes.substr(0, end);
      if (end == std::string_view::npos) return;
      finish_line();
      bytes.remove_prefix(end + 1);
    }
  }

  void finish_line() {
    std::string line;
    line.swap(line_);
    if (trim(line).empty()) return;
    if (line.size() > max_line) {
      send(error_reply(nullptr, invalid_request, "the message is larger than 32MiB"));
      return;
    }
    auto message = parse_line(line);
    if (!message) {
      send(error_reply(nullptr, parse_error, error_text(message.error())));
      return;
    }
    dispatch(std::move(*message));
  }

  static Expected<Json> parse_line(const std::string& line) {
    const auto text = http::decode_json_text(line);
    if (!text) return failure(text);
    return parse_json(*text, max_message_values);
  }

  // A message that may run code, or wait for a session's run, gets a thread. Later messages can
  // then be read meanwhile.
  void dispatch(Json message) {
    // The request is tracked before the next line is read, because that line may cancel it.
    Rpc::Pending pending = rpc_.track(scope, message);
    const bool may_wait = message.is_array() || is_one_of(text_of(member(message, "method")),
                                                          "tools/call resources/read");
    if (!may_wait) {
      answer(message, std::move(pending));
      return;
    }
    const Json id = member(message, "id");
    if (calls_under_way() >= max_calls) {
      send(error_reply(id, internal_error, "too many calls are under way"));
      return;
    }
    try {
      calls_.push_back(std::async(std::launch::async, &StdioServer::answer, this,
                                  std::move(message), std::move(pending)));
    } catch (const std::system_error& cause) {
      send(error_reply(id, internal_error, error_text(no_thread(cause).value())));
    }
  }

  void answer(const Json& message, Rpc::Pending pending) {
    const auto caller = service_.caller_for(key_, pending.cancel.get_token());
    const std::stop_callback cancel(closing_.get_token(), [&] { pending.cancel.request_stop(); });
    const Json reply = rpc_.answer({.caller = *caller, .scope = scope}, message);
    if (!reply.is_null()) send(reply);
  }

  std::size_t calls_under_way() {
    std::erase_if(calls_,
                  [](const auto& call) { return call.wait_for(0s) == std::future_status::ready; });
    return calls_.size();
  }

  void send(const Json& reply) {
    const std::string line = dump(reply) + "\n";
    const std::lock_guard lock(output_mutex_);
    write_all(streams_.output, line);
  }

  Service& service_;
  const service::Key key_;
  const Streams streams_;
  Rpc rpc_;
  std::string line_;
  std::mutex output_mutex_;
  std::stop_source closing_;
  std::list<std::future<void>> calls_;  // This is last, so that the calls end first.
};

}  // namespace

void serve_stdio(Service& service, const service::Key& key, Streams streams,
                 const std::stop_token& stop) {
  StdioServer server(service, key, streams);
  server.serve(stop);
}

}  // namespace mayfly::compat::mcp
