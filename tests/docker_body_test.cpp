#include <fmt/core.h>
#include <sys/resource.h>

#include <csignal>
#include <random>

#include "base/json.hpp"
#include "base/signal_names.hpp"
#include "base/text.hpp"
#include "compat/docker/body/fields.hpp"
#include "compat/docker/create_body.hpp"
#include "support.hpp"

namespace mayfly::compat::docker {
namespace {

using testing::FieldsAre;
using testing::IsEmpty;

const PolicySpec& body_policy() {
  static const Policy policy = policy_of("network: {allow: [example.com]}");
  return spec_of(policy);
}

// The fields are members of an object, without its braces.
Expected<container::Config> with_fields(const std::string& fields,
                                        const PolicySpec& policy = body_policy()) {
  return read_create_body(R"({"Image": "python", )" + fields + "}", policy);
}

Expected<container::Config> with_host(const std::string& fields,
                                      const PolicySpec& policy = body_policy()) {
  return with_fields(R"("HostConfig": {)" + fields + "}", policy);
}

template <class T>
void expect_body_error(const Expected<T>& read, const std::string& code, const std::string& text) {
  ASSERT_EQ(error_code(read), code) << problem(read);
  EXPECT_THAT(read.error().message, HasSubstr(text));
  EXPECT_THAT(read.error().fix, testing::EndsWith("."));
}

std::string json_list_of(const std::string& item, std::size_t count) {
  return dump(std::vector<std::string>(count, item));
}

// Each is the name of a field of HostConfig, and a value that a sandbox never has.
constexpr auto dangerous_fields = std::to_array<std::pair<const char*, const char*>>({
    {"Privileged", "true"},
    {"CapAdd", R"(["SYS_ADMIN"])"},
    {"CapAdd", R"("ALL")"},
    {"PidMode", R"("host")"},
    {"PidMode", R"("container:other")"},
    {"IpcMode", R"("host")"},
    {"UTSMode", R"("host")"},
    {"UsernsMode", R"("host")"},
    {"CgroupnsMode", R"("host")"},
    {"NetworkMode", R"("host")"},
    {"NetworkMode", R"("container:other")"},
    {"Devices", R"([{"PathOnHost": "/dev/kvm"}])"},
    {"DeviceRequests", R"([{"Count": -1}])"},
    {"DeviceCgroupRules", R"(["a *:* rwm"])"},
    {"SecurityOpt", R"(["seccomp=unconfined"])"},
    {"SecurityOpt", R"(["no-new-privileges", "apparmor:unconfined"])"},
    {"SecurityOpt", R"(["seccomp={\"defaultAction\": \"SCMP_ACT_ALLOW\"}"])"},
    {"SecurityOpt", R"(["label=disable"])"},
    {"MaskedPaths", "[]"},
    {"ReadonlyPaths", R"(["/proc/bus"])"},
    {"PortBindings", R"({"80/tcp": [{"HostIp": "", "HostPort": ""}]})"},
    {"PublishAllPorts", "true"},
    {"Binds", R"(["data:/data"])"},
    {"Mounts", R"([{"Type": "volume", "Source": "data", "Target": "/data"}])"},
    {"Mounts", R"([{"Type": "image", "Source": "python", "Target": "/data"}])"},
    {"Mounts", R"([{"Type": "volume", "Target": "/data", "VolumeOptions":
                    {"DriverConfig": {"Options": {"o": "bind", "device": "/"}}}}])"},
    {"VolumesFrom", R"(["other"])"},
    {"VolumeDriver", R"("nfs")"},
    {"Links", R"(["other:db"])"},
    {"Sysctls", R"({"net.ipv4.ip_forward": "1"})"},
    {"Annotations", R"({"dev.gvisor.flag.network": "host"})"},
    {"CgroupParent", R"("/")"},
});

