#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "backend/backend.hpp"
#include "backend/docker/engine.hpp"

namespace mayfly::docker {

/// Follows the engine's events, which are the only place where it names a kill for memory. The
/// engine keeps just its last 256, so a thread reads them as they come. Thread-safe.
class Events {
 public:
  /// This is the epoch while the event stream is down, when any change can be missed.
  static constexpr std::uint64_t unknown_epoch = 0;

  explicit Events(Engine& engine) : engine_(engine) {}

  /// Starts to record a container's kills for memory. Call it before the container is started.
  void watch(const std::string& container_id);
  void forget(const std::string& container_id);
  [[nodiscard]] Expected<bool> killed_for_memory(const std::string& container_id, OomCheck check);

  /// Whether a client of the engine sent it a signal, as `docker kill` and `docker rm -f` do.
  [[nodiscard]] Expected<bool> killed_on_request(const std::string& container_id);

  /// Waits for the container's end. The code is empty if the engine has forgotten the container.
  [[nodiscard]] Expected<std::optional<std::int64_t>> exit_code(const std::string& container_id);

  /// The epoch changes whenever an image or the engine's configuration may have changed.
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }
  [[nodiscard]] bool is_unchanged_since(std::uint64_t epoch) const {
    return epoch != unknown_epoch && epoch == epoch_;
  }

 private:
  void follow(const std::stop_token& stop);
  void record_memory_kill(const std::string& container_id);
  [[nodiscard]] bool has_recorded_memory_kill(const std::string& container_id);
  /// Asks the engine for the container's latest event of a kind, which is null if it had none.
  [[nodiscard]] Expected<Json> latest_event(const std::string& container_id, const char* kind);
  [[nodiscard]] Expected<bool> has_event(const std::string& container_id, const char* kind);

  Engine& engine_;
  std::mutex mutex_;
  std::map<std::string, bool> was_killed_;  // The keys are the watched containers' ids.
  std::atomic<std::uint64_t> epoch_ = unknown_epoch;
  std::jthread thread_{[this](const std::stop_token& stop) { follow(stop); }};
};

}  // namespace mayfly::docker
