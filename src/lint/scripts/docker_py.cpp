#include "lint/scripts/docker_py.hpp"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "base/text.hpp"
#include "lint/scripts/container_builder.hpp"

namespace mayfly::linter::scripts {
namespace {

// A keyword of docker-py that takes the same values as an option of `docker run`.
struct Translation {
  std::string_view keyword;
  std::string_view option;
  bool takes_list = false;
};

constexpr auto translations = std::to_array<Translation>({
    {"cap_add", "cap-add", true},
    {"cap_drop", "cap-drop", true},
    {"cgroupns", "cgroupns"},
    {"cpu_period", "cpu-period"},
    {"cpu_quota", "cpu-quota"},
    {"device_cgroup_rules", "device-cgroup-rule", true},
    {"devices", "device", true},
    {"ipc_mode", "ipc"},
    {"mem_limit", "memory"},
    {"memswap_limit", "memory-swap"},
    {"name", "name"},
    {"nano_cpus", "nano_cpus"},
    {"network", "network"},
    {"network_disabled", "network_disabled"},
    {"network_mode", "network"},
    {"pid_mode", "pid"},
    {"pids_limit", "pids-limit"},
    {"privileged", "privileged"},
    {"publish_all_ports", "publish-all"},
    {"read_only", "read-only"},
    {"runtime", "runtime"},
    {"security_opt", "security-opt", true},
    {"shm_size", "shm-size"},
    {"user", "user"},
    {"userns_mode", "userns"},
    {"uts_mode", "uts"},
    {"volumes_from", "volumes-from", true},
});

bool is_given(const PythonValue* value) {
  return value != nullptr && value->kind != PythonValue::Kind::none;
}

std::string text_or(const PythonValue* value, std::string_view fallback) {
  return is_given(value) ? value->text : std::string(fallback);
}

// Reads the options of a DriverConfig, which is a call or a dict.
DriverOptions driver_options_of(const PythonValue& config) {
  const bool is_dict = config.kind == PythonValue::Kind::dict;
  const bool is_literal = is_dict || config.function == "DriverConfig";
  const PythonValue* const options =
      is_dict ? config.find("Options") : config.argument("options", 1);
  if (is_literal && !is_given(options)) return {};
  if (!is_literal || options->kind != PythonValue::Kind::dict || options->has_unknown_key()) {
    return {.type = std::string(unknown_text), .device = "", .options = ""};
  }
  return {.type = text_or(options->find("type"), ""),
          .device = text_or(options->find("device"), ""),
          .options = text_or(options->find("o"), "")};
}

// The positions are those of the parameters of docker.types.Mount.
LongMount mount_from_call(const PythonValue& call) {
  LongMount mount;
  mount.target = text_or(call.argument("target", 0), "");
  mount.source = text_or(call.argument("source", 1), "");
  mount.type = text_or(call.argument("type", 2), "volume");
  mount.read_only = text_or(call.argument("read_only", 3), "") == "True";
  const PythonValue* const driver = call.argument("driver_config", 8);
  if (is_given(driver)) mount.driver = driver_options_of(*driver);
  mount.tmpfs_size = text_or(call.argument("tmpfs_size", 9), "");
  return mount;
}

// A dict goes to the engine as it is, and the engine ignores the case of its keys.
LongMount mount_from_dict(const PythonValue& dict) {
  LongMount mount;
  for (const auto& [key, value] : dict.entries) {
    const std::string name = to_lower(key.text);
    if (name == "target") mount.target = value.text;
    if (name == "source") mount.source = text_or(&value, "");
    if (name == "type") mount.type = value.text;
    if (name == "readonly") mount.read_only = value.text == "True";
    if (name == "tmpfsoptions") mount.tmpfs_size = text_or(value.find("SizeBytes"), "");
    if (name != "volumeoptions") continue;
    const bool is_dict = value.kind == PythonValue::Kind::dict;
    const PythonValue* const driver = is_dict ? value.find("DriverConfig") : &value;
    if (is_given(driver)) mount.driver = driver_options_of(*driver);
  }
  return mount;
}

// Returns the host's address in one binding of `ports`. An empty one is every interface.
std::string address_of(const PythonValue& binding) {
  if (binding.kind == PythonValue::Kind::dict) return text_or(binding.find("HostIp"), "");
  if (binding.kind != PythonValue::Kind::tuple || binding.items.empty()) return "";
  const std::string& first = binding.items.front().text;
  const bool is_only_port = binding.items.size() == 1 && parse_whole(first).has_value();
  return is_only_port ? "" : first;
}

// Translates the keyword arguments of one call into the options of `docker run`.
class CallTranslator {
 public:
  CallTranslator(Script& script, ContainerBuilder& builder)
      : script_(&script), builder_(&builder) {}

