#include "mayfly/lint.hpp"

#include "base/text.hpp"
#include "lint/check_file.hpp"
#include "lint/rules.hpp"
#include "support.hpp"

namespace mayfly::linter {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

constexpr const char* tight = R"(x-tight: &tight
  image: app@sha256:00
  runtime: runsc
  network_mode: none
  user: "1000"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 100m
  memswap_limit: 100m
  shm_size: 1m
  deploy: {resources: {limits: {cpus: "0.5", pids: 64}}}
services:
  job:
    <<: *tight
    )";

// Lists the findings as "name/severity", where the severity is n, w or e.
std::string found(const std::string& text, const LintOptions& options = {}) {
  const auto findings = lint(text, "file", options).value();
  std::vector<std::string> names;
  names.reserve(findings.size());
  for (const Finding& finding : findings)
    names.push_back(finding.name + "/" + "nwe"[static_cast<int>(finding.severity)]);
  return join(names, " ");
}

TEST(Lint, EachComposeSettingGivesItsOneFinding) {
  const Cases cases{
      {"", ""},
      {"privileged: ${P:-yes}", "privileged/e"},
      {"volumes: ['/var/run/../run/docker.sock:/s:ro']", "docker-socket/e"},
      {"volumes: [{type: bind, source: /etc/, target: /e}]", "system-mount/e"},
      {"volumes: [dd:/d]\nvolumes: {dd: {driver_opts: {o: bind, device: /}}}", "system-mount/e"},
      {"volumes: ['${HOME}/.aws:/a']", "credential-mount/w"},
      {"volumes: [/srv:/s, ./a:/a, /etc/localtime:/t:ro, named:/n, /anonymous]",
       "host-mount/w host-mount/n host-mount/n"},
      {"volumes: ['${HOME}:/h', '../../../../../etc:/e']", "credential-mount/w system-mount/e"},
      {"volumes: ['../../../../../../../..:/r']", "system-mount/e"},
      {"volumes: [{type: '${T}', source: ~/.ssh, target: /k}]", "credential-mount/w"},
      {"volumes: [{type: tmpfs, target: /x, read_only: true}]", ""},
      {"devices: [/dev/kvm]", "device/w"},
      {"devices: ['${D}']", "unknown-value/w"},
      {"user: ${U}:5", "unknown-value/w"},
      {"user: 5:${G}", ""},
      {"runtime: ${R}", "unknown-value/w"},
      {"pre_stop: [{command: id, user: '${U}'}]", "unknown-value/w"},
      {"build: {network: '${N}', entitlements: ['${E}']}", "unknown-value/w unknown-value/w"},
      {"environment: ['B=--task-id 1 --use sk-0123456789abcdefghij']", "secret-in-env/w"},
      {"pid: host", "host-namespace/e"},
      {"network_mode: bridge", "network/n"},
      {"read_only: false", "writable-root/w"},
      {"tmpfs: [/a, '/b:size=1m']", "unsized-tmpfs/w"},
      {"user: '0:5'", "root-user/w"},
      {"cap_drop: [NET_RAW]", "capabilities-kept/w"},
      {"cap_add: [cap_sys_admin]", "capability-added/w"},
      {"security_opt: ['no-new-privileges=false', 'seccomp:unconfined']",
       "new-privileges/w unconfined/w"},
      {"mem_limit: ${M:-0}", "no-memory-limit/w"},
      {"deploy: {}", "no-cpu-limit/w no-process-limit/w"},
      {"memswap_limit: -1", "swap/w"},
      {"runtime: runc", "shared-kernel/n"},
      {"image: 'host:5000/app'", "unpinned-image/w"},
      {"volumes: ['${SOCK}:/var/run/docker.sock']", "docker-socket/e"},
      {"post_start: [{command: id, privileged: true}]", "privileged/e"},
      {"environment: [OPENAI_KEY=abcdef1234567890, SORT_KEY=name, MAX_TOKEN=4096]",
       "secret-in-env/w"},
      {"environment: [SECRET_KEY_1=/Xy9abcdefg]", "secret-in-env/w"},
      {"environment: [DB_PASSWORD=x, 'API_TOKEN=${T}', PASSWORD_FILE=/p, MAX_TOKENS=9]",
       "secret-in-env/w"},
      {"environment: [LDAP_ADMIN_PW=x]", "secret-in-env/w"},
      {"volumes: ['/srv/engine:/var/run/docker.sock']", "docker-socket/e"},
      {"volumes: ['/srv/mayfly.sock:/var/run/docker.sock']", "host-mount/w"},
      {"volumes: ['/run/user/1000:/a', '/run/user/1000/pulse:/b']", "docker-socket/e host-mount/w"},
      {"volumes: ['~/.docker:/a', './.docker/config.json:/b']",
       "credential-mount/w credential-mount/w"},
      {"configs: [c]\nconfigs: {c: {file: /var/run/docker.sock}}", "docker-socket/e"},
      {"provider: {type: model}", "host-program/e"},
      {"pre_stop: [{command: id, user: root}]", "root-user/w"},
      {"build: {network: host, entitlements: [security.insecure]}",
       "host-namespace/w privileged/e"},
      {"volumes: ['${SOCK}:/s', '${DATA}/db:/db']", "host-mount/n unknown-value/w host-mount/n"},
      {"environment: ['URLS=http://a/ db://u:p@b/']", "secret-in-env/w"},
      {"privileged: ${P}", "unknown-value/w"},
      {"pid: container:other", "unknown-value/w"},
      {"volumes_from: ['container:other']", "unknown-value/w"},
      {"env_file: absent.env", "not-checked/n"},
      {"env_file: absent.env  # mayfly: ignore not-checked -- it is made at deploy time", ""},
      {"tmpfs: '/a:size=1g'", "conflicting-limits/w"},
      {"mem_limit: lots", "no-memory-limit/w invalid-file/e"},
      {"pid: host\n  child: {extends: job}", "host-namespace/e host-namespace/e"},
      {"pid: host  # mayfly: ignore MF007 -- it is a profiler", ""},
      {"# mayfly: ignore host-namespace, device -- why\n    pid: host", ""},
      {"pid: host  # mayfly: ignore MF007", "host-namespace/e bad-ignore/w"},
  };
  for (const auto& [line, expected] : cases) EXPECT_EQ(found(tight + line), expected) << line;
}

