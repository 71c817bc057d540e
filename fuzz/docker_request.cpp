// Plays a client of the Docker socket, whose containers run on the fake backend.
//
// An input holds the bytes of up to eight connections, with a line "--next--" between them. The
// text "@ID" stands for the id in the latest reply that had one.

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "base/fd.hpp"
#include "base/scope_exit.hpp"
#include "compat/docker/routes.hpp"
#include "fakes/fake_backend.hpp"
#include "targets.hpp"

namespace mayfly::fuzz {
namespace {

constexpr std::string_view next_connection = "\n--next--\n";
constexpr std::string_view id_mark = "@ID";
constexpr std::size_t max_client_connections = 8;
// A reply may never come, as for half a request, or never end, as with a followed log. So the
// client goes on after a silence. It waits longer for a reply's start than for its next part.
constexpr int silence_before_reply_ms = 20;
constexpr int silence_within_reply_ms = 2;
constexpr Millis longest_reply = 100ms;

void require_call(bool worked, const char* call) {
  if (!worked) throw std::system_error(errno, std::generic_category(), call);
}

// A listening Unix socket that has no file.
struct AbstractSocket {
  AbstractSocket() {
    // An address without a name makes the kernel choose a free one.
    address.sun_family = AF_UNIX;
    require_call(bind(fd.get(), generic_address(), sizeof(sa_family_t)) == 0, "bind");
    require_call(getsockname(fd.get(), generic_address(), &address_size) == 0, "getsockname");
    require_call(listen(fd.get(), max_client_connections) == 0, "listen");
  }

  sockaddr* generic_address() { return reinterpret_cast<sockaddr*>(&address); }

  // Sends as many of the bytes as the socket's buffer takes.
  Fd connect_and_send(std::string_view bytes) {
    Fd connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    require_call(connect(connection.get(), generic_address(), address_size) == 0, "connect");
    send(connection.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    return connection;
  }

  Fd fd{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  sockaddr_un address{};
  socklen_t address_size = sizeof address;
};

std::string receive_for_a_while(const Fd& connection) {
  const Deadline deadline = Clock::now() + longest_reply;
  std::string reply;
  std::array<char, 4096> buffer{};
  pollfd readable{.fd = connection.get(), .events = POLLIN, .revents = 0};
  while (Clock::now() < deadline) {
    const int silence_ms = reply.empty() ? silence_before_reply_ms : silence_within_reply_ms;
    if (poll(&readable, 1, silence_ms) <= 0) break;
    const ssize_t count = recv(connection.get(), buffer.data(), buffer.size(), 0);
    if (count <= 0) break;
    reply.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return reply;
}

std::string with_id(std::string_view request, std::string_view id) {
  std::string filled;
  for (auto mark = request.find(id_mark); mark != std::string::npos; mark = request.find(id_mark)) {
    filled.append(request.substr(0, mark)).append(id);
    request.remove_prefix(mark + id_mark.size());
  }
  return filled.append(request);
}

// Plays each connection in turn. All of them stay open until the last has been played.
void play_client(std::string_view bytes, AbstractSocket& socket) {
  constexpr std::string_view id_key = R"("Id":")";
  constexpr std::size_t id_size = 64;
  std::string id;
  std::vector<Fd> connections;
  while (connections.size() < max_client_connections) {
    const std::size_t end = bytes.find(next_connection);
    connections.push_back(socket.connect_and_send(with_id(bytes.substr(0, end), id)));
    const std::string reply = receive_for_a_while(connections.back());
    require(reply.empty() || reply.starts_with("HTTP/1."), "a reply is HTTP");

    const std::size_t key = reply.find(id_key);
    if (key != std::string::npos) id = reply.substr(key + id_key.size(), id_size);
    if (end == std::string_view::npos) break;
    bytes.remove_prefix(end + next_connection.size());
  }
}

void serve_client(std::string_view bytes, FakeHost& host, const Policy& policy) {
  std::vector<Runner> runners;
  runners.push_back(fake_runner(host, policy));
  service::Service service(std::move(runners), {.has_local_users = true});
  container::Engine engine(service, spec_of(policy).name);
  const auto handler = compat::docker::make_handler(engine);

  AbstractSocket socket;
  const http::ServerLimits limits{.max_body = mib, .max_connections = 16, .read_timeout = 10s};
  const http::Server server(std::move(socket.fd), *handler,
                            compat::docker::limits_for_socket(limits));
  // The server's threads may be waiting for containers, so those go first.
  const ScopeExit close_engine([&] { engine.close(); });
  play_client(bytes, socket);
}

void require_closed_sandbox(const SandboxSpec& spec, const PolicySpec& policy) {
  require(spec.user == GuestUser{} && spec.mounts.read_only_root, "a sandbox has no privileges");
  require(spec.limits.memory <= policy.limits.memory &&
              spec.limits.nano_cpus <= policy.limits.nano_cpus &&
              spec.limits.processes <= policy.limits.processes,
          "a sandbox's limits are within the policy");
  require(spec.image.name.find("secret") == std::string::npos, "an image is one of the policy's");
}

}  // namespace

void docker_request(std::string_view bytes) {
  static const Policy policy = Policy::parse("version: 1\ndocker: {images: [app]}", "fuzz").value();
  FakeHost host;
  host.change([](FakeState& state) {
    state.images = {{.id = "sha256:" + std::string(64, 'a'), .names = {"app:latest"}},
                    {.id = "sha256:" + std::string(64, 'b'), .names = {"secret:latest"}}};
    state.code_for_all = "out hello\nwrite /tmp/out result\ncat";
  });
  serve_client(bytes, host, policy);

  const FakeState state = host.state();
  require(state.live_sandboxes.empty(), "no sandbox is left");
  for (const FakeLaunch& launch : state.launches) {
    require_closed_sandbox(launch.spec, spec_of(policy));
  }
}

}  // namespace mayfly::fuzz
