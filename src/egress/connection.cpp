#include "egress/connection.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "egress/http_request.hpp"
#include "egress/sockets.hpp"
#include "egress/tls_name.hpp"
#include "policy/address.hpp"

namespace mayfly::egress {
namespace {

constexpr auto patience = 15s;
constexpr Millis idle_limit = 5min;
// A guest that has stopped sending has mostly given up, and its tunnel is needed for others.
constexpr Millis half_closed_limit = 2s;
constexpr std::size_t max_addresses = 3;

class Connection {
 public:
  Connection(Fd guest, const std::vector<HostRule>& allow, Ledger& ledger,
             const std::stop_token& stop)
      : guest_(std::move(guest)), allow_(allow), ledger_(ledger), stop_(stop), sockets_(stop) {}

  void serve() {
    auto request = read_request(std::nullopt);
    if (!request) return;
    decision_.destination = request->destination;
    if (!connect()) return;
    if (request->is_tunnel) {
      if (!sockets_.write(guest_.get(), "HTTP/1.1 200 Connection established\r\n\r\n", soon()))
        return;
      // A web server's address may serve other hosts too, so the guest must not name one of those.
      if (decision_.destination.port != 80) return relay();
      request = read_request(decision_.destination);
      if (!request) return;
    }
    body_ = request->body;
    to_server_ = std::move(request->head);
    relay();
  }

 private:
  static Deadline soon() { return Clock::now() + patience; }

  // Between a session's runs, and in one with no network, a connection stands still.
  bool while_open(const std::function<void()>& action) {
    return ledger_.while_open(action, Clock::now() + idle_limit, stop_);
  }
  bool wait_until_open() {
    return while_open([] {});
  }

  // Clients show only the status line of a tunnel that is refused, so the reason is there too.
  bool reply(int status, std::string_view title, const std::string& why) {
    const std::string body = fmt::format("mayfly: {}\n", why);
    sockets_.write(guest_.get(),
                   fmt::format("HTTP/1.1 {} {} ({})\r\nConnection: close\r\nContent-Type: "
                               "text/plain\r\nContent-Length: {}\r\n\r\n{}",
                               status, title, why, body.size(), body),
                   soon());
    // A guest that is still sending would lose the reply to a reset.
    shutdown(guest_.get(), SHUT_WR);
    for (const Deadline end = Clock::now() + 2s;
         sockets_.read_more(guest_.get(), from_guest_, end);)
      from_guest_.clear();
    return false;
  }

  void note_refusal(std::string why) {
    decision_.refusal = std::move(why);
    ledger_.record(decision_);
  }

  bool refuse(const std::string& why) {
    note_refusal(why);
    return reply(403, "Forbidden", fmt::format("{}: {}", to_string(decision_.destination), why));
  }

  std::optional<ProxyRequest> read_request(const std::optional<Destination>& tunnel) {
    std::size_t end = 0;
    for (const Deadline deadline = soon();
         (end = from_guest_.find("\r\n\r\n")) == std::string::npos &&
         from_guest_.size() <= max_head;) {
      if (!sockets_.read_more(guest_.get(), from_guest_, deadline)) return std::nullopt;
    }
    auto request =
        end <= max_head ? parse_proxy_request(from_guest_.substr(0, end), tunnel) : std::nullopt;
    if (request) from_guest_.erase(0, end + 4);
    if (!request)
      reply(400, "Bad Request", "send CONNECT host:port, or one plain request for an http:// URL");
    return request;
  }

  bool connect() {
    const auto& [host, port] = decision_.destination;
    if (const std::string spent = ledger_.add_connection(); !spent.empty()) return refuse(spent);
    // Before the name is looked up, since a lookup can carry data too.
    if (!allows_host(allow_, decision_.destination))
      return refuse("it is not in the policy's network.allow");
    std::vector<std::string> addresses = sockets_.resolve(host, soon());
    if (addresses.empty()) {
      note_refusal("the name does not resolve");
      return reply(502, "Bad Gateway", host + " does not resolve");
    }
    decision_.address = addresses.front();
    std::erase_if(addresses, [&, port = port](const std::string& address) {
      return !allows_address(allow_, {address, port});
    });
    if (addresses.empty())
      return refuse("its address is internal, and network.allow does not list that address");
    addresses.resize(std::min(addresses.size(), max_addresses));
    for (const std::string& address : addresses) {
      decision_.address = address;
      // The run may have ended while the name was looked up.
      if (!wait_until_open()) return false;
      if (!ledger_.record(decision_)) return refuse("it cannot be written to the audit log");
      server_ = sockets_.connect({address, port}, Clock::now() + patience / addresses.size());
      if (server_) return true;
    }
    return reply(502, "Bad Gateway",
                 fmt::format("cannot connect to {}: {}", to_string(decision_.destination),
                             errno_text(errno)));
  }