TEST(Lint, APortOnEveryInterfaceIsAWarningAndADatabasesIsAnError) {
  const Cases cases{
      {"[80]", "published-port/w"},
      {"['0.0.0.0:8080:80', '[::]:81:81/udp']", "published-port/w published-port/w"},
      {"['127.0.0.1:5432:5432', '[::1]:2375:2375', {target: 80, host_ip: 127.0.0.1}]", ""},
      {"['15432:5432', {target: 2375}]", "exposed-service/e exposed-service/e"},
      {"['6378-6380:6378-6380']", "exposed-service/e"},
      {"['5000-6000:5000-6000/udp']", "published-port/w"},
      {"['7000:7000']\n    image: host/postgres:16@sha256:00", "exposed-service/e"},
      {"['${ADDRESS}:5432:5432']", "unknown-value/w"},
  };
  const std::string start =
      std::string(tight) + "network_mode: bridge  # mayfly: ignore network -- why\n    ports: ";
  for (const auto& [ports, expected] : cases) {
    EXPECT_EQ(found(start + ports), expected) << ports;
  }
  EXPECT_EQ(found(tight + std::string("ports: [5432]")), "");
}

TEST(Lint, ReadsThePortsOfADockerConfiguration) {
  const auto found_with = [](const std::string& host_config) {
    return found(R"({"Image": "a", "ExposedPorts": {"6379/tcp": {}}, "HostConfig": )" +
                 host_config + "}");
  };
  EXPECT_THAT(found_with(R"({"PortBindings": {"80/tcp": [{"HostIp": ""}]}})"),
              HasSubstr("published-port/w"));
  EXPECT_THAT(found_with(R"({"PublishAllPorts": true})"), HasSubstr("exposed-service/e"));
  EXPECT_THAT(found_with(R"({"PublishAllPorts": true,
                             "PortBindings": {"6379/tcp": [{"HostIp": "127.0.0.1"}]}})"),
              testing::Not(HasSubstr("exposed-service")));
}

TEST(Lint, EachPolicySettingGivesItsOneFinding) {
  const Cases cases{
      {"user: root\nfilesystem: {read_only: no}\ncapabilities: [KILL]",
       "root-user/e writable-root/e capability-added/e"},
      {"env: {URL: 'postgres://a:b@db/x'}", "secret-in-env/e"},
      {"network: {allow: [a.example, '*.com', 10.0.0.1, '[::ffff:169.254.169.254]']}",
       "network/n wide-allowlist/w private-allowlist/w metadata-allowlist/e"},
      {"limits: {timeout: 2m}", "long-timeout/n"},
      {"languages: {python: {image: 'a:1', packages: [b==1.0, 'c>=1']}}",
       "unpinned-image/n unpinned-package/w"},
      {"docker: {images: ['python:*', 'ghcr.io/acme/*', 'py*'], folders: [/srv/a, /home/a/work]}",
       ""},
      {"docker: {images: ['*', '*:latest']}", "wide-image-pattern/w wide-image-pattern/w"},
      {"docker: {images: ['*/*', 'ghcr.io/a*/b']}", "wide-image-pattern/w wide-image-pattern/w"},
      {"docker: {folders: [/, /etc/, /var/run, /root]}",
       "sensitive-folder/e sensitive-folder/e sensitive-folder/e sensitive-folder/e"},
      {"docker: {folders: [/home/ada]}", "sensitive-folder/w"},
      {"filesystem: {scratch: {/a: 64m, /b: 1g}}", "conflicting-limits/w"},
      {"waive: [swap]", "waived-limit/w"},
      {"limts: {}\nscan: maybe\nuser: root", "invalid-file/e invalid-file/e root-user/e"},
  };
  for (const auto& [line, expected] : cases)
    EXPECT_EQ(found("version: 1\nruntime: runsc\n" + line), expected) << line;
}

