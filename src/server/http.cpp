#include "server/http.hpp"

#include <fmt/core.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "server/watchdog.hpp"

namespace mayfly::server {
namespace {

// Longer than the usual balancer's, so that it is the balancer that closes an idle connection.
constexpr auto idle_timeout = 75s;
constexpr auto write_timeout = 30s;
constexpr auto linger_time = 2s;

Clock::duration time_for(std::size_t bytes) { return Millis(bytes * 1000 / (64 * kib)); }

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

// libmicrohttpd cannot reply while a body is coming, so a refusal then goes straight to the socket.
void send_directly(int socket, const Response& response) {
  std::string text = fmt::format(
      "HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Type: {}\r\nContent-Length: {}\r\n",
      response.status, MHD_get_reason_phrase_for(response.status), response.content_type,
      response.body.size());
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  text += "\r\n" + response.body;
  send(socket, text.data(), text.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  shutdown(socket, SHUT_WR);
}

// Closing a socket with unread bytes resets it, and a client that is still sending loses the reply.
void linger(int socket) {
  std::array<char, 16 * kib> ignored;
  pollfd readable{socket, POLLIN, 0};
  for (const Deadline end = Clock::now() + linger_time; Clock::now() < end;) {
    if (poll(&readable, 1, millis_until(end)) <= 0 ||
        recv(socket, ignored.data(), ignored.size(), 0) <= 0)
      return;
  }
}

Failure bad_request(std::string message) {
  return fail("bad_request", std::move(message), "Send a well-formed HTTP request.");
}

// One exchange, as libmicrohttpd's callbacks see it.
struct State {
  explicit State(Budget& budget) : exchange(budget) {}

  Exchange exchange;
  bool nul_in_path = false;
  Deadline started = Clock::now();
  Handler::Answer answer;
  Response response;
  std::string piece;
  std::size_t piece_sent = 0;
  int socket = -1;
  Watchdog* watchdog = nullptr;
};

MHD_Result add_header(void* headers, MHD_ValueKind /*kind*/, const char* name,
                      const char* value) noexcept {
  auto& all = *static_cast<Fields*>(headers);
  const std::string_view text = trim(value == nullptr ? "" : value);
  // Repeats are joined, as HTTP says. Two lengths or two hosts then make no valid value.
  const auto [entry, added] = all.try_emplace(to_lower(name), text);
  if (!added) entry->second.append(", ").append(text);
  return MHD_YES;
}

MHD_Result add_argument(void* query, MHD_ValueKind /*kind*/, const char* name,
                        const char* value) noexcept {
  (*static_cast<Fields*>(query))[name] = value == nullptr ? "" : value;
  return MHD_YES;
}

ssize_t read_piece(void* data, std::uint64_t /*offset*/, char* buffer, std::size_t size) noexcept
    try {
  State& state = *static_cast<State*>(data);
  while (state.piece_sent == state.piece.size()) {
    state.watchdog->set_deadline(state.socket, Deadline::max());
    auto next = state.response.next_piece();
    state.watchdog->set_deadline(state.socket,
                                 Clock::now() + write_timeout + time_for(next ? next->size() : 0));
    if (!next) return MHD_CONTENT_READER_END_OF_STREAM;
    state.piece = std::move(*next);
    state.piece_sent = 0;
  }
  const std::size_t count = state.piece.copy(buffer, size, state.piece_sent);
  state.piece_sent += count;
  return static_cast<ssize_t>(count);
} catch (...) {
  return MHD_CONTENT_READER_END_WITH_ERROR;
}

}  // namespace

class HttpServer::Impl {
 public:
  Impl(Fd listening, Handler& handler, Budget& budget, HttpLimits limits)
      : handler_(handler), budget_(budget), limits_(limits) {
    constexpr unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD |
                               MHD_USE_POLL | MHD_USE_ITC;
    daemon_ = MHD_start_daemon(
        flags, 0, nullptr, nullptr, on_request, this, MHD_OPTION_LISTEN_SOCKET, listening.release(),
        MHD_OPTION_CONNECTION_LIMIT, limits.max_connections, MHD_OPTION_URI_LOG_CALLBACK, on_uri,
        this, MHD_OPTION_NOTIFY_COMPLETED, on_completed, this, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, this, MHD_OPTION_END);
    if (daemon_ == nullptr) throw std::runtime_error("libmicrohttpd did not start");
  }
  ~Impl() {
    stopped_.request_stop();
    MHD_stop_daemon(daemon_);
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  [[nodiscard]] std::size_t in_flight() const { return in_flight_; }

 private:
  bool expect_more(int socket, Deadline deadline, const std::optional<Key>& key) {
    return watchdog_.set_deadline(socket, deadline, [this, socket, key] {
      Exchange slow(budget_);
      slow.key = key;
      send_directly(
          socket,
          handler_.refuse(slow, {"request_timeout", "the request was sent too slowly",
                                 fmt::format("Send it within {}, and a second more for each 64KiB.",
                                             format_duration(limits_.read_timeout)),
                                 true}));
    });
  }

  static void on_connection(void* data, MHD_Connection* connection, void** /*context*/,
                            MHD_ConnectionNotificationCode code) noexcept {
    Impl& self = *static_cast<Impl*>(data);
    const int socket = socket_of(connection);
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) return self.watchdog_.forget(socket);
    self.watchdog_.watch(socket);
    self.expect_more(socket, Clock::now() + self.limits_.read_timeout, std::nullopt);
  }