TEST(DockerBody, EveryRecordedBodyIsAcceptedAndWarnsOnlyOfRootOrARuntime) {
  const Json bodies = parse_json(contents(SAMPLES "/docker-create-bodies.json")).value();
  ASSERT_EQ(bodies.size(), 13);
  for (const auto& [client, body] : bodies.get_ref<const Json::object_t&>()) {
    SCOPED_TRACE(client);
    const auto config = read_create_body(dump(body), body_policy());
    ASSERT_EQ(problem(config), "no error");
    EXPECT_EQ(config->image, text_of(body["Image"]));
    const bool is_lowered =
        text_of(member(body, "User")) == "root" || member(body, "HostConfig").contains("Runtime");
    EXPECT_EQ(config->process.warnings.size(), is_lowered ? 1 : 0);
  }
}

TEST(DockerBody, WhatIsLeftOutComesFromThePolicy) {
  const auto config = with_host(R"("Memory": 0, "PidsLimit": -1, "CpuQuota": -1)").value();
  EXPECT_EQ(config.memory.count, 256 * mib);
  EXPECT_EQ(config.nano_cpus, nano_per_cpu);
  EXPECT_EQ(config.processes, 64);
  EXPECT_EQ(config.shm.count, 16 * mib);
  EXPECT_TRUE(config.network);
  EXPECT_TRUE(config.serves_logs);
  EXPECT_FALSE(config.entrypoint);
  EXPECT_FALSE(config.stop_timeout);
  EXPECT_THAT(config.process.warnings, IsEmpty());
  EXPECT_FALSE(with_host(R"("NetworkMode": "bridge")", spec_of(Policy()))->network);
}

TEST(DockerBody, TheProcessIsReadAsDockerReadsIt) {
  const auto config = with_fields(R"("Cmd": "echo hi", "Entrypoint": ["sh", "-c"], "Tty": true,
      "Env": ["A=1", "BARE", "B=x=y", "A=2", "C="], "WorkingDir": "/a/./b/../c//",
      "Labels": {"k": "v", "K": ""}, "OpenStdin": true, "StdinOnce": true, "AttachStderr": true,
      "StopSignal": "int", "StopTimeout": 0, "name": "from-dockerode",
      "HostConfig": {"AutoRemove": true, "ConsoleSize": [24, 80], "Init": true,
                     "LogConfig": {"Type": "none"}})")
                          .value();
  EXPECT_THAT(config.process.command, ElementsAre("echo hi"));
  EXPECT_THAT(*config.entrypoint, ElementsAre("sh", "-c"));
  EXPECT_THAT(config.process.env, ElementsAre("A=2", "B=x=y", "C="));
  EXPECT_EQ(config.process.directory, "/a/c");
  EXPECT_EQ(config.labels, (Environment{{"k", "v"}, {"K", ""}}));
  EXPECT_TRUE(config.process.terminal && config.open_stdin && config.stdin_once);
  EXPECT_TRUE(config.process.attach_stderr && config.auto_remove);
  EXPECT_FALSE(config.process.attach_stdout || config.process.attach_stdin || config.serves_logs);
  EXPECT_THAT(config.process.terminal_size, FieldsAre(24, 80));
  EXPECT_EQ(config.stop_signal, SIGINT);
  EXPECT_EQ(config.stop_timeout, std::chrono::seconds(0));
  EXPECT_THAT(config.process.warnings, IsEmpty());
}

TEST(DockerBody, AnEmptyEntrypointClearsTheImages) {
  for (const std::string value : {R"([""])", R"("")", "[]"}) {
    EXPECT_EQ(with_fields(R"("Entrypoint": )" + value)->entrypoint, std::vector<std::string>());
  }
}

