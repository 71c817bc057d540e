#include <fmt/core.h>
#include <malloc.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <list>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "audit/log_file.hpp"
#include "base/fail.hpp"
#include "base/log.hpp"
#include "base/units.hpp"
#include "cli/command.hpp"
#include "cli/config_file.hpp"
#include "cli/docker_server.hpp"
#include "cli/reload.hpp"
#include "cli/serve_settings.hpp"
#include "cli/signals.hpp"
#include "compat/adapters.hpp"
#include "http/listener.hpp"
#include "http/router.hpp"
#include "http/server.hpp"
#include "service/key_file.hpp"

namespace mayfly::cli {
namespace {

void prepare_process(const std::string& log_level) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("mayfly"));
  spdlog::set_level(spdlog::level::from_str(log_level));
  rlimit open_files{};
  if (getrlimit(RLIMIT_NOFILE, &open_files) == 0) {
    open_files.rlim_cur = open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &open_files);
  }
#ifdef __GLIBC__
  // glibc would keep a heap for each thread, and hold on to the largest body that each has seen.
  mallopt(M_ARENA_MAX, 2);
  mallopt(M_MMAP_THRESHOLD, 256 * kib);
#endif
}

std::size_t in_flight(const std::optional<http::Server>& server) {
  return server ? server->in_flight() : 0;
}

void wait_for_replies(const std::optional<http::Server>& server, const std::stop_token& stop) {
  while (in_flight(server) > 0 && !stop.stop_requested()) sleep_for(20ms, stop);
}

// Finishes all that was accepted, unless the stop comes first.
void drain(service::Service& service, const std::optional<http::Server>& server,
           std::list<DockerServer>& sockets, const std::stop_token& stop) {
  service.stop_accepting();
  log::info(fmt::format("draining {} requests; a second signal cancels them",
                        in_flight(server) + service.background_runs()));
  for (DockerServer& socket : sockets) socket.drain(stop);
  // A request that was let in can still submit background runs, so the requests finish first.
  wait_for_replies(server, stop);
  service.drain(stop);
  // Clients may have been polling for those runs.
  wait_for_replies(server, stop);
}

struct Listeners {
  std::optional<http::Listener> http;
  std::vector<std::unique_ptr<http::UnixListener>> docker_sockets;
};

Expected<Listeners> open_listeners(const ServeFlags& flags, const ServeSettings& settings) {
  Listeners listeners;
  if (settings.serves_http) {
    const http::Reach reach = flags.keys ? http::Reach::any_address : http::Reach::loopback_only;
    auto listener = http::listen_on(flags.listen, reach);
    if (!listener) return failure(listener);
    listeners.http = std::move(*listener);
  }
  for (const DockerSocketSettings& socket : settings.docker_sockets) {
    auto listener = DockerServer::listen(socket.path);
    if (!listener) return failure(listener);
    listeners.docker_sockets.push_back(std::move(*listener));
  }
  return listeners;
}

Expected<int> serve(const ServeFlags& flags) {
  std::stop_source first_signal;
  std::stop_source second_signal;
  const auto on_stop_signal = [&] {
    if (first_signal.stop_requested()) second_signal.request_stop();
    first_signal.request_stop();
  };
  ReloadRequests reload_requests;
  const Signals signals(on_stop_signal, [&] { reload_requests.add(); });
  const auto settings = read_settings(flags);
  if (!settings) return failure(settings);

  // A log or a key file that cannot be used stops the start, and not the first request. The log
  // stays open from here on.
  std::shared_ptr<audit::LogFile> audit_log;
  if (flags.audit) {
    audit_log = audit::LogFile::shared(*flags.audit);
    if (const auto opened = audit_log->open(); !opened) return failure(opened);
  }
  if (flags.keys) {
    if (const auto keys = service::read_keys(*flags.keys); !keys) return failure(keys);
  }
  auto listeners = open_listeners(flags, *settings);
  if (!listeners) return failure(listeners);
  prepare_process(flags.log_level);

  std::vector<Runner> runners;
  for (const Policy& policy : settings->policies) runners.emplace_back(policy, settings->runner);
  service::Service service(std::move(runners), settings->service);
  http::Router router(service, {.adapters = compat::make_protocols(service, settings->adapters,
                                                                   settings->open_adapters),
                                .require_tokens = flags.e2b_require_token});
  std::list<DockerServer> sockets;
  for (const DockerSocketSettings& socket : settings->docker_sockets) {
    auto& listener = listeners->docker_sockets.at(sockets.size());
    sockets.emplace_back(std::move(listener), service, socket.policy, settings->http);
    log::info(
        fmt::format("listening on unix://{}, with the policy {}", socket.path, socket.policy));
  }
  std::optional<http::Server> server;
  if (listeners->http) {
    server.emplace(std::move(listeners->http->socket), router, settings->http,
                   settings->certificate);
    if (settings->certificate) announce_certificate(*settings->certificate, service);
    log::info(fmt::format("listening on {}://{}, with up to {} runs at once",
                          settings->certificate ? "https" : "http", listeners->http->address,
                          settings->service.max_running));
  }

  Reloader reloader(flags, service, server ? &*server : nullptr);
  while (reload_requests.wait(first_signal.get_token())) reloader.reload(first_signal.get_token());
  drain(service, server, sockets, second_signal.get_token());
  return 0;
}

}  // namespace

