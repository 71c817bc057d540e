#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "compat/mcp/named_sessions.hpp"
#include "service/service.hpp"

namespace mayfly::compat::mcp {

/// The tools `run_code` and `read_file`. Thread-safe.
///
/// A call returns the result of tools/call. A refusal is a result too, so that the model can read
/// it.
class Tools {
 public:
  Tools(service::Service& service, NamedSessions& sessions)
      : service_(service), sessions_(sessions) {}

  /// The entries of tools/list, for the key's policy.
  [[nodiscard]] Expected<Json> describe(const service::Key& key);
  [[nodiscard]] Json run_code(const Client& client, const Json& arguments);
  [[nodiscard]] Json read_file(const Client& client, const Json& arguments);

 private:
  struct RunArguments;

  [[nodiscard]] Json result_or_refusal(const Client& client, Expected<Json> result);
  [[nodiscard]] Expected<Json> run(const Client& client, const Json& json);
  [[nodiscard]] Expected<Json> run_in_session(const Client& client, const Policy& policy,
                                              RunArguments arguments);
  [[nodiscard]] Expected<Result> upload_and_run(const Client& client,
                                                const service::SessionHandle& session,
                                                Request request);
  [[nodiscard]] Expected<Json> read(const Client& client, const Json& json);

  service::Service& service_;
  NamedSessions& sessions_;
};

}  // namespace mayfly::compat::mcp
