#include "http/server.hpp"

#include <fmt/core.h>
#include <microhttpd.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "http/body.hpp"
#include "http/direct_reply.hpp"
#include "http/reply_writer.hpp"
#include "http/take_over.hpp"
#include "http/transfer_clock.hpp"
#include "http/watchdog.hpp"

namespace mayfly::http {
namespace {

// This is longer than the usual balancer's, so that the balancer closes an idle connection first.
constexpr auto idle_timeout = 75s;
constexpr auto time_for_connections_to_end = 10s;

// One exchange, as libmicrohttpd's callbacks see it.
struct RequestState {
  RequestState(int its_socket, const ServerLimits& limits)
      : socket(its_socket),
        upload_clock(limits.read_timeout, limits.read_timeout + limits.upload_stall) {}

  const int socket;
  TransferClock upload_clock;
  bool has_nul_in_uri = false;
  std::atomic<bool> timed_out = false;  // The watchdog's thread sets this.
  Exchange exchange;
  Handler::Answer answer;  // This is set once the request is let in.
  // This comes after the exchange, because a streamed run uses the caller until it is destroyed.
  std::optional<ReplyWriter> reply;
  Response take_over;
};

int socket_of(MHD_Connection* connection) {
  return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

gnutls_session_t tls_session_of(MHD_Connection* connection) {
  void* session =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
  return static_cast<gnutls_session_t>(session);
}

// libmicrohttpd reads these texts only while it starts.
std::vector<MHD_OptionItem> tls_options_for(const CertificatePtr& certificate) {
  const MHD_OptionItem end{MHD_OPTION_END, 0, nullptr};
  if (!certificate) return {end};
  const auto text_option = [](MHD_OPTION option, const char* text) {
    return MHD_OptionItem{option, 0, const_cast<char*>(text)};
  };
  return {
      text_option(MHD_OPTION_HTTPS_MEM_CERT, certificate->chain_pem().c_str()),
      text_option(MHD_OPTION_HTTPS_MEM_KEY, certificate->key_pem().c_str()),
      text_option(MHD_OPTION_HTTPS_PRIORITIES, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA"),
      end};
}

MHD_Result add_header(void* fields, MHD_ValueKind /*kind*/, const char* name,
                      const char* value) noexcept {
  Fields& headers = *static_cast<Fields*>(fields);
  const std::string_view text = trim(value == nullptr ? "" : value);
  // Repeated headers are joined, as HTTP says. Two lengths or two hosts then make no valid value.
  const auto [entry, is_new] = headers.try_emplace(to_lower(name), text);
  if (!is_new) entry->second.append(", ").append(text);
  return MHD_YES;
}

MHD_Result add_argument(void* fields, MHD_ValueKind /*kind*/, const char* name,
                        const char* value) noexcept {
  Fields& query = *static_cast<Fields*>(fields);
  query[name] = value == nullptr ? "" : value;
  return MHD_YES;
}

Failure bad_request(std::string message) {
  return fail("bad_request", std::move(message), "Send a well-formed HTTP request.");
}

// A proxy could read an ambiguous length differently, and so smuggle a second request in the body.
Expected<void> check_framing(const Exchange& exchange) {
  const bool has_length = exchange.headers.contains("content-length");
  const std::string length = exchange.header("content-length");
  const bool is_number =
      !length.empty() && length.find_first_not_of("0123456789") == std::string::npos;
  if (has_length && !is_number)
    return bad_request("Content-Length is repeated, or is not a number");
  const bool has_encoding = exchange.headers.contains("transfer-encoding");
  const bool is_chunked = to_lower(exchange.header("transfer-encoding")) == "chunked";
  if (has_encoding && (has_length || !is_chunked))
    return bad_request("Transfer-Encoding must be chunked, and cannot go with Content-Length");
  return {};
}

}  // namespace

class Server::Impl {
 public:
  Impl(Fd listening, Handler& handler, const ServerLimits& limits, CertificatePtr certificate)
      : handler_(handler),
        limits_(limits),
        uses_tls_(certificate != nullptr),
        certificate_(std::move(certificate)) {
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD |
                     MHD_USE_POLL | MHD_USE_ITC;
    if (limits.allows_take_over) flags |= MHD_ALLOW_UPGRADE;
    if (uses_tls_) flags |= MHD_USE_TLS;
    std::vector<MHD_OptionItem> tls_options = tls_options_for(certificate_);
    // clang-format off
    daemon_ = MHD_start_daemon(flags, 0, nullptr, nullptr, on_request, this,
                               MHD_OPTION_LISTEN_SOCKET, listening.release(),
                               MHD_OPTION_CONNECTION_LIMIT, limits.max_connections,
                               MHD_OPTION_CONNECTION_MEMORY_LIMIT, limits.max_head,
                               MHD_OPTION_NOTIFY_CONNECTION, on_connection, this,
                               MHD_OPTION_URI_LOG_CALLBACK, on_request_line, this,
                               MHD_OPTION_NOTIFY_COMPLETED, on_completed, this,
                               MHD_OPTION_ARRAY, tls_options.data(),
                               MHD_OPTION_END);
    // clang-format on
    if (daemon_ == nullptr) throw std::runtime_error("libmicrohttpd did not start");
  }
  ~Impl() {
    stopped_.request_stop();
    // Before version 1.0, libmicrohttpd crashes if it reads a malformed request while it stops. So
    // the connections end first.
    watchdog_.cut_all_and_wait(Clock::now() + time_for_connections_to_end);
    MHD_stop_daemon(daemon_);
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  [[nodiscard]] std::size_t in_flight() const { return in_flight_; }

  CertificatePtr certificate() {
    const std::lock_guard lock(certificates_mutex_);
    return certificate_;
  }

  void set_certificate(CertificatePtr certificate) {
    const std::lock_guard lock(certificates_mutex_);
    certificate_ = std::move(certificate);
  }

 private:
  // libmicrohttpd cannot change its own certificate, so each connection is given the current one.
  void lend_certificate(MHD_Connection* connection) {
    const std::lock_guard lock(certificates_mutex_);
    certificate_->offer_in(tls_session_of(connection));
    lent_certificates_[connection] = certificate_;
  }

  void take_certificate_back(MHD_Connection* connection) {
    const std::lock_guard lock(certificates_mutex_);
    lent_certificates_.erase(connection);
  }

  // This runs on the watchdog's thread. It cannot write to a TLS session, which the connection's
  // own thread may be using, so such a connection is cut without a reply.
  void tell_of_timeout(int socket, const Response& response) const {
    if (!uses_tls_) send_directly(socket, response);
  }

  // libmicrohttpd's callbacks, in the order in which a request meets them.

  static void on_connection(void* server, MHD_Connection* connection, void** /*context*/,
                            MHD_ConnectionNotificationCode code) noexcept {
    Impl& self = *static_cast<Impl*>(server);
    const int socket = socket_of(connection);
    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
      self.watchdog_.forget(socket);
      if (self.uses_tls_) self.take_certificate_back(connection);
      return;
    }
    if (self.uses_tls_) self.lend_certificate(connection);
    self.watchdog_.watch(socket);
    const Deadline deadline = Clock::now() + self.limits_.read_timeout;
    const bool is_connected = self.watchdog_.set_deadline(socket, deadline, [&self, socket] {
      // A refusal without a caller is only counted, so this does not block the watchdog.
      Exchange unknown;
      self.tell_of_timeout(socket, self.handler_.refuse(unknown, self.too_slow()));
    });
    // The server is stopping. What has arrived is discarded, so that libmicrohttpd reads nothing.
    if (!is_connected) linger(socket);
  }

  static void* on_request_line(void* server, const char* uri, MHD_Connection* connection) noexcept {
    Impl& self = *static_cast<Impl*>(server);
    auto state = std::make_unique<RequestState>(socket_of(connection), self.limits_);
    // libmicrohttpd cuts the decoded path at a NUL, so only the raw URI shows one.
    state->has_nul_in_uri = uri != nullptr && contains(uri, "%00");
    self.expect_more(*state);
    return state.release();
  }

  // This is called for the headers, then for each piece of the body, and last with no bytes.
  static MHD_Result on_request(void* server, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* bytes,
                               std::size_t* size, void** context) noexcept try {
    Impl& self = *static_cast<Impl*>(server);
    RequestState& state = *static_cast<RequestState*>(*context);
    Expected<void> received;
    if (!state.answer) {
      self.read_head(state, connection, method, path);
      received = self.let_in(state);
    } else if (*size > 0) {
      received = self.receive_body(state, std::string_view(bytes, *size));
      *size = 0;
    } else {
      return self.reply(state, connection);
    }
    if (!received) {
      self.refuse_early(state, received.error());
      return MHD_NO;
    }
    return self.expect_more(state) ? MHD_YES : MHD_NO;
  } catch (const std::exception& error) {
    log::warn(fmt::format("a request failed: {}", error.what()));
    return MHD_NO;
  }

  static void on_completed(void* server, MHD_Connection* /*connection*/, void** context,
                           MHD_RequestTerminationCode code) noexcept {
    Impl& self = *static_cast<Impl*>(server);
    std::unique_ptr<RequestState> state(static_cast<RequestState*>(*context));
    *context = nullptr;
    if (!state) return;
    const bool stays_open = code == MHD_REQUEST_TERMINATED_COMPLETED_OK;
    self.watchdog_.set_idle_until(state->socket, Clock::now() + (stays_open ? idle_timeout : 0s));
    // The watchdog has sent the reply. It leaves the audit log, which can be slow, to this thread.
    if (state->timed_out) std::ignore = self.handler_.refuse(state->exchange, self.too_slow());
    const bool was_let_in = static_cast<bool>(state->answer);
    state.reset();
    if (was_let_in) --self.in_flight_;
  }

  // Gives the client until the upload's deadline. Returns false if the connection is cut already.
  bool expect_more(RequestState& state) {
    return watchdog_.set_deadline(state.socket, state.upload_clock.deadline(), [this, &state] {
      state.timed_out = true;
      tell_of_timeout(state.socket, problem(too_slow()));
    });
  }

  void read_head(RequestState& state, MHD_Connection* connection, const char* method,
                 const char* path) {
    Exchange& exchange = state.exchange;
    exchange.connection = connection;
    exchange.socket = state.socket;
    exchange.method = method;
    exchange.path = path;
    exchange.max_body = limits_.max_body;
    MHD_get_connection_values(connection, MHD_HEADER_KIND, add_header, &exchange.headers);
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, &exchange.query);
    exchange.hung_up = watchdog_.hung_up(state.socket);
    exchange.server_stopped = stopped_.get_token();
  }

  Expected<void> let_in(RequestState& state) {
    Exchange& exchange = state.exchange;
    if (state.has_nul_in_uri) return bad_request("the path has %00");
    auto framing = check_framing(exchange);
    if (!framing) return framing;
    auto answer = handler_.route(exchange);
    if (!answer) return failure(answer);
    const std::string length = exchange.header("content-length");
    if (std::strtoll(length.c_str(), nullptr, 10) > limits_.max_body) return too_large();
    state.answer = std::move(*answer);
    ++in_flight_;
    return {};
  }

  Expected<void> receive_body(RequestState& state, std::string_view bytes) {
    Exchange& exchange = state.exchange;
    if (std::ssize(exchange.body) + std::ssize(bytes) > limits_.max_body) return too_large();
    if (exchange.caller && !exchange.caller->account.try_add_body(std::ssize(bytes))) {
      return fail_retryable("overloaded", "the server holds too many bytes of other requests",
                            "Try again shortly, or raise --max-in-flight.");
    }
    exchange.body += bytes;
    state.upload_clock.count(bytes.size());
    return {};
  }

  // Refuses a request whose body may still be arriving.
  void refuse_early(RequestState& state, const Error& error) {
    const bool is_connected = watchdog_.clear_deadline(state.socket);
    if (!is_connected) return;
    release_body(state.exchange, 0);
    gnutls_session_t tls = uses_tls_ ? tls_session_of(state.exchange.connection) : nullptr;
    send_directly(state.socket, handler_.refuse(state.exchange, error), tls);
    linger(state.socket);
  }

  MHD_Result reply(RequestState& state, MHD_Connection* connection) {
    const bool is_connected = watchdog_.clear_deadline(state.socket);
    if (!is_connected) return MHD_NO;
    Response response = state.answer(state.exchange);
    // A streamed run keeps its reservation until it ends.
    if (!response.next_piece) release_body(state.exchange, std::ssize(response.body));
    if (response.take_over) {
      state.take_over = std::move(response);
      return take_over_connection(state.exchange, state.take_over);
    }
    state.reply.emplace(std::move(response), watchdog_, state.socket, limits_.write_timeout);
    return state.reply->queue(connection);
  }

  // Frees the body, and leaves the caller charged for the reply alone.
  static void release_body(Exchange& exchange, std::int64_t reply_bytes) {
    std::ignore = take_body(exchange);
    if (exchange.caller) exchange.caller->account.hold_reply(reply_bytes);
  }

  [[nodiscard]] Failure too_large() const {
    return fail("request_too_large", "the body is larger than " + format_size({limits_.max_body}),
                "Send less, or raise --max-body.");
  }

  [[nodiscard]] Error too_slow() const {
    return {.code = "request_timeout",
            .message = "the request was sent too slowly",
            .fix = fmt::format("Send it within {}, and a second more for each 64KiB.",
                               format_duration(limits_.read_timeout)),
            .retryable = true};
  }

  Handler& handler_;
  const ServerLimits limits_;
  const bool uses_tls_;
  std::mutex certificates_mutex_;  // Guards the two members below.
  CertificatePtr certificate_;
  std::map<MHD_Connection*, CertificatePtr> lent_certificates_;
  std::atomic<std::size_t> in_flight_ = 0;
  std::stop_source stopped_;
  // The last sixteenth of the places is for new connections, while idle ones are being closed.
  Watchdog watchdog_{limits_.max_connections - limits_.max_connections / 16};
  MHD_Daemon* daemon_ = nullptr;
};

Server::Server(Fd listening, Handler& handler, const ServerLimits& limits,
               CertificatePtr certificate)
    : impl_(std::make_unique<Impl>(std::move(listening), handler, limits, std::move(certificate))) {
}

Server::~Server() = default;

CertificatePtr Server::certificate() const { return impl_->certificate(); }

void Server::set_certificate(CertificatePtr certificate) {
  impl_->set_certificate(std::move(certificate));
}

std::size_t Server::in_flight() const { return impl_->in_flight(); }

}  // namespace mayfly::http