TEST(DockerBody, AskingForLessIsHonoured) {
  const auto config = with_host(R"("Memory": 67108864, "MemorySwap": 67108864, "PidsLimit": 9,
      "CpuQuota": 5000, "CpuPeriod": 20000, "ShmSize": 8192, "NetworkMode": "none",
      "Ulimits": [{"Name": "nofile", "Soft": 1, "Hard": 2}, {"Name": "cpu", "Soft": 1, "Hard": -1},
                  {"Name": "nofile", "Soft": 64, "Hard": 96}, {"Name": "core"}])")
                          .value();
  EXPECT_EQ(config.memory.count, 64 * mib);
  EXPECT_EQ(config.processes, 9);
  EXPECT_EQ(config.nano_cpus, nano_per_cpu / 4);
  EXPECT_EQ(config.shm.count, 8192);
  EXPECT_FALSE(config.network);
  EXPECT_THAT(config.resource_limits,
              ElementsAre(FieldsAre(RLIMIT_CPU, 1, -1), FieldsAre(RLIMIT_NOFILE, 64, 96),
                          FieldsAre(RLIMIT_CORE, 0, 0)));
  EXPECT_THAT(config.process.warnings, IsEmpty());

  EXPECT_EQ(with_host(R"("CpuQuota": 50000)")->nano_cpus, nano_per_cpu / 2);
  EXPECT_EQ(with_host(R"("NanoCpus": 100000000)")->nano_cpus, nano_per_cpu / 10);
  EXPECT_EQ(with_host(R"("Ulimits": [{"Name": "nproc", "Soft": 8, "Hard": 8}])")->processes, 8);
  EXPECT_FALSE(with_fields(R"("NetworkDisabled": true)")->network);
}

TEST(DockerBody, AskingForMoreIsLoweredWithOneWarning) {
  for (const auto& [name, value] : std::to_array<std::pair<const char*, const char*>>({
           {"Memory", "9223372036854775807"},
           {"MemorySwap", "-1"},
           {"NanoCpus", "2000000000"},
           {"CpuQuota", "9223372036854775807"},
           {"PidsLimit", "65"},
           {"ShmSize", "1073741824"},
           {"User", R"("root")"},
           {"User", R"("00")"},
           {"User", R"("nobody:0")"},
           {"Runtime", R"("runc")"},
           {"NetworkMode", R"("backend")"},
           {"RestartPolicy", R"({"Name": "always"})"},
           {"Healthcheck", R"({"Test": ["CMD", "true"], "Retries": 3})"},
           {"LogConfig", R"({"Type": "syslog"})"},
           {"SecurityOpt", R"(["no-new-privileges:false"])"},
           {"Ulimits", R"([{"Name": "memlock", "Soft": -1, "Hard": -1}])"},
           {"Tmpfs", R"({"/tmp": "noexec"})"},
           {"Hostname", R"("box")"},
           {"OomKillDisable", "true"},
       })) {
    SCOPED_TRACE(name);
    const auto config = with_fields(fmt::format(R"("{}": {})", name, value)).value();
    EXPECT_THAT(config.process.warnings, ElementsAre(HasSubstr(name)));
    EXPECT_EQ(config.memory.count, 256 * mib);
    EXPECT_EQ(config.nano_cpus, nano_per_cpu);
    EXPECT_EQ(config.processes, 64);
    EXPECT_EQ(config.shm.count, 16 * mib);
  }
  const auto files = with_host(R"("Ulimits": [{"Name": "nofile", "Soft": 99, "Hard": -1}])");
  EXPECT_THAT(files->resource_limits, ElementsAre(FieldsAre(RLIMIT_NOFILE, 99, 4096)));
  EXPECT_THAT(files->process.warnings, ElementsAre(HasSubstr("'nofile' was lowered to 4096")));
}

TEST(DockerBody, WhatALoosePolicyGivesIsAcceptedAndCannotBeDroppedInSilence) {
  const Policy loose =
      policy_of("user: root\ncapabilities: [CHOWN]\nfilesystem: {read_only: false}");
  const auto same = with_fields(R"("User": "0:root", "CapAdd": ["cap_chown"])", spec_of(loose));
  EXPECT_THAT(same.value().process.warnings, IsEmpty());
  const auto less = with_fields(R"("User": "nobody", "CapDrop": ["ALL"], "ReadonlyRootfs": true)",
                                spec_of(loose));
  EXPECT_THAT(less.value().process.warnings,
              ElementsAre(HasSubstr("CapDrop"), HasSubstr("ReadonlyRootfs"), HasSubstr("User")));
}

