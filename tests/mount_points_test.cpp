// Where scratch folders are mounted in an unpacked image.

#include "backend/common/mount_points.hpp"

#include "backend/bubblewrap/split_root.hpp"
#include "backend/common/confinement.hpp"
#include "base/text.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

class MountPlaces : public testing::Test {
 protected:
  MountPlaces() {
    folder_.write("root/tmp/file", "");
    folder_.write("root/usr/share/file", "");
  }

  [[nodiscard]] std::string root() const { return folder_.path("root"); }

  void link(const std::string& path, const std::string& target) const {
    std::filesystem::create_symlink(target, root() + path);
  }

  [[nodiscard]] Expected<MountPoints> points_of(const Mounts& mounts) const {
    return find_mount_points({.image = {"app"}, .mounts = mounts}, lookup_in_folder(root()));
  }

  // Lists where the folders go, with a "+" before each that the root must get, or gives the error.
  [[nodiscard]] std::string places_of(const std::vector<std::string>& paths) const {
    Mounts mounts;
    for (const std::string& path : paths) mounts.scratch.push_back({.path = path});
    const auto points = points_of(mounts);
    if (!points) return points.error().message;
    std::vector<std::string> places;
    for (const ScratchFolder& folder : points->mounts.in_mount_order()) {
      const bool is_missing = std::ranges::count(points->missing, folder.path) > 0;
      places.push_back((is_missing ? "+" : "") + folder.path);
    }
    return join(places, " ");
  }

  Scratch folder_;
};

TEST_F(MountPlaces, OnlyWhatTheRootLacksIsMissing) {
  EXPECT_EQ(places_of({"/tmp", "/dev/shm", "/usr/share"}), "/dev/shm /tmp /usr/share");
  EXPECT_EQ(places_of({"/a/b/c", "/a", "/usr/new"}), "+/a /a/b/c +/usr/new");
}

TEST_F(MountPlaces, WhatAnOuterFolderHidesDoesNotCount) {
  link("/tmp/link", "/usr");
  EXPECT_EQ(places_of({"/tmp/file", "/tmp/link/a", "/tmp"}), "/tmp /tmp/file /tmp/link/a");
}

TEST_F(MountPlaces, ALinkIsFollowedInsideTheImage) {
  folder_.write("outside/file", "");
  link("/absolute", folder_.path("outside"));
  link("/usr/up", "../../../outside");
  link("/usr/near", "share");
  EXPECT_EQ(places_of({"/absolute"}), "+" + folder_.path("outside"));
  EXPECT_EQ(places_of({"/usr/up/a", "/usr/near"}), "+/outside/a /usr/share");
}

TEST_F(MountPlaces, ALinkToAnotherScratchFolderLeavesThatAsItIs) {
  link("/alias", "/tmp");
  const Mounts mounts{.scratch = {{"/tmp", {mib}}, {"/alias", {kib}}}};
  EXPECT_THAT(points_of(mounts)->mounts.scratch, ElementsAre(mounts.scratch.front()));
}

TEST_F(MountPlaces, AFileALoopAndALinkToAReservedPlaceAreRefused) {
  link("/loop", "loop");
  link("/kernel", "/proc/sys");
  link("/top", "..");
  EXPECT_EQ(
      places_of({"/tmp/file/a"}),
      "the image app has no place for the scratch folder '/tmp/file/a': '/tmp/file' is a file");
  EXPECT_THAT(places_of({"/loop"}), HasSubstr("form a loop"));
  EXPECT_THAT(places_of({"/kernel"}), HasSubstr("it leads to '/proc/sys'"));
  EXPECT_THAT(places_of({"/top"}), HasSubstr("it is the root"));
}

TEST_F(MountPlaces, WithoutRootOnlyTheFoldersAboveAMissingOneAreSplit) {
  link("/host", "/etc");
  const std::string arguments = join(bubblewrap::split_root(root(), {"/usr/new"}).value(), " ");
  EXPECT_THAT(arguments, HasSubstr("--dir /usr --ro-bind " + root() + "/usr/share /usr/share"));
  EXPECT_THAT(arguments, HasSubstr("--ro-bind " + root() + "/tmp /tmp"));
  EXPECT_THAT(arguments, HasSubstr("--symlink /etc /host"));

  for (int count = 0; count < 1000; ++count) folder_.write("root/usr/" + std::to_string(count), "");
  EXPECT_THAT(problem(bubblewrap::split_root(root(), {"/usr/new"})), HasSubstr("1000 entries"));
  EXPECT_TRUE(bubblewrap::split_root(root(), {"/new"}));
}

TEST(FirstFrame, HasEveryScratchFolderWithTheOuterOnesFirst) {
  const SandboxSpec spec{.mounts = {.scratch = {{"/a/b", {kib}}, {"/a", {mib}, true, false}}}};
  const auto frame = wire::decode<wire::Confinement>(wire::encode(confinement_of(spec, 1s, "")));
  std::vector<wire::Scratch> folders = frame.value().scratch;
  ASSERT_EQ(folders.size(), 2);
  EXPECT_EQ(folders[0].fields(), std::tuple("/a", mib, true, false));
  EXPECT_EQ(folders[1].fields(), std::tuple("/a/b", kib, false, true));
}

}  // namespace
}  // namespace mayfly