  void translate(std::string_view keyword, const PythonValue& value) {
    if (keyword == "volumes") {
      read_volumes(value);
    } else if (keyword == "mounts") {
      read_mounts(value);
    } else if (keyword == "tmpfs") {
      read_pairs("tmpfs", ':', value);
    } else if (keyword == "environment") {
      read_environment(value);
    } else if (keyword == "ports") {
      read_ports(value);
    } else if (keyword == "ulimits") {
      read_ulimits(value);
    } else if (keyword == "device_requests") {
      read_device_requests(value);
    }
    for (const Translation& translation : translations) {
      if (translation.keyword != keyword) continue;
      if (translation.takes_list) {
        set_each(translation.option, value);
      } else {
        set(translation.option, value.text, value);
      }
    }
  }

 private:
  void set(std::string_view option, std::string text, const PythonValue& origin) {
    builder_->set(option, {std::move(text), script_->place_at(origin.offset)});
  }

  // Anything but a list counts as one item, which is unknown unless it is a string.
  void set_each(std::string_view option, const PythonValue& list) {
    const bool is_empty_dict = list.kind == PythonValue::Kind::dict && list.entries.empty();
    if (!list.is_sequence() && !is_empty_dict) set(option, list.text, list);
    for (const PythonValue& item : list.items) set(option, item.text, item);
  }

  // Reads a dict, or a list of strings in which the separator joins a key and its value.
  void read_pairs(std::string_view option, char separator, const PythonValue& pairs) {
    if (pairs.kind != PythonValue::Kind::dict) {
      set_each(option, pairs);
      return;
    }
    for (const auto& [key, value] : pairs.entries) {
      set(option, key.text + separator + text_or(&value, ""), key);
    }
  }

  void read_environment(const PythonValue& variables) {
    const bool is_literal = variables.is_sequence() || variables.kind == PythonValue::Kind::dict;
    if (is_literal) read_pairs("env", '=', variables);
    if (!is_literal || variables.has_unknown_key()) set("env-file", variables.text, variables);
  }

  void read_volumes(const PythonValue& volumes) {
    if (volumes.kind != PythonValue::Kind::dict) {
      set_each("volume", volumes);
      return;
    }
    for (const auto& [source, binding] : volumes.entries) {
      const bool is_dict = binding.kind == PythonValue::Kind::dict;
      if (source.text == unknown_text && !is_dict && binding.text == unknown_text) {
        set("volume", source.text, source);
        continue;
      }
      const std::string target =
          is_dict ? text_or(binding.find("bind"), unknown_text) : binding.text;
      const bool has_ro = text_or(binding.find("ro"), "") == "True";
      const std::string mode = has_ro ? "ro" : text_or(binding.find("mode"), "rw");
      set("volume", fmt::format("{}:{}:{}", source.text, target, mode), source);
    }
  }

  void read_mounts(const PythonValue& mounts) {
    if (!mounts.is_sequence()) set("mount", std::string(unknown_text), mounts);
    for (const PythonValue& item : mounts.items) {
      const bool is_call = item.function == "Mount";
      const bool is_dict = item.kind == PythonValue::Kind::dict;
      const LongMount mount = is_call ? mount_from_call(item) : mount_from_dict(item);
      // Mount(*arguments) has a target that is not known, and no source.
      const bool hides_source = mount.source.empty() && mount.target == unknown_text;
      const bool is_known = (is_call || is_dict) && !item.has_unknown_key() && !hides_source;
      if (!is_known) set("mount", std::string(unknown_text), item);
      if (is_known || !mount.source.empty()) {
        builder_->add_mount(mount, script_->place_at(item.offset));
      }
    }
  }

