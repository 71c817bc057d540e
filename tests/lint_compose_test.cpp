// How a Compose project is resolved. Unless a test says otherwise, it expects what
// `docker compose config` gives.

#include <gmock/gmock.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "lint/classify.hpp"
#include "lint/compose/default_files.hpp"
#include "lint/compose/project.hpp"
#include "support.hpp"

namespace mayfly::linter::compose_test {
namespace {

using testing::Contains;
using testing::IsEmpty;
using testing::Pair;

/// The key is a file's path in the project's folder.
using Files = std::map<std::string, std::string>;

/// Resolves a valid project in the folder "My.App", and returns its service "app".
Container app_of(const Files& files) {
  const Scratch scratch;
  for (const auto& [name, text] : files) scratch.write("My.App/" + name, text);
  const std::string folder = scratch.path("My.App");
  Sources sources;
  const ComposeProject project{.files = default_compose_files(folder), .checked_folder = folder};
  const Model model = from_compose(project, sources);
  for (const auto& [problem, place] : model.problems) ADD_FAILURE() << problem.message;
  for (const Container& container : model.containers) {
    if (container.service == "app") return container;
  }
  ADD_FAILURE() << "there is no service 'app'";
  return Container(Place{});
}

/// Returns a document with the service "app". The settings are the inside of a YAML flow map.
std::string app_with(const std::string& settings) {
  return "---\nservices: {app: {image: x, " + settings + "}}\n";
}

Container app_from(const std::string& compose_file) {
  return app_of({{"compose.yaml", compose_file}});
}

std::map<std::string, std::string> environment_of(const Container& container) {
  std::map<std::string, std::string> values;
  for (const auto& [variable, place] : container.env) values[variable.name] = variable.value;
  return values;
}

std::vector<std::string> host_paths_in(const Container& container) {
  std::vector<std::string> paths;
  for (const auto& [mount, place] : container.host_mounts) paths.push_back(mount.source);
  return paths;
}

/// Whether a service is privileged that takes the setting from PRIV in this `.env`.
bool is_privileged_by(const std::string& env_file) {
  const std::string compose_file = app_with("privileged: '${PRIV:-false}'");
  return app_of({{"compose.yaml", compose_file}, {".env", env_file}}).privileged.value;
}

TEST(ComposeMounts, APathAboveTheProjectIsTheHostsUnlessItIsInTheWorkTree) {
  const auto kind_of_parent = [](Files files) {
    files["compose.yaml"] = app_with("volumes: ['..:/up']");
    return classify_mount(app_of(files).host_mounts.at(0).value);
  };
  EXPECT_EQ(kind_of_parent({}), MountKind::host);
  EXPECT_EQ(kind_of_parent({{"../.git", ""}}), MountKind::project);
}

TEST(ComposeLists, AnItemThatRepeatsAnInheritedOneDoesNotWinItsPlaceBack) {
  const Container app = app_from(R"(
services:
  first: {image: x, volumes: [/srv:/mnt], environment: {A: 1}}
  second: {extends: first, volumes: [/var/run/docker.sock:/mnt], environment: {A: 2}}
  app: {extends: second, volumes: [/srv:/mnt], environment: {A: 1}}
)");
  EXPECT_THAT(host_paths_in(app), ElementsAre("/var/run/docker.sock"));
  EXPECT_THAT(environment_of(app), ElementsAre(Pair("A", "2")));
}

TEST(ComposeLists, ALaterDocumentCanRestoreAVariableButNotASecurityOption) {
  const std::string first = app_with("environment: [A=1], security_opt: [no-new-privileges]");
  const std::string second =
      app_with("environment: [A=2], security_opt: [no-new-privileges=false]");
  const Container app = app_from(first + second + first);
  EXPECT_THAT(environment_of(app), ElementsAre(Pair("A", "1")));
  EXPECT_FALSE(app.no_new_privileges.value);
}

TEST(ComposeLists, AnItemWithAnUnsetVariableCanBeACopy) {
  const std::string first = app_with("environment: [A=$UNSET]");
  const std::string second = app_with("environment: [A=2, A=$UNSET]");
  EXPECT_THAT(environment_of(app_from(first + second)), ElementsAre(Pair("A", "2")));
}

TEST(ComposeLists, OnlyALongFormRepeatsAMountOfAnEarlierDocument) {
  const auto repeat = [](const std::string& mount) {
    const std::string first = app_with("volumes: [" + mount + "]");
    const std::string second = app_with("volumes: [/etc:/mnt, " + mount + "]");
    return host_paths_in(app_from(first + second));
  };
  EXPECT_THAT(repeat("/srv:/mnt"), ElementsAre("/srv"));
  EXPECT_THAT(repeat("{type: bind, source: /srv, target: /mnt}"), ElementsAre("/etc"));
}

TEST(ComposeLists, TargetsAreComparedAsWrittenBeforeTheyAreCleaned) {
  const std::string first = app_with("volumes: [/opt:/mnt]");
  const std::string second = app_with("volumes: [/etc:/mnt/, /srv:/mnt]");
  EXPECT_THAT(host_paths_in(app_from(first + second)), ElementsAre("/etc"));
}

TEST(ComposeLists, TheTargetsOfATmpfsAndOfASecretAreWholeCleanPaths) {
  const Container app = app_from(
      app_with("volumes: [{type: tmpfs, target: /mnt/}], secrets: [{source: key, target: name}]") +
      "secrets: {key: {file: /srv/key}}\n");
  EXPECT_EQ(app.tmpfs.at(0).value.path, "/mnt");
  EXPECT_EQ(app.host_mounts.at(0).value.target, "/run/secrets/name");
}

TEST(ComposeTags, ResetHasNoEffectInsideOverride) {
  const Container app = app_from(R"(
services:
  app: !override {image: x, privileged: !reset true, cap_add: [!reset SYS_ADMIN]}
)");
  EXPECT_TRUE(app.privileged.value);
  EXPECT_EQ(app.capabilities.size(), 1);
}

TEST(ComposeTags, ResetLeavesAValueFromAMergeKeyAlone) {
  const Container app = app_from(app_with("<<: {privileged: true}, privileged: !reset null"));
  EXPECT_TRUE(app.privileged.value);
}

TEST(ComposeTags, ResetHasNoEffectInAListOfMergedMaps) {
  const std::string second = app_with("<<: [{privileged: !reset null}]");
  EXPECT_TRUE(app_from(app_with("privileged: true") + second).privileged.value);
}

TEST(ComposeTags, BinaryValuesAreDecoded) {
  const Container app = app_from(app_with("privileged: !!binary dHJ1ZQ==, pid: !!binary aG9zdA=="));
  EXPECT_TRUE(app.privileged.value);
  EXPECT_EQ(app.host_namespaces.size(), 1);
}

TEST(ComposeVariables, AnUnsetVariableHidesNoWordBesideIt) {
  const Container app = app_from(app_with("privileged: '${UNSET}true', pid: 'host${UNSET}'"));
  EXPECT_TRUE(app.privileged.value);
  EXPECT_EQ(app.host_namespaces.size(), 1);
}

// Compose refuses this project until the variables are set.
TEST(ComposeVariables, AFlagOfSeveralUnsetVariablesIsUnknownAndNotInvalid) {
  EXPECT_EQ(app_from(app_with("privileged: '${A}${B}'")).unknown_settings.size(), 1);
}

TEST(ComposeVariables, ADefaultWithAnOpenBraceEndsAtTheLastClosingOne) {
  const Container app = app_from(app_with("environment: ['A=${UNSET:-{a}b']"));
  EXPECT_THAT(environment_of(app), ElementsAre(Pair("A", "{ab")));
}

TEST(ComposeVariables, TheProjectsNameComesFromEnvThenFromNameThenFromTheFolder) {
  const std::string unnamed = app_with("user: $COMPOSE_PROJECT_NAME");
  const std::string named = unnamed + "name: _Shop-${UNSET:-1}\n";
  EXPECT_EQ(app_from(unnamed).user.value, "myapp");
  EXPECT_EQ(app_from(named).user.value, "shop-1");
  EXPECT_EQ(app_of({{"compose.yaml", named}, {".env", "COMPOSE_PROJECT_NAME=own"}}).user.value,
            "own");
}

TEST(ComposeVariables, AnEnvFileCanPassOnTheProjectsName) {
  const Container app =
      app_of({{"compose.yaml", app_with("env_file: a.env")}, {"a.env", "COMPOSE_PROJECT_NAME\n"}});
  EXPECT_THAT(environment_of(app), ElementsAre(Pair("COMPOSE_PROJECT_NAME", "myapp")));
}

TEST(ComposeVariables, AnIncludedProjectPassesItsOwnOnToAListButNotToAMap) {
  const auto passed_to = [](const std::string& environment) {
    return environment_of(app_of({{"compose.yaml", "include: [part/compose.yaml]"},
                                  {"part/compose.yaml", app_with("environment: " + environment)},
                                  {"part/.env", "A=1"}}));
  };
  EXPECT_THAT(passed_to("[A]"), ElementsAre(Pair("A", "1")));
  EXPECT_THAT(passed_to("{A: null}"), IsEmpty());
}

TEST(ComposeEnvFiles, AValueCanUseTheServicesEnvironment) {
  const Container app = app_of({{"compose.yaml", app_with("env_file: a.env, environment: [A=own]")},
                                {"a.env", "A=file\nB=$A\n"}});
  EXPECT_THAT(environment_of(app), ElementsAre(Pair("A", "own"), Pair("B", "own")));
}

TEST(ComposeEnvFiles, AValueUsesItsOwnFileBeforeAnEarlierOne) {
  const Container app =
      app_of({{"compose.yaml", "include: [{path: part.yaml, env_file: [a.env, b.env]}]"},
              {"part.yaml", app_with("privileged: $PRIV, env_file: [c.env, d.env]")},
              {"a.env", "FLAG=false"},
              {"b.env", "FLAG=true\nPRIV=$FLAG"},
              {"c.env", "A=earlier"},
              {"d.env", "A=own\nB=$A"}});
  EXPECT_TRUE(app.privileged.value);
  EXPECT_THAT(environment_of(app), Contains(Pair("B", "own")));
}

TEST(ComposeEnvFiles, FilesOfOneNameInTwoFoldersAreBothRead) {
  const std::string extends = "extends: {file: base/compose.yaml, service: app}";
  const Container app = app_of({{"compose.yaml", app_with(extends + ", env_file: a.env")},
                                {"a.env", "A=1"},
                                {"base/compose.yaml", app_with("env_file: a.env")},
                                {"base/a.env", "B=2"}});
  EXPECT_THAT(environment_of(app), ElementsAre(Pair("A", "1"), Pair("B", "2")));
}

TEST(ComposeEnvFiles, AnInheritedFileKeepsItsPlaceWhenItIsNamedAgain) {
  const std::string extends = "extends: {file: base.yaml, service: app}";
  const Container app = app_of({{"compose.yaml", app_with(extends + ", env_file: a.env")},
                                {"base.yaml", app_with("env_file: [./a.env, b.env]")},
                                {"a.env", "A=first"},
                                {"b.env", "A=second"}});
  EXPECT_THAT(environment_of(app), ElementsAre(Pair("A", "second")));
}

TEST(ComposeEnvFiles, OctalEscapesAreDecodedBetweenDoubleQuotes) {
  EXPECT_TRUE(is_privileged_by(R"(PRIV="\0164rue")"));
}

TEST(ComposeEnvFiles, EveryUnicodeSpaceIsTrimmed) {
  EXPECT_TRUE(is_privileged_by("\u2003PRIV\u00A0=true\u3000\n"));
}

TEST(ComposeEnvFiles, ACarriageReturnEndsNoLine) {
  EXPECT_FALSE(is_privileged_by("OTHER=1\rPRIV=true"));
}

TEST(ComposeEnvFiles, TheProjectsFileCanTurnItselfOff) {
  EXPECT_FALSE(is_privileged_by("COMPOSE_DISABLE_ENV_FILE=1\nPRIV=true\n"));
}

}  // namespace
}  // namespace mayfly::linter::compose_test
