// A container's output, as its log keeps it and as Docker's clients get it.

#include "compat/docker/log_reader.hpp"
#include "support.hpp"

namespace mayfly::compat::docker {
namespace {

using namespace std::string_literals;

std::string whole_log(const std::shared_ptr<container::Streams>& streams, LogOptions options) {
  LogReader reader(streams, options);
  std::string text;
  while (const auto piece = reader.next({})) text += *piece;
  return text;
}

TEST(DockerLog, HasAFrameForEachLineHoweverItWasWritten) {
  const auto streams = std::make_shared<container::Streams>();
  streams->output().append(Stream::out, "a");
  streams->output().append(Stream::err, "e\n");
  streams->output().append(Stream::out, "\nb\nlast");
  streams->close();
  EXPECT_EQ(whole_log(streams, {.format = {true, true}, .follows = true}),
            "\2\0\0\0\0\0\0\2e\n\1\0\0\0\0\0\0\2a\n\1\0\0\0\0\0\0\2b\n\1\0\0\0\0\0\0\4last"s);
  const OutputFormat raw_stdout{.wants_stdout = true, .is_raw = true};
  EXPECT_EQ(whole_log(streams, {.format = raw_stdout, .tail = 2}), "b\nlast");
  EXPECT_EQ(whole_log(streams, {.format = raw_stdout, .tail = 0}), "");
  EXPECT_EQ(whole_log(streams, {.format = raw_stdout, .since = container::WallTime::max()}), "");
}

TEST(DockerLog, VeryManyWritesLoseNoByteAndCostBoundedMemory) {
  container::OutputLog log;
  container::OutputLog::Position position;
  std::array<std::string, 2> read;
  const auto read_what_is_there = [&] {
    while (const auto piece = log.read(position, Clock::now())) {
      read.at(container::index_of(piece->stream)) += piece->bytes;
    }
  };
  for (int count = 0; count < 60'000; ++count) {
    log.append(count % 2 == 0 ? Stream::out : Stream::err, std::to_string(count % 7));
    if (count % 25'000 == 0) read_what_is_there();
  }
  read_what_is_there();
  EXPECT_EQ(read[0].size() + read[1].size(), 60'000);
  EXPECT_EQ(read[0], log.text(Stream::out));
  EXPECT_EQ(read[1], log.text(Stream::err));
  EXPECT_LT(log.memory(), 512 * kib);
}

}  // namespace
}  // namespace mayfly::compat::docker