// Changes the case of some letters, and writes some as the letters that Unicode folds into them.
std::string respelled(std::string_view name, std::mt19937& random) {
  std::string key;
  for (const char letter : to_lower(name)) {
    const auto choice = random() % 3;
    if (choice == 0 && letter == 's') {
      key += "\u017F";
    } else if (choice == 0 && letter == 'k') {
      key += "\\u212A";
    } else {
      key += choice == 1 ? to_upper({&letter, 1}) : std::string(1, letter);
    }
  }
  return key;
}

TEST(DockerBody, WhatASandboxNeverHasIsRefusedInAnySpellingAndPlace) {
  std::mt19937 random(1);  // NOLINT: a fixed seed makes the test repeatable
  for (const auto& [name, value] : dangerous_fields) {
    const std::string plain = fmt::format(R"("{}": {})", name, value);
    SCOPED_TRACE(plain);
    expect_body_error(with_host(plain), "forbidden", fmt::format("HostConfig.{}", name));
    expect_body_error(with_host(fmt::format(R"({}, "{}": null)", plain, name)), "forbidden", name);
    expect_body_error(with_host(R"("Memory": "much", )" + plain), "forbidden", name);
    expect_body_error(with_fields(fmt::format(R"({}, "HostConfig": {{"{}": null}})", plain, name)),
                      "forbidden", name);
    expect_body_error(with_host(fmt::format(R"({}, "{}": null)", plain, to_lower(name))),
                      "forbidden", name);

    for (int round = 0; round < 5; ++round) {
      const std::string field = fmt::format(R"("{}": {})", respelled(name, random), value);
      const std::string host = respelled("HostConfig", random);
      expect_body_error(with_fields(field), "forbidden", name);
      expect_body_error(with_fields(fmt::format(R"("{}": {{{}}})", host, field)), "forbidden",
                        name);
    }
  }
}

TEST(DockerBody, AFieldMayBeGivenOnlyOnce) {
  expect_body_error(with_fields(R"("image": "other")"), "forbidden", "Image is given twice");
  expect_body_error(with_fields(R"("HostConfig": {}, "hostconfig": {"Privileged": true})"),
                    "forbidden", "HostConfig is given twice");
  expect_body_error(with_fields(R"("PidsLimit": 5, "HostConfig": {"pidslimit": 6})"), "forbidden",
                    "PidsLimit is given twice");
  EXPECT_EQ(with_fields(R"("PidsLimit": 5, "HostConfig": {"PidsLimit": 0})")->processes, 5);
  EXPECT_EQ(with_fields(R"("PidsLimit": 0, "HostConfig": {"PidsLimit": 6})")->processes, 6);
}

TEST(DockerBody, AnUnknownFieldIsRefusedUnlessItIsZero) {
  EXPECT_EQ(problem(with_host(R"("A": null, "B": 0, "C": "", "D": [], "E": {}, "F": false)")),
            "no error");
  expect_body_error(with_fields(R"("Future": 1)"), "forbidden", "Future");
  expect_body_error(with_host(R"("Future": {"/x": {}})"), "forbidden", "HostConfig.Future");
  expect_body_error(with_host(R"("Mounts": [{"Type": "tmpfs", "Target": "/a", "Future": true}])"),
                    "forbidden", "HostConfig.Mounts[0].Future");
  expect_body_error(with_fields(R"("Line\nBreak": 1)"), "forbidden", R"(Line\nBreak)");
}

