#pragma once

#include <stop_token>
#include <string_view>

#include "mayfly/runner.hpp"
#include "sandbox/input.hpp"
#include "sandbox/sandbox.hpp"

namespace mayfly {

/// One checked request, and all that its run needs.
struct Job {
  const PolicySpec& policy;
  const Language& language;
  const Request& request;
  std::string_view source;
  Input& input;
  const OutputCallback& on_output;
  const std::stop_token& stop;
  egress::Recorder record_egress;
  /// In a session: what the kernel is to do, where the code is for it.
  std::optional<wire::Cell> cell{};
  /// In a session: ends the run with no wait for the code to give way. `stop` covers it.
  std::stop_token abort{};
};

/// Runs the job and fills in the result. The sandbox is used up, unless it is a session's and
/// `finished` afterwards.
[[nodiscard]] Expected<void> execute(Sandbox& sandbox, const Job& job, Result& result);

}  // namespace mayfly
