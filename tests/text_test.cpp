#include "base/text.hpp"

#include "base/stored_text.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

using namespace std::literals;

TEST(ToUtf8, FollowsAByteOrderMark) {
  const std::string clean = "é\r\n😀";
  EXPECT_EQ(to_utf8(clean).value(), clean);
  EXPECT_EQ(to_utf8("\xEF\xBB\xBF" + clean).value(), clean);
  EXPECT_EQ(to_utf8("\xFF\xFE\xE9\0\r\0\n\0\x3D\xD8\0\xDE"s).value(), clean);
  EXPECT_EQ(to_utf8("\xFE\xFF\0\xE9\0\r\0\n\xD8\x3D\xDE\0"s).value(), clean);
  EXPECT_EQ(to_utf8("\xFF\xFE").value(), "");
}

TEST(ToUtf8, GuessesNothing) {
  EXPECT_EQ(to_utf8("a\0b\0"s).value(), "a\0b\0"s);
  EXPECT_EQ(to_utf8("a\rb\r").value(), "a\rb\r");
}

TEST(ToUtf8, NamesWhyTextDoesNotDecode) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a\nb\ncaf\xE9\n", "line 3 is not valid UTF-8"},
      {"\xC0\xAF", "line 1 is not valid UTF-8"},      // an overlong form
      {"\xED\xA0\x80", "line 1 is not valid UTF-8"},  // a surrogate
      {"\xFF\xFEx", "odd number of bytes"},
      {"\xFF\xFE\x3D\xD8", "half of a surrogate pair"},
      {"\xFE\xFF\xDE\x01\x01\x01", "half of a surrogate pair"},
  };
  for (const auto& [bytes, words] : cases) {
    const auto text = to_utf8(bytes);
    ASSERT_THAT(problem(text), HasSubstr(words));
    EXPECT_EQ(text.error().code, "invalid_text");
    EXPECT_THAT(text.error().fix, HasSubstr("UTF-8"));
  }
}

TEST(StoredText, MayBeUnmarkedUtf16AndEndItsLinesInCr) {
  EXPECT_EQ(decode_stored_text("a\0\r\0\xE9\0"s).value(), "a\né");
  EXPECT_EQ(decode_stored_text("\0a\0\r\0\xE9"s).value(), "a\né");
  EXPECT_EQ(decode_stored_text("a\rb\r").value(), "a\nb\n");
  EXPECT_EQ(decode_stored_text("a\rb\r\n").value(), "a\rb\r\n");
}

TEST(Utf8, ACharacterThatIsCutShortIsFound) {
  const std::string whole = "a😀";
  EXPECT_EQ(unfinished_utf8_suffix(whole), 0);
  for (std::size_t kept = 0; kept < 4; ++kept) {
    EXPECT_EQ(unfinished_utf8_suffix(whole.substr(0, 1 + kept)), kept);
  }
  EXPECT_EQ(unfinished_utf8_suffix("a\xFF"), 0);
  EXPECT_EQ(unfinished_utf8_suffix("a\x80\x80"), 0);
}

TEST(Utf8, PrintableTextKeepsCharactersAndEscapesTheRest) {
  EXPECT_EQ(printable("é😀\xE2\x80\xA8\xF0\x9F\n"), R"(é😀\xe2\x80\xa8\xf0\x9f\n)");
}

}  // namespace
}  // namespace mayfly
