#pragma once

#include <memory>
#include <string>

#include "container/engine.hpp"
#include "http/server.hpp"
#include "http/unix_listener.hpp"

namespace mayfly::cli {

/// One `--docker-socket`: its file, its containers and its server. The service must outlive it.
class DockerServer {
 public:
  /// Makes the socket's file. It fails if mayfly itself would use that socket as its engine.
  [[nodiscard]] static Expected<std::unique_ptr<http::UnixListener>> listen(
      const std::string& path);

  DockerServer(std::unique_ptr<http::UnixListener> listener, service::Service& service,
               const std::string& policy, const http::ServerLimits& limits);
  ~DockerServer();
  DockerServer(const DockerServer&) = delete;
  DockerServer& operator=(const DockerServer&) = delete;

  /// Lets the runs and execs under way finish, and then removes every container. It gives up
  /// waiting at a stop request.
  void drain(const std::stop_token& stop);

 private:
  const std::unique_ptr<http::UnixListener> listener_;
  container::Engine engine_;
  const std::unique_ptr<http::Handler> handler_;
  const http::Server server_;
};

}  // namespace mayfly::cli
