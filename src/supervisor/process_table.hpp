#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "supervisor/children.hpp"
#include "supervisor/kernel.hpp"
#include "supervisor/process.hpp"

namespace mayfly::supervisor {

/// The processes that the host has asked for, by their ids. It learns when they end, and tells the
/// host. A process is dropped once its exit has been sent.
class ProcessTable {
 public:
  /// `sees_memory_kills` says whether the sandbox's cgroup counts kills for memory.
  ProcessTable(Link& link, bool sees_memory_kills);

  [[nodiscard]] Process& find_or_add(wire::Id id);
  /// Gives null for a process that has been dropped.
  [[nodiscard]] Process* find(wire::Id id);
  [[nodiscard]] Kernel& kernel() { return kernel_; }
  /// Has the interpreter take the place of the first program that would wait in the bootstrap.
  void adopt(WaitingInterpreter interpreter) { waiting_ = std::move(interpreter); }

  /// These two follow the frames of the same names.
  void begin(wire::Id id, wire::Begin settings);
  [[nodiscard]] std::optional<wire::Fault> spawn(wire::Id id, const wire::Spawn& spawn);

  /// Ends a process and drops it. The host hears no more of it.
  void forget(wire::Id id);
  /// Reaps the children that have ended.
  void reap();
  /// Kills every process of the sandbox but a template that waits, and waits until they are gone.
  void end_all_but_template();

  /// The handlers drop no process, so they stay valid until advance or forget is called.
  void watch(PollSet& polls);
  /// Checks the CPU times, relays what has gathered, and reports the processes that have ended.
  void advance();

 private:
  /// Gives the process that the child was, or null for an orphan.
  Process* record_end(const EndedChild& child);
  void let_stragglers_finish();
  void end_all();
  void accept_python();
  void accept_output_buffer();
  void hear_kernel();
  [[nodiscard]] Process* running_cell();

  Link& link_;
  const bool sees_memory_kills_;
  Fd python_listener_;
  Fd buffer_listener_;
  std::optional<WaitingInterpreter> waiting_;
  Kernel kernel_;
  std::map<std::string, std::shared_ptr<NodeKernel>> node_kernels_;  // by their contexts
  OutputSink sink_;
  std::map<wire::Id, Process> processes_;
};

}  // namespace mayfly::supervisor
