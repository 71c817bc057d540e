#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>

#include "backend/common/remover.hpp"
#include "backend/docker/engine.hpp"
#include "backend/docker/events.hpp"
#include "mayfly/runner.hpp"

namespace mayfly::docker {

/// What is known about a container at the time of its removal.
enum class ContainerState {
  absent,     ///< No create call was sent.
  uncertain,  ///< A create call was sent, and the engine may still be working on it.
  present,
  exiting,  ///< Its supervisor is about to exit, and the engine will then remove it.
};

/// The containers of one backend: their engine, their names and their removal. Thread-safe. The
/// destructor waits for the removals that are under way.
class Fleet {
 public:
  explicit Fleet(const RunnerOptions& options);

  [[nodiscard]] Engine& engine() { return engine_; }
  [[nodiscard]] const Engine& engine() const { return engine_; }
  [[nodiscard]] Events& events() { return events_; }

  /// Returns a name for a new container. The name must later be passed to `remove`.
  [[nodiscard]] std::string reserve_name();
  void mark_started(const std::string& name);
  void mark_stopping(const std::string& name);
  /// Has the container removed, and does not wait for that.
  void remove(const std::string& name, ContainerState state);

  /// Blocks while removal is far behind. Returns false after a stop request.
  [[nodiscard]] bool wait_for_room(const std::stop_token& stop);
  [[nodiscard]] bool has_started_container();
  /// Whether the container is this fleet's, but no lease or removal is looking after it.
  [[nodiscard]] bool is_orphan(const std::string& name);
  /// Whether a removal has failed since the last call.
  [[nodiscard]] bool take_failed_removal() { return removal_failed_.exchange(false); }

 private:
  Engine engine_;
  Events events_{engine_};
  const std::string name_prefix_;
  std::mutex mutex_;
  std::set<std::string> reserved_;
  std::set<std::string> started_;
  std::atomic<bool> removal_failed_ = false;
  Remover remover_;  // It is the last member, so that its jobs end while the others still exist.
};

}  // namespace mayfly::docker
