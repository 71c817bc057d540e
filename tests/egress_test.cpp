#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <future>

#include "base/write_all.hpp"
#include "egress/allowlist.hpp"
#include "egress/http_request.hpp"
#include "egress/ledger.hpp"
#include "egress/proxy.hpp"
#include "egress/refusal_advice.hpp"
#include "egress/sockets.hpp"
#include "egress/tls_name.hpp"
#include "policy/spec.hpp"
#include "support.hpp"

namespace mayfly::egress {
namespace {

using namespace std::string_literals;
using State = ClientHello::State;

std::vector<HostRule> rules(const std::string& list) {
  return spec_of(policy_of("network: {allow: [" + list + "]}")).network.allow;
}

TEST(Allowlist, MatchesWholeLabelsAndPorts) {
  const auto allow = rules("example.org, '*.example.net', 'db.example.com:5432'");
  const auto allows = [&](const char* text) {
    return allows_host(allow, parse_destination(text, 80).value());
  };
  for (const char* text :
       {"example.org", "EXAMPLE.org.:443", "a.b.example.net", "db.example.com:5432"})
    EXPECT_TRUE(allows(text)) << text;
  for (const char* text : {"a.example.org", "example.org:22", "example.net", "notexample.net",
                           "example.org.evil.test", "db.example.com"})
    EXPECT_FALSE(allows(text)) << text;
  for (const char* text : {"*", "*.example.net", "a@example.org", "0x7f.1", "127.1", "017.0.0.1",
                           "[fe80::1%eth0]", "a b", "", "example.org:0"})
    EXPECT_FALSE(parse_destination(text, 80)) << text;
}

TEST(Allowlist, RefusesInternalAddressesInEveryFormUnlessListed) {
  const auto all = rules("'*'");
  for (const char* address : {"127.0.0.1",
                              "0.0.0.0",
                              "10.1.2.3",
                              "172.31.0.1",
                              "192.168.0.1",
                              "169.254.169.254",
                              "100.100.100.200",
                              "168.63.129.16",
                              "100.64.0.1",
                              "198.19.0.1",
                              "224.0.0.1",
                              "255.255.255.255",
                              "::",
                              "::1",
                              "fe80::1",
                              "fe80::1%eth0",
                              "fd00:ec2::254",
                              "fc00::1",
                              "ff02::1",
                              "::ffff:10.0.0.1",
                              "::ffff:169.254.169.254",
                              "::127.0.0.1",
                              "64:ff9b::a00:1",
                              "64:ff9b:1::1",
                              "2002:7f00:1::",
                              "2001::1"}) {
    EXPECT_FALSE(allows_address(all, {address, 80})) << address;
  }
  for (const char* address :
       {"1.1.1.1", "172.32.0.1", "223.0.0.1", "2606:4700::1", "::ffff:1.1.1.1", "64:ff9b::101:101"})
    EXPECT_TRUE(allows_address(all, {address, 80})) << address;
  EXPECT_TRUE(allows_address(rules("'10.0.0.1:81'"), {"10.0.0.1", 81}));
  EXPECT_FALSE(allows_address(rules("'10.0.0.1:81'"), {"10.0.0.1", 80}));
}

TEST(RefusalAdvice, NamesThePypiPolicyOnlyForItsHosts) {
  EXPECT_THAT(refusal_advice("pypi.org"), testing::HasSubstr("the pypi policy"));
  EXPECT_EQ(refusal_advice("localhost"), "");
}

TEST(Ledger, BytesMoveOnlyDuringARunThatHasTheNetwork) {
  const Network limits;
  Ledger ledger(limits);
  int moved = 0;
  const auto move = [&] { return ledger.while_open([&] { ++moved; }, Clock::now(), {}); };
  EXPECT_FALSE(move());
  const Ledger::RunId run = ledger.begin_run({}, true);
  EXPECT_TRUE(move());
  std::ignore = ledger.end_run(run);
  EXPECT_FALSE(move());
  ledger.begin_run({}, false);
  EXPECT_FALSE(move());
  EXPECT_EQ(moved, 1);
}

TEST(Ledger, RunsSideBySideHaveTheNetworkOnlyWhileNoneHasTurnedItOff) {
  const Network limits;
  Ledger ledger(limits);
  const auto is_open = [&] { return ledger.while_open([] {}, Clock::now(), {}); };
  const Ledger::RunId first = ledger.begin_run({}, true);
  const Ledger::RunId closed = ledger.begin_run({}, false);
  EXPECT_FALSE(is_open());
  const Ledger::RunId last = ledger.begin_run({}, true);
  EXPECT_FALSE(is_open());
  std::ignore = ledger.end_run(closed);
  EXPECT_TRUE(is_open());
  std::ignore = ledger.end_run(last);
  EXPECT_TRUE(is_open());
  std::ignore = ledger.end_run(first);
  EXPECT_FALSE(is_open());
}

// Stands for an audit log on a disk that has stalled: its one write blocks until resumed.
class StalledLog {
 public:
  Recorder recorder() {
    return [this](const Decision& /*decision*/) {
      started_.set_value();
      return resumed_.get_future().wait_for(20s) == std::future_status::ready;
    };
  }
  [[nodiscard]] bool wait_for_write() {
    return started_.get_future().wait_for(10s) == std::future_status::ready;
  }
  void resume_write() { resumed_.set_value(); }

