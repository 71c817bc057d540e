#include "server/adapters/mcp/over_stdio.hpp"

#include <array>
#include <future>
#include <list>

#include "base/text.hpp"
#include "base/units.hpp"
#include "base/write_all.hpp"
#include "server/adapters/mcp/rpc.hpp"
#include "server/adapters/translation.hpp"

namespace mayfly::server::mcp {
namespace {

constexpr std::size_t max_line = 32 * mib;
constexpr std::size_t max_calls = 64;
// For calls that are under way when the input ends, as when they are piped in.
constexpr auto last_wait = 3s;

class StdioServer {
 public:
  StdioServer(Dispatcher& dispatcher, Key caller) : rpc_(dispatcher), caller_(std::move(caller)) {}

  void serve(const std::stop_token& stop) {
    std::array<char, 64 * kib> buffer;
    for (pollfd input{STDIN_FILENO, POLLIN, 0}; !stop.stop_requested();) {
      if (poll(&input, 1, 100) <= 0) continue;
      const ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
      if (count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
      take(count > 0 ? std::string_view(buffer.data(), static_cast<std::size_t>(count)) : "\n");
      if (count <= 0) break;
    }
    for (const Deadline end = Clock::now() + last_wait;
         calls_under_way() > 0 && Clock::now() < end && sleep_for(10ms, stop);) {
    }
    closing_.request_stop();
  }

 private:
  void take(std::string_view bytes) {
    for (std::size_t end = 0; end != std::string_view::npos; bytes.remove_prefix(end + 1)) {
      end = bytes.find('\n');
      if (line_.size() <= max_line) line_ += bytes.substr(0, end);
      if (end != std::string_view::npos) take_line(std::exchange(line_, {}));
    }
  }

  void take_line(const std::string& line) {
    if (trim(line).empty()) return;
    if (line.size() > max_line)
      return send(error_reply(nullptr, invalid_request, "the message is larger than 32MiB"));
    auto message = parse_json(decode_text(line), 10'000);
    if (!message) return send(error_reply(nullptr, parse_error, sentence(message.error())));
    // Noted before the next line is read, which may cancel it.
    Rpc::Pending pending = rpc_.expect("", *message);
    if (!message->is_array() && member(*message, "method") != "tools/call")
      return answer(*message, pending);
    if (calls_under_way() >= max_calls)
      return send(
          error_reply(member(*message, "id"), internal_error, "too many calls are under way"));
    calls_.push_back(std::async(
        std::launch::async, [this, call = std::move(*message), own = std::move(pending)]() mutable {
          answer(call, std::exchange(own, nullptr));
        }));
  }

  std::size_t calls_under_way() {
    std::erase_if(calls_,
                  [](const auto& call) { return call.wait_for(0s) == std::future_status::ready; });
    return calls_.size();
  }

  void answer(const Json& message, const Rpc::Pending& pending) {
    Exchange exchange(budget_);
    exchange.key = caller_;
    const std::stop_callback cancel(closing_.get_token(), [&] { pending->request_stop(); });
    if (const Json reply = rpc_.answer(exchange, "", message, pending); !reply.is_null())
      send(reply);
  }

  void send(const Json& reply) {
    const std::lock_guard lock(output_);
    write_all(STDOUT_FILENO, dump(reply) + "\n");
  }

  Budget budget_{INT64_MAX / 2};
  Rpc rpc_;
  const Key caller_;
  std::string line_;
  std::mutex output_;
  std::stop_source closing_;
  std::list<std::future<void>> calls_;  // last, so that they end first
};

}  // namespace

void serve_stdio(Dispatcher& dispatcher, const Key& caller, const std::stop_token& stop) {
  StdioServer(dispatcher, caller).serve(stop);
}

}  // namespace mayfly::server::mcp
