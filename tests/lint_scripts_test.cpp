#include <fmt/core.h>

#include "base/text.hpp"
#include "lint/model.hpp"
#include "support.hpp"

namespace mayfly::linter::script_tests {
namespace {

using Examples = std::vector<std::pair<std::string, std::string>>;

std::string show_limit(std::int64_t limit) {
  return limit == unknown_limit ? "?" : std::to_string(limit);
}

std::string show_place(const Place& place) {
  return fmt::format("{}:{}", place.at.line, place.at.column);
}

// Lists what differs from Docker's defaults, apart from the image.
std::string describe(const Container& container) {
  std::vector<std::string> parts;
  const auto add_if = [&](bool holds, const std::string& part) {
    if (holds) parts.push_back(part);
  };
  const auto add_each = [&](const std::string& label, const std::vector<Text>& values) {
    for (const Text& text : values) add_if(!text.value.empty(), label + " " + text.value);
  };
  const auto add_limit = [&](const std::string& label, const Located<std::int64_t>& limit) {
    add_if(limit.value != 0, label + " " + show_limit(limit.value));
  };
  add_if(container.privileged.value, "privileged");
  add_if(container.read_only.value, "read-only");
  add_if(container.no_new_privileges.value, "no-new-privileges");
  add_if(container.drops_all_capabilities.value, "drops all");
  add_each("network", {container.network});
  add_each("user", {container.user});
  add_each("runtime", container.runtimes);
  add_limit("memory", container.memory);
  add_limit("swap", container.memory_and_swap);
  add_limit("cpus", container.nano_cpus);
  add_limit("pids", container.processes);
  add_if(container.shm.value != 64 * mib, "shm " + show_limit(container.shm.value));
  for (const auto& [mount, place] : container.host_mounts) {
    parts.push_back("bind " + mount.source + (mount.read_only ? " ro" : ""));
  }
  for (const auto& [mount, place] : container.volumes) parts.push_back("volume " + mount.target);
  for (const auto& [tmpfs, place] : container.tmpfs) {
    parts.push_back("tmpfs " + tmpfs.path + " " + show_limit(tmpfs.size));
  }
  for (const auto& [variable, place] : container.env) {
    parts.push_back("env " + variable.name + "=" + variable.value);
  }
  for (const auto& [port, place] : container.ports) {
    parts.push_back(fmt::format("port {}:{}", port.address, port.first));
  }
  add_each("device", container.devices);
  add_each("host", container.host_namespaces);
  add_each("capability", container.capabilities);
  add_each("unconfined", container.unconfined);
  add_each("unknown", container.unknown_settings);
  add_if(container.is_incomplete, "incomplete");
  return join(parts);
}

// Gives "[image: settings]" for each container, and then a word for each unchecked part.
std::string describe(const Model& model) {
  EXPECT_TRUE(model.problems.empty());
  std::vector<std::string> parts;
  for (const Container& container : model.containers) {
    const std::string image = container.images.empty() ? "" : container.images.front().value;
    const std::string settings = describe(container);
    parts.push_back(fmt::format("[{}{}{}]", image, settings.empty() ? "" : ": ", settings));
  }
  for (const auto& [unchecked, place] : model.unchecked) {
    parts.emplace_back(unchecked.may_hold_settings ? "unchecked" : "unchecked variables");
  }
  return join(parts, " ");
}

void expect_shell(const Examples& examples) {
  for (const auto& [script, expected] : examples) {
    EXPECT_EQ(describe(from_shell(script, "run.sh")), expected) << script;
  }
}

void expect_options(const Examples& examples) {
  for (const auto& [options, expected] : examples) {
    expect_shell({{"docker run " + options + " app", "[app: " + expected + "]"}});
  }
}

void expect_python(const Examples& examples) {
  for (const auto& [program, expected] : examples) {
    EXPECT_EQ(describe(from_python(program, "run.py")), expected) << program;
  }
}

void expect_keywords(const Examples& examples) {
  for (const auto& [keywords, expected] : examples) {
    expect_python({{"client.containers.run('app', " + keywords + ")", "[app: " + expected + "]"}});
  }
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string result;
  for (std::size_t count = 0; count < times; ++count) result += text;
  return result;
}

TEST(LintShell, FindsTheCommandWhereverItIsRun) {
  for (const char* script : {
           "docker run app",
           "/usr/bin/podman container create app",
           "nerdctl -n k8s.io --debug run app",
           "docker -H tcp://engine --context run $GLOBAL run app",
           "A=1 sudo -u root env B=2 timeout -s KILL 5 docker run app",
           "if ! time docker run app; then :; fi",
           "start() { cat in | exec docker run app 2>&1 >log & }",
           "function start { retry_on_fail 3 docker run --rm app; }",
           "$SUDO \"${DOCKER:-docker}\" run app",
           "$CONTAINER_ENGINE run app",
           "$(command -v podman) run app",
           "docker_cmd run app",
           "echo \"id: $(docker run app)\"",
           "id=`docker run app`",
           "diff <(docker run app) expected",
           ": \"${ID:=$(docker run app)}\"",
           "id=$(case $1 in a) true ;; (b) docker run app ;; esac)",
           "bash -euo pipefail -c 'cd /; docker run app'",
           "ssh -p 22 host \"sh -c 'docker run app'\"",
           "eval docker run '\"app\"'",
           "cat <<EOF\n$(docker run app)\nEOF",
           "ssh host <<'EOF'\ndocker run app\nEOF",
           "sudo bash <<EOF\ndocker run app\nEOF",
           "cat <<A <<-'B'\nit's\nA\n\t\"\n\tB\ndocker run app",
           "cat << $EOF\nit's\n$EOF\ndocker run app",
           "x=$(cat <<EOF\nit's\nEOF)\ndocker run app",
           "echo $((1 << 2)) ${#list} a#b # it's\n((x << 1))\ndocker run app",
           "cat <<< text\ndocker run app",
           "docker \\\r\n  run \\\r\n  `# why` \\\r\n  'a'\"p\"\\p\r\n",
           "docker run <in 2>/dev/null -- app",
           "alias app='sudo docker run -it app'",
           "command=(\n  docker run # why\n  --rm app\n)",
       }) {
    expect_shell({{script, "[app]"}});
  }
}

TEST(LintShell, TextIsNotACommand) {
  for (const char* script : {
           "# docker run --privileged app",
           "echo docker run --privileged app",
           "sudo printf '%s' docker run --privileged app",
           "echo 'a; docker run --privileged app'",
           "echo '$(docker run app)' \"\\$(docker run app)\"",
           "log_error \"docker run --rm failed\"",
           "die docker run failed",
           "message='docker run failed'",
           "cat <<EOF\ndocker run app\nEOF",
           "cat <<'EOF'\n$(docker run app)\nEOF",
           "bash other.sh <<EOF\ndocker run app\nEOF",
           "ssh host 'cat >notes' <<EOF\ndocker run app\nEOF",
           "docker compose run app; docker network create net; docker exec app run",
           "$DOCKER_COMPOSE run app; docker-machine create box; docker $KIND create name",
           "docker ps; $NPM run build",
           "docker run --help",
       }) {
    expect_shell({{script, ""}});
  }
}

TEST(LintShell, ReadsEachOptionThatARuleNeeds) {
  expect_options({
      {"--privileged --read-only=true", "privileged, read-only"},
      {"--privileged --privileged=false -u 0", "user 0"},
      {"-itv /:/host:ro -dp80:8080 -P", "bind / ro, port :8080, port :0"},
      {"-v=data:/data -p 127.0.0.1:5432:5432/tcp", "volume /data, port 127.0.0.1:5432"},
      {"--net=host --pid host --ipc host --ipc private",
       "network host, host network, host process"},
      {"--network name=host --uts=host", "network host, host network, host UTS"},
      {"-m1k --memory-swap -1 --cpus .5 --pids-limit=9 --shm-size 2k",
       "memory 1024, swap -1, cpus 500000000, pids 9, shm 2048"},
      {"--cpu-quota 50 --cpu-period 100", "cpus 500000000"},
      {"--ulimit nproc=8:16 --pids-limit 99 --runtime runsc", "runtime runsc, pids 16"},
      {"--cap-drop all --cap-add=cap_sys_admin,NET_RAW",
       "drops all, capability SYS_ADMIN, capability NET_RAW"},
      {"--security-opt no-new-privileges --security-opt seccomp=unconfined",
       "no-new-privileges, unconfined seccomp"},
      {"--device /dev/kvm:/dev/k --gpus all", "device /dev/kvm, device GPU"},
      {"--tmpfs /a --tmpfs /b:size=1k", "tmpfs /a 0, tmpfs /b 1024"},
      {"--mount type=bind,src=/etc,dst=/e,readonly", "bind /etc ro"},
      {"--mount src=data,dst=/d --mount type=tmpfs,dst=/t,tmpfs-size=1k",
       "volume /d, tmpfs /t 1024"},
      {"--mount 'dst=/d,volume-opt=device=/,\"volume-opt=o=rw,bind\"'", "bind /"},
      {"--use-api-socket", "bind /var/run/docker.sock"},
      {"-e A='b c' -e PASSED", "env A=b c"},
      {"-v $HOME/.ssh:/s -v ~:/h -v \"$(pwd)\"/a:/a -v ${PWD}:/b",
       "bind ~/.ssh, bind ~, bind ./a, bind ."},
  });
  expect_shell({{"podman --runtime=runsc run --rootfs /srv sh", "[: runtime runsc, bind /srv]"}});
}

TEST(LintShell, OptionsEndAtTheImage) {
  expect_shell({
      {"docker run app --privileged -v /:/host", "[app]"},
      {"docker run --label --privileged --entrypoint sh -w /w -h host app", "[app]"},
      {"docker run $IMAGE --privileged", "[${?}]"},
      {"docker run $REGISTRY/app:1 --privileged", "[${?}/app:1]"},
      {"docker run \"$1\"", "[${?}]"},
      {"docker run outer docker run --privileged inner", "[outer] [inner: privileged]"},
  });
}

TEST(LintShell, WhatIsNotLiteralIsUnknown) {
  expect_options({
      {"--privileged=$P", "unknown its 'privileged' setting"},
      {"-u $(id -u):0", "user ${?}:0, unknown its 'user' setting"},
      {"--network \"$N\"", "network ${?}, unknown its network namespace"},
      {"-m ${M:-1g} --cpus $C", "memory ?, cpus ?"},
      {"-v $FOLDER:/f", "bind ${?}"},
      {"-v \"$V\"", "unknown its 'volume' setting"},
      {"--mount \"$M\"", "unknown its 'mount' setting"},
      {"--mount type=$T,src=/,dst=/h", "bind /"},
      {"--device $D", "unknown its 'device' setting"},
      {"--volumes-from other", "unknown another container's mounts"},
  });
  expect_shell({{"docker run --env-file .env app", "[app] unchecked variables"}});
}

TEST(LintShell, ReadsOnAfterAWordThatCanHoldOptions) {
  const std::string incomplete = "unknown further options, incomplete";
  for (const std::string word : {"$OPTS", "\"${list[@]}\"", "\"$@\"", "$IMAGE_ARGS", "${T:+-t}",
                                 "-e \"$@\"", "-i$T", "--$NAME=1", "${IMAGE:+--rm}"}) {
    expect_options({{word + " --privileged", "privileged, " + incomplete}});
  }
  expect_shell({
      // The variable can be the image, so "bash" is not known to be one.
      {"docker run \"$1\" --privileged bash", "[: privileged, " + incomplete + "]"},
      {"docker run $STAGE --privileged app:1", "[app:1: privileged, " + incomplete + "]"},
      {"docker run --newer value --privileged app:1", "[app:1: privileged, " + incomplete + "]"},
      {"RUN=\"$DOCKER run --privileged\"", "[: privileged, " + incomplete + "]"},
      {"docker ps; $X run --privileged $Y", "[: privileged, " + incomplete + "]"},
      {"xargs docker run --rm", "[: " + incomplete + "]"},
  });
}

TEST(LintShell, PlacesCountCharactersInTheFile) {
  const Model model = from_shell(
      "true\r\n  sudo docker run -e A=\xC3\xA9 --privileged \\\r\n"
      "  --volume=/a:/a -v '/b:/b' --name job app\r\n" +
          std::string(1000, ' ') + "sh -c \"\\\"podman\\\" create -u 0 --name $N app\"",
      "run.sh");
  ASSERT_EQ(model.containers.size(), 2U);
  const Container& first = model.containers[0];
  EXPECT_EQ(first.subject, "container 'job'");
  EXPECT_EQ(first.name_in_script, "job");
  EXPECT_EQ(first.place.file, "run.sh");
  EXPECT_TRUE(first.is_started_by_script);
  EXPECT_EQ(show_place(first.place), "2:3");
  EXPECT_EQ(show_place(first.privileged.place), "2:26");
  EXPECT_EQ(show_place(first.host_mounts.at(0).place), "3:12");
  EXPECT_EQ(show_place(first.host_mounts.at(1).place), "3:21");
  EXPECT_EQ(model.containers[1].subject, "the podman create command");
  EXPECT_EQ(show_place(model.containers[1].user.place), "4:1029");
}

TEST(LintShell, WhatCannotBeReadIsUnchecked) {
  expect_shell({
      {"docker run a\necho 'open\ndocker run b", "[a] unchecked"},
      {"cat <<EOF\ndocker run app", "unchecked"},
      {"x=$(docker run app", "unchecked"},
      {"remote 'docker run --privileged app'", "unchecked"},
      {repeated("$(", 100'000) + "docker run app", "unchecked"},
      {repeated("${a:-", 100'000) + "docker run app", "unchecked"},
      {repeated("eval ", 100) + "docker run app", "unchecked"},
      {"docker run -" + std::string(200'000, 'P') + " app", "unchecked"},
      {"docker ps\nnpm run 'open", ""},
  });
  const Model many = from_shell(repeated("docker run app\n", 1500), "run.sh");
  EXPECT_EQ(many.containers.size(), 1000U);
  EXPECT_EQ(many.unchecked.size(), 1U);
}

TEST(LintPython, ReadsEachKeywordThatARuleNeeds) {
  expect_keywords({
      {"privileged=True, read_only=True, user=0", "privileged, read-only, user 0"},
      {"privileged=False, user=None, network_disabled=True", "network none"},
      {"network_mode='host', pid_mode=('ho' \"st\")", "network host, host network, host process"},
      {"mem_limit='1k', memswap_limit=-1, nano_cpus=0.5e9, pids_limit=1_000, shm_size=2048",
       "memory 1024, swap -1, cpus 500000000, pids 1000, shm 2048"},
      {"cpu_quota=50, cpu_period=100", "cpus 500000000"},
      {"runtime='runsc', pids_limit=99, ulimits=[docker.types.Ulimit(name='nproc', hard=16)]",
       "runtime runsc, pids 16"},
      {"cap_drop=['ALL'], cap_add=('SYS_ADMIN',), security_opt=['apparmor=unconfined']",
       "drops all, capability SYS_ADMIN, unconfined apparmor"},
      {"volumes={'/etc': {'bind': '/e', 'mode': 'ro'}, 'data': {'bind': '/d'}, '/a': '/a'}",
       "bind /etc ro, bind /a, volume /d"},
      {R"(volumes=[r'C:\new:/n', os.getcwd() + ':/w', os.path.expanduser('~/.ssh') + ':/s'])",
       R"(bind C:\new, bind ., bind ~/.ssh)"},
      {"mounts=[Mount('/h', '/', 'bind', True), Mount('/t', None, type='tmpfs', tmpfs_size='1k')]",
       "bind / ro, tmpfs /t 1024"},
      {"mounts=[{'Type': 'bind', 'Source': '/run', 'Target': '/r'}, types.Mount('/d', 'data')]",
       "bind /run, volume /d"},
      {"mounts=[Mount('/d', 'd', driver_config=DriverConfig('local', dict(o='bind', device='/')))]",
       "bind /"},
      {"tmpfs={'/a': '', '/b': 'size=1k'}", "tmpfs /a 0, tmpfs /b 1024"},
      {"ports={'80/tcp': 80, 53: [('::1', 53), None]}, publish_all_ports=True",
       "port :80, port ::1:53, port :53, port :0"},
      {"devices=['/dev/kvm:/dev/kvm:rwm'], device_requests=[DeviceRequest(count=-1)]",
       "device /dev/kvm, device GPU"},
      {"environment={'A': '''b'''}, # privileged=True\n labels={'privileged': True}", "env A=b"},
  });
}

TEST(LintPython, WhatIsNotLiteralIsUnknown) {
  expect_keywords({
      {"privileged=self.privileged", "unknown its 'privileged' setting"},
      {"privileged=False or wanted", "unknown its 'privileged' setting"},
      {"network_mode='none' if strict else 'host'", "network ${?}, unknown its network namespace"},
      {"mem_limit=f'{size}m', pids_limit=1 + 2", "memory ?, pids ?"},
      {"volumes=[f'{paths[1, 2]!r:>{n}}/docker.sock:/s', f'/{{a}}:/a']",
       "bind ${?}/docker.sock, bind /{a}"},
      {"volumes={folder: {'bind': '/w', 'mode': mode}}", "bind ${?}"},
      {"volumes={'/': '/h', **more}", "bind /, unknown its 'volume' setting"},
      {"volumes=['/a:/%s' % name]", "unknown its 'volume' setting"},
      {"volumes={a: b for a, b in pairs}", "unknown its 'volume' setting"},
      {"mounts=[Mount(**fields)]", "unknown its 'mount' setting"},
      {"mounts=mounts", "unknown its 'mount' setting"},
      {"cap_add=['NET_RAW'] + more", "capability NET_RAW, unknown its 'added capability' setting"},
      {"ports={80: binding}", "unknown its 'published port' setting"},
      {"**options, privileged=True", "privileged, unknown further arguments, incomplete"},
      {"cap_add=" + repeated("(", 10'000) + "['A']" + repeated(")", 10'000),
       "unknown its 'added capability' setting"},
  });
  expect_python({{"c.containers.run(image, environment=variables)", "[${?}] unchecked variables"}});
}

TEST(LintPython, JudgesOnlyDockerPysCalls) {
  expect_python({
      {"import docker\nclient.containers.create('app')", "[app]"},
      {"client.containers.create(image='app', detach=True)", "[app]"},
      {"(client.containers\n  .run('app'))", "[app]"},
      {"await asyncio.to_thread(client.containers.run, 'app', user='0')", "[app: user 0]"},
      {"import docker, openai\nclient.containers.create(name='a')", ""},
      {"client.containers.create(name='a', file_ids=[], **more)", ""},
      {"import docker\nlxd.containers.create({'name': 'a'}); lxd.containers.create(c, wait=1)", ""},
      {"azure.containers.create(group, account, name)", ""},
      {"# c.containers.run('app')\ntext = \"c.containers.run('app')\"", ""},
      {"import docker\nmock.containers.run.return_value = None", ""},
  });
}

TEST(LintPython, PlacesCountCharactersInTheFile) {
  const Model model = from_python(
      "x = (docker.from_env()\r\n  .containers.run('\xC3\xA9', user=f'0',\r\n"
      "    volumes=['/a:/a',\r\n      '/b:/b']))\r\nc.containers.run('app', name='job')",
      "run.py");
  ASSERT_EQ(model.containers.size(), 2U);
  const Container& first = model.containers[0];
  EXPECT_EQ(first.subject, "the containers.run call");
  EXPECT_EQ(show_place(first.place), "1:6");
  EXPECT_EQ(show_place(first.user.place), "2:29");
  EXPECT_EQ(show_place(first.host_mounts.at(1).place), "4:7");
  EXPECT_EQ(model.containers[1].subject, "container 'job'");
}

TEST(LintPython, WhatCannotBeReadIsUnchecked) {
  for (const std::string& program : std::vector<std::string>{
           "docker_client.containers.run('app', privileged=True",
           "start = docker_client.containers.run",
           "print(f'{docker_client.containers.run(image)}')",
           "import aiodocker\nawait client.containers.run(config=config)",
           "api.create_host_config(privileged=True)",
           "c.containers.run(" + repeated("f'{", 100),
       }) {
    expect_python({{program, "unchecked"}});
  }
}

TEST(LintScripts, ASubjectNeverShowsASecret) {
  const std::string name = "ghp_" + repeated("a1", 18);
  const Model model = from_shell("docker run --name " + name + " app", "run.sh");
  EXPECT_EQ(model.containers.at(0).subject, "the docker run command");
}

}  // namespace
}  // namespace mayfly::linter::script_tests
