// The parts of the adapters that need no service.

#include <fmt/core.h>

#include "compat/e2b/connect.hpp"
#include "compat/judge0/store.hpp"
#include "form_server.hpp"
#include "support.hpp"

namespace mayfly::compat {
namespace {

using namespace std::string_literals;

TEST(Judge0Store, KeepsResultsForTheirTimeCountAndSize) {
  judge0::Store store({.kept = 1h, .finished = 2, .finished_bytes = 1000});
  const Deadline now = Clock::now();
  const auto finished = [&](std::size_t size) {
    std::string token = store.add("a", Json::object()).value();
    store.update(token, {{"finished_at", ""}, {"stdout", std::string(size, 'x')}}, now);
    return token;
  };
  const std::string waiting = store.add("a", Json::object()).value();
  const std::vector tokens{finished(1), finished(1), finished(500)};
  EXPECT_FALSE(store.find("a", tokens[0], now));
  EXPECT_TRUE(store.find("a", tokens[1], now + 59min));
  EXPECT_FALSE(store.find("b", tokens[1], now));
  const std::string large = finished(500);
  EXPECT_FALSE(store.find("a", tokens[2], now));
  EXPECT_TRUE(store.find("a", large, now));
  EXPECT_FALSE(store.find("a", large, now + 1h));
  EXPECT_TRUE(store.find("a", waiting, now + 1h));
}

TEST(Judge0Store, CapsWhatIsUnfinished) {
  judge0::Store store({.unfinished = 2, .unfinished_per_owner = 1});
  const std::string first = store.add("a", Json::object()).value();
  EXPECT_FALSE(store.add("a", Json::object()));
  EXPECT_TRUE(store.add("b", Json::object()));
  EXPECT_FALSE(store.add("c", Json::object()));
  store.drop(first);
  EXPECT_TRUE(store.add("a", Json::object()));
}

TEST(Judge0Store, OneOwnerCannotPushOutAnothersResults) {
  for (const std::size_t size : {1, 400}) {
    judge0::Store store({.finished = 4, .finished_bytes = 1000});
    const auto finished = [&](const std::string& owner, std::size_t bytes) {
      std::string token = store.add(owner, Json::object()).value();
      store.update(token, {{"finished_at", ""}, {"stdout", std::string(bytes, 'x')}});
      return token;
    };
    const std::string modest = finished("a", 1);
    const std::string first = finished("b", size);
    for (int count = 0; count < 10; ++count) finished("b", size);
    EXPECT_TRUE(store.find("a", modest));
    EXPECT_FALSE(store.find("b", first));
  }
}

TEST(Judge0Store, OneOwnerCannotTakeAllTheRoomForUnfinishedBytes) {
  judge0::Store store({.unfinished_bytes = 1000, .unfinished_bytes_per_owner = 500});
  const Json record{{"stdin", std::string(400, 'x')}};
  EXPECT_TRUE(store.add("a", record));
  EXPECT_FALSE(store.add("a", record));
  EXPECT_TRUE(store.add("b", record));
  EXPECT_FALSE(store.add("c", record));
}

TEST(Multipart, GivesEachFileOnceWhereverTheParsersBufferEnds) {
  const std::string head = "--bb\r\nContent-Disposition: form-data; name=\"file\"; filename=\"";
  // The first file ends at each offset around the end of the parser's 8 KiB buffer.
  for (std::size_t size = 8170; size < 8210; ++size) {
    const std::string first(size, 'x');
    const std::string body =
        fmt::format("{0}a\"\r\n\r\n{1}\r\n{0}b\"\r\n\r\nsecond\r\n--bb--\r\n", head, first);
    const auto files = fuzz::parse_form("multipart/form-data; boundary=bb", body).value();
    ASSERT_EQ(files.size(), 2) << size;
    EXPECT_EQ(files[0].content, first);
    EXPECT_EQ(files[1].content, "second");
  }
}

TEST(Multipart, RefusesOtherTypesAndTooManyParts) {
  EXPECT_THAT(problem(fuzz::parse_form("application/x-www-form-urlencoded", "file=1")),
              HasSubstr("not declared as multipart"));
  std::string body;
  for (int count = 0; count < 1001; ++count)
    body += "--bb\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\n1\r\n";
  EXPECT_THAT(problem(fuzz::parse_form("multipart/form-data; boundary=bb", body + "--bb--")),
              HasSubstr("more than 1000 parts"));
}

TEST(Multipart, GivesTheFilesAndRefusesEveryCut) {
  const std::string type = "Multipart/Form-Data; boundary=\"b;\"";
  const std::string body =
      "preamble\r\n--b;\r\nContent-Disposition: form-data; name=other\r\n\r\n1\r\n"
      "--b;\r\ncontent-disposition: form-data; filename=\"a;name=%22\"; "
      "name=\"file\"\r\n\r\nx--b;\r\n\r\n--b;--";
  const auto parts = fuzz::parse_form(type, body).value();
  ASSERT_EQ(parts.size(), 1);
  EXPECT_EQ(parts[0].filename, "a;name=\"");
  EXPECT_EQ(parts[0].content, "x--b;\r\n");
  for (std::size_t size = 0; size < body.size(); ++size)
    EXPECT_FALSE(fuzz::parse_form(type, body.substr(0, size))) << size;
}

TEST(Connect, ReadsOneWholeFrame) {
  const std::string frame = e2b::connect::frame({{"a", 1}});
  EXPECT_EQ(frame, "\0\0\0\0\7{\"a\":1}"s);
  EXPECT_EQ(e2b::connect::read_message(frame).value()["a"], 1);
  for (const std::string& body : {""s, frame.substr(0, 8), frame + frame, "\1" + frame.substr(1)})
    EXPECT_FALSE(e2b::connect::read_message(body));
}

}  // namespace
}  // namespace mayfly::compat