TEST(Lint, WeakRuntimesAreWarnedOf) {
  for (const std::string runtime : {"bubblewrap", "[runsc, firejail]", "qemu-emulated"})
    EXPECT_THAT(found("version: 1\nruntime: " + runtime), HasSubstr("weak-runtime/w")) << runtime;
  for (const std::string runtime : {"qemu", "wasm", "kata\nown_kernel: [kata]"})
    EXPECT_EQ(found("version: 1\nruntime: " + runtime), "") << runtime;
  for (const std::string runtime : {"hardened", "[runc, crun]", "fork"})
    EXPECT_EQ(found("version: 1\nruntime: " + runtime), "shared-kernel/n") << runtime;
}

TEST(Lint, AFindingIsWhereItsValueIsWritten) {
  const auto findings =
      lint("x-é: &bad {é: 1, privileged: true}\nservices:\n  a: *bad\n", "f").value();
  EXPECT_EQ(findings.at(0).name, "privileged");
  EXPECT_EQ(std::pair(findings.at(0).line, findings.at(0).column), std::pair(1, 30));
}

TEST(Lint, TheBaselineNamesBothValuesOfEachLooserKey) {
  const LintOptions options{
      policy_of("extends: strict\nnetwork: {allow: ['*.a.example']}\nlanguages: {c: ~}")};
  const auto looser = [&](const std::string& yaml) {
    const auto findings = lint("version: 1\nextends: strict\n" + yaml, "f", options).value();
    std::vector<std::string> messages;
    for (const Finding& finding : findings) {
      if (finding.name == baseline_rule && !contains(finding.message, "languages c,"))
        messages.push_back(finding.message);
    }
    return join(messages, "; ");
  };
  EXPECT_EQ(looser("limits: {memory: 90m}\nnetwork: {allow: ['x.a.example:443']}\nuser: 1000"), "");
  EXPECT_EQ(looser("limits: {memory: 1g}  # mayfly: ignore MF030 -- please"),
            "the policy has limits.memory 1GiB, and the baseline 'test' has 100MiB");
  for (const char* yaml : {"runtime: [runsc, runc]",
                           "user: root",
                           "limits: {timeout: 6s}",
                           "limits: {compile_timeout: 1m}",
                           "limits: {cpus: 0.6}",
                           "limits: {processes: 65}",
                           "limits: {output: 2m}",
                           "limits: {files: 17m}",
                           "filesystem: {read_only: false}",
                           "filesystem: {workspace: 65m}",
                           "filesystem: {tmp: 17m}",
                           "filesystem: {shm: 17m}",
                           "capabilities: [KILL]",
                           "network: {allow: [a.example]}",
                           "network: {allow: ['x.a.example:22']}",
                           "scan: warn",
                           "scan_allow: [eval]",
                           "waive: [cpus]",
                           "languages: {python: {checkpoint: true}}",
                           "languages: {go: {image: go, file: a.go, run: [go]}}"}) {
    EXPECT_EQ(split(looser(yaml), ';').size(), 1) << yaml;
    EXPECT_THAT(looser(yaml), HasSubstr("baseline")) << yaml;
  }
}

TEST(Lint, AWasmPolicyPassesWithItselfAsTheBaseline) {
  EXPECT_EQ(found("version: 1\nruntime: wasm", {policy_of("runtime: wasm")}),
            found("version: 1\nruntime: wasm"));
}

TEST(Lint, NamesEachWrongItemOfAListByItsOwnIndex) {
  const auto findings = lint("version: 1\ncapabilities: [FOO, BAR]", "f", {}).value();
  EXPECT_THAT(findings, testing::Contains(testing::Field(&Finding::message,
                                                         HasSubstr("capabilities[1] must be"))));
}

TEST(Lint, NamesABrokenBaseAsThePolicyWritesIt) {
  const Scratch folder;
  folder.write("base.yaml", "version: 1\nlimts: {}");
  const auto findings = lint("version: 1\nextends: base.yaml", folder.path("p.yaml"), {}).value();
  EXPECT_THAT(findings, testing::Contains(
                            testing::Field(&Finding::message, HasSubstr("': base.yaml:2:1: "))));
}

