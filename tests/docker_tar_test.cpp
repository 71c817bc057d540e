#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#include <clocale>
#include <random>

#include "base/scope_exit.hpp"
#include "compat/docker/tar.hpp"
#include "support.hpp"

namespace mayfly::compat::docker {
namespace {

using container::FileEntry;
using testing::_;
using testing::FieldsAre;

constexpr Bytes tar_limit{mib};

// These archives were made by GNU tar and by Python. They are also the fuzzer's seeds.
std::string seed_tar(const std::string& name) {
  return contents(SAMPLES "/../../fuzz/inputs/docker-tar/" + name);
}

FileEntry tar_file(std::string path, std::string content = "") {
  return {.path = std::move(path), .mode = S_IFREG | 0644, .content = std::move(content)};
}

std::string tar_of(const std::vector<FileEntry>& entries) { return write_tar(entries, 1, 2); }

std::string gzipped(const std::string& bytes) {
  std::string packed(bytes.size() + 1024, '\0');
  std::size_t size = 0;
  archive* writer = archive_write_new();
  archive_write_add_filter_gzip(writer);
  archive_write_set_format_raw(writer);
  archive_write_open_memory(writer, packed.data(), packed.size(), &size);
  archive_entry* entry = archive_entry_new();
  archive_entry_set_filetype(entry, AE_IFREG);
  archive_write_header(writer, entry);
  archive_write_data(writer, bytes.data(), bytes.size());
  archive_entry_free(entry);
  archive_write_free(writer);
  return packed.substr(0, size);
}

TEST(DockerTar, EachCompressionGivesTheSameEntries) {
  for (const char* name : {"tree.tar", "tree.tar.gz", "tree.tar.bz2", "tree.tar.xz"}) {
    SCOPED_TRACE(name);
    const auto entries = read_tar(seed_tar(name), tar_limit);
    ASSERT_EQ(problem(entries), "no error");
    // The archive also has "./". Its a.sh is setuid, and b.sh is a hard link to that.
    EXPECT_THAT(*entries, ElementsAre(FieldsAre("bin", S_IFDIR | 0755, "", "", 1000),
                                      FieldsAre("bin/a.sh", S_IFREG | 0755, "echo a\n", "", 1000),
                                      FieldsAre("bin/b.sh", S_IFREG | 0755, "echo a\n", "", 1000),
                                      FieldsAre("link", S_IFLNK | 0777, "", "/etc/passwd", 1000)));
  }
}

TEST(DockerTar, NamesKeepTheirBytesInAnyLocale) {
  for (const char* name : {"C", "C.UTF-8"}) {
    const locale_t locale = newlocale(LC_ALL_MASK, name, nullptr);
    ASSERT_NE(locale, nullptr) << "this host lacks the locale " << name;
    const locale_t before = uselocale(locale);
    const ScopeExit restore([&] {
      uselocale(before);
      freelocale(locale);
    });
    // The accent is a character of its own, as macOS writes it.
    const auto expected = ElementsAre(FieldsAre("cafe\u0301/\u65E5.txt", _, "x", "", _),
                                      FieldsAre("l", _, "", "\u00FC", _));
    const auto entries = read_tar(seed_tar("pax-names.tar"), tar_limit).value();
    EXPECT_THAT(entries, expected) << name;
    EXPECT_THAT(read_tar(tar_of(entries), tar_limit).value(), expected) << name;
  }
}

TEST(DockerTar, PathsAreMadeRelativeAndCannotClimb) {
  const auto entries = read_tar(
      tar_of({tar_file("/a//./b", "old"), tar_file("BZh..x"), tar_file("a/b", "new")}), tar_limit);
  EXPECT_THAT(entries.value(),
              ElementsAre(FieldsAre("a/b", _, "new", _, _), FieldsAre("BZh..x", _, _, _, _)));
  EXPECT_EQ(problem(read_tar(tar_of({tar_file("BZh91AY&SY")}), tar_limit)), "no error");
  for (const char* path : {"../a", "a/../b", "/.."}) {
    EXPECT_THAT(problem(read_tar(tar_of({tar_file(path)}), tar_limit)), HasSubstr("has '..'"));
  }
  EXPECT_THAT(problem(read_tar(tar_of({tar_file(".")}), tar_limit)), HasSubstr("no name"));
}

TEST(DockerTar, APipeOrAStrayHardLinkIsRefusedByName) {
  EXPECT_THAT(problem(read_tar(seed_tar("pipe.tar"), tar_limit)), HasSubstr("'queue' is a device"));
  EXPECT_THAT(problem(read_tar(seed_tar("stray-link.tar"), tar_limit)),
              HasSubstr("'copy' is a hard link to '/etc/shadow'"));
}

TEST(DockerTar, AnEmptyArchiveHasNoEntries) {
  for (const std::string& bytes : {std::string(), tar_of({}), gzipped(tar_of({}))}) {
    const auto entries = read_tar(bytes, tar_limit);
    ASSERT_EQ(problem(entries), "no error") << bytes.size();
    EXPECT_TRUE(entries->empty());
  }
}

TEST(DockerTar, ADamagedArchiveIsAnError) {
  const std::string whole = tar_of({tar_file("a", std::string(600, 'a')), tar_file("b", "b")});
  for (const std::size_t size : {1U, 511U, 512U, 900U, 1600U, 2048U}) {
    EXPECT_EQ(error_code(read_tar(whole.substr(0, size), tar_limit)), "invalid_request") << size;
  }
  for (const char* name : {"tree.tar.gz", "tree.tar.bz2", "tree.tar.xz"}) {
    const std::string packed = seed_tar(name);
    for (const std::size_t size : {std::size_t{8}, packed.size() / 2, packed.size() - 3}) {
      EXPECT_EQ(error_code(read_tar(packed.substr(0, size), tar_limit)), "invalid_request")
          << name << " " << size;
    }
  }
  EXPECT_THAT(problem(read_tar(gzipped(""), tar_limit)), HasSubstr("holds no bytes"));
  std::string flipped = whole;
  flipped[1536] = 'c';
  EXPECT_EQ(error_code(read_tar(flipped, tar_limit)), "invalid_request");
  EXPECT_EQ(error_code(read_tar(gzipped(gzipped(whole)), tar_limit)), "invalid_request");

  // Docker needs no end mark, and apps send a tarfile's buffer before they have closed it.
  EXPECT_EQ(read_tar(whole.substr(0, whole.size() - 1024), tar_limit).value().size(), 2);
}

TEST(DockerTar, SizesAreLimitedAfterUnpacking) {
  const std::string two = tar_of({tar_file("a", "12345"), tar_file("b", "12345")});
  EXPECT_EQ(error_code(read_tar(two, {10})), "no error");
  EXPECT_EQ(error_code(read_tar(two, {9})), "request_too_large");
  // A hard link counts as the copy that it becomes, and a hole as its zeros.
  EXPECT_EQ(error_code(read_tar(seed_tar("tree.tar"), {13})), "request_too_large");
  EXPECT_EQ(error_code(read_tar(seed_tar("sparse.tar.gz"), {99'999})), "request_too_large");
  std::string sparse(100'000, '\0');
  sparse[50'000] = 'x';
  EXPECT_TRUE(read_tar(seed_tar("sparse.tar.gz"), {100'000}).value().at(0).content == sparse);
  EXPECT_EQ(error_code(read_tar(gzipped(std::string(9 * mib, '\0')), {10})), "request_too_large");
}

TEST(DockerTar, CountsAndNamesAreLimited) {
  std::vector<FileEntry> entries(1000, tar_file("a"));
  entries.push_back({.path = ".", .mode = S_IFDIR | 0755});
  EXPECT_EQ(error_code(read_tar(tar_of(entries), tar_limit)), "no error");
  entries.push_back(entries.back());
  EXPECT_THAT(problem(read_tar(tar_of(entries), tar_limit)), HasSubstr("more than 1000 entries"));

  std::string path = "aa";
  while (path.size() < 1024) path += "/b";
  EXPECT_EQ(error_code(read_tar(tar_of({tar_file(path)}), tar_limit)), "no error");
  EXPECT_THAT(problem(read_tar(tar_of({tar_file(path + "b")}), tar_limit)), HasSubstr("too long"));
  const std::string huge_header = tar_of({tar_file("a"), tar_file(std::string(100'000, 'x'))});
  EXPECT_THAT(problem(read_tar(huge_header, tar_limit)), HasSubstr("bytes of headers"));
}

TEST(DockerTar, WhatIsWrittenReadsBackTheSame) {
  std::mt19937 random(1);  // NOLINT: a fixed seed makes the test repeatable
  const auto bytes = [&](std::size_t most) {
    std::string text(random() % most, '\0');
    for (char& letter : text) letter = static_cast<char>('0' + random() % 208);
    return text;
  };
  for (int round = 0; round < 200; ++round) {
    FileEntry entry{.path = "a" + bytes(250) + "/b" + bytes(250),
                    .mode = static_cast<std::uint32_t>(random() % 01000),
                    .modified_seconds = static_cast<std::int64_t>(random())};
    entry.mode |= std::array<std::uint32_t, 3>{S_IFREG, S_IFDIR, S_IFLNK}.at(random() % 3);
    if (S_ISREG(entry.mode)) entry.content = bytes(20'000);
    if (S_ISLNK(entry.mode)) entry.link_target = "../" + bytes(300);
    const std::string tar = write_tar({&entry, 1}, INT32_MAX, 0);
    ASSERT_THAT(read_tar(tar, tar_limit).value(),
                ElementsAre(FieldsAre(entry.path, entry.mode, entry.content, entry.link_target,
                                      entry.modified_seconds)));
  }
}

}  // namespace
}  // namespace mayfly::compat::docker
