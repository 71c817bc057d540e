#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <map>
#include <random>
#include <thread>

#include "container/bound_path.hpp"
#include "support.hpp"

namespace mayfly::container {
namespace {

namespace fs = std::filesystem;
using testing::_;
using testing::FieldsAre;
using testing::IsEmpty;

// The folder "allowed" is in the policy, "allowed/work" is the usual source, and "secret" is not.
class BoundPathTest : public testing::Test {
 protected:
  BoundPathTest() {
    host_.write("allowed/work/main.py", "one");
    host_.write("secret/main.py", "secret");
  }

  [[nodiscard]] std::string in_work(const std::string& name) const {
    return host_.path("allowed/work/" + name);
  }

  Expected<std::unique_ptr<BoundPath>> open(const std::string& source = "allowed/work") {
    return BoundPath::open({host_.path(source), "/work", true}, {host_.path("allowed")}, peer_);
  }

  static Expected<BoundPath::Changes> read_changes(BoundPath& bound, Bytes limit) {
    BoundPath::Changes delivered;
    const auto sent = bound.send_changes(limit, [&](BoundPath::Changes changes) {
      delivered = std::move(changes);
      return Expected<void>();
    });
    if (!sent) return failure(sent);
    return delivered;
  }

  // Opens a bind, and reads it for the first time.
  std::unique_ptr<BoundPath> started(const std::string& source = "allowed/work") {
    auto bound = std::move(open(source).value());
    EXPECT_EQ(problem(read_changes(*bound, {mib})), "no error");
    return bound;
  }

  static std::vector<std::string> changed_paths(BoundPath& bound) {
    std::vector<std::string> paths;
    const auto changes = read_changes(bound, {mib}).value();
    for (const std::string& path : changes.removed) paths.push_back("-" + path);
    for (const FileEntry& entry : changes.entries) paths.push_back(entry.path);
    return paths;
  }

  static std::vector<std::string> write(BoundPath& bound, const std::string& path,
                                        const std::string& content, std::uint32_t mode = 0644) {
    const FileEntry entry{.path = path, .mode = S_IFREG | mode, .content = content};
    return bound.write_back({&entry, 1}, {mib});
  }

  static struct stat status(const std::string& path) {
    struct stat found {};
    EXPECT_EQ(lstat(path.c_str(), &found), 0) << path;
    return found;
  }

