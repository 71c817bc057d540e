#pragma once

#include <functional>
#include <string>

#include "http/exchange.hpp"
#include "service/service.hpp"

/// Tools over HTTP: a call goes out as an event of the run's stream, and comes back as a request.
namespace mayfly::http {

/// Makes each of the request's tools pass its calls to `send_event`, as JSON, and wait for the key
/// to answer.
void forward_tool_calls(service::Service& service, const service::Key& key, Request& request,
                        const std::function<void(const std::string&)>& send_event);

/// Serves POST /v1/runs/{run}/tool-results.
[[nodiscard]] Expected<Response> take_tool_result(service::Service& service, Exchange& exchange);

}  // namespace mayfly::http
