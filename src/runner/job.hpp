#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "egress/ledger.hpp"
#include "mayfly/output.hpp"
#include "mayfly/request.hpp"
#include "plan/commands.hpp"
#include "policy/spec.hpp"
#include "runner/piped_input.hpp"

namespace mayfly {

class ToolBroker;

/// A request that has passed the checks, with all that its run needs. It owns none of what it
/// refers to, and lasts for one call of Runner::run or Session::run.
struct Job {
  const Request& request;
  const Limits& limits;
  std::string language;  ///< The policy's name for it.
  Commands commands;
  std::string_view source;  ///< The code as it goes into the sandbox.
  PipedInput& piped_input;
  const OutputCallback& on_output;
  std::stop_token stop;
  egress::Recorder record_egress{};
  ToolBroker* tools = nullptr;  ///< Null if the request offers none.
};

}  // namespace mayfly
