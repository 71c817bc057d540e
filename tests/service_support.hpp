#pragma once

#include <pthread.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/json.hpp"
#include "base/text.hpp"
#include "compat/adapters.hpp"
#include "fakes/fake_backend.hpp"
#include "http/router.hpp"
#include "loopback.hpp"
#include "service/key_edits.hpp"
#include "service/service.hpp"
#include "support.hpp"

namespace mayfly {

/// Polls until the condition holds. Returns false after ten seconds.
[[nodiscard]] inline bool becomes_true(const std::function<bool()>& condition) {
  const Deadline end = Clock::now() + 10s;
  while (!condition()) {
    if (Clock::now() > end) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

/// The error's code, or "ok".
template <class T>
std::string code_of(const Expected<T>& outcome) {
  return outcome ? "ok" : outcome.error().code;
}

/// While this lives, no thread can be started: each would need more stack than can be mapped.
class ThreadLimit {
 public:
  ThreadLimit() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, std::size_t{1} << 60U);
    pthread_setattr_default_np(&impossible);
    pthread_attr_destroy(&impossible);
  }
  ~ThreadLimit() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  pthread_attr_t usual_{};
};

/// A service over a fake backend, with an audit log and the two keys "ann" and "bob".
class TestService {
 public:
  explicit TestService(service::ServiceOptions options = {}, const Policy& policy = {})
      : service(make_runners(policy), with_files(std::move(options))) {}

  [[nodiscard]] std::unique_ptr<service::Caller> caller(const std::string& name,
                                                        const std::stop_token& stop = {}) {
    return service.caller_for(service.find_key(secrets.at(name)).value().value(), stop);
  }

  /// The sum of the metrics whose lines start with the text.
  [[nodiscard]] std::int64_t metric(const std::string& start) {
    const std::string text = service.metrics();
    std::int64_t sum = 0;
    for (const std::string_view line : split(text, '\n')) {
      if (line.starts_with(start)) sum += parse_whole(split(line, ' ').back()).value();
    }
    return sum;
  }
  [[nodiscard]] bool metric_becomes(const std::string& start, std::int64_t value) {
    return becomes_true([&] { return metric(start) == value; });
  }

  [[nodiscard]] std::vector<Json> audit_events(const std::string& event) const {
    const std::string text = contents(audit_file());
    std::vector<Json> found;
    for (const std::string_view line : split(text, '\n')) {
      // The last line is empty, or is still being written.
      Json record = parse_json(line).value_or(Json::object());
      if (record["event"] == event) found.push_back(std::move(record));
    }
    return found;
  }

  const Scratch folder;
  const std::map<std::string, std::string> secrets{{"ann", add_key("ann")},
                                                   {"bob", add_key("bob")}};
  FakeHost host;
  service::Service service;

 private:
  [[nodiscard]] std::string audit_file() const { return folder.path("audit.log"); }

  [[nodiscard]] std::string add_key(const std::string& name) const {
    return service::add_key(folder.path("keys.json"), name, {}).value();
  }

  std::vector<Runner> make_runners(const Policy& policy) {
    std::vector<Runner> runners;
    runners.push_back(fake_runner(host, policy, {.audit_file = audit_file()}));
    return runners;
  }

  [[nodiscard]] service::ServiceOptions with_files(service::ServiceOptions options) const {
    options.key_file = folder.path("keys.json");
    options.audit_file = audit_file();
    return options;
  }
};

struct HttpRequest {
  std::string method = "GET";
  std::string path;
  std::string body{};
  http::Fields headers{};
  std::string key = "ann";  ///< Empty for none.
};

struct HttpReply {
  int status = 0;
  std::string head;
  std::string body;

  [[nodiscard]] Json json() const { return parse_json(body).value(); }
};

struct TestServerOptions {
  service::ServiceOptions service{};
  Policy policy{};
  http::ServerLimits limits{.max_body = 32 * mib, .max_connections = 64, .read_timeout = 10s};
  std::vector<std::string> open_adapters{};
};

/// A TestService behind the HTTP server on loopback, with every adapter.
class TestServer : public TestService {
 public:
  explicit TestServer(const TestServerOptions& options = {})
      : TestService(options.service, options.policy),
        router_(service, {.adapters = compat::make_protocols(service, compat::adapter_names(),
                                                             options.open_adapters)}),
        server_(router_, options.limits) {}

  /// Sends a request and reads nothing. It speaks HTTP/1.0, so that no reply comes in chunks.
  [[nodiscard]] Fd send(HttpRequest request) const {
    http::Fields& headers = request.headers;
    headers.try_emplace("Host", "localhost");
    headers.try_emplace("Content-Type", "application/json");
    headers.try_emplace("Content-Length", std::to_string(request.body.size()));
    if (!request.key.empty()) headers["Authorization"] = "Bearer " + secrets.at(request.key);
    std::string bytes = request.method + " " + request.path + " HTTP/1.0\r\n";
    for (const auto& [name, value] : headers)
      bytes.append(name).append(": ").append(value) += "\r\n";
    return server_.send(bytes + "\r\n" + request.body);
  }

  [[nodiscard]] static HttpReply receive(const Fd& connection) {
    const std::string bytes = fuzz::receive_all(connection);
    const std::size_t end_of_head = bytes.find("\r\n\r\n");
    return {.status = std::stoi(bytes.substr(bytes.find(' '))),
            .head = bytes.substr(0, end_of_head),
            .body = bytes.substr(end_of_head + 4)};
  }

  HttpReply call(HttpRequest request) const { return receive(send(std::move(request))); }
  HttpReply get(const std::string& path, const std::string& key = "ann") const {
    return call({.path = path, .key = key});
  }
  HttpReply post(const std::string& path, const Json& body, const std::string& key = "ann") const {
    return call({.method = "POST", .path = path, .body = dump(body), .key = key});
  }

  [[nodiscard]] FakeRun last_run() const { return host.state().runs.back(); }

 private:
  http::Router router_;
  fuzz::LoopbackServer server_;
};

}  // namespace mayfly
