#include "policy/spec.hpp"
#include "support.hpp"

namespace mayfly {
namespace {

using namespace std::literals;

TEST(Policy, ReadsEveryKeyOfVersion1) {
  const Policy policy = Policy::load(SAMPLES "/policy-v1.yaml").value();
  const PolicySpec& spec = spec_of(policy);
  EXPECT_EQ(policy.name(), "policy-v1");
  EXPECT_THAT(spec.runtimes, ElementsAre("runsc", "runc"));
  EXPECT_EQ(std::pair(spec.user.uid, spec.user.gid), std::pair(1000U, 100U));
  EXPECT_EQ(policy.timeout(), 1500ms);
  EXPECT_EQ(spec.limits.compile_timeout, 60s);
  EXPECT_EQ(policy.memory_bytes(), 512 * mib);
  EXPECT_EQ(spec.limits.nano_cpus, 1'500'000'000);
  EXPECT_EQ(policy.max_result_bytes(), 128 * kib + 2 * mib + max_bundles_size.count);
  EXPECT_THAT(spec.capabilities, ElementsAre("CHOWN"));
  EXPECT_EQ(to_string(spec.network.allow.at(2)), "127.0.0.1:8080");
  EXPECT_EQ(spec.env, (Environment{{"MODE", "off"}, {"LEVEL", "010"}}));
  EXPECT_EQ(spec.scan, ScanMode::off);
  EXPECT_THAT(policy.languages(), ElementsAre("bash", "c", "go", "javascript", "python"));
  EXPECT_THAT(spec.languages.at("python").run, ElementsAre("python3", "main.py"));
}

TEST(Policy, MapsMergeListsReplaceAndNullRemoves) {
  const Scratch folder;
  folder.write("base/a.yaml", "version: 1\nextends: strict\nenv: {A: 1, B: 2}\nwaive: [swap]");
  const auto path =
      folder.write("b.yaml", "version: 1\nextends: base/a.yaml\nenv: {A: ~, C: 3}\nwaive: [cpus]");
  const Policy policy = Policy::load(path).value();
  EXPECT_EQ(spec_of(policy).env, (Environment{{"B", "2"}, {"C", "3"}}));
  EXPECT_THAT(spec_of(policy).waive, ElementsAre("cpus"));
  EXPECT_EQ(policy.memory_bytes(), 100 * mib);
}

TEST(Policy, ScratchFoldersMergeAndTheSocketsListsReplace) {
  const Scratch folder;
  folder.write("a.yaml",
               "version: 1\nfilesystem: {scratch: {/a: 1m, /b: 2m}}\n"
               "docker: {images: [ruby], folders: [/srv//work/]}");
  const auto path = folder.write("b.yaml",
                                 "version: 1\nextends: a.yaml\ndocker: {images: ['perl:*']}\n"
                                 "filesystem: {scratch: {/a: ~, /c: 3m}}");
  const PolicySpec spec = spec_of(Policy::load(path).value());
  EXPECT_EQ(spec.filesystem.scratch,
            (std::map<std::string, Bytes>{{"/b", {2 * mib}}, {"/c", {3 * mib}}}));
  EXPECT_THAT(spec.docker.images, ElementsAre("perl:*"));
  EXPECT_THAT(spec.docker.folders, ElementsAre("/srv/work"));
}

TEST(Policy, ThereAreAtMost16MoreScratchFolders) {
  std::string yaml = "version: 1\nfilesystem:\n  scratch:\n";
  for (int count = 0; count < 16; ++count) yaml += "    /" + std::to_string(count) + ": 1m\n";
  EXPECT_EQ(problem(Policy::parse(yaml, "p")), "no error");
  EXPECT_THAT(problem(Policy::parse(yaml + "    /last: 1m", "p")), HasSubstr("has 17 folders"));
}

TEST(Policy, TheKeysOfALaterReleaseChangeTheHashOnlyWhereTheyAreUsed) {
  const std::string released =
      "sha256:e9638d6d2f1a395fa98bf41aaaee63239b63b62948f9feb4d2b06c880ec7b478";
  EXPECT_EQ(Policy::load(SAMPLES "/policy-v1.yaml")->hash(), released);
  std::set<std::string> hashes;
  for (const char* yaml : {"", "docker: {images: [a]}", "docker: {folders: [/a]}",
                           "filesystem: {scratch: {/a: 1m}}", "filesystem: {scratch: {/a: 2m}}"}) {
    EXPECT_TRUE(hashes.insert(policy_of(yaml).hash()).second) << yaml;
  }
}

TEST(Policy, RefusesACycle) {
  const Scratch folder;
  folder.write("a.yaml", "version: 1\nextends: b.yaml");
  EXPECT_THAT(problem(Policy::load(folder.write("b.yaml", "version: 1\nextends: ./a.yaml"))),
              HasSubstr("cycle"));
}

TEST(Policy, SavedFormsHaveOneHash) {
  const std::string clean = "version: 1\nlimits:\n  memory: 1g\n";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : clean) utf16 += {letter, '\0'};
  const std::string hash = Policy::parse(clean, "a")->hash();
  for (const std::string& saved :
       {"\xEF\xBB\xBF" + clean, utf16, utf16.substr(2), "---\n" + clean + "---\n",
        "version: 1\r\nlimits:\r\n  memory: 1024 MiB\r\n"s}) {
    EXPECT_EQ(Policy::parse(saved, "b").value().hash(), hash);
  }
  EXPECT_NE(Policy().hash(), hash);
}

TEST(Policy, AStoredFileOpensHoweverItWasSaved) {
  const Scratch folder;
  const std::string child = folder.write("child.yaml", "version: 1\nextends: saved.yaml");
  const std::string text = "version: 1\rlimits:\r  memory: 1g\r";
  std::string little_endian;
  std::string big_endian;
  for (const char letter : text) {
    little_endian += {letter, '\0'};
    big_endian += {'\0', letter};
  }
  for (const std::string& saved : {text, "\xEF\xBB\xBF" + text, little_endian, big_endian,
                                   "\xFF\xFE" + little_endian, "\xFE\xFF" + big_endian}) {
    EXPECT_EQ(Policy::load(folder.write("saved.yaml", saved)).value().memory_bytes(), gib);
    EXPECT_EQ(Policy::load(child).value().memory_bytes(), gib);
  }
}

TEST(Policy, SaysWhyAFileDoesNotDecode) {
  EXPECT_EQ(problem(Policy::parse("version: 1\n# caf\xE9", "p")), "p:2:6: it is not valid UTF-8");
  EXPECT_THAT(problem(Policy::parse("\xFF\xFEv", "p")), HasSubstr("marked as UTF-16"));
}

TEST(Policy, PointsOutNoBreakSpacesOnlyWhereItFails) {
  for (const char* pasted :
       {"version:\u00A01\n# comment\nscan: off", "version:\u00A01",
        "version: 1\nuser:\u00A0root\nscan: off", "version: 1\nlimits:\n  memory:\u00A01g",
        "version: 1\n\u00A0scan: off"}) {
    const auto policy = Policy::parse(pasted, "p");
    ASSERT_FALSE(policy) << pasted;
    EXPECT_THAT(policy.error().fix, HasSubstr("no-break spaces")) << pasted;
  }
  EXPECT_EQ(spec_of(policy_of("env: {A: b\u00A0c}")).env.at("A"), "b\u00A0c");
  EXPECT_EQ(Policy::parse("version", "p").error().fix, "Write a map of keys.");
}

TEST(Policy, NamesWhatIsWrongAndWhere) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int level = 1; level < 30; ++level) {
    const std::string below = "*a" + std::to_string(level - 1);
    const std::string name = "a" + std::to_string(level);
    bomb.append(name)
        .append(": &")
        .append(name)
        .append(" [")
        .append(below)
        .append(", ")
        .append(below)
        .append("]\n");
  }
  const std::vector<std::pair<std::string, std::string>> cases{
      {"limts: {}", "p:2:1: unknown key 'limts'; the nearest known key is 'limits'"},
      {"env: {A: é, 1B: x}", "p:2:13: this is not a variable's name"},
      {"privileged: true", "unknown key 'privileged'"},
      {"env: {A: '" + std::string(1001, '[') + "'}", "more than 1000 unclosed brackets"},
      {"user: root\nuser: nobody", "p:3:1: the key 'user' is repeated"},
      {"---\nuser: root", "second document"},
      {"limits: {memory: 256}", "p:2:18: limits.memory must be a size with a unit"},
      {"limits: {memory: 99999999999999999g}", "limits.memory"},
      {"limits: {timeout: 301s}", "to 300s"},
      {"limits: {processes: 010}", "whole number"},
      {"limits: {cpus: 0}", "limits.cpus"},
      {"limits: {cpus: }", "but is empty"},
      {"filesystem: {tmp: 0m}", "filesystem.tmp"},
      {"filesystem: {read_only: n}", "true or false"},
      {"filesystem: {scratch: [/a]}", "filesystem.scratch must be a map"},
      {"filesystem: {scratch: {/a: 0m}}", "filesystem.scratch./a must be a size"},
      {"filesystem: {scratch: {/tmp: 1m}}", "p:2:24: /tmp is a scratch folder already"},
      {"filesystem: {scratch: {a: 1m}}", "not an absolute path"},
      {"filesystem: {scratch: {/: 1m}}", "it is the root"},
      {"filesystem: {scratch: {/a/: 1m}}", "ends in one"},
      {"filesystem: {scratch: {/a/../proc: 1m}}", ". or .."},
      {"filesystem: {scratch: {/dev/a: 1m}}", "needs /dev"},
      {"filesystem: {scratch: {/.mayfly: 1m}}", "needs /.mayfly"},
      {"filesystem: {scratch: {/usr: 1m}}", "every program needs"},
      {"filesystem: {scratch: {'/a,size=0': 1m}}", "a comma"},
      {R"(filesystem: {scratch: {"/a\n": 1m}})", "control character"},
      {"filesystem: {scratch: {/" + std::string(255, 'a') + ": 1m}}", "longer than 255"},
      {"docker: {images: [a, Python]}", "docker.images[1]"},
      {"docker: {images: ['*.example/a']}", "with * only in its path or tag"},
      {"docker: {images: ['acme/**']}", "docker.images[0]"},
      {"docker: {folders: [~/work]}", "an absolute path"},
      {"docker: {folders: [/srv/..]}", "without .."},
      {"docker: {folders: ['/srv/*']}", "docker.folders[0]"},
      {"runtime: []", "has 0 items"},
      {"network: {allow: ['https://example.org']}", "network.allow[0]"},
      {"network: {allow: ['2130706433']}", "network.allow[0]"},
      {"languages: {go: {file: a.go, run: [go]}}", "has no 'image'"},
      {"languages: {python: {file: ../x}}", "a file's name"},
      {"extends: nothing", "no such policy"},
      {"env: {A: \"open\nuser: root\n", "invalid YAML"},
      {"env: {A: \"\\0\"}", "NUL"},
      {"env: {A: \xE9}", "p:2:10: it is not valid UTF-8"},
      {"env: &x [*x]", "alias"},
      {"env: " + std::string(900'000, '['), "more than 1000 unclosed brackets"},
      {"env: " + std::string(40, '[') + std::string(40, ']'), "nested"},
      {bomb, "aliases expand"},
      {"#" + std::string(mib, ' '), "larger than 1MiB"},
  };
  for (const auto& [yaml, words] : cases) {
    EXPECT_THAT(problem(Policy::parse("version: 1\n" + yaml, "p")), HasSubstr(words));
  }
  EXPECT_THAT(problem(Policy::parse("user: root", "p")), HasSubstr("no 'version'"));
  EXPECT_THAT(problem(Policy::parse("version: 2", "p")), HasSubstr("version must be 1"));
  EXPECT_THAT(problem(Policy::parse("", "p")), HasSubstr("empty"));
  EXPECT_FALSE(Policy::parse(",", "p"));
  EXPECT_THAT(problem(Policy::load("/dev/zero")), HasSubstr("1MiB"));
}

}  // namespace
}  // namespace mayfly