TEST(Lint, TheBaselineBoundsScratchFoldersAndTheDockerSocket) {
  const LintOptions options{
      policy_of("filesystem: {scratch: {/a: 2m}}\ndocker: {images: ['ruby:*'], folders: [/srv]}")};
  const auto found_in = [&](const std::string& yaml) {
    return found("version: 1\nruntime: runsc\n" + yaml, options);
  };
  EXPECT_EQ(found_in("filesystem: {scratch: {/a: 1m}}\n"
                     "docker: {images: ['ruby:3.*', 'gcc:14'], folders: [/srv/work]}"),
            "");
  for (const char* yaml : {"filesystem: {scratch: {/a: 3m}}", "filesystem: {scratch: {/b: 1m}}",
                           "docker: {images: ['ruby*']}", "docker: {folders: [/srv2]}"}) {
    EXPECT_EQ(found_in(yaml), "looser-than-baseline/e") << yaml;
  }
}

TEST(Lint, TheBaselineAppliesToThePickedServices) {
  const std::string file = std::string(tight) + "\n  web: {<<: *tight, network_mode: bridge}";
  EXPECT_EQ(found(file, {Policy(), {"j*"}}), "network/n");
  EXPECT_EQ(found(file, {Policy(), {"web"}}), "network/n looser-than-baseline/e");
}

// Encodes as UTF-16LE, without a byte-order mark.
std::string utf16_bytes(std::u16string_view text) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(unit & 0xFFU);
    bytes += static_cast<char>(unit >> 8U);
  }
  return bytes;
}

// Lists the messages for a file that was found in a folder.
std::string messages_in_folder(const std::string& bytes) {
  const auto report = check_file({"a.yaml", Selection::discovered, bytes}, {});
  if (report.value().outcome != Reading::Outcome::checked) return "(skipped)";
  std::vector<std::string> messages;
  for (const Entry& entry : report->entries) messages.push_back(entry.finding.message);
  return join(messages, "; ");
}

TEST(Lint, ReadsEveryPolicyThatTheLibraryOpens) {
  const std::u16string policy = u"version: 1\nruntime: runsc\nuser: root\n";
  // This comment is within the size limit as UTF-16, and over it as UTF-8.
  const std::u16string long_comment = u"# " + std::u16string(360'000, u'\u4E2D');
  const Cases cases{
      {"UTF-8 with a mark", "\xEF\xBB\xBFversion: 1\nruntime: runsc\nuser: root\n"},
      {"CR line ends", "version: 1\rruntime: runsc\ruser: root\r"},
      {"UTF-16 with a mark", utf16_bytes(u"\uFEFF" + policy)},
      {"UTF-16 without a mark", utf16_bytes(policy)},
      {"large UTF-16", utf16_bytes(u"\uFEFF" + policy + long_comment)},
  };
  for (const auto& [name, bytes] : cases) {
    EXPECT_TRUE(Policy::parse(bytes, "a.yaml")) << name;
    EXPECT_EQ(messages_in_folder(bytes), "the policy runs as root") << name;
  }
  const std::string rare_keys = "version: 1\nown_kernel: [kata]\nenv: {DB_PASSWORD: hunter2}";
  EXPECT_TRUE(Policy::parse(rare_keys, "a.yaml"));
  EXPECT_THAT(messages_in_folder(rare_keys), HasSubstr("has a secret"));
}

TEST(Lint, AFileThatDoesNotDecodeIsAFindingThatSaysSo) {
  const std::string lone_surrogate = utf16_bytes(std::u16string{0xD800, u'\n'});
  for (const std::u16string start :
       {u"\uFEFFversion: 1\n# ", u"\uFEFFservices:\n  a:\n    image: b\n# "}) {
    const std::string bytes = utf16_bytes(start) + lone_surrogate;
    EXPECT_EQ(found(bytes), "invalid-file/e");
    EXPECT_THAT(messages_in_folder(bytes), HasSubstr("UTF-16"));
  }
  EXPECT_THAT(messages_in_folder("version: 1\n# caf\xE9\n"), HasSubstr("UTF-8"));
  EXPECT_THAT(messages_in_folder("services:\n  a:\n    image: b\n# caf\xE9\n"), HasSubstr("UTF-8"));
  EXPECT_EQ(messages_in_folder(utf16_bytes(u"\uFEFFjobs: ") + lone_surrogate), "(skipped)");
}

TEST(Lint, EveryRuleIsInTheDocs) {
  const std::string page = contents(SAMPLES "/../../docs/lint.md");
  for (const Rule& rule : rules())
    EXPECT_THAT(page, HasSubstr(std::string(rule.id) + " | `" + std::string(rule.name)));
}

}  // namespace
}  // namespace mayfly::linter
