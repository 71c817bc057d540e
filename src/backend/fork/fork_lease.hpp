#pragma once

#include <memory>
#include <stop_token>

#include "backend/fork/starter.hpp"
#include "backend/local/local_lease.hpp"

namespace mayfly::forking {

/// The lease of something that a starter makes: a sandbox, or a template. It is a usable Lease once
/// one of the two `start` functions has succeeded.
class ForkLease : public local::LocalLease {
 public:
  /// A template's name must start with wire::template_name_prefix.
  ForkLease(std::shared_ptr<Starter> starter, local::Launch launch,
            const std::string& name_prefix = "mayfly-");
  ~ForkLease() override;
  ForkLease(const ForkLease&) = delete;
  ForkLease& operator=(const ForkLease&) = delete;

  /// Fails if the starter has died, which no guest can cause, so that its runs get no verdict.
  [[nodiscard]] Expected<MemoryKill> killed_for_memory(OomCheck check) override;

  /// Waits until the supervisor has begun to speak. `template_socket` may be null.
  [[nodiscard]] Expected<void> start_supervisor(const Fd* template_socket,
                                                const std::stop_token& stop);
  /// After a failed start, whether the template did not answer in time or dropped the request.
  [[nodiscard]] bool got_no_fork() const;

  /// Starts the spec's Python with that end of its socket, and does not wait for it.
  [[nodiscard]] Expected<void> start_template(const Fd& socket, const local::CgroupLimits& limits);

  [[nodiscard]] const Starter& starter() const { return *starter_; }
  [[nodiscard]] const Fd& error_stream() { return streams().errors; }
  /// Returns the error for a process that was not ready in time. If the starter has not even made
  /// it, the starter is retired.
  [[nodiscard]] Failure give_up_waiting(const std::string& subject);
  /// Returns the error for a process that has ended before it was ready.
  [[nodiscard]] Failure explain_early_end(const std::string& subject);

 private:
  [[nodiscard]] Expected<void> order(const Fd* template_socket, const local::CgroupLimits& limits,
                                     const std::string& filter, const wire::Texts& more_frames);

  [[nodiscard]] bool lacks_cgroup() const;

  const std::shared_ptr<Starter> starter_;
  bool has_timed_out_ = false;
};

}  // namespace mayfly::forking