  // Holds a tunnel's first bytes until it is known which server they ask for. False to end it.
  bool check_tunnel() {
    using State = ClientHello::State;
    const auto& [host, port] = decision_.destination;
    const bool is_address = judge_address(host).has_value();
    const ClientHello hello = read_client_hello(from_guest_);
    if (!is_tls(from_guest_)) {
      checked_ = port != 443 || is_address;
    } else if (hello.state == State::incomplete && from_guest_.size() <= max_head) {
      return true;
    } else {
      checked_ = hello.state == State::whole &&
                 (hello.server_name == host || (hello.server_name.empty() && is_address));
    }
    if (checked_) return true;
    note_refusal(
        hello.server_name.empty()
            ? "the tunnel does not start with TLS that names this host"
            : fmt::format("the TLS server name {} is another host", quote(hello.server_name)));
    using namespace std::string_view_literals;
    sockets_.write(guest_.get(), "\x15\3\3\0\2\2\x31"sv, soon());  // the alert access_denied
    return false;
  }

  bool pass_guests_bytes() {
    if (from_guest_.empty()) return true;
    if (!body_ && !checked_ && !check_tunnel()) return false;
    if (!body_ && !checked_) return true;
    to_server_.append(from_guest_, 0, body_ ? body_->take(from_guest_) : from_guest_.size());
    from_guest_.clear();
    return true;
  }

  // A guest that reused the connection would wait for ever, so the response's head tells it not to.
  void pass_servers_bytes() {
    while (body_ && !responded_) {
      const std::size_t end = from_server_.find("\r\n\r\n");
      if (end == std::string::npos && from_server_.size() <= max_head) return;
      responded_ = end == std::string::npos || from_server_.find(" 1") != 8;
      if (end == std::string::npos) break;
      const std::string head = from_server_.substr(0, end);
      to_guest_ += (responded_ ? closing_response(head) : head) + "\r\n\r\n";
      from_server_.erase(0, end + 4);
    }
    to_guest_ += from_server_;
    from_server_.clear();
  }

  // False once the other side takes no more, or the run has moved all that it may.
  bool send_some(const Fd& to, std::string& bytes) {
    ssize_t count = -1;
    int error = 0;
    const bool open = while_open([&] {
      count = send(to.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      error = errno;
    });
    if (!open) {
      decision_.refusal = "the network stayed closed";
      return false;
    }
    if (count < 0) return error == EAGAIN;
    bytes.erase(0, static_cast<std::size_t>(count));
    std::string spent = ledger_.add_bytes(static_cast<std::size_t>(count));
    if (spent.empty()) return true;
    note_refusal(std::move(spent));
    return false;
  }

  void relay() {
    bool guest_sends = true;
    while (pass_guests_bytes()) {
      pass_servers_bytes();
      const auto entry = [](const Fd& fd, bool reading, bool writing) {
        const auto events = static_cast<short>((reading ? POLLIN : 0) | (writing ? POLLOUT : 0));
        return pollfd{events == 0 ? -1 : fd.get(), events, 0};
      };
      const bool reads_guest = guest_sends && to_server_.empty();
      const bool reads_server = to_guest_.empty();
      std::array watched{entry(guest_, reads_guest, !reads_server),
                         entry(server_, reads_server, !to_server_.empty())};
      if (!sockets_.wait(watched, Clock::now() + (guest_sends ? idle_limit : half_closed_limit)))
        return;
      if (!wait_until_open()) return;
      const auto [guest, server] = std::pair(watched[0].revents, watched[1].revents);
      if (guest != 0 && !reads_server && !send_some(guest_, to_guest_)) return;
      // A server may reply and close before it has read everything.
      if (server != 0 && !to_server_.empty() && !send_some(server_, to_server_)) {
        if (!decision_.refusal.empty()) return;
        to_server_.clear();
      }
      if ((server & ~POLLOUT) != 0 && reads_server &&
          !sockets_.read_more(server_.get(), from_server_, soon()))
        return;
      if ((guest & ~POLLOUT) != 0 && reads_guest &&
          !sockets_.read_more(guest_.get(), from_guest_, soon())) {
        guest_sends = false;
        shutdown(server_.get(), SHUT_WR);
      }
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
  std::optional<BodyEnd> body_;  // none in a tunnel
  bool checked_ = false;
  bool responded_ = false;
};

}  // namespace

void serve_connection(Fd guest, const std::vector<HostRule>& allow, Ledger& ledger,
                      const std::stop_token& stop) {
  Connection(std::move(guest), allow, ledger, stop).serve();
}

}  // namespace mayfly::egress
