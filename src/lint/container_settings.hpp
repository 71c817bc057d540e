#pragma once

#include <string>
#include <string_view>

#include "lint/value.hpp"

/// Readers for the settings that Compose files and Docker configurations spell alike.
namespace mayfly::linter {

/// Reads an option such as "no-new-privileges:true" or "seccomp=unconfined".
void add_security_option(const Value& option, Container& container);
void add_capabilities(const Value& added, const Value& dropped, Container& container);
/// Notes that the container shares the named namespace, if the mode is "host".
void add_namespace(const Value& mode, const char* name, Container& container);
/// Reads "NAME=value".
void add_variable(const Value& entry, Container& container);
/// Reads "source:target:options", which is a host mount or a volume.
void add_bind(const Value& bind, Container& container);
/// Takes mount options such as "size=64m,noexec". A read-only tmpfs is left out.
void add_tmpfs(const std::string& path, std::string_view options, const Place& place,
               Container& container);
/// Like add_tmpfs, for a mount whose size is a key of its own.
void add_tmpfs_with_size(const std::string& path, const Value& size, const Place& place,
                         Container& container);
/// Turns a CPU quota and its period, both in microseconds, into a number of CPUs.
void read_cpu_quota(const Value& quota, const Value& period, Container& container);
/// Under gVisor, the guest's process limit is the nproc ulimit. Read the runtime and the limit on
/// pids before calling this.
void apply_nproc(const Value& nproc, Container& container);

}  // namespace mayfly::linter
