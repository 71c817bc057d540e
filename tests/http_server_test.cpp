#include <future>
#include <optional>
#include <thread>

#include "loopback.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

// Lets a request in only some time after the server has begun to stop.
class LateHandler : public http::Handler {
 public:
  Expected<Answer> route(http::Exchange& exchange) override {
    has_request.set_value();
    sleep_for(10s, exchange.server_stopped);
    std::this_thread::sleep_for(200ms);
    return [this](http::Exchange& /*exchange*/) {
      has_answered = true;
      return http::no_content();
    };
  }

  http::Response refuse(http::Exchange& /*exchange*/, const Error& error) override {
    return http::problem(error);
  }

  std::promise<void> has_request;
  bool has_answered = false;
};

TEST(HttpServer, SurvivesAMalformedRequestThatIsReadWhileItStops) {
  const std::string head = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
  LateHandler handler;
  std::optional<fuzz::LoopbackServer> server;
  server.emplace(handler,
                 http::ServerLimits{.max_body = 100, .max_connections = 1, .read_timeout = 10s});
  const Fd connection = server->send(head + "not a chunk's size\r\n");
  handler.has_request.get_future().wait();

  server.reset();
  EXPECT_EQ(fuzz::receive_all(connection), "");
  EXPECT_FALSE(handler.has_answered);
}

}  // namespace
}  // namespace mayfly
