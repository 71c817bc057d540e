#pragma once

#include "lint/judge.hpp"
#include "lint/rules.hpp"

/// What each rule of rules.cpp looks for.
namespace mayfly::linter::check {

void mounts(const Container& container, const Report& report, MountKind kind);
void allowlist(const Container& container, const Report& report, Reach reach);

void privileged(const Container& container, const Report& report);
void host_mount(const Container& container, const Report& report);
void device(const Container& container, const Report& report);
void host_namespace(const Container& container, const Report& report);
void network(const Container& container, const Report& report);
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

}  // namespace mayfly::linter::check
