#include "compat/judge0/self_description.hpp"

#include "compat/judge0/store.hpp"
#include "plan/sandbox_spec.hpp"
#include "policy/spec.hpp"

namespace mayfly::compat::judge0 {
namespace {

Json feature_settings(const Policy& policy) {
  return {{"maintenance_mode", false},
          {"use_docs_as_homepage", false},
          {"enable_wait_result", true},
          {"enable_batched_submissions", true},
          {"max_submission_batch_size", max_batch},
          {"max_queue_size", Store::Limits().unfinished_per_owner},
          {"submission_cache_duration", 0},
          {"enable_submission_delete", false},
          {"enable_command_line_arguments", true},
          {"enable_compiler_options", false},
          {"allowed_languages_for_compile_options", Json::array()},
          {"enable_callbacks", false},
          {"callbacks_max_tries", 0},
          {"callbacks_timeout", 0},
          {"enable_additional_files", false},
          {"max_extract_size", 0},
          {"redirect_stderr_to_stdout", false},
          {"enable_network", false},
          {"allow_enable_network", !policy.allowed_hosts().empty()},
          {"enable_per_process_and_thread_time_limit", false},
          {"allow_enable_per_process_and_thread_time_limit", false},
          {"enable_per_process_and_thread_memory_limit", false},
          {"allow_enable_per_process_and_thread_memory_limit", false}};
}

}  // namespace

Json about_json(Edition edition) {
  return {{"version", edition == Edition::ce ? "1.13.1" : "1.13.1-extra"},
          {"homepage", ""},
          {"source_code", ""},
          {"maintainer", "mayfly " MAYFLY_VERSION}};
}

Json config_json(const Policy& policy) {
  const Limits& limits = spec_of(policy).limits;
  Json config = feature_settings(policy);
  // Judge0 has a default and a maximum for each limit. The policy's limit is both.
  const auto set_limit = [&](const std::string& name, const Json& value) {
    config[name] = value;
    config["max_" + name] = value;
  };
  const double seconds = to_millis(limits.timeout) / 1000;
  set_limit("wall_time_limit", seconds);
  set_limit("cpu_time_limit", seconds);
  set_limit("cpu_extra_time", 0);
  set_limit("memory_limit", limits.memory.count / kib);
  set_limit("number_of_runs", 1);
  set_limit("max_processes_and_or_threads", limits.processes);
  set_limit("max_file_size", policy.workspace_bytes() / kib);
  // C and C++ may get a larger stack, but every language gets this much.
  set_limit("stack_limit", limits.stack.value_or(usual_stack).count / kib);
  return config;
}

}  // namespace mayfly::compat::judge0