TEST(DockerBody, MountsBecomeBindsAndScratchFolders) {
  const auto config = with_fields(R"("Volumes": {"/work/": {}, "/cache": {}}, "HostConfig": {
      "Binds": ["/srv/a:/work:rw,z", "/srv/b/../c:/in/:ro", "/lone"],
      "Tmpfs": {"/run": "rw,nosuid,size=2m,mode=1777", "/big": "size=0"},
      "Mounts": [{"Type": "bind", "Source": "/srv/x:y", "Target": "/x", "ReadOnly": true},
                 {"Type": "tmpfs", "Target": "/t", "TmpfsOptions": {"SizeBytes": 4096}},
                 {"Type": "volume", "Target": "/v", "VolumeOptions": {"NoCopy": true}}]})")
                          .value();
  EXPECT_THAT(config.binds, ElementsAre(FieldsAre("/srv/a", "/work", true, testing::_),
                                        FieldsAre("/srv/b/../c", "/in", false, testing::_),
                                        FieldsAre("/srv/x:y", "/x", false, testing::_)));
  const std::optional<Bytes> any;
  EXPECT_THAT(config.folders,
              ElementsAre(FieldsAre("/lone", any), FieldsAre("/t", Bytes{4096}),
                          FieldsAre("/v", any), FieldsAre("/big", any),
                          FieldsAre("/run", Bytes{2 * mib}), FieldsAre("/cache", any)));
  EXPECT_THAT(config.process.warnings, IsEmpty());
}

TEST(DockerBody, AMalformedFieldIsNamed) {
  for (const auto& [fields, message] : std::to_array<std::pair<const char*, const char*>>({
           {R"("Cmd": [1])", "Cmd[0] must be a string"},
           {R"("Cmd": ["a\u0000b"])", "Cmd[0] has a NUL"},
           {R"("Tty": "yes")", "Tty must be true or false"},
           {R"("HostConfig": 5)", "HostConfig must be an object"},
           {R"("Env": ["=x"])", "Env[0] has no name"},
           {R"("WorkingDir": "work")", "WorkingDir has the path 'work'"},
           {R"("StopSignal": "SIGNONE")", "StopSignal is 'SIGNONE'"},
           {R"("Memory": 1.5)", "Memory must be a whole number"},
           {R"("Memory": 4096)", "Memory is below 6291456"},
           {R"("Memory": 18446744073709551615)", "Memory is above"},
           {R"("NanoCpus": 1)", "less than 0.01 CPUs"},
           {R"("NanoCpus": 10000000, "CpuQuota": 5000)", "together with NanoCpus"},
           {R"("CpuPeriod": 1, "CpuQuota": 5000)", "CpuPeriod is below 1000"},
           {R"("ConsoleSize": [70000, 1])", "ConsoleSize[0] is above 65535"},
           {R"("Ulimits": [{"Name": "cpu", "Soft": 2, "Hard": 1}])", "soft limit above"},
           {R"("Ulimits": [{"Name": "fun", "Soft": 1, "Hard": 1}])", "'fun' is not a limit"},
           {R"("Binds": ["/a:b"])", "Binds[0] has the path 'b'"},
           {R"("Binds": ["/a:/b:rx"])", "unknown mode 'rx'"},
           {R"("Binds": ["/a:/b:ro:z"])", "is not a bind"},
           {R"("Binds": ["/a:/b/.."])", "has the target '/'"},
           {R"("Binds": ["/a:/b"], "Tmpfs": {"/b/": ""})", "duplicate mount point: '/b'"},
           {R"("Tmpfs": {"/a": "size=lots"})", "the size 'lots'"},
           {R"("Mounts": [{"Type": "bind", "Source": "a", "Target": "/a"}])", "the source 'a'"},
       })) {
    SCOPED_TRACE(fields);
    expect_body_error(with_fields(fields), "invalid_request", message);
  }
  expect_body_error(read_create_body("", body_policy()), "invalid_request", "Image is missing");
  expect_body_error(read_create_body("[]", body_policy()), "invalid_request", "must be an object");
  expect_body_error(read_create_body("{", body_policy()), "invalid_json", "invalid JSON");
}