  Scratch host_;
  Peer peer_{.uid = geteuid(), .gid = getegid()};
};

TEST_F(BoundPathTest, TheFirstReadGivesEverythingAndLinksStayLinks) {
  host_.write("allowed/work/lib/run", "two");
  chmod(in_work("lib/run").c_str(), 04755);
  fs::create_symlink("../../secret", in_work("out"));
  mkfifo(in_work("pipe").c_str(), 0600);

  const auto bound = std::move(open().value());
  EXPECT_TRUE(bound->is_folder());
  const auto changes = read_changes(*bound, {mib}).value();
  EXPECT_THAT(changes.entries,
              ElementsAre(FieldsAre("", _, "", "", _), FieldsAre("lib", _, "", "", _),
                          FieldsAre("lib/run", S_IFREG | 0755, "two", "", _),
                          FieldsAre("main.py", _, "one", "", _),
                          FieldsAre("out", S_IFLNK | 0777, "", "../../secret", _)));
  EXPECT_THAT(changes.warnings, ElementsAre(HasSubstr("pipe' was not copied")));
  EXPECT_THAT(read_changes(*bound, {0}).value(), FieldsAre(IsEmpty(), IsEmpty(), IsEmpty()));

  bound->forget_what_was_read();
  EXPECT_EQ(changed_paths(*bound).size(), 5);
}

TEST_F(BoundPathTest, ASourceOutsideTheAllowedFoldersIsRefused) {
  host_.write("allowed-too/a", "");
  fs::create_symlink("../secret", host_.path("allowed/out"));
  fs::create_symlink("work", host_.path("allowed/in"));
  mkfifo(host_.path("allowed/pipe").c_str(), 0600);
  for (const char* source : {"secret", "allowed-too", "allowed/..", "allowed/work/../../secret",
                             "allowed/out", "allowed/out/main.py", "allowed/in", "allowed/pipe"}) {
    EXPECT_EQ(error_code(open(source)), "forbidden") << source;
  }
  EXPECT_THAT(problem(open("allowed/out/main.py")), HasSubstr("out' is a symbolic link"));
  EXPECT_EQ(error_code(BoundPath::open({in_work(""), "/work"}, {}, peer_)), "forbidden");
  EXPECT_THAT(problem(open("allowed/none")), HasSubstr("none' does not exist"));
  EXPECT_EQ(problem(open("allowed")), "no error");
  EXPECT_EQ(problem(open("allowed/none/../work/")), "no error");
}

TEST_F(BoundPathTest, TheAllowedFolderItselfMayBeALinkButNotOneBelowAnother) {
  fs::create_symlink("allowed", host_.path("alias"));
  for (const char* source : {"alias/work", "allowed/work"}) {
    const auto bound = BoundPath::open({host_.path(source), "/work"}, {host_.path("alias")}, peer_);
    EXPECT_THAT(changed_paths(*bound.value()), ElementsAre("", "main.py"));
  }
  const std::string inner = host_.path("allowed/out");
  fs::create_symlink("../secret", inner);
  EXPECT_EQ(error_code(BoundPath::open({inner, "/work"}, {inner, host_.path("allowed")}, peer_)),
            "forbidden");
}

TEST_F(BoundPathTest, ALinkThatIsSwappedInLaterIsNotFollowed) {
  fs::create_directory(host_.path("secret/work"));
  for (const char* swapped : {"allowed/work", "allowed"}) {
    const auto bound = started();
    fs::rename(host_.path(swapped), host_.path("moved"));
    fs::create_symlink(host_.path("secret"), host_.path(swapped));
    EXPECT_EQ(error_code(read_changes(*bound, {mib})), "forbidden");
    EXPECT_THAT(write(*bound, "main.py", "guest"), ElementsAre(HasSubstr("symbolic link")));
    fs::remove(host_.path(swapped));
    fs::rename(host_.path("moved"), host_.path(swapped));
  }
  EXPECT_EQ(contents(host_.path("secret/main.py")), "secret");
  EXPECT_TRUE(fs::is_empty(host_.path("secret/work")));
}

TEST_F(BoundPathTest, AChangeIsSeenEvenWithTheSameSizeAndTime) {
  const auto bound = started();
  const auto time = fs::last_write_time(in_work("main.py"));
  for (int round = 100; round < 150; ++round) {
    host_.write("allowed/work/main.py", std::to_string(round));
    fs::last_write_time(in_work("main.py"), time);
    ASSERT_THAT(changed_paths(*bound), ElementsAre("main.py"));
  }
}

TEST_F(BoundPathTest, AFileIsNotReadAgainWhileItsSettledStatusHolds) {
  const std::string path = in_work("main.py");
  struct stat old = status(path);
  old.st_ctim.tv_sec += 60;
  EXPECT_FALSE(status_if_settled(old));
  old.st_ctim.tv_sec -= 120;
  SyncedFile synced{old.st_mode, 3, sha256("two"), status_if_settled(old)};
  const HostFile file{AT_FDCWD, path, path};
  EXPECT_TRUE(has_synced_content(file, old, synced).value());
  EXPECT_FALSE(has_synced_content(file, status(path), synced).value());
}

TEST_F(BoundPathTest, WhatWentOrChangedItsTypeIsRemovedFirst) {
  host_.write("allowed/work/old/a", "");
  fs::create_symlink("a", in_work("link"));
  const auto bound = started();
  fs::remove_all(in_work("old"));
  fs::remove(in_work("main.py"));
  fs::remove(in_work("link"));
  fs::create_directory(in_work("main.py"));
  fs::create_symlink("b", in_work("link"));
  EXPECT_THAT(changed_paths(*bound),
              ElementsAre("-old/a", "-old", "-main.py", "-link", "link", "main.py"));
}

TEST_F(BoundPathTest, AReadPastALimitFailsAndLosesNoChange) {
  const auto bound = started();
  host_.write("allowed/work/a", "12345");
  host_.write("allowed/work/b", "12345");
  EXPECT_EQ(error_code(read_changes(*bound, {9})), "request_too_large");
  EXPECT_EQ(read_changes(*bound, {10}).value().entries.size(), 2);

  for (int index = 3; index < 1000; ++index)
    fs::create_symlink("a", in_work(std::to_string(index)));
  EXPECT_EQ(problem(read_changes(*bound, {mib})), "no error");
  EXPECT_THAT(write(*bound, "more", ""), ElementsAre(HasSubstr("1000 files and folders already")));
  EXPECT_THAT(write(*bound, "a", "fits"), IsEmpty());
  host_.write("allowed/work/more", "");
  EXPECT_THAT(problem(read_changes(*bound, {mib})), HasSubstr("more than 1000"));
}

TEST_F(BoundPathTest, OnlyWhatTheSandboxChangedIsWrittenBack) {
  const auto bound = started();
  host_.write("allowed/work/main.py", "host");
  EXPECT_THAT(write(*bound, "main.py", "one"), IsEmpty());
  EXPECT_THAT(write(*bound, "new/deep/out", "result", 06777), IsEmpty());
  EXPECT_EQ(contents(in_work("main.py")), "host");
  EXPECT_EQ(contents(in_work("new/deep/out")), "result");
  EXPECT_EQ(status(in_work("new/deep/out")).st_mode, S_IFREG | 0755);
  EXPECT_THAT(changed_paths(*bound), ElementsAre("main.py"));

  host_.write("allowed/work/main.py", "host again");
  EXPECT_THAT(write(*bound, "main.py", "guest"), ElementsAre(HasSubstr("changed both")));
  EXPECT_EQ(contents(in_work("main.py")), "guest");
}

TEST_F(BoundPathTest, AReadOnlyBindIsNeverWritten) {
  const auto bound = BoundPath::open({in_work(""), "/work", false}, {host_.path("allowed")}, peer_);
  EXPECT_THAT(write(*bound.value(), "main.py", "guest"), IsEmpty());
  EXPECT_EQ(contents(in_work("main.py")), "one");
}

TEST_F(BoundPathTest, NoWriteGoesThroughALinkOrIntoASpecialFile) {
  const auto bound = started();
  const std::string secret = host_.path("secret/main.py");
  fs::create_symlink(secret, in_work("file"));
  fs::create_symlink(host_.path("secret"), in_work("folder"));
  fs::create_hard_link(secret, in_work("hard"));
  mkfifo(in_work("pipe").c_str(), 0600);
  for (const std::string& path : std::vector<std::string>{
           "file", "folder/main.py", "pipe", "../../secret/main.py", secret, "main.py/a", ""}) {
    EXPECT_THAT(write(*bound, path, "guest"), ElementsAre(HasSubstr("was not copied back")))
        << path;
  }
  EXPECT_THAT(write(*bound, "hard", "guest"), ElementsAre(HasSubstr("changed both")));
  EXPECT_EQ(contents(in_work("hard")), "guest");
  EXPECT_EQ(contents(secret), "secret");

  const FileEntry link{.path = "made", .mode = S_IFLNK | 0777, .link_target = secret};
  EXPECT_THAT(bound->write_back({&link, 1}, {mib}), ElementsAre(HasSubstr("not a regular file")));
  EXPECT_FALSE(fs::is_symlink(in_work("made")));
}

TEST_F(BoundPathTest, ASingleFileIsWrittenInPlace) {
  const std::string path = in_work("main.py");
  chmod(path.c_str(), 04755);
  const auto inode = status(path).st_ino;
  const auto bound = started("allowed/work/main.py");
  EXPECT_FALSE(bound->is_folder());
  EXPECT_THAT(write(*bound, "", "2"), IsEmpty());
  EXPECT_EQ(contents(path), "2");
  EXPECT_EQ(status(path).st_ino, inode);
  EXPECT_EQ(status(path).st_mode, S_IFREG | 0755);
  EXPECT_THAT(changed_paths(*bound), IsEmpty());

  fs::create_hard_link(path, host_.path("secret/twin"));
  EXPECT_THAT(write(*bound, "", "3"), ElementsAre(HasSubstr("hard link")));
  EXPECT_EQ(contents(path), "2");
}

TEST_F(BoundPathTest, HostAndSandboxAgreeAfterAnyTurnsOfEdits) {
  std::mt19937 random(1);  // NOLINT: a fixed seed makes the test repeatable
  const std::array<std::string, 4> names{"main.py", "a", "d/b", "d/e/c"};
  const auto bound = std::move(open().value());
  std::map<std::string, std::string> expected{{"main.py", "one"}};
  std::map<std::string, FileEntry> sandbox;
  for (int round = 0; round < 200; ++round) {
    const auto changes = read_changes(*bound, {mib}).value();
    for (const std::string& path : changes.removed) sandbox.erase(path);
    for (const FileEntry& entry : changes.entries) sandbox[entry.path] = entry;
    std::map<std::string, std::string> seen;
    for (const auto& [path, entry] : sandbox) {
      if (S_ISREG(entry.mode)) seen[path] = entry.content;
    }
    ASSERT_EQ(seen, expected);

    // While the guest writes one file, the host writes or removes another.
    const std::size_t choice = random() % 4;
    const std::string& guests = names.at(choice);
    const std::string& hosts = names.at((choice + 1 + random() % 3) % 4);
    expected[guests] = std::to_string(random() % 3);
    sandbox[guests] = {.path = guests, .mode = S_IFREG | 0644, .content = expected[guests]};
    if (random() % 3 == 0) {
      expected.erase(hosts);
      fs::remove(in_work(hosts));
    } else {
      expected[hosts] = std::to_string(random() % 3);
      host_.write("allowed/work/" + hosts, expected[hosts]);
    }

    std::vector<FileEntry> entries;
    for (const auto& [path, entry] : sandbox) entries.push_back(entry);
    ASSERT_THAT(bound->write_back(entries, {mib}), IsEmpty());
    for (const auto& [path, content] : expected) ASSERT_EQ(contents(in_work(path)), content);
  }
}

// The server is root, and the peer is a user who owns the source.
class BoundPathOfAnotherUser : public BoundPathTest {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "only root can act as another user";
    peer_ = {.uid = 4001, .gid = 4002, .groups = {4003}};
    for (const char* folder : {"", "allowed"}) chmod(host_.path(folder).c_str(), 0755);
    set_owner("", 4001, 4002, 0755);
    set_owner("main.py", 0, 0, 0644);
  }

