#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "backend/backend.hpp"
#include "backend/docker/engine.hpp"

namespace mayfly::docker {

/// Follows the engine's events: the only place where a kill for memory is named. The engine keeps
/// just its last 256, so they are read as they come. Thread-safe.
class Events {
 public:
  explicit Events(Engine& engine) : engine_(engine) {}

  /// Starts to note kills in a container, before it is started.
  void watch(const std::string& container_id);
  void forget(const std::string& container_id);
  [[nodiscard]] Expected<bool> killed_for_memory(const std::string& container_id,
                                                 Suspicion suspicion);

  /// Whether a client of the engine sent it a signal, as `docker kill` and `docker rm -f` do.
  [[nodiscard]] Expected<bool> killed_on_request(const std::string& container_id);

  /// Waits for the container's end. None if the engine has forgotten it.
  [[nodiscard]] Expected<std::optional<std::int64_t>> exit_code(const std::string& container_id);

  /// Changes whenever an image or the engine's configuration may have. 0 while events are missed.
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }

 private:
  void follow(const std::stop_token& stop);
  [[nodiscard]] bool noted(const std::string& container_id);
  /// The container's latest event of a kind; null if it had none.
  [[nodiscard]] Expected<Json> latest(const std::string& container_id, const char* kind);

  Engine& engine_;
  std::mutex mutex_;
  std::map<std::string, bool> killed_;
  std::atomic<std::uint64_t> epoch_ = 0;
  std::jthread thread_{[this](const std::stop_token& stop) { follow(stop); }};
};

}  // namespace mayfly::docker