 private:
  std::promise<void> started_;
  std::promise<void> resumed_;
};

TEST(Ledger, AStalledAuditWriteDelaysNoOtherCall) {
  StalledLog log;
  const Network limits = spec_of(Policy()).network;
  Ledger ledger(limits);
  const Ledger::RunId run = ledger.begin_run(log.recorder(), true);
  const Decision refused{{"a.test", 80}, "", "it is not listed"};
  auto stalled = std::async(std::launch::async, [&] { return ledger.record(refused); });
  ASSERT_TRUE(log.wait_for_write());

  auto others = std::async(std::launch::async, [&] {
    EXPECT_EQ(ledger.add_connection(), "");
    EXPECT_EQ(ledger.add_bytes(1), "");
    EXPECT_TRUE(ledger.while_open([] {}, Clock::now(), {}));
    EXPECT_EQ(ledger.end_run(run).size(), 1U);
    // The next run replaces the recorder that the stalled write is still using.
    ledger.begin_run([](const Decision& /*decision*/) { return true; }, true);
    EXPECT_TRUE(ledger.record(refused));
  });
  EXPECT_EQ(others.wait_for(10s), std::future_status::ready);
  EXPECT_EQ(stalled.wait_for(0s), std::future_status::timeout);
  log.resume_write();
  EXPECT_TRUE(stalled.get());
}

// A listening socket on a free port of loopback.
class LoopbackServer {
 public:
  LoopbackServer() {
    auto* generic = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    EXPECT_EQ(bind(socket_.get(), generic, size), 0);
    EXPECT_EQ(listen(socket_.get(), 1), 0);
    EXPECT_EQ(getsockname(socket_.get(), generic, &size), 0);
  }
  [[nodiscard]] std::string authority() const {
    return "127.0.0.1:" + std::to_string(ntohs(address_.sin_port));
  }
  [[nodiscard]] bool is_reached_within(Millis time) const {
    pollfd watched{socket_.get(), POLLIN, 0};
    return poll(&watched, 1, static_cast<int>(time.count())) == 1;
  }

