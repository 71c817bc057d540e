#include "form_server.hpp"

#include <fmt/core.h>

#include <mutex>
#include <utility>

#include "base/fail.hpp"
#include "base/units.hpp"
#include "loopback.hpp"

namespace mayfly::fuzz {
namespace {

using Parsed = Expected<std::vector<http::FormFile>>;

Parsed not_delivered() { return fail("bad_request", "the request did not reach the parser", ""); }

class FormHandler : public http::Handler {
 public:
  Expected<Answer> route(http::Exchange& /*exchange*/) override {
    return [this](http::Exchange& exchange) {
      const std::lock_guard lock(mutex_);
      parsed_ = http::take_form_files(exchange);
      return http::no_content();
    };
  }

  http::Response refuse(http::Exchange& /*exchange*/, const Error& error) override {
    return http::problem(error);
  }

  Parsed result() {
    const std::lock_guard lock(mutex_);
    return std::move(parsed_);
  }

 private:
  std::mutex mutex_;
  Parsed parsed_ = not_delivered();
};

}  // namespace

Parsed parse_form(std::string_view content_type, std::string_view body) {
  FormHandler handler;
  const LoopbackServer server(handler,
                              {.max_body = gib, .max_connections = 1, .read_timeout = 10s});
  const std::string request =
      fmt::format("POST / HTTP/1.0\r\nContent-Length: {}\r\nContent-Type: {}\r\n\r\n{}",
                  body.size(), content_type, body);
  std::ignore = receive_all(server.send(request));
  return handler.result();
}

}  // namespace mayfly::fuzz
