#include "sandbox/file_receiver.hpp"

#include "support.hpp"

namespace mayfly {
namespace {

TEST(FileReceiver, RefusesWhatAnHonestSupervisorWouldNotSend) {
  FileReceiver files({10});
  const auto open = [&](const std::string& path, wire::Number size) {
    return files.receive({wire::Type::file, 1, wire::encode(wire::FileHeader{path, size})});
  };
  for (const char* path : {"../a", "/a", "a/../b", "a//b", ""}) EXPECT_FALSE(open(path, 0)) << path;
  EXPECT_FALSE(open("a", 11));
  EXPECT_FALSE(open("a", -1));
  EXPECT_TRUE(open("a", 0));
  EXPECT_FALSE(open("a", 0));
  EXPECT_TRUE(open("b", 2));
  EXPECT_FALSE(files.receive({wire::Type::file_data, 1, "abc"}));
  EXPECT_EQ(files.take().files.size(), 1);
}

}  // namespace
}  // namespace mayfly