 private:
  Fd socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address_{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
};

TEST(Proxy, ConnectsOnlyAfterTheAuditWriteAndOnlyWhileTheNetworkIsOpen) {
  StalledLog log;
  const LoopbackServer server;
  const Network network =
      spec_of(policy_of("network: {allow: ['" + server.authority() + "']}")).network;
  Proxy proxy(network);
  const Ledger::RunId run = proxy.ledger().begin_run(log.recorder(), true);
  const Fd guest = proxy.connect();
  ASSERT_TRUE(write_all(guest.get(), "CONNECT " + server.authority() + " HTTP/1.1\r\n\r\n"));
  ASSERT_TRUE(log.wait_for_write());
  EXPECT_FALSE(server.is_reached_within(100ms));

  std::ignore = proxy.ledger().end_run(run);
  log.resume_write();
  EXPECT_FALSE(server.is_reached_within(300ms));

  proxy.ledger().begin_run(log.recorder(), true);
  EXPECT_TRUE(server.is_reached_within(10s));
}

TEST(Sockets, DoNotWaitIfNoStopRequestCouldWakeThem) {
  if (!can_limit_descriptors) GTEST_SKIP() << "the sanitizer needs descriptors";
  std::optional<Sockets> sockets;
  {
    const DescriptorLimit limit;
    sockets.emplace(std::stop_token());
  }
  const bool is_ready = sockets->wait({}, Clock::now() + 1s);
  const int cause = errno;
  EXPECT_FALSE(is_ready);
  EXPECT_EQ(cause, EMFILE);
}

TEST(ProxyRequest, SendsOnTheCheckedHostAndNothingOfTheProxys) {
  EXPECT_EQ(
      parse_proxy_request(
          "GET http://A.test?q HTTP/1.1\r\nHost: b.test\r\nProxy-Authorization: x\r\nAccept: */*")
          .value()
          .head,
      "GET /?q HTTP/1.1\r\nHost: a.test\r\nAccept: */*\r\nConnection: close\r\n\r\n");
  const Destination tunnel{"a.test", 80};
  EXPECT_THAT(parse_proxy_request("GET / HTTP/1.1\r\nHost: b.test", tunnel).value().head,
              HasSubstr("\r\nHost: a.test\r\nConn"));
  EXPECT_FALSE(parse_proxy_request("GET http://b.test/ HTTP/1.1", tunnel));
  for (const char* head :
       {"GET / HTTP/1.1", "CONNECT a.test HTTP/1.1", "GET https://a.test/ HTTP/1.1",
        "GET http://a.test@b.test/ HTTP/1.1", "GET http://a.test/ HTTP/1.1\r\n Host: b",
        "GET http://a.test/ HTTP/1.1\r\nA: b\rHost: c",
        "POST http://a.test/ HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked", ""}) {
    EXPECT_FALSE(parse_proxy_request(head)) << head;
  }
}

TEST(ProxyRequest, ItsResponseSaysThatTheConnectionCloses) {
  EXPECT_EQ(closing_response("HTTP/1.1 200 OK\r\nconnection: keep-alive\r\nA: b"),
            "HTTP/1.1 200 OK\r\nA: b\r\nConnection: close");
}

TEST(ProxyRequest, FindsTheBodysEndInAnyPieces) {
  const std::string body = "5;x\r\nhello\r\nA\r\n0123456789\r\n0\r\nT: 1\r\n\r\n";
  const std::string sent = body + "GET / HTTP/1.1\r\n";
  for (std::size_t step = 1; step <= sent.size(); ++step) {
    BodyEnd end(std::nullopt);
    std::size_t taken = 0;
    for (std::size_t at = 0; at < sent.size(); at += step) taken += end.take(sent.substr(at, step));
    EXPECT_EQ(taken, body.size()) << step;
  }
  EXPECT_EQ(BodyEnd(3).take("abcdef"), 3);
  EXPECT_EQ(BodyEnd(std::nullopt).take("1\nab"), 1);
}

std::string sized(int width, const std::string& bytes) {
  std::string size;
  for (int at = width - 1; at >= 0; --at) size += static_cast<char>(bytes.size() >> (8 * at));
  return size + bytes;
}

std::string hello_naming(const std::vector<std::string>& names, std::size_t record_size = 999) {
  std::string extensions = "\0\x17\0\0"s;
  for (const std::string& name : names)
    extensions += "\0\0"s + sized(2, sized(2, '\0' + sized(2, name)));
  const std::string message =
      "\1" + sized(3, std::string(34, 'r') + sized(1, "id") + sized(2, "cc") + sized(1, "z") +
                          sized(2, extensions));
  std::string records;
  for (std::size_t at = 0; at < message.size(); at += record_size)
    records += "\x16\3\1" + sized(2, message.substr(at, record_size));
  return records;
}

TEST(ClientHello, GivesTheOneNameHoweverItIsCut) {
  for (const std::size_t record_size : {1, 7, 999}) {
    const std::string bytes = hello_naming({"A.test"}, record_size);
    EXPECT_EQ(read_client_hello(bytes).server_name, "a.test");
    for (std::size_t size = 0; size < bytes.size(); ++size)
      EXPECT_EQ(read_client_hello(bytes.substr(0, size)).state, State::incomplete) << size;
  }
  EXPECT_EQ(read_client_hello(hello_naming({})).state, State::whole);
  EXPECT_EQ(read_client_hello(hello_naming({"a.test", "b.test"})).state, State::malformed);
}

}  // namespace
}  // namespace mayfly::egress
