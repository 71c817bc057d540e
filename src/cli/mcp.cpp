#include <unistd.h>

#include <memory>
#include <utility>

#include "audit/log_file.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/signals.hpp"
#include "compat/mcp/over_stdio.hpp"
#include "request/names.hpp"

namespace mayfly::cli {
namespace {

struct McpFlags {
  EngineFlags engine;
  std::string policy = "default";
  std::string pool = "1";
  std::optional<std::string> audit;
};

Expected<int> serve(const McpFlags& flags) {
  std::stop_source stop;
  const Signals signals([&] { stop.request_stop(); });
  auto options = flags.engine.options();
  if (!options) return failure(options);
  const auto pool = parse_whole(flags.pool);
  if (!pool || *pool > 1000)
    return fail("usage", "--pool is " + quote(flags.pool), "Give a whole number from 0 to 1000.");
  const auto policy = Policy::load(flags.policy);
  if (!policy) return failure(policy);
  // A log that cannot be used stops the start, and not the first call.
  std::shared_ptr<audit::LogFile> audit_log;
  if (flags.audit) {
    audit_log = audit::LogFile::shared(*flags.audit);
    if (const auto opened = audit_log->open(); !opened) return failure(opened);
  }
  options->pool_size = static_cast<std::size_t>(*pool);
  options->audit_file = flags.audit.value_or("");

  std::vector<Runner> runners;
  runners.emplace_back(*policy, *options);
  service::Service service(std::move(runners), {.audit_file = options->audit_file});
  // The client is whoever started this process, so the audit log names it by its user id.
  const service::Key key{.name = caller_name_of(getuid())};
  compat::mcp::serve_stdio(service, key, compat::mcp::Streams(), stop.get_token());
  return 0;
}

}  // namespace

Command mcp_command() {
  const auto flags = std::make_shared<McpFlags>();
  Command command{
      "mcp",
      "Serve the tools run_code and read_file to an MCP client on stdin and stdout",
      {policy_option(flags->policy), value("--pool", flags->pool, "Sandboxes to keep ready"),
       value("--audit", flags->audit, "The audit log's file")},
      [flags](const auto& /*rest*/) { return serve(*flags); }};
  flags->engine.add_with_pull_to(command);
  return command;
}

}  // namespace mayfly::cli
