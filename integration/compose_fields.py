"""Puts Compose's resolved project and the linter's model into one form, so they can be compared.

The form has a key for each field of `Container` in src/lint/model.hpp that Compose can set. A list
is a set here, because no rule depends on its order.
"""

import os
import re

from real_compose import HOME

UNKNOWN_TEXT = "${?}"
DEFAULT_SHM = 64 << 20
DEFAULT_CPU_PERIOD = 100_000
ENGINE_SOCKET = "/var/run/docker.sock"
NAMESPACES = {"network_mode": "network", "pid": "process", "ipc": "IPC", "uts": "UTS",
              "userns_mode": "user", "cgroup": "cgroup"}


def without_unknown(text):
    """Compose takes an unset variable for empty. The linter keeps a mark in its place."""
    return text.replace(UNKNOWN_TEXT, "")


def port_on(address, port):
    """The rules take no address and 0.0.0.0 alike, and Compose keeps only one of the two."""
    return address or "0.0.0.0", port


def modelled_mount(mount):
    source = re.sub("^~", HOME, without_unknown(mount["source"]))
    path = os.path.normpath(os.path.join(mount["folder"], source))
    return path, mount["target"], mount["read_only"]


def modelled_volume(mount):
    return without_unknown(mount["source"]), mount["target"], mount["read_only"]


MODEL_CONVERSIONS = {
    "network": without_unknown,
    "user": without_unknown,
    "images": lambda images: set(map(without_unknown, images)),
    "host_mounts": lambda mounts: set(map(modelled_mount, mounts)),
    "volumes": lambda mounts: set(map(modelled_volume, mounts)),
    "tmpfs": lambda mounts: {(one["path"], one["size"]) for one in mounts},
    "env": lambda variables: {(one["name"], without_unknown(one["value"])) for one in variables},
    "ports": lambda ports: {port_on(without_unknown(one["address"]), port) for one in ports
                            for port in range(one["first"], one["last"] + 1)},
    "step_rights": lambda rights: {(one["step"], one["kind"]) for one in rights},
}


def modelled_fields(container):
    """Takes a service from the output of compose_model."""
    fields = {key: set(value) if isinstance(value, list) else value
              for key, value in container.items() if key not in MODEL_CONVERSIONS}
    for key, convert in MODEL_CONVERSIONS.items():
        fields[key] = convert(container[key])
    return fields


def resolved_environment(service):
    """A name that has no value is not passed to the container."""
    return {(name, value.replace(HOME, "~"))
            for name, value in service.get("environment", {}).items() if value is not None}


def resolved_mounts(project, service):
    """Returns the host's paths and the volumes, each as its source, target and read-only flag."""
    binds, volumes = set(), set()
    if service.get("use_api_socket"):
        binds.add((ENGINE_SOCKET, ENGINE_SOCKET, False))
    for mount in service.get("volumes", []):
        source = mount.get("source", "")
        rest = (os.path.normpath(mount["target"]), mount.get("read_only", False))
        driver = project.get("volumes", {}).get(source, {}).get("driver_opts", {})
        if mount["type"] == "bind":
            binds.add((os.path.normpath(source), *rest))
        elif "bind" in driver.get("o", ""):
            binds.add((os.path.normpath(driver["device"]), *rest))
        elif mount["type"] != "tmpfs":
            volumes.add((source, *rest))
    for section, folder in (("secrets", "/run/secrets/"), ("configs", "/")):
        for grant in service.get(section, []):
            if file := project[section][grant["source"]].get("file"):
                target = os.path.join(folder, grant.get("target", grant["source"]))
                binds.add((os.path.normpath(file), target, True))

    own_targets = {target for _, target, _ in binds | volumes}
    for entry in service.get("volumes_from", []):
        owner, _, mode = entry.partition(":")
        if owner == "container":
            continue
        shared = resolved_mounts(project, project["services"][owner])
        for own, theirs in zip((binds, volumes), shared):
            own.update((source, target, read_only or mode == "ro")
                       for source, target, read_only in theirs if target not in own_targets)
    return binds, volumes


def tmpfs_size(options):
    size = re.search(r"(?:^|,)size=(\d+)([kmg]?)", options.lower())
    if not size:
        return 0
    return int(size[1]) * 1024 ** ["", "k", "m", "g"].index(size[2])


def resolved_tmpfs(service):
    """The model leaves out a read-only tmpfs, which cannot be filled."""
    mounts = set()
    for entry in service.get("tmpfs", []):
        path, _, options = entry.partition(":")
        if "ro" not in options.split(","):
            mounts.add((path, tmpfs_size(options)))
    for mount in service.get("volumes", []):
        if mount["type"] == "tmpfs":
            mounts.add((mount["target"], int(mount.get("tmpfs", {}).get("size", 0))))
    return mounts


