// How a grade holds an answer against the expected one.

#include "grading/compare.hpp"

#include "support.hpp"

namespace mayfly::grading {
namespace {

std::string difference(std::string_view expected, std::string_view actual, Comparison comparison,
                       std::optional<double> tolerance = {}) {
  return find_difference(expected, actual, comparison, tolerance).value_or("none");
}

bool same_value(std::string_view expected, std::string_view actual,
                std::optional<double> tolerance = {}) {
  return values_match(parse_exact_json(expected, 100).value(),
                      parse_exact_json(actual, 100).value(), tolerance);
}

TEST(Compare, ByLinesIgnoresOnlyTrailingSpace) {
  const auto lines = [](auto expected, auto actual) {
    return difference(expected, actual, Comparison::lines);
  };
  EXPECT_EQ(lines("\xEF\xBB\xBF"
                  "1 2\r\n\r\n3",
                  "1 2 \n\n3\t\n\n"),
            "none");
  EXPECT_EQ(lines("", "\n \n"), "none");
  EXPECT_EQ(lines("1 2\n", "1  2\n"), "line 1 differs");
  EXPECT_EQ(lines("1\n", " 1\n"), "line 1 differs");
  EXPECT_EQ(lines("1\n2\n", "1\n\n2\n"), "line 2 differs");
  EXPECT_EQ(lines("1\n", "1.0\n"), "line 1 differs");
  EXPECT_EQ(lines("1\n2\n", "1\n"), "the output ends before line 2");
  EXPECT_EQ(lines("1\n", "1\n2\n"), "the output should end before line 2");
}

TEST(Compare, ByTokensIgnoresAllSpaceAndExactlyIgnoresNone) {
  EXPECT_EQ(difference("1 2\n3", " 1\n\n2\t3 ", Comparison::tokens), "none");
  EXPECT_EQ(difference("1 2", "12", Comparison::tokens), "token 1 differs");
  EXPECT_EQ(difference("1", "1 2", Comparison::tokens), "the output should end before token 2");
  EXPECT_EQ(difference("1\n", "1\n", Comparison::exact), "none");
  EXPECT_EQ(difference("1\n", "1", Comparison::exact), "the output ends before byte 2");
}

TEST(Compare, AToleranceIsAbsoluteOrRelativeAndOnlyForNumbers) {
  for (const Comparison comparison : {Comparison::lines, Comparison::tokens}) {
    const auto matches = [&](auto expected, auto actual) {
      return difference(expected, actual, comparison, 1e-6) == "none";
    };
    EXPECT_TRUE(matches("x 0.1", "x 0.100001"));
    EXPECT_TRUE(matches("1e9 0", "+1000000900 -0.0"));
    EXPECT_FALSE(matches("0.1", "0.100002"));
    EXPECT_FALSE(matches("1e9", "1000001100"));
    for (const char* no_number : {"nan", "inf", "1x", "0x1", "+-1", "1e999", ""}) {
      EXPECT_FALSE(matches("1", no_number)) << no_number;
      EXPECT_FALSE(matches("-1", no_number)) << no_number;
    }
  }
}

TEST(Compare, ValuesAreEqualAsJsonAndNoIntegerIsRounded) {
  EXPECT_TRUE(same_value(R"({"a": [1, 0], "b": null})", R"({"b": null, "a": [1.0, -0.0]})"));
  EXPECT_TRUE(same_value("1180591620717411303424", "1180591620717411303424"));
  EXPECT_TRUE(same_value("[0.3]", "[0.30000000000000004]", 1e-9));
  const std::vector<std::pair<std::string, std::string>> different{
      {"1", "true"},
      {"1", R"("1")"},
      {"null", "[]"},
      {"[1]", "[1, 1]"},
      {R"({"a": 1})", R"({"b": 1})"},
      {"0.3", "0.30000000000000004"},
      {"9007199254740993", "9007199254740992.0"},
      {"18446744073709551615", "-1"},
      {"1180591620717411303424", "1180591620717411303425"}};
  for (const auto& [one, other] : different) {
    EXPECT_FALSE(same_value(one, other)) << one << " " << other;
    EXPECT_FALSE(same_value(other, one)) << one << " " << other;
  }
}

}  // namespace
}  // namespace mayfly::grading
