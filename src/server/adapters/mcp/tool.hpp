#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/json.hpp"
#include "server/dispatcher.hpp"

namespace mayfly::server::mcp {

/// The tool `run_code`. A scope keeps one client's session names apart from another's. Thread-safe.
class RunCodeTool {
 public:
  explicit RunCodeTool(Dispatcher& dispatcher) : dispatcher_(dispatcher) {}

  /// Its entry in tools/list, which tells a model the limits of the key's policy.
  [[nodiscard]] Expected<Json> describe(const Key& key);
  /// The result of tools/call. A refusal is one too, so that the model can read it.
  [[nodiscard]] Json call(Exchange& exchange, const std::string& scope, const Json& arguments);
  void end_sessions(const std::string& scope);

 private:
  using Open = std::shared_ptr<OpenSession>;

  [[nodiscard]] Expected<Json> try_call(Exchange& exchange, const std::string& scope,
                                        const Json& arguments);
  [[nodiscard]] Expected<Open> session_for(Exchange& exchange, const std::string& scope,
                                           const std::string& name, const Request& request,
                                           bool& is_new);

  Dispatcher& dispatcher_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Open> sessions_;
};

}  // namespace mayfly::server::mcp
