#pragma once

#include "lint/rules.hpp"

/// One function for each rule of rules.cpp, which says why the rule exists and what the fix is.
namespace mayfly::linter::check {

void privileged(const Container& container, const Report& report);
void docker_socket(const Container& container, const Report& report);
void system_mount(const Container& container, const Report& report);
void credential_mount(const Container& container, const Report& report);
void host_mount(const Container& container, const Report& report);
void device(const Container& container, const Report& report);
void host_namespace(const Container& container, const Report& report);
void network(const Container& container, const Report& report);
void wide_allowlist(const Container& container, const Report& report);
void private_allowlist(const Container& container, const Report& report);
void metadata_allowlist(const Container& container, const Report& report);
void writable_root(const Container& container, const Report& report);
void unsized_tmpfs(const Container& container, const Report& report);
void root_user(const Container& container, const Report& report);
void capabilities_kept(const Container& container, const Report& report);
void capability_added(const Container& container, const Report& report);
void new_privileges(const Container& container, const Report& report);
void unconfined(const Container& container, const Report& report);
void no_memory_limit(const Container& container, const Report& report);
void no_cpu_limit(const Container& container, const Report& report);
void no_process_limit(const Container& container, const Report& report);
void swap(const Container& container, const Report& report);
void long_timeout(const Container& container, const Report& report);
void shared_kernel(const Container& container, const Report& report);
void weak_runtime(const Container& container, const Report& report);
void unpinned_image(const Container& container, const Report& report);
void unpinned_package(const Container& container, const Report& report);
void secret(const Container& container, const Report& report);
void conflicting_limits(const Container& container, const Report& report);
void waived_limit(const Container& container, const Report& report);
void wide_image_pattern(const Container& container, const Report& report);
void sensitive_folder(const Container& container, const Report& report);
void published_port(const Container& container, const Report& report);
void exposed_service(const Container& container, const Report& report);
void host_program(const Container& container, const Report& report);
void unknown_value(const Container& container, const Report& report);

}  // namespace mayfly::linter::check