  static void* on_uri(void* data, const char* uri, MHD_Connection* connection) noexcept {
    Impl& self = *static_cast<Impl*>(data);
    auto state = std::make_unique<State>(self.budget_);
    state->nul_in_path = uri != nullptr && contains(uri, "%00");
    state->socket = socket_of(connection);
    state->watchdog = &self.watchdog_;
    self.expect_more(state->socket, state->started + self.limits_.read_timeout, std::nullopt);
    return state.release();
  }

  static void on_completed(void* data, MHD_Connection* /*connection*/, void** context,
                           MHD_RequestTerminationCode code) noexcept {
    Impl& self = *static_cast<Impl*>(data);
    std::unique_ptr<State> state(static_cast<State*>(std::exchange(*context, nullptr)));
    if (!state) return;
    const bool whole = code == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    self.watchdog_.set_deadline(state->socket, Clock::now() + (whole ? idle_timeout : 0s));
    const bool counted = static_cast<bool>(state->answer);
    state.reset();
    if (counted) --self.in_flight_;
  }

  static MHD_Result on_request(void* data, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* bytes,
                               std::size_t* size, void** context) noexcept try {
    Impl& self = *static_cast<Impl*>(data);
    State& state = *static_cast<State*>(*context);
    if (state.answer && *size == 0) return self.reply(connection, state);
    if (!state.answer) {
      state.exchange.method = method;
      state.exchange.path = path;
      MHD_get_connection_values(connection, MHD_HEADER_KIND, add_header, &state.exchange.headers);
      MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument,
                                &state.exchange.query);
    }
    const auto taken = state.answer ? self.take_body(state, {bytes, std::exchange(*size, 0)})
                                    : self.take_head(state);
    if (taken) {
      const Deadline deadline =
          state.started + self.limits_.read_timeout + time_for(state.exchange.body.size());
      return self.expect_more(state.socket, deadline, state.exchange.key) ? MHD_YES : MHD_NO;
    }
    if (self.watchdog_.set_deadline(state.socket, Deadline::max())) {
      std::string().swap(state.exchange.body);
      state.exchange.share.hold_reply(0);
      send_directly(state.socket, self.handler_.refuse(state.exchange, taken.error()));
      linger(state.socket);
    }
    return MHD_NO;
  } catch (const std::exception& error) {
    log::warn(fmt::format("a request failed: {}", error.what()));
    return MHD_NO;
  }

  [[nodiscard]] Failure too_large() const {
    return fail("request_too_large", "the body is larger than " + format_size({limits_.max_body}),
                "Send less, or raise --max-body.");
  }

  Expected<void> take_head(State& state) {
    Exchange& exchange = state.exchange;
    const bool has_length = exchange.headers.contains("content-length");
    const std::string length = exchange.header("content-length");
    if (state.nul_in_path) return bad_request("the path has %00");
    if (has_length &&
        (length.empty() || length.find_first_not_of("0123456789") != std::string::npos)) {
      return bad_request("Content-Length is repeated, or is not a number");
    }
    if (exchange.headers.contains("transfer-encoding") &&
        (has_length || to_lower(exchange.header("transfer-encoding")) != "chunked")) {
      return bad_request("Transfer-Encoding must be chunked, and cannot go with Content-Length");
    }
    exchange.hung_up = watchdog_.hung_up(state.socket);
    exchange.server_stopped = stopped_.get_token();
    auto answer = handler_.route(exchange);
    if (!answer) return failure(answer);
    if (has_length && std::strtoll(length.c_str(), nullptr, 10) > limits_.max_body)
      return too_large();
    state.answer = std::move(*answer);
    ++in_flight_;
    return {};
  }

  Expected<void> take_body(State& state, std::string_view bytes) {
    if (std::ssize(state.exchange.body) + std::ssize(bytes) > limits_.max_body) return too_large();
    if (!state.exchange.share.add_body(std::ssize(bytes))) {
      return fail_for_now("overloaded", "the server holds too many bytes of other requests",
                          "Try again shortly, or raise --max-in-flight.");
    }
    state.exchange.body += bytes;
    return {};
  }

  MHD_Result reply(MHD_Connection* connection, State& state) {
    if (!watchdog_.set_deadline(state.socket, Deadline::max())) return MHD_NO;
    Response& response = state.response = state.answer(state.exchange);
    if (!response.next_piece) state.exchange.share.hold_reply(std::ssize(response.body));
    watchdog_.set_deadline(state.socket,
                           Clock::now() + write_timeout + time_for(response.body.size()));
    const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> made(
        response.next_piece
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 16 * kib, read_piece, &state,
                                                nullptr)
            : MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                              MHD_RESPMEM_PERSISTENT),
        MHD_destroy_response);
    if (response.status != 204) response.headers["Content-Type"] = response.content_type;
    response.headers.insert({{"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}});
    for (const auto& [name, value] : response.headers)
      MHD_add_response_header(made.get(), name.c_str(), value.c_str());
    return MHD_queue_response(connection, response.status, made.get());
  }

  Handler& handler_;
  Budget& budget_;
  const HttpLimits limits_;
  std::atomic<std::size_t> in_flight_ = 0;
  std::stop_source stopped_;
  Watchdog watchdog_;
  MHD_Daemon* daemon_ = nullptr;
};

HttpServer::HttpServer(Fd listening, Handler& handler, Budget& budget, HttpLimits limits)
    : impl_(std::make_unique<Impl>(std::move(listening), handler, budget, limits)) {}
HttpServer::~HttpServer() = default;
std::size_t HttpServer::in_flight() const { return impl_->in_flight(); }

}  // namespace mayfly::server
