#pragma once

#include <stop_token>
#include <string_view>

#include "mayfly/runner.hpp"
#include "runner/input.hpp"
#include "runner/sandbox.hpp"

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
};

/// Runs the job and fills in the result. The sandbox is used up, whatever comes of it.
[[nodiscard]] Expected<void> execute(Sandbox& sandbox, const Job& job, Result& result);

}  // namespace mayfly
