"""Random settings for a service, in each syntax that Compose has for them."""

from compose_projects.variables import ENVIRONMENT_NAMES, reference, value_or_reference
from compose_projects.yaml_text import Bare

# Every project declares these, and every folder of a project has these files.
VOLUMES = ["cache", "store"]
NETWORKS = ["front", "back"]
GRANTS = ["key", "token"]  # These are both secrets and configs.
ENVIRONMENT_FILES = ["one.env", "two.env"]

# There are few targets, so that files often replace each other's mounts.
TARGETS = ["/data", "/mnt", "/var/run/docker.sock", "/work"]
SECURITY_OPTIONS = [
    "no-new-privileges", "no-new-privileges:true", "no-new-privileges=true",
    "no-new-privileges:false", "seccomp=unconfined", "seccomp:unconfined", "apparmor=unconfined",
    "apparmor:docker-default", "label:disable", "label=disable", "systempaths=unconfined",
]


class Settings:
    """Makes the settings of one project's services."""

    def __init__(self, random):
        self.random = random
        self.makers = {
            "privileged": self.flag,
            "read_only": self.flag,
            "use_api_socket": lambda: random.random() < 0.3,
            "user": lambda: self.text("USER"),
            "runtime": lambda: self.text("RUNTIME"),
            "pid": lambda: random.choice(["host", "${TEXT_SET:+host}", ""]),
            "ipc": lambda: random.choice(["host", "private", "shareable"]),
            "uts": lambda: "host",
            "userns_mode": lambda: "host",
            "cgroup": lambda: random.choice(["host", "private"]),
            "cap_add": lambda: self.several(lambda: self.text("CAPABILITY")),
            "cap_drop": lambda: self.several(lambda: self.text("CAPABILITY")),
            "security_opt": lambda: [random.choice(SECURITY_OPTIONS)],
            "memswap_limit": lambda: random.choice([-1, "4g", self.text("SIZE")]),
            "shm_size": lambda: self.number("SIZE"),
            "cpu_quota": lambda: self.number("COUNT"),
            "cpu_period": lambda: random.choice([50000, "200000"]),
            "ulimits": self.ulimits,
            "volumes": lambda: self.several(self.mount),
            "tmpfs": lambda: self.one_or_several(self.tmpfs),
            "ports": lambda: self.several(self.port),
            "devices": lambda: self.several(self.device),
            "device_cgroup_rules": lambda: [f"c {random.randint(1, 250)}:* rwm"],
            "environment": self.environment,
            "env_file": self.env_file,
            "secrets": lambda: [self.grant("/run/secrets")],
            "configs": lambda: [self.grant("")],
            "gpus": lambda: [{"driver": "nvidia", "count": 1}],
            "profiles": lambda: [random.choice(["debug", "tools"])],
            "build": self.build,
            "post_start": lambda: [self.hook()],
            "pre_stop": lambda: [self.hook()],
        }
        # Compose refuses a service that has both forms of these settings.
        if random.random() < 0.5:
            self.makers["network_mode"] = lambda: self.text("NETWORK")
        else:
            self.makers["networks"] = self.networks
        if random.random() < 0.5:
            self.makers["deploy"] = self.deploy
        else:
            self.makers["mem_limit"] = lambda: self.number("SIZE")
            self.makers["cpus"] = lambda: self.number("CPUS")
            self.makers["pids_limit"] = lambda: self.number("COUNT")
        # A project keeps to some of the keys, so that its files often set the same one.
        self.keys = random.sample(list(self.makers), 10)
        self.keys += ["privileged", "volumes", "ports", "environment", "env_file"]

    def some(self):
        """Returns a few settings of a service."""
        keys = self.random.sample(self.keys, self.random.randint(1, 7))
        return {key: self.makers[key]() for key in keys}

    def text(self, kind):
        return value_or_reference(self.random, kind)

    def number(self, kind):
        text = self.text(kind)
        return self.random.choice([text, Bare(text)])

    def flag(self):
        return self.random.choice([True, False, self.text("FLAG"), Bare(self.text("FLAG"))])

    def several(self, make):
        return [make() for _ in range(self.random.randint(1, 3))]

    def one_or_several(self, make):
        return make() if self.random.random() < 0.3 else self.several(make)

    def subset(self, mapping):
        return {key: value for key, value in mapping.items() if self.random.random() < 0.6}

    def ulimits(self):
        both = {"soft": 10, "hard": self.random.choice([20, 30])}
        return {"nproc": self.random.choice([both, self.random.choice([40, 50])])}

    def mount(self):
        source = self.text("SOURCE")
        volume = self.random.choice(VOLUMES)
        target = self.random.choice(TARGETS)
        if self.random.random() < 0.03:
            target += "/"
        options = self.random.choice(["", "", ":ro", ":rw", ":ro,z", ":z,ro", ":ro,rw"])
        read_only = self.subset({"read_only": self.flag()})
        tmpfs = self.subset({"tmpfs": {"size": self.number("SIZE")}})
        return self.random.choice([
            f"{source}:{target}{options}",
            f"{source}:{target}{options}",
            f"{volume}:{target}{options}",
            target,
            {"type": "bind", "source": source, "target": target, **read_only},
            {"type": "bind", "source": "bare/folder", "target": target},
            {"type": "volume", "source": volume, "target": target, **read_only},
            {"type": "tmpfs", "target": target, **tmpfs},
        ])

    def tmpfs(self):
        return self.random.choice(["/run", "/tmp:size=64m", "/tmp:size=1g", "/frozen:ro",
                                   "/scratch:noexec,size=65536k"])

    def port(self):
        address = self.text("ADDRESS")
        published = self.text("PORT")
        target = self.text("PORT")
        host_side = self.subset({"published": self.number("PORT"), "host_ip": address})
        return self.random.choice([
            Bare(target),
            f"{published}:{target}",
            f"{published}:{target}/udp",
            f"{address}:{published}:{target}",
            f"{address}::{target}",
            f"[::1]:{published}:{target}",
            "9000-9002:6378-6380",
            f"9000-9002:{target}",
            {"target": self.number("PORT"), **host_side},
        ])

    def device(self):
        source = self.random.choice(["/dev/kvm", "/dev/fuse", "/dev/sda"])
        target = self.random.choice(["/dev/kvm", "/dev/inside"])
        return self.random.choice([source, f"{source}:{target}", f"{source}:{target}:rw",
                                   {"source": source, "target": target}])

    def environment_value(self):
        return self.random.choice([
            None, None, "", self.text("TEXT"), f"<{reference(self.random, 'TEXT')}>", "$$HOME",
            "$${TEXT_SET}", "5$ or $ 5", "before ${TEXT_UNSET} after", "${COMPOSE_PROJECT_NAME}",
            "${TEXT_UNSET:-{a}b}", "${HOME}/folder", Bare("12"), Bare("true"), Bare("yes"),
        ])

    def environment(self):
        names = self.random.sample(ENVIRONMENT_NAMES, self.random.randint(1, 4))
        values = {name: self.environment_value() for name in names}
        if self.random.random() < 0.5:
            return values
        return [name if value is None else f"{name}={value}" for name, value in values.items()]

    def env_file(self):
        path = self.random.choice(ENVIRONMENT_FILES)
        other = self.random.choice(ENVIRONMENT_FILES)
        return self.random.choice([
            path,
            [path, other],
            [f"./{path}"],
            [{"path": path}, {"path": "absent.env", "required": False}],
            [{"path": "raw.env", "format": "raw"}, path],
        ])

    def grant(self, folder):
        name = self.random.choice(GRANTS)
        target = f"{folder}/{self.random.choice(GRANTS)}"
        return self.random.choice([name, {"source": name}, {"source": name, "target": target}])

    def shared_with(self, owner):
        """Returns a setting that takes something from another service."""
        key = self.random.choice(["volumes_from", "pid", "ipc"])
        if key == "volumes_from":
            return {key: [owner + self.random.choice(["", ":ro", ":rw"])]}
        return {key: f"service:{owner}"}

    def networks(self):
        names = self.random.sample(NETWORKS, self.random.randint(1, 2))
        return self.random.choice([names, dict.fromkeys(names)])

    def deploy(self):
        limits = self.subset({"memory": self.text("SIZE"), "cpus": self.number("CPUS"),
                              "pids": self.number("COUNT")})
        resources = {"limits": limits}
        if self.random.random() < 0.2:
            resources["reservations"] = {"devices": [{"capabilities": ["gpu"]}]}
        return {"resources": resources}

    def build(self):
        entitlement = self.random.choice(["network.host", "security.insecure"])
        rights = self.subset({"privileged": self.flag(), "network": self.text("NETWORK"),
                              "entitlements": [entitlement]})
        return self.random.choice([".", {"context": ".", **rights}])

    def hook(self):
        rights = self.subset({"privileged": self.flag(), "user": self.text("USER")})
        return {"command": "true", **rights}

    def declared_volume(self):
        bind = {"type": "none", "o": "bind", "device": self.random.choice(["/", "/srv/data"])}
        return self.random.choice([None, {}, {"driver": "local", "driver_opts": bind}])

    def declared_network(self):
        return self.random.choice([None, {}, {"external": True, "name": "host"}])

    def declared_grant(self):
        return {"file": self.text("SOURCE")}
