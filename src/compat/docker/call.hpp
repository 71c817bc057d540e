#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "container/engine.hpp"
#include "http/exchange.hpp"

namespace mayfly::compat::docker {

/// One request of a Docker client, with its route found.
struct Call {
  container::Engine& engine;
  http::Exchange& exchange;
  container::Peer peer;
  std::string reference;  ///< The container, exec or image that the path names.
  std::shared_ptr<service::Claim> stream_place{};

  [[nodiscard]] service::Caller& caller() const { return *exchange.caller; }
  [[nodiscard]] std::string query(const std::string& name) const {
    return http::field(exchange.query, name);
  }
  [[nodiscard]] Expected<container::ContainerPtr> container() const {
    return engine.find(peer.uid, reference);
  }
  /// Takes one of the user's places for long replies, until this one has been sent.
  [[nodiscard]] Expected<void> hold_stream() {
    auto place = engine.claim_stream(peer.uid);
    if (!place) return failure(place);
    stream_place = std::make_shared<service::Claim>(std::move(*place));
    return {};
  }
};

struct Route {
  std::string_view method;
  std::string_view pattern;  ///< "{}" stands for the reference.
  std::function<Expected<http::Response>(Call&)> answer;
};
using Routes = std::vector<Route>;

/// Makes an answer that is called with the container which the path names.
template <class Answer>
[[nodiscard]] auto with_container(Answer answer) {
  return [answer](Call& call) -> Expected<http::Response> {
    const auto found = call.container();
    if (!found) return failure(found);
    return answer(call, *found);
  };
}

[[nodiscard]] Routes system_routes();
[[nodiscard]] Routes image_routes();
[[nodiscard]] Routes container_routes();
[[nodiscard]] Routes stream_routes();
[[nodiscard]] Routes exec_routes();
[[nodiscard]] Routes archive_routes();

}  // namespace mayfly::compat::docker
