#include "mayfly/lint.hpp"

#include "base/text.hpp"
#include "lint/judge.hpp"
#include "lint/rules.hpp"
#include "lint/value.hpp"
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
      {"volumes: [d:/d]\nvolumes: {d: {driver_opts: {o: bind, device: /}}}", "system-mount/e"},
      {"volumes: ['${HOME}/.aws:/a']", "credential-mount/w"},
      {"volumes: [/srv:/s, ./a:/a, /etc/localtime:/t:ro, named:/n, /anonymous]",
       "host-mount/w host-mount/n host-mount/n"},
      {"volumes: ['${HOME}:/h', '../../../../../etc:/e']", "credential-mount/w system-mount/e"},
      {"devices: [/dev/kvm]", "device/w"},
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
      {"tmpfs: '/a:size=1g'", "conflicting-limits/w"},
      {"mem_limit: lots", "no-memory-limit/w invalid-file/e"},
      {"pid: host\n  child: {extends: job}", "host-namespace/e host-namespace/e"},
      {"pid: host  # mayfly: ignore MF007 -- it is a profiler", ""},
      {"# mayfly: ignore host-namespace, device -- why\n    pid: host", ""},
      {"pid: host  # mayfly: ignore MF007", "host-namespace/e bad-ignore/w"},
  };
  for (const auto& [line, expected] : cases) EXPECT_EQ(found(tight + line), expected) << line;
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
  for (const std::string runtime : {"hardened", "[runc, crun]"})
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
  for (const char* yaml :
       {"runtime: [runsc, runc]", "user: root", "limits: {timeout: 6s}",
        "limits: {compile_timeout: 1m}", "limits: {cpus: 0.6}", "limits: {processes: 65}",
        "limits: {output: 2m}", "limits: {files: 17m}", "filesystem: {read_only: false}",
        "filesystem: {workspace: 65m}", "filesystem: {tmp: 17m}", "filesystem: {shm: 17m}",
        "capabilities: [KILL]", "network: {allow: [a.example]}",
        "network: {allow: ['x.a.example:22']}", "scan: warn", "scan_allow: [eval]", "waive: [cpus]",
        "languages: {go: {image: go, file: a.go, run: [go]}}"}) {
    EXPECT_EQ(split(looser(yaml), ';').size(), 1) << yaml;
    EXPECT_THAT(looser(yaml), HasSubstr("baseline")) << yaml;
  }
}

TEST(Lint, TheBaselineAppliesToThePickedServices) {
  const std::string file = std::string(tight) + "\n  web: {<<: *tight, network_mode: bridge}";
  EXPECT_EQ(found(file, {Policy(), {"j*"}}), "network/n");
  EXPECT_EQ(found(file, {Policy(), {"web"}}), "network/n looser-than-baseline/e");
}

TEST(Lint, InterpolatesAsComposeDoesWithNothingSet) {
  EXPECT_EQ(interpolate("${A:--b:c} ${A-${B:-d}} $$E ${F:?x} $G/"), "-b:c d $E ${?} ${?}/");
}

TEST(Lint, EveryRuleIsInTheDocs) {
  const std::string page = contents(SAMPLES "/../../docs/lint.md");
  for (const Rule& rule : rules())
    EXPECT_THAT(page, HasSubstr(std::string(rule.id) + " | `" + std::string(rule.name)));
}

}  // namespace
}  // namespace mayfly::linter
