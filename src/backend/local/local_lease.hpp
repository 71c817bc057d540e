#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>

#include "backend/backend.hpp"
#include "backend/common/mount_points.hpp"
#include "backend/local/driver.hpp"
#include "backend/local/streams.hpp"
#include "wire/confinement.hpp"

namespace mayfly::local {

/// What the leases of all drivers have in common: a sandbox's streams, and its cgroup's counts. A
/// derived class starts the sandbox, and has it removed.
class LocalLease : public Lease {
 public:
  [[nodiscard]] const std::string& id() const override { return name_; }
  [[nodiscard]] const SandboxSpec& spec() const override { return launch_.spec; }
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

 protected:
  /// The sandbox's cgroup has its name. `cgroups` must outlive the lease.
  LocalLease(std::string name, const Cgroups& cgroups, Launch launch);

  /// The places of the scratch folders in the image, and the supervisor's first frame.
  struct Placed {
    MountPoints points;
    wire::Confinement confinement;
  };
  /// `filter` is the seccomp program for the supervisor to load.
  [[nodiscard]] Expected<Placed> place(std::string filter) const;

  [[nodiscard]] const images::ImagePtr& image() const { return launch_.image; }
  [[nodiscard]] std::chrono::seconds lifetime() const { return launch_.lifetime; }
  [[nodiscard]] Streams& streams() { return streams_; }

 private:
  const std::string name_;
  const Cgroups& cgroups_;
  const Launch launch_;
  Streams streams_;

  // killed_for_memory reads the error stream too, and may be called from any thread.
  mutable std::mutex errors_mutex_;
  mutable std::string errors_tail_;
};

}  // namespace mayfly::local