def resolved_namespaces(project, service):
    shared = set()
    for key, name in NAMESPACES.items():
        mode = service.get(key, "")
        if mode == "host":
            shared.add(name)
        elif mode.startswith("service:"):
            owner = project["services"][mode.removeprefix("service:")]
            shared |= resolved_namespaces(project, owner) & {name}
    for network in service.get("networks", {}):
        if project["networks"][network].get("name") == "host":
            shared.add("network")
    return shared


def resolved_security_options(service):
    no_new_privileges = False
    unconfined = set()
    for option in service.get("security_opt", []):
        name, *value = re.split("[=:]", option, maxsplit=1)
        if name == "no-new-privileges":
            no_new_privileges = value in ([], ["true"])
        elif value == ["unconfined"] or (name, value) == ("label", ["disable"]):
            unconfined.add(name)
    return {"no_new_privileges": no_new_privileges, "unconfined": unconfined}


def capability_names(names):
    return {name.upper().removeprefix("CAP_") for name in names}


def resources(service, kind):
    return service.get("deploy", {}).get("resources", {}).get(kind, {})


def resolved_limits(service):
    limits = resources(service, "limits")
    nano_cpus = round(float(limits.get("cpus") or service.get("cpus", 0)) * 10**9)
    if service.get("cpu_quota", 0) > 0:
        nano_cpus = service["cpu_quota"] * 10**9 // service.get("cpu_period", DEFAULT_CPU_PERIOD)
    processes = limits.get("pids") or service.get("pids_limit", 0)
    # Under gVisor, it is the ulimit that bounds the guest's processes.
    nproc = service.get("ulimits", {}).get("nproc")
    if nproc and processes > 0 and service.get("runtime") == "runsc":
        processes = nproc["hard"] if isinstance(nproc, dict) else nproc
    return {
        "memory": int(limits.get("memory") or service.get("mem_limit", 0)),
        "memory_and_swap": int(service.get("memswap_limit", 0)),
        "nano_cpus": nano_cpus,
        "processes": processes,
        "shm": int(service.get("shm_size", DEFAULT_SHM)),
    }


def resolved_devices(service):
    devices = {device["source"] for device in service.get("devices", [])}
    devices.update(service.get("device_cgroup_rules", []))
    if service.get("gpus") or resources(service, "reservations").get("devices"):
        devices.add("GPU")
    return devices


def resolved_step_rights(service):
    rights = set()
    for key in ("pre_start", "post_start", "pre_stop"):
        for hook in service.get(key, []):
            if hook.get("privileged"):
                rights.add((f"{key} hook", "privileged"))
            if hook.get("user", "").partition(":")[0] in ("root", "0"):
                rights.add((f"{key} hook", "root"))
    build = service.get("build", {})
    entitlements = build.get("entitlements", [])
    if build.get("privileged") or "security.insecure" in entitlements:
        rights.add(("build", "privileged"))
    if build.get("network") == "host" or "network.host" in entitlements:
        rights.add(("build", "host_network"))
    return rights


def resolved_fields(project, service):
    """Takes the output of `docker compose config`, and one of its services."""
    host_mounts, volumes = resolved_mounts(project, service)
    is_pulled = "image" in service and "build" not in service
    return {
        "privileged": service.get("privileged", False),
        "read_only": service.get("read_only", False),
        "drops_all_capabilities": "ALL" in capability_names(service.get("cap_drop", [])),
        "capabilities": capability_names(service.get("cap_add", [])),
        "network": service.get("network_mode", ""),
        "user": service.get("user", ""),
        "host_mounts": host_mounts,
        "volumes": volumes,
        "tmpfs": resolved_tmpfs(service),
        "env": resolved_environment(service),
        "devices": resolved_devices(service),
        "host_namespaces": resolved_namespaces(project, service),
        "runtimes": {service.get("runtime", "")},
        "images": {service["image"]} if is_pulled else set(),
        "ports": {port_on(port.get("host_ip"), port["target"])
                  for port in service.get("ports", [])},
        "step_rights": resolved_step_rights(service),
        "host_programs": {service["provider"]["type"]} if "provider" in service else set(),
        **resolved_security_options(service),
        **resolved_limits(service),
    }


def describe_difference(resolved, modelled):
    if isinstance(resolved, set):
        return f"only Compose has {[*resolved - modelled]}, and only lint {[*modelled - resolved]}"
    return f"Compose has {resolved!r}, and lint {modelled!r}"


def differences(project, model):
    """Returns a line for each thing on which Compose's project and the linter's model disagree."""
    lines = [f"lint calls it invalid: {problem}" for problem in model["problems"]]
    services = project.get("services", {})
    if services.keys() != model["services"].keys():
        return [*lines, f"Compose has {sorted(services)}, and lint {sorted(model['services'])}"]
    for name, service in services.items():
        resolved = resolved_fields(project, service)
        modelled = modelled_fields(model["services"][name])
        assert resolved.keys() == modelled.keys()
        for key, value in resolved.items():
            if value != modelled[key]:
                lines.append(f"{name}.{key}: {describe_difference(value, modelled[key])}")
    return lines
