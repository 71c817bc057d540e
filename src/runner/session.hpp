#pragma once

#include <atomic>
#include <memory>
#include <set>

#include "mayfly/session.hpp"
#include "runner/kept_sandbox.hpp"
#include "runner/pipeline.hpp"
#include "sandbox/pool.hpp"
#include "sandbox/session_files.hpp"

namespace mayfly {

class Session::Impl {
 public:
  [[nodiscard]] static Expected<std::shared_ptr<Impl>> open(
      const std::shared_ptr<Pipeline>& pipeline, Pool& pool, SessionOptions options,
      const std::stop_token& stop);

  /// Use open.
  Impl(std::shared_ptr<Pipeline> pipeline, std::string id, const SessionOptions& options,
       Pool::Loan& loan);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] KeptSandbox& kept() { return kept_; }

  [[nodiscard]] Expected<void> check(const Request& request) const;
  [[nodiscard]] Expected<Result> run(const Request& given, const OutputCallback& on_output,
                                     const std::stop_token& stop);
  void forget(const std::string& context);
  /// With a file, that is put first.
  [[nodiscard]] Expected<Accessed> access(wire::Access access, const std::stop_token& stop,
                                          const File* file = nullptr);

 private:
  [[nodiscard]] bool is_for_kernel(const Request& request) const;
  [[nodiscard]] Request completed(Request request) const;
  [[nodiscard]] Expected<void> execute_in_turn(KeptSandbox::Turn& turn, Job& job, Result& result);
  [[nodiscard]] Expected<void> record_access(const wire::Access& access, const File* file,
                                             const Accessed* got);

  const std::shared_ptr<Pipeline> pipeline_;
  const std::string id_;
  const SessionOptions options_;
  bool warm_;
  std::atomic<bool> running_ = false;
  scan::Names names_;
  mutable std::mutex mutex_;
  std::set<std::string> contexts_;
  wire::Texts forgotten_;
  KeptSandbox kept_;
};

}  // namespace mayfly
