#pragma once

#include <mutex>
#include <set>
#include <string>

#include "backend/backend.hpp"
#include "backend/docker/chunks.hpp"
#include "backend/docker/engine.hpp"
#include "backend/docker/events.hpp"
#include "backend/remover.hpp"
#include "wire/confinement.hpp"

namespace mayfly::docker {

/// What the containers of one backend share.
struct Fleet {
  explicit Fleet(const RunnerOptions& options);

  /// Whether a container is this fleet's, and yet no lease or removal is looking after it.
  [[nodiscard]] bool disowns(const std::string& name);

  Engine engine;
  Events events{engine};
  const std::string name_prefix;
  std::mutex mutex;
  std::set<std::string> names;
  /// The started ones among them. While there is one, the supervisor's volume is filled.
  std::set<std::string> started;
  std::atomic<bool> left_behind = false;  ///< A removal failed since the last sweep.
  Remover remover;                        // last, so that it is drained first
};

/// The lease of one container. It has its name before the create call, so that a lost reply leaks
/// nothing.
class Container : public Lease {
 public:
  Container(Fleet& fleet, SandboxFacts facts);
  ~Container() override;
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;

  /// Fails if the engine dropped or changed anything that the body asks for, or added to it.
  [[nodiscard]] Expected<void> create(Json body, const std::stop_token& stop);
  [[nodiscard]] Expected<void> start(const wire::Confinement& confinement,
                                     const std::stop_token& stop);
  /// For a host that can lose their reports: a SIGKILL of the whole container then counts as one.
  void presume_memory_kills() { presumes_memory_kills_ = true; }

  [[nodiscard]] const SandboxFacts& facts() const override { return facts_; }
  [[nodiscard]] int fd() const override { return stream_->fd(); }
  [[nodiscard]] bool read(std::string& bytes) override;
  [[nodiscard]] std::size_t write(std::string_view bytes) override;
  [[nodiscard]] std::string diagnostics() const override { return chunks_.errors(); }
  [[nodiscard]] Expected<MemoryKill> killed_for_memory(Suspicion suspicion) override;
  [[nodiscard]] Expected<std::chrono::nanoseconds> cpu_time(const std::stop_token& stop) override;
  void expect_clean_exit() override { state_ = State::exiting; }

  enum class State { absent, uncertain, present, exiting };

 private:
  [[nodiscard]] Expected<void> check_against(const Json& body, const std::stop_token& stop);

  Fleet& fleet_;
  SandboxFacts facts_;
  std::string name_;
  State state_ = State::absent;
  std::unique_ptr<Connection> stream_;
  bool ended_ = false;
  bool presumes_memory_kills_ = false;
  Chunks chunks_;
};

}  // namespace mayfly::docker
