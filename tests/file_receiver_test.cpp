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

TEST(FileReceiver, KeepsMetadataWithinItsLimit) {
  FileReceiver files({10});
  const auto open = [&](const wire::Texts& metadata) {
    const wire::FileHeader header{.path = "a", .metadata = metadata};
    return files.receive({wire::Type::file, 1, wire::encode(header)});
  };
  EXPECT_FALSE(open({"key"}));
  EXPECT_FALSE(open({"", "value"}));
  EXPECT_FALSE(open({"key", std::string(4096, 'x')}));
  EXPECT_TRUE(open({"key", "value"}));
  const Snapshot snapshot{files.take().files};
  EXPECT_EQ(snapshot.uploads().at(0).metadata, (wire::Texts{"key", "value"}));
}

}  // namespace
}  // namespace mayfly