  void read_ports(const PythonValue& ports) {
    if (ports.kind == PythonValue::Kind::unknown) set("publish", ports.text, ports);
    for (const auto& [port, bindings] : ports.entries) {
      if (bindings.kind != PythonValue::Kind::list) {
        read_port(port, bindings);
        continue;
      }
      for (const PythonValue& binding : bindings.items) read_port(port, binding);
    }
  }

  void read_port(const PythonValue& port, const PythonValue& binding) {
    constexpr std::size_t max_port_size = 32;
    // A binding that is not known can be a port alone, or an address and a port.
    if (binding.kind == PythonValue::Kind::unknown || port.text.size() > max_port_size) {
      set("publish", std::string(unknown_text), port);
    } else {
      set("publish", fmt::format("{}::{}", address_of(binding), port.text), port);
    }
  }

  void read_ulimits(const PythonValue& ulimits) {
    for (const PythonValue& ulimit : ulimits.items) {
      const std::string name = text_or(ulimit.find("name"), text_or(ulimit.find("Name"), ""));
      const std::string hard = text_or(ulimit.find("hard"), text_or(ulimit.find("Hard"), ""));
      set("ulimit", fmt::format("{}={}", name, hard), ulimit);
    }
  }

  void read_device_requests(const PythonValue& requests) {
    if (!requests.is_sequence()) set("device", std::string(unknown_text), requests);
    for (const PythonValue& request : requests.items) set("gpus", "all", request);
  }

  Script* script_;
  ContainerBuilder* builder_;
};

}  // namespace

Keyword classify_keyword(std::string_view keyword) {
  constexpr std::string_view common =
      "command domainname environment hostname image init isolation labels links name network "
      "platform ports remove runtime stderr stdout stream user version volumes";
  constexpr std::string_view typical =
      "auto_remove blkio_weight blkio_weight_device cap_add cap_drop cgroup_parent cgroupns "
      "cpu_count cpu_percent cpu_period cpu_quota cpu_rt_period cpu_rt_runtime cpu_shares "
      "cpuset_cpus cpuset_mems detach device_cgroup_rules device_read_bps device_read_iops "
      "device_requests device_write_bps device_write_iops devices dns dns_opt dns_search "
      "entrypoint extra_hosts group_add healthcheck init_path ipc_mode kernel_memory log_config "
      "lxc_conf mac_address mem_limit mem_reservation mem_swappiness memswap_limit mounts "
      "nano_cpus network_disabled network_mode networking_config oom_kill_disable oom_score_adj "
      "pid_mode pids_limit privileged publish_all_ports read_only restart_policy security_opt "
      "shm_size stdin_open stop_signal storage_opt sysctls tmpfs tty ulimits use_config_proxy "
      "userns_mode uts_mode volume_driver volumes_from working_dir";
  if (is_one_of(keyword, common)) return Keyword::common;
  return is_one_of(keyword, typical) ? Keyword::typical : Keyword::foreign;
}

void read_docker_py_call(const PythonValue& call, const Place& place, std::string subject,
                         Script& script) {
  ContainerBuilder builder(script, place, std::move(subject));
  CallTranslator translator(script, builder);
  for (const auto& [keyword, value] : call.entries) {
    if (keyword.text == unknown_text) {
      builder.mark_incomplete("further arguments", script.place_at(keyword.offset));
    } else if (is_given(&value)) {
      translator.translate(keyword.text, value);
    }
  }
  if (const PythonValue* const image = call.argument("image", 0)) {
    builder.set_image({image->text, script.place_at(image->offset)});
  }
  builder.finish();
}

}  // namespace mayfly::linter::scripts
