// How the backends without Docker describe images, from their cache and from an engine.

#include <cstdlib>

#include "backend/engines.hpp"
#include "backend/images/description.hpp"
#include "backend/images/finder.hpp"
#include "support.hpp"

namespace mayfly::images {
namespace {

struct EngineState {
  std::vector<ImageInfo> images;
  int questions = 0;
};

class ScriptedSource : public Source {
 public:
  explicit ScriptedSource(EngineState& state) : state_(state) {}

  [[nodiscard]] std::string engine() const override { return "scripted"; }

  std::string version_of(const std::string& name, const std::stop_token& stop) override {
    return describe(name, stop)->value_or(ImageInfo()).id;
  }

  Expected<std::optional<ImageInfo>> describe(const std::string& name,
                                              const std::stop_token& /*stop*/) override {
    ++state_.questions;
    for (const ImageInfo& image : state_.images) {
      if (image.names.front() == name) return image;
    }
    return std::nullopt;
  }

  std::vector<ImageInfo> list(const std::stop_token& /*stop*/) override { return state_.images; }

  Expected<Settings> unpack(const std::string& name, const std::string& /*version*/,
                            const std::string& /*folder*/, const std::stop_token& stop) override {
    return Settings{"sha256:compiled", {}, describe(name, stop)->value()};
  }

 private:
  EngineState& state_;
};

class ImageFinder : public testing::Test {
 protected:
  ImageFinder() { setenv("MAYFLY_CACHE", folder_.path("cache").c_str(), 1); }
  ~ImageFinder() override { setenv("MAYFLY_CACHE", cache_before_.c_str(), 1); }

  Finder new_finder() {
    Sources sources;
    sources.push_back(std::make_unique<ScriptedSource>(engine_));
    return {std::move(sources), {}};
  }

  static ImagePtr import_image(const std::string& name, const ImageInfo& info) {
    const auto unpack = [&](const std::string&) { return Settings{info.id, info.env, info}; };
    return add(name, {}, unpack).value();
  }

  const Scratch folder_;
  const std::string cache_before_ = environment("MAYFLY_CACHE");
  EngineState engine_{.images = {{.id = "sha256:1", .names = {"app:1"}, .command = {"serve"}}}};
  Finder finder_ = new_finder();
};

TEST_F(ImageFinder, DescribingCopiesNothingAndAsksTheEngineOnce) {
  EXPECT_THAT(finder_.describe("app:1", {})->value().command, ElementsAre("serve"));
  EXPECT_THAT(finder_.describe("app:1", {})->value().command, ElementsAre("serve"));
  EXPECT_EQ(engine_.questions, 1);
  EXPECT_EQ(find("app:1").value(), nullptr);
}

TEST_F(ImageFinder, AnAbsenceIsNotRemembered) {
  EXPECT_FALSE(finder_.describe("app:2", {}).value());
  engine_.images.push_back({.id = "sha256:2", .names = {"app:2"}});
  EXPECT_TRUE(finder_.describe("app:2", {}).value());
}

TEST_F(ImageFinder, WithTheEngineGoneACopyDescribesItsOriginal) {
  ASSERT_EQ(finder_.get({.images = {"app:1"}}, {}).value()->settings.id, "sha256:compiled");
  engine_.images.clear();
  const ImageInfo info = new_finder().describe("app:1", {})->value();
  EXPECT_EQ(info.id, "sha256:1");
  EXPECT_THAT(info.command, ElementsAre("serve"));
}

TEST_F(ImageFinder, AnImportTakesTheNameFromTheEngineAtOnce) {
  ASSERT_EQ(finder_.describe("app:1", {})->value().id, "sha256:1");
  import_image("app:1", {.id = "sha256:3"});
  import_image("docker.io/library/other", {.id = "sha256:3"});
  EXPECT_EQ(finder_.describe("app:1", {})->value().id, "sha256:3");
  const std::vector<ImageInfo> listed = finder_.list({}).value();
  ASSERT_EQ(listed.size(), 1);
  EXPECT_THAT(listed[0].names, testing::UnorderedElementsAre("app:1", "other:latest"));
}

TEST_F(ImageFinder, ARecordOfAnEarlierReleaseStillOpens) {
  std::ofstream(import_image("old:1", {})->folder.path + "/image.json")
      << R"({"version": 1, "name": "docker.io/library/old:1", "id": "sha256:4", "env": ["A=1"],
             "engine": "", "engine_version": ""})";
  const ImageInfo info = finder_.describe("old:1", {})->value();
  EXPECT_EQ(info.id, "sha256:4");
  EXPECT_THAT(info.env, ElementsAre("A=1"));
}

TEST_F(ImageFinder, LetsGoOfReplacedAndRemovedImagesAndOfNoOther) {
  std::map<std::string, std::weak_ptr<const CachedImage>> found;
  for (const char* name : {"replaced:1", "removed:1", "kept:1"}) {
    import_image(name, {.id = "sha256:5"});
    found[name] = finder_.get({.images = {name}}, {}).value();
  }
  import_image("replaced:1", {.id = "sha256:6"});
  ASSERT_TRUE(remove_name("removed:1").value());
  EXPECT_THAT(remove_unused(), ElementsAre());

  finder_.forget_replaced();
  EXPECT_EQ(remove_unused().size(), 2U);
  EXPECT_FALSE(found["kept:1"].expired());
}

TEST_F(ImageFinder, AnImageIsKeptIfTheNamesCannotBeRead) {
  if (!can_limit_descriptors) GTEST_SKIP() << "the sanitizer needs descriptors";
  import_image("kept:1", {.id = "sha256:5"});
  {
    // The lock on the image takes the one descriptor.
    const DescriptorLimit limit(1);
    EXPECT_THAT(remove_unused(), ElementsAre());
  }
  EXPECT_NE(find("kept:1").value(), nullptr);
}

TEST(WasmBackend, SaysThatItHasNoImagesAndNoMoreScratchFolders) {
  const Policy policy = policy_of("runtime: wasm\nfilesystem: {scratch: {/a: 1m}}");
  const std::unique_ptr<Backend> backend = make_backend(spec_of(policy), {});
  EXPECT_THAT(problem(backend->describe_image("python", {})), HasSubstr("has no images"));
  EXPECT_EQ(error_code(backend->list_images({})), "policy_unsupported");
  EXPECT_THAT(problem(backend->probe({})), HasSubstr("more scratch folders"));
}

TEST(ImageTime, IsReadWithItsFractionAndOffset) {
  EXPECT_EQ(seconds_of_time("1970-01-02T00:00:01.123456789Z"), 86401);
  EXPECT_EQ(seconds_of_time("1970-01-02T01:30:01.5+01:30"), 86401);
  EXPECT_EQ(seconds_of_time("1970-01-01T23:00:01-01:00"), 86401);
  EXPECT_EQ(seconds_of_time("yesterday"), 0);
}

TEST(RecentValues, DropsTheValueThatWasUsedLongestAgo) {
  RecentValues<int, int, 2> values;
  values.put(1, 10);
  values.put(2, 20);
  ASSERT_NE(values.find(1), nullptr);
  values.put(3, 30);
  EXPECT_EQ(values.find(2), nullptr);
  EXPECT_THAT(values.find(1), testing::Pointee(10));
  EXPECT_THAT(values.find(3), testing::Pointee(30));
}

}  // namespace
}  // namespace mayfly::images
