#pragma once

#include "backend/backend.hpp"
#include "backend/local/driver.hpp"
#include "backend/remover.hpp"

namespace mayfly::local {

/// What the sandboxes of one backend share.
struct Site {
  std::unique_ptr<Driver> driver;
  std::optional<Cgroups> cgroups{};
  cache::Held programs{};
  Remover remover{};  // last, so that it is drained first
};

/// The lease of one sandbox. Its keeper is there before its cgroup or its runtime.
class Sandbox : public Lease {
 public:
  Sandbox(Site& site, SandboxFacts facts, images::ImagePtr image)
      : site_(site), facts_(std::move(facts)), image_(std::move(image)) {}
  ~Sandbox() override;
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  /// Fills in the plan's folder.
  [[nodiscard]] Expected<void> start(Plan plan, const std::stop_token& stop);

  [[nodiscard]] const SandboxFacts& facts() const override { return facts_; }
  [[nodiscard]] int fd() const override { return streams_.output.get(); }
  [[nodiscard]] int write_fd() const override {
    return streams_.input ? streams_.input.get() : fd();
  }
  [[nodiscard]] bool read(std::string& bytes) override;
  [[nodiscard]] std::size_t write(std::string_view bytes) override;
  [[nodiscard]] std::string diagnostics() const override;
  [[nodiscard]] Expected<MemoryKill> killed_for_memory(Suspicion suspicion) override;
  [[nodiscard]] Expected<std::chrono::nanoseconds> cpu_time(const std::stop_token& stop) override;
  void expect_clean_exit() override {}

 private:
  Site& site_;
  SandboxFacts facts_;
  images::ImagePtr image_;
  std::shared_ptr<Keeper> keeper_;
  Streams streams_;

  mutable std::string diagnostics_;
};

}  // namespace mayfly::local