  void set_owner(const std::string& name, uid_t uid, gid_t gid, mode_t mode) {
    ASSERT_EQ(chown(in_work(name).c_str(), uid, gid), 0);
    ASSERT_EQ(chmod(in_work(name).c_str(), mode), 0);
  }
};

TEST_F(BoundPathOfAnotherUser, ReadsOnlyWhatThePeerMay) {
  const auto bound = std::move(open().value());
  set_owner("main.py", 0, 0, 0640);
  EXPECT_THAT(problem(read_changes(*bound, {mib})), HasSubstr("main.py': Permission denied"));
  EXPECT_EQ(contents(in_work("main.py")), "one") << "the calling thread keeps its own rights";
  set_owner("main.py", 0, 4003, 0640);
  EXPECT_THAT(changed_paths(*bound), ElementsAre("", "main.py"));
  chmod(host_.path("allowed").c_str(), 0700);
  EXPECT_EQ(error_code(read_changes(*bound, {mib})), "forbidden");
}

TEST_F(BoundPathOfAnotherUser, WritesOnlyWhatThePeerMayAndInItsName) {
  const auto bound = started();
  EXPECT_THAT(write(*bound, "main.py", "guest"), ElementsAre(HasSubstr("Permission denied")));
  EXPECT_EQ(contents(in_work("main.py")), "one");
  EXPECT_THAT(write(*bound, "new/out", "result"), IsEmpty());
  for (const char* name : {"new", "new/out"}) {
    EXPECT_EQ(status(in_work(name)).st_uid, 4001);
    EXPECT_EQ(status(in_work(name)).st_gid, 4002);
  }
}

TEST_F(BoundPathOfAnotherUser, IsRefusedByAServerThatCannotTakeItsRights) {
  std::jthread([&] {
    // The raw call makes this thread alone an ordinary user.
    ASSERT_EQ(syscall(SYS_setresuid, 4005, 4005, 4005), 0);
    EXPECT_THAT(problem(open()), HasSubstr("may not act as user 4001"));
    peer_ = {};
    EXPECT_EQ(problem(open()), "no error");
  }).join();
}

}  // namespace
}  // namespace mayfly::container
