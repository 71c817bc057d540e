#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "backend/backend.hpp"
#include "backend/common/remover.hpp"
#include "backend/local/driver.hpp"

namespace mayfly::local {

/// What the sandboxes of one backend share. It does not change once a sandbox has been launched.
struct SharedResources {
  std::unique_ptr<Driver> driver;
  std::optional<Cgroups> cgroups{};
  cache::LockedFolder programs{};
  Remover remover{};  // It is the last member, so that its jobs end while the others still exist.
};

/// The lease of one sandbox that a Driver starts. Its keeper exists before its cgroup or its
/// runtime, so that neither can be left behind. It is a usable Lease once `start` has succeeded.
class LocalLease : public Lease {
 public:
  /// The image is null if the driver uses none.
  LocalLease(SharedResources& shared, SandboxSpec spec, images::ImagePtr image);
  ~LocalLease() override;
  LocalLease(const LocalLease&) = delete;
  LocalLease& operator=(const LocalLease&) = delete;

  /// `filter` is the spec's seccomp program.
  [[nodiscard]] Expected<void> start(std::chrono::seconds lifetime, std::string filter,
                                     const std::stop_token& stop);

  [[nodiscard]] const std::string& id() const override { return name_; }
  [[nodiscard]] const SandboxSpec& spec() const override { return spec_; }
  [[nodiscard]] int fd() const override { return streams_.output.get(); }
  [[nodiscard]] int write_fd() const override {
    return streams_.input ? streams_.input.get() : fd();
  }
  [[nodiscard]] bool read(std::string& bytes) override;
  [[nodiscard]] std::size_t write(std::string_view bytes) override;
  [[nodiscard]] std::string diagnostics() const override;
  [[nodiscard]] Expected<MemoryKill> killed_for_memory(OomCheck check) override;
  [[nodiscard]] Expected<std::chrono::nanoseconds> cpu_time(const std::stop_token& stop) override;
  [[nodiscard]] std::optional<MemoryUse> memory_use() const override;
  void expect_clean_exit() override {}

 private:
  [[nodiscard]] Expected<void> spawn_keeper(const cache::LockedFolder& folder,
                                            std::chrono::seconds lifetime);

  SharedResources& shared_;
  const SandboxSpec spec_;
  const images::ImagePtr image_;
  const std::string name_;
  std::shared_ptr<Keeper> keeper_;
  Streams streams_;

  // killed_for_memory reads the error stream too, and may be called from any thread.
  mutable std::mutex errors_mutex_;
  mutable std::string errors_tail_;
};

}  // namespace mayfly::local
