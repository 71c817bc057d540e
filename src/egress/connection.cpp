#include "egress/connection.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "egress/http_request.hpp"
#include "egress/refusal_advice.hpp"
#include "egress/sockets.hpp"
#include "egress/tls_name.hpp"
#include "policy/address.hpp"

namespace mayfly::egress {
namespace {

using namespace std::string_view_literals;

// This bounds each single step, such as reading a request, resolving a name or connecting.
constexpr auto step_timeout = 15s;
constexpr Millis idle_timeout = 5min;
// A guest that has stopped sending has usually given up, and other connections need its tunnel.
constexpr Millis half_closed_timeout = 2s;
constexpr Millis drain_timeout = 2s;
constexpr std::size_t max_addresses = 3;

constexpr std::string_view end_of_head = "\r\n\r\n";
constexpr std::string_view tunnel_established = "HTTP/1.1 200 Connection established\r\n\r\n";
constexpr std::string_view tls_access_denied_alert = "\x15\3\3\0\2\2\x31"sv;

Deadline step_deadline() { return Clock::now() + step_timeout; }

// Whether a response has a 1xx status, which means that another response follows it.
bool is_interim_response(std::string_view response) {
  return response.find(" 1") == "HTTP/1.1"sv.size();
}

// An entry with no events gets the descriptor -1, so that poll does not report its hang-up either.
pollfd poll_entry(const Fd& socket, bool wants_read, bool wants_write) {
  if (!wants_read && !wants_write) return {-1, 0, 0};
  const int read_event = wants_read ? POLLIN : 0;
  const int write_event = wants_write ? POLLOUT : 0;
  return {socket.get(), static_cast<short>(read_event | write_event), 0};
}

// Whether a read would return at once, with data, the end of the stream or an error.
bool is_readable(const pollfd& entry) { return (entry.revents & ~POLLOUT) != 0; }

// One connection from the guest, and the connection to a server that the proxy makes for it.
class Connection {
 public:
  Connection(Fd guest, const std::vector<HostRule>& allow, Ledger& ledger,
             const std::stop_token& stop)
      : guest_(std::move(guest)), allow_(allow), ledger_(ledger), stop_(stop), sockets_(stop) {}

  void serve() {
    auto request = read_request(std::nullopt);
    if (!request) return;
    decision_.destination = request->destination;
    if (!connect_to_server()) return;
    if (request->is_tunnel) {
      if (!sockets_.write(guest_.get(), tunnel_established, step_deadline())) return;
      if (decision_.destination.port != http_port) {
        relay();
        return;
      }
      // A web server's address may serve other hosts too. The proxy reads the request inside the
      // tunnel, so that the guest cannot name one of those hosts.
      request = read_request(decision_.destination);
      if (!request) return;
    }
    request_body_ = request->body;
    to_server_ = std::move(request->head);
    relay();
  }

 private:
  // A connection pauses between a session's runs, and during a run that has no network.
  bool while_open(const std::function<void()>& action) {
    return ledger_.while_open(action, Clock::now() + idle_timeout, stop_);
  }

  bool wait_until_open() {
    return while_open([] {});
  }

  // Clients show only the status line of a refused tunnel, so that line repeats the reason.
  void send_error(int status, std::string_view title, const std::string& reason) {
    const std::string body = fmt::format("mayfly: {}\n", reason);
    const std::string response = fmt::format(
        "HTTP/1.1 {} {} ({})\r\nConnection: close\r\nContent-Type: text/plain\r\n"
        "Content-Length: {}\r\n\r\n{}",
        status, title, reason, body.size(), body);
    sockets_.write(guest_.get(), response, step_deadline());

    // Closing with unread input would reset the connection, and the guest would lose the response.
    shutdown(guest_.get(), SHUT_WR);
    const Deadline deadline = Clock::now() + drain_timeout;
    while (sockets_.read_more(guest_.get(), from_guest_, deadline)) from_guest_.clear();
  }

  void record_refusal(std::string reason) {
    decision_.refusal = std::move(reason);
    ledger_.record(decision_);
  }

  void refuse(const std::string& reason) {
    record_refusal(reason);
    send_error(403, "Forbidden",
               fmt::format("{}: {}{}", to_string(decision_.destination), reason,
                           refusal_advice(decision_.destination.host)));
  }

