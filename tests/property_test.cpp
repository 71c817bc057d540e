#include <rapidcheck.h>

#include <cstdlib>

#include "base/text.hpp"
#include "grading/compare.hpp"
#include "support.hpp"
#include "wire/frames.hpp"
#include "wire/messages.hpp"

namespace mayfly {
namespace {

class Property : public testing::Test {
 protected:
  static void SetUpTestSuite() { setenv("RC_PARAMS", "seed=1 max_success=300", 0); }
};

TEST_F(Property, FramesSurviveAnySplit) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& payloads, unsigned char step) {
    std::string stream;
    for (const std::string& payload : payloads)
      wire::append_frame(stream, wire::Type::out, payload);
    wire::FrameReader reader(wire::max_guest_frame);
    std::vector<std::string> read;
    for (std::size_t at = 0; at < stream.size(); at += step + 1U) {
      reader.feed(std::string_view(stream).substr(at, step + 1U));
      while (const auto frame = reader.next()) read.emplace_back(frame->payload);
    }
    return read == payloads;
  }));
}

TEST_F(Property, AMessageDecodesWholeOrNotAtAll) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& argv, std::size_t cut) {
    const std::string payload = wire::encode(wire::Spawn{.argv = argv, .uses_bootstrap = true});
    return wire::decode<wire::Spawn>(payload)->argv == argv &&
           !wire::decode<wire::Spawn>(payload.substr(0, cut % payload.size()));
  }));
}

TEST_F(Property, Base64RoundTrips) {
  EXPECT_TRUE(
      rc::check([](const std::string& bytes) { return from_base64(to_base64(bytes)) == bytes; }));
}

TEST_F(Property, PrintableTextIsOneValidLine) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const std::string text = printable(bytes);
    return is_utf8(text) && text.find_first_of("\n\r\x1b") == std::string::npos;
  }));
}

TEST(Frames, AnOversizedOneIsRefusedAtItsHeader) {
  wire::FrameReader reader(16);
  std::string frame;
  wire::append_frame(frame, wire::Type::out, std::string(17, 'x'));
  reader.feed(frame.substr(0, wire::header_size));
  EXPECT_FALSE(reader.next());
  EXPECT_TRUE(reader.broken());
}

TEST_F(Property, LineEndsAndTheLastNewlineNeverChangeAVerdict) {
  EXPECT_TRUE(rc::check([] {
    const auto line = rc::gen::container<std::string>(rc::gen::element('a', '1', ' ', '.'));
    const auto lines = *rc::gen::container<std::vector<std::string>>(line);
    const std::string expected = join(lines, "\r\n");
    for (const Comparison comparison : {Comparison::lines, Comparison::tokens}) {
      RC_ASSERT(!grading::find_difference(expected, join(lines, "\n") + "\n", comparison, {}));
      RC_ASSERT(
          grading::find_difference(expected, join(lines, "\n") + "b", comparison, {}).has_value());
    }
  }));
}

}  // namespace
}  // namespace mayfly
