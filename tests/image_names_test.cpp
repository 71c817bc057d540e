#include "policy/image_names.hpp"

#include "support.hpp"

namespace mayfly {
namespace {

std::string some_digest() { return "sha256:" + std::string(64, 'a'); }

PolicySpec allowing_images(const std::string& pattern) {
  return spec_of(policy_of("docker: {images: ['" + pattern + "']}"));
}

TEST(ImageNames, TheShortFormIsDockers) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"python", "python:latest"},
      {"docker.io/library/python", "python:latest"},
      {"index.docker.io/python:3", "python:3"},
      {"library/a/b", "library/a/b:latest"},
      {"docker.io/team/app:1", "team/app:1"},
      {"docker.io/example.org/app", "docker.io/example.org/app:latest"},
      {"localhost/app", "localhost/app:latest"},
      {"localhost:5000/app", "localhost:5000/app:latest"},
      {"localhost:5000", "localhost:5000"},
      {"python:3@" + some_digest(), "python@" + some_digest()},
      {"Not a name", "Not a name"},
  };
  for (const auto& [name, expected] : cases) {
    EXPECT_EQ(short_image_name(name), expected);
    EXPECT_EQ(short_image_name(expected), expected);
  }
}

TEST(ImageNames, OnlyAValidReferenceIsAName) {
  for (const char* name : {"a", "a__b/c--d.e:_V1.2-x", "Registry.example:443/a/b"}) {
    EXPECT_TRUE(is_image_name(name)) << name;
  }
  const std::vector<std::string> bad{"",
                                     "Python",
                                     "a:",
                                     ":1",
                                     "/a",
                                     "a/",
                                     "a//b",
                                     "../a",
                                     "a/../b",
                                     "a?b",
                                     "a#b",
                                     "a%2f",
                                     "a b",
                                     "a\n",
                                     "a:-1",
                                     "a:1:2",
                                     "a..b",
                                     "a___b",
                                     "a-",
                                     "a@",
                                     "a@sha256:12",
                                     "a.example:x/b",
                                     "a*",
                                     "sha256:abcd",
                                     "docker.io/library/sha256:abcd",
                                     some_digest(),
                                     std::string(64, 'a'),
                                     std::string(256, 'z'),
                                     "a:" + std::string(129, '1')};
  for (const std::string& name : bad) EXPECT_FALSE(is_image_name(name)) << name;
}

TEST(ImageNames, APatternMatchesWithinItsRepositoryAndRegistry) {
  struct Case {
    std::string pattern;
    std::vector<std::string> allowed;
    std::vector<std::string> refused;
  };
  const std::vector<Case> cases{
      {"ruby:3.*-slim",
       {"ruby:3.3-slim", "docker.io/library/ruby:3.-slim"},
       {"ruby", "ruby:3.3", "ruby:3x3-slim", "x/ruby:3.3-slim", "a.example/ruby:3.3-slim",
        "ruby:3.a/b-slim", "ruby:3.3-slim@" + some_digest()}},
      {"ruby", {"ruby:latest"}, {"ruby:3", "rubyx"}},
      {"ruby:*", {"ruby", "ruby:3", "ruby@" + some_digest()}, {"ruby:5000/app", "ruby/app"}},
      {"ruby*", {"ruby-dev:2"}, {"ruby/app", "ruby.example/app"}},
      {"ghcr.io/acme/*", {"ghcr.io/acme/a", "ghcr.io/acme/b:2"}, {"ghcr.io/acme/a/b", "acme/a"}},
      {"*/app", {"team/app"}, {"a.example/app", "localhost/app"}},
      {"ruby@" + some_digest(), {"ruby:3@" + some_digest()}, {"ruby"}},
      {"*", {"a", "a.example/b/c:d"}, {"../a", "sha256:abcd", ""}},
  };
  for (const auto& [pattern, allowed, refused] : cases) {
    const PolicySpec policy = allowing_images(pattern);
    for (const auto& name : allowed) EXPECT_TRUE(allows_image(policy, name)) << pattern << name;
    for (const auto& name : refused) EXPECT_FALSE(allows_image(policy, name)) << pattern << name;
  }
}

TEST(ImageNames, TheLanguagesImagesAreAllowedInAnySpelling) {
  const Policy policy;
  EXPECT_TRUE(allows_image(spec_of(policy), "docker.io/library/python:3.12-slim"));
  EXPECT_TRUE(allows_image(spec_of(policy), "mayfly/node:latest"));
  EXPECT_FALSE(allows_image(spec_of(policy), "python"));
}

TEST(ImageNames, APatternIsAllowedOnlyByOneThatIsAsWide) {
  EXPECT_TRUE(allows_image_pattern(allowing_images("ruby:3*"), "ruby:3.*-slim"));
  EXPECT_TRUE(allows_image_pattern(allowing_images("acme/*"), "acme/a*"));
  EXPECT_TRUE(allows_image_pattern(allowing_images("*"), "*"));
  EXPECT_FALSE(allows_image_pattern(allowing_images("ruby:3.*-slim"), "ruby:3*"));
  EXPECT_FALSE(allows_image_pattern(allowing_images("acme/*:latest"), "acme/*"));
  EXPECT_FALSE(allows_image_pattern(allowing_images("*:*"), "*"));
}

}  // namespace
}  // namespace mayfly