  // Reads and parses one request head. A malformed or oversized head is answered with 400.
  std::optional<ProxyRequest> read_request(const std::optional<Destination>& tunnel) {
    const Deadline deadline = step_deadline();
    std::size_t head_size = from_guest_.find(end_of_head);
    while (head_size == std::string::npos && from_guest_.size() <= max_head) {
      if (!sockets_.read_more(guest_.get(), from_guest_, deadline)) return std::nullopt;
      head_size = from_guest_.find(end_of_head);
    }
    std::optional<ProxyRequest> request;
    if (head_size <= max_head) {
      request = parse_proxy_request(from_guest_.substr(0, head_size), tunnel);
    }
    if (!request) {
      send_error(400, "Bad Request",
                 "send CONNECT host:port, or one plain request for an http:// URL");
      return std::nullopt;
    }
    from_guest_.erase(0, head_size + end_of_head.size());
    return request;
  }

  // Returns the destination's addresses that the policy allows. If there are none, the guest has
  // been told why.
  std::vector<std::string> resolve_allowed_addresses() {
    const Destination& destination = decision_.destination;
    // The name is checked before it is looked up, because a DNS query can carry data out too.
    if (!allows_host(allow_, destination)) {
      refuse("it is not in the policy's network.allow");
      return {};
    }
    std::vector<std::string> addresses = sockets_.resolve(destination.host, step_deadline());
    if (addresses.empty()) {
      record_refusal("the name does not resolve");
      send_error(502, "Bad Gateway", destination.host + " does not resolve");
      return {};
    }
    decision_.address = addresses.front();
    std::erase_if(addresses, [&](const std::string& address) {
      return !allows_address(allow_, {address, destination.port});
    });
    if (addresses.empty()) {
      refuse("its address is internal, and network.allow does not list that address");
    }
    if (addresses.size() > max_addresses) addresses.resize(max_addresses);
    return addresses;
  }

  // Tries the allowed addresses in turn. Each attempt is in the audit log before it is made.
  bool connect_to_server() {
    const std::string refusal = ledger_.add_connection();
    if (!refusal.empty()) {
      refuse(refusal);
      return false;
    }
    const std::vector<std::string> addresses = resolve_allowed_addresses();
    if (addresses.empty()) return false;

    for (const std::string& address : addresses) {
      decision_.address = address;
      // The run may have ended during the lookup.
      if (!wait_until_open()) return false;
      if (!ledger_.record(decision_)) {
        refuse("it cannot be written to the audit log");
        return false;
      }
      // The run may also have ended during the audit write.
      if (!wait_until_open()) return false;
      const Deadline deadline = Clock::now() + step_timeout / addresses.size();
      server_ = sockets_.connect({address, decision_.destination.port}, deadline);
      if (server_) return true;
    }
    const std::string cause = errno_text(errno);
    send_error(502, "Bad Gateway",
               fmt::format("cannot connect to {}: {}", to_string(decision_.destination), cause));
    return false;
  }

  // Checks that a tunnel's first bytes ask for the allowed server, and sets `tunnel_verified_` if
  // they do. Returns false if the tunnel must end, and true while more bytes are needed.
  bool verify_tunnel() {
    using State = ClientHello::State;
    const Destination& destination = decision_.destination;
    const bool host_is_address = classify_address(destination.host).has_value();
    const ClientHello hello = read_client_hello(from_guest_);
    if (is_tls(from_guest_)) {
      if (hello.state == State::incomplete && from_guest_.size() <= max_head) return true;
      const bool names_host = hello.server_name == destination.host;
      const bool needs_no_name = hello.server_name.empty() && host_is_address;
      tunnel_verified_ = hello.state == State::whole && (names_host || needs_no_name);
    } else {
      tunnel_verified_ = destination.port != https_port || host_is_address;
    }
    if (tunnel_verified_) return true;

    if (hello.server_name.empty()) {
      record_refusal("the tunnel does not start with TLS that names this host");
    } else {
      record_refusal(
          fmt::format("the TLS server name {} is another host", quote(hello.server_name)));
    }
    sockets_.write(guest_.get(), tls_access_denied_alert, step_deadline());
    return false;
  }

  // Queues the guest's bytes for the server. Returns false if the connection must end.
  bool queue_guest_bytes() {
    if (from_guest_.empty()) return true;
    if (request_body_) {
      // Whatever follows the body would be a second, unchecked request, and is dropped.
      const std::size_t body_size = request_body_->take(from_guest_);
      to_server_.append(from_guest_, 0, body_size);
    } else {
      if (!tunnel_verified_ && !verify_tunnel()) return false;
      // The first bytes are held back until they have been verified.
      if (!tunnel_verified_) return true;
      to_server_ += from_guest_;
    }
    from_guest_.clear();
    return true;
  }

