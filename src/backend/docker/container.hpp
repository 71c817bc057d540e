#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "backend/backend.hpp"
#include "backend/docker/chunks.hpp"
#include "backend/docker/fleet.hpp"

namespace mayfly::docker {

/// The lease of one container. It has its name before the create call, so that a lost reply leaks
/// nothing. It is a usable Lease once `create` and `start` have both succeeded.
class Container : public Lease {
 public:
  explicit Container(Fleet& fleet) : fleet_(fleet), name_(fleet.reserve_name()) {}
  ~Container() override;
  Container(const Container&) = delete;
  Container& operator=(const Container&) = delete;

  /// Fails if the engine dropped or changed anything that the body asks for, or added to it.
  [[nodiscard]] Expected<void> create(Json body, const std::stop_token& stop);
  /// `spec` must be the one that the container's body was made from, before links were followed.
  [[nodiscard]] Expected<void> start(const SandboxSpec& spec, const std::stop_token& stop);

  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] const SandboxSpec& spec() const override { return spec_; }
  [[nodiscard]] int fd() const override { return stream_->fd(); }
  [[nodiscard]] bool read(std::string& bytes) override;
  [[nodiscard]] std::size_t write(std::string_view bytes) override;
  [[nodiscard]] std::string diagnostics() const override { return chunks_.errors(); }
  [[nodiscard]] Expected<MemoryKill> killed_for_memory(OomCheck check) override;
  [[nodiscard]] Expected<std::chrono::nanoseconds> cpu_time(const std::stop_token& stop) override;
  [[nodiscard]] std::optional<MemoryUse> memory_use() const override;
  void expect_clean_exit() override { state_ = ContainerState::exiting; }

 private:
  [[nodiscard]] Expected<void> compare_with(const Json& body, const std::stop_token& stop);
  /// Judges a container whose stream has ended without any report of a kill for memory.
  [[nodiscard]] Expected<MemoryKill> judge_by_exit_code();

  Fleet& fleet_;
  const std::string name_;
  std::string id_;
  SandboxSpec spec_;
  std::atomic<ContainerState> state_ = ContainerState::absent;
  std::atomic<bool> stream_ended_ = false;
  std::atomic<std::int64_t> memory_bytes_ = 0;  // It is 0 unless the engine has told.
  std::atomic<std::int64_t> cache_bytes_ = 0;
  std::unique_ptr<Connection> stream_;
  Chunks chunks_;
};

}  // namespace mayfly::docker
