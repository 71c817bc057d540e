#include "server/adapters/e2b/connect.hpp"
#include "server/adapters/e2b/multipart.hpp"
#include "server/adapters/judge0/archive.hpp"
#include "support.hpp"

namespace mayfly::server {
namespace {

using namespace std::string_literals;

TEST(Judge0Archive, KeepsResultsForTheirTimeCountAndSize) {
  judge0::Archive archive({.kept = 1h, .finished = 2, .finished_bytes = 1000});
  const Deadline now = Clock::now();
  const auto finished = [&](std::size_t size) {
    std::string token = archive.add("a", Json::object()).value();
    archive.update(token, {{"finished_at", ""}, {"stdout", std::string(size, 'x')}}, now);
    return token;
  };
  const std::string waiting = archive.add("a", Json::object()).value();
  const std::vector tokens{finished(1), finished(1), finished(500)};
  EXPECT_FALSE(archive.find("a", tokens[0], now));
  EXPECT_TRUE(archive.find("a", tokens[1], now + 59min));
  EXPECT_FALSE(archive.find("b", tokens[1], now));
  const std::string large = finished(500);
  EXPECT_FALSE(archive.find("a", tokens[2], now));
  EXPECT_TRUE(archive.find("a", large, now));
  EXPECT_FALSE(archive.find("a", large, now + 1h));
  EXPECT_TRUE(archive.find("a", waiting, now + 1h));
}

TEST(Judge0Archive, CapsWhatIsUnfinished) {
  judge0::Archive archive({.unfinished = 2, .unfinished_per_owner = 1});
  const std::string first = archive.add("a", Json::object()).value();
  EXPECT_FALSE(archive.add("a", Json::object()));
  EXPECT_TRUE(archive.add("b", Json::object()));
  EXPECT_FALSE(archive.add("c", Json::object()));
  archive.drop(first);
  EXPECT_TRUE(archive.add("a", Json::object()));
}

TEST(Multipart, GivesTheFilesAndRefusesEveryCut) {
  const std::string type = "Multipart/Form-Data; boundary=\"b;\"";
  const std::string body =
      "preamble\r\n--b;\r\nContent-Disposition: form-data; name=other\r\n\r\n1\r\n"
      "--b;\r\ncontent-disposition: form-data; filename=\"a;name=%22\"; "
      "name=\"file\"\r\n\r\nx--b;\r\n\r\n--b;--";
  const auto parts = e2b::file_parts(type, body).value();
  ASSERT_EQ(parts.size(), 1);
  EXPECT_EQ(parts[0].filename, "a;name=\"");
  EXPECT_EQ(parts[0].content, "x--b;\r\n");
  for (std::size_t size = 0; size < body.size(); ++size)
    EXPECT_FALSE(e2b::file_parts(type, body.substr(0, size))) << size;
}

TEST(Connect, ReadsOneWholeFrame) {
  const std::string frame = e2b::connect::frame({{"a", 1}});
  EXPECT_EQ(frame, "\0\0\0\0\7{\"a\":1}"s);
  EXPECT_EQ(e2b::connect::read_message(frame).value()["a"], 1);
  for (const std::string& body : {""s, frame.substr(0, 8), frame + frame, "\1" + frame.substr(1)})
    EXPECT_FALSE(e2b::connect::read_message(body));
}

}  // namespace
}  // namespace mayfly::server