  // Queues the server's bytes for the guest. A guest that reused a plain HTTP connection would wait
  // for ever, so the final response's head is rewritten to say that the connection closes.
  void queue_server_bytes() {
    while (request_body_ && !saw_final_response_) {
      const std::size_t head_size = from_server_.find(end_of_head);
      if (head_size == std::string::npos) {
        if (from_server_.size() <= max_head) return;
        // An oversized head is passed on unchanged.
        saw_final_response_ = true;
        break;
      }
      saw_final_response_ = !is_interim_response(from_server_);
      const std::string head = from_server_.substr(0, head_size);
      to_guest_ += saw_final_response_ ? closing_response(head) : head;
      to_guest_ += end_of_head;
      from_server_.erase(0, head_size + end_of_head.size());
    }
    to_guest_ += from_server_;
    from_server_.clear();
  }

  // Sends as much of the queue as the socket takes without waiting. Returns false if the peer takes
  // no more, the network stays closed, or the run has reached its byte limit.
  bool send_some(const Fd& socket, std::string& queue) {
    ssize_t sent = -1;
    int error = 0;
    const bool was_open = while_open([&] {
      sent = send(socket.get(), queue.data(), queue.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      error = errno;
    });
    if (!was_open) {
      // This refusal is not logged. `transfer` sees it, and ends the connection.
      decision_.refusal = "the network stayed closed";
      return false;
    }
    if (sent < 0) return error == EAGAIN;
    queue.erase(0, static_cast<std::size_t>(sent));
    std::string refusal = ledger_.add_bytes(static_cast<std::size_t>(sent));
    if (refusal.empty()) return true;
    record_refusal(std::move(refusal));
    return false;
  }

  // Waits for either socket, and moves what is ready. Returns false if the connection has ended.
  bool transfer() {
    // A side is read only once its earlier bytes have been sent on, which bounds the queues.
    const bool writes_guest = !to_guest_.empty();
    const bool writes_server = !to_server_.empty();
    const bool reads_guest = guest_is_sending_ && !writes_server;
    const bool reads_server = !writes_guest;
    std::array watched{poll_entry(guest_, reads_guest, writes_guest),
                       poll_entry(server_, reads_server, writes_server)};
    const Millis timeout = guest_is_sending_ ? idle_timeout : half_closed_timeout;
    if (!sockets_.wait(watched, Clock::now() + timeout)) return false;
    if (!wait_until_open()) return false;

    const pollfd& guest = watched[0];
    const pollfd& server = watched[1];
    if (writes_guest && guest.revents != 0) {
      if (!send_some(guest_, to_guest_)) return false;
    }
    if (writes_server && server.revents != 0) {
      const bool sent = send_some(server_, to_server_);
      if (!sent && !decision_.refusal.empty()) return false;
      // A server may reply and close before it has read everything. The guest still gets the reply.
      if (!sent) to_server_.clear();
    }
    if (reads_server && is_readable(server)) {
      if (!sockets_.read_more(server_.get(), from_server_, step_deadline())) {
        // A reply whose head never ended is still held back. It is passed on unchanged.
        saw_final_response_ = true;
        return !from_server_.empty();
      }
    }
    if (reads_guest && is_readable(guest)) {
      guest_is_sending_ = sockets_.read_more(guest_.get(), from_guest_, step_deadline());
      if (!guest_is_sending_) shutdown(server_.get(), SHUT_WR);
    }
    return true;
  }

  void relay() {
    while (queue_guest_bytes()) {
      queue_server_bytes();
      if (!transfer()) return;
    }
  }

  Fd guest_;
  Fd server_;
  const std::vector<HostRule>& allow_;
  Ledger& ledger_;
  const std::stop_token stop_;
  Sockets sockets_;
  Decision decision_;
  std::string from_guest_;
  std::string to_server_;
  std::string from_server_;
  std::string to_guest_;
  std::optional<BodyEnd> request_body_;  // Only plain HTTP has one. A tunnel is opaque.
  bool tunnel_verified_ = false;
  bool saw_final_response_ = false;
  bool guest_is_sending_ = true;
};

}  // namespace

void serve_connection(Fd guest, const std::vector<HostRule>& allow, Ledger& ledger,
                      const std::stop_token& stop) {
  Connection(std::move(guest), allow, ledger, stop).serve();
}

}  // namespace mayfly::egress