Command serve_command() {
  const auto flags = std::make_shared<ServeFlags>();
  Command command{
      "serve",
      "Serve a fresh sandbox per HTTP request; SIGHUP reloads the policies and the certificate",
      {value("--config", flags->config,
             "A YAML file whose keys are these flags, without the dashes"),
       value("--listen", flags->listen, "Loopback only, unless there are --keys; or none"),
       taking_paths(value("--tls-cert", flags->tls_cert,
                          "Serve HTTPS with this PEM file of a certificate and its chain")),
       taking_paths(
           value("--tls-key", flags->tls_key, "The PEM file of that certificate's private key")),
       taking_sockets(
           values("--docker-socket", flags->docker_sockets,
                  "PATH[=POLICY]: serve the Docker Engine API on a Unix socket; may be repeated")),
       taking_policies(values("--policy", flags->policies,
                              "A policy to offer; may be repeated, and the first is the default")),
       value("--pool", flags->pool, "Sandboxes to keep ready, per policy and language"),
       value("--max-running", flags->max_running,
             "Runs at once (default: twice the cores, at least 8)"),
       value("--max-memory", flags->max_memory,
             "Memory for runs and sessions (default: three quarters of the host's)"),
       value("--max-sessions", flags->max_sessions, "Sessions for each key"),
       value("--session-idle", flags->session_idle, "How long a session may go unused"),
       value("--session-max-age", flags->session_max_age, "How long a session may last"),
       value("--session-cpu", flags->session_cpu,
             "CPU time that a session may use between its runs"),
       value("--max-paused", flags->max_paused, "Paused E2B sandboxes for each key"),
       value("--paused-max-age", flags->paused_max_age, "How long a paused sandbox is kept"),
       value("--paused-total-size", flags->paused_total_size,
             "Memory for the files of paused sandboxes (default: an eighth of the host's)"),
       value("--paused-key-size", flags->paused_key_size,
             "Each key's part of that (default: a quarter with --keys, and otherwise all)"),
       value("--node-name", flags->node_name,
             "Starts each session's id, so that a balancer can find this host"),
       value("--queue", flags->queue, "Requests that may wait"),
       taking_paths(value("--keys", flags->keys, "A key file; every caller then needs a key")),
       value("--rate", flags->rate, "Runs for each key and end_user, such as 60/min"),
       value("--key-rate", flags->key_rate, "Runs for each key (default: 10 times --rate)"),
       taking_paths(value("--audit", flags->audit, "The audit log's file")),
       values(
           "--compat", flags->compat,
           "Other products' protocols to serve: mcp,e2b,sandboxfusion,dify,piston,judge0 or all"),
       values("--open", flags->open, "Those of them that need no key"),
       flag("--e2b-require-token", flags->e2b_require_token,
            "Refuse E2B's calls about contexts that come with a sandbox's id and no token"),
       value("--max-body", flags->max_body, "The largest request"),
       value("--max-in-flight", flags->max_in_flight, "Bytes of bodies and results held at once"),
       value("--read-timeout", flags->read_timeout,
             "How long a caller may take to send a small request"),
       value("--log-level", flags->log_level, "debug, info or warn")},
      [flags](const auto& /*rest*/) { return serve(*flags); }};
  command.reads_environment = true;
  command.config_file = &flags->config;
  flags->engine.add_with_pull_to(command);
  return command;
}

}  // namespace mayfly::cli
