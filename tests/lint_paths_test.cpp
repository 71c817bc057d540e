#include <filesystem>

#include "lint/paths.hpp"
#include "support.hpp"

namespace mayfly::linter::paths_test {
namespace {

namespace fs = std::filesystem;

// Lists the shortest paths that can be made of these parts, both relative and absolute.
std::vector<std::string> all_short_paths() {
  std::vector<std::string> paths{"", "/"};
  for (std::size_t index = 0; paths.size() < 3000; ++index) {
    const std::string start = paths[index];
    for (const char* part : {"a", ".", "..", ".a", "a.", "/"}) paths.push_back(start + part);
  }
  return paths;
}

TEST(LintPaths, NormalPathsAreThoseOfTheStandardLibrary) {
  for (const std::string& path : all_short_paths()) {
    EXPECT_EQ(normal_path(path), fs::path(path).lexically_normal().native()) << path;
    EXPECT_EQ(path_from("b", path), (fs::path("b") / path).lexically_normal().native()) << path;
  }
}

TEST(LintPaths, ALinkAtAnyDepthCanLeadOutside) {
  const Scratch temporary;
  const std::string folder = temporary.path("project");
  fs::create_directories(folder + "/a");
  fs::create_directory_symlink("../..", folder + "/a/out");
  fs::create_directory_symlink("a", folder + "/in");
  EXPECT_TRUE(is_inside(folder, folder + "/a/absent/file"));
  EXPECT_TRUE(is_inside(folder, folder + "/in/file"));
  EXPECT_FALSE(is_inside(folder, folder + "/a/out/file"));
  EXPECT_FALSE(is_inside(folder, folder + "/in/out"));
  EXPECT_FALSE(is_inside(folder, folder + "/../file"));
  EXPECT_FALSE(is_inside(folder, folder + "2/file"));
  EXPECT_FALSE(is_inside(".", "/file"));
}

TEST(LintPaths, EachLinkInARelativePathIsFollowed) {
  const Scratch temporary;
  const std::string folder = temporary.path("project");
  fs::create_directories(folder + "/a");
  fs::create_symlink("/absent/docker.sock", folder + "/one");
  fs::create_symlink("../one", folder + "/a/two");
  fs::create_symlink("/", folder + "/root");
  fs::create_symlink("loop", folder + "/loop");
  EXPECT_EQ(follow_links(folder, "./a/two"), "/absent/docker.sock");
  EXPECT_EQ(clean_path(follow_links(folder, "./root/etc")), "/etc");
  EXPECT_EQ(follow_links(folder, "./a/absent"), "./a/absent");
  EXPECT_EQ(follow_links(folder, "./loop"), "loop");
}

}  // namespace
}  // namespace mayfly::linter::paths_test