TEST(DockerBody, TextsAndListsHaveLimits) {
  const auto command = [](std::size_t size, std::size_t count) {
    return with_fields(R"("Cmd": )" + json_list_of(std::string(size, 'x'), count));
  };
  EXPECT_EQ(problem(command(131'071, 1)), "no error");
  expect_body_error(command(131'072, 1), "invalid_request", "the limit is 131071");
  expect_body_error(command(100'000, 3), "invalid_request", "past 256KiB");
  expect_body_error(command(100'000, 11), "invalid_request", "larger than 1MiB");
  EXPECT_EQ(problem(command(1, 4096)), "no error");
  expect_body_error(command(1, 4097), "invalid_request", "the limit is 4096");

  std::vector<std::string> binds;
  for (int index = 0; index < 17; ++index) binds.push_back(fmt::format("/a:/b{}", index));
  expect_body_error(with_host(R"("Binds": )" + dump(binds)), "invalid_request", "16 binds");
}

TEST(DockerBody, AnExecIsReadByTheSameRules) {
  const auto exec = read_exec_body(R"({"Container": "abc", "User": "root", "Privileged": false,
      "cmd": ["ls"], "Env": ["A=1"], "WorkingDir": "/tmp/", "Tty": true, "ConsoleSize": [1, 2],
      "AttachStdin": true, "detachKeys": "ctrl-x"})",
                                   body_policy())
                        .value();
  EXPECT_THAT(exec.command, ElementsAre("ls"));
  EXPECT_THAT(exec.env, ElementsAre("A=1"));
  EXPECT_EQ(exec.directory, "/tmp");
  EXPECT_TRUE(exec.terminal && exec.attach_stdin);
  EXPECT_THAT(exec.terminal_size, FieldsAre(1, 2));
  EXPECT_THAT(exec.warnings, ElementsAre(HasSubstr("User 'root'")));

  expect_body_error(read_exec_body(R"({"Cmd": ["ls"], "pRIVILEGED": true})", body_policy()),
                    "forbidden", "Privileged");
  expect_body_error(read_exec_body("{}", body_policy()), "invalid_request", "Cmd is missing");
}

TEST(DockerBody, AnExecsStartMayBeEmptyOrHaveDockerodesOptions) {
  EXPECT_THAT(read_exec_start_body("").value(), FieldsAre(false, false, FieldsAre(0, 0)));
  EXPECT_THAT(read_exec_start_body(R"({"Detach": true, "tty": true, "ConsoleSize": [3, 4],
                                       "hijack": true, "stdin": true})")
                  .value(),
              FieldsAre(true, true, FieldsAre(3, 4)));
  expect_body_error(read_exec_start_body(R"({"Privileged": true})"), "forbidden", "Privileged");
}

TEST(DockerBody, TheReferenceNamesEveryField) {
  const std::string page = contents(SAMPLES "/../../docs/docker-fields.md");
  for (const auto* table :
       {&body::container_fields(), &body::host_config_fields(), &body::exec_fields()}) {
    for (const auto& row : *table) {
      EXPECT_TRUE(contains(page, fmt::format("`{}`", row.name))) << row.name;
    }
  }
}

TEST(DockerSignals, NamesAndNumbersAreRead) {
  EXPECT_EQ(parse_signal("SIGKILL"), SIGKILL);
  EXPECT_EQ(parse_signal("usr1"), SIGUSR1);
  EXPECT_EQ(parse_signal("15"), SIGTERM);
  EXPECT_EQ(parse_signal("SigRtMin+3"), 37);
  EXPECT_EQ(parse_signal("RTMAX-1"), 63);
  for (const char* text : {"", "0", "-9", "65", "SIG", "SIG9", "SIGSIGINT", "RTMIN+16", "KILL "}) {
    EXPECT_EQ(parse_signal(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace mayfly::compat::docker
