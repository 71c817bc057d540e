#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "fakes/fake_files.hpp"
#include "fakes/fake_host.hpp"

namespace mayfly {

/// What a fake process can do to its sandbox.
struct FakeSurroundings {
  FakeHost& host;
  FakeFiles& files;
  FakeFiles::Send send;  ///< Sends a frame with the process's id.
  std::function<void()> end_kernel;
  std::function<void()> end_sandbox;
};

/// Runs a script on a thread of its own, with a real process's flow control. Each line is a
/// command, and a line that is none is ignored:
///
///     out TEXT, err TEXT   print a line             exit N, signal N    end in that way
///     cat                  copy stdin to stdout     flood               print for ever
///     args, env NAME       print these              read PATH           print a file
///     write PATH TEXT      write a file             fill PATH SIZE      write a large one
///     answer TEXT          write the answer file that a JavaScript case names
///     obey-stdin           go on with stdin as the script
///     remove PATH          remove a file            sleep MILLISECONDS
///     wait NAME            wait for FakeHost::open_gate(NAME)
///     await-signal         wait for a signal, and go on
///     hang                 never end, and ignore every signal
///     peak BYTES, cpu MILLISECONDS     report that much use; `spin` passes the CPU limit
///     value TEXT, display MIME TEXT    report a result as Python does
///     tool REQUEST         call a tool, and print the answer; `quiet-tool` prints nothing
///     raise NAME TEXT      report an exception, and exit with 1
///     oom                  the sandbox is killed for memory
///     die, end-kernel      the whole sandbox, or the session's kernel, dies
///     frame TYPE HEX       send a frame with that type number and payload, whatever the rules
///     compile-error TEXT, compile-warning TEXT     only the compile step obeys these two
class FakeProcess {
 public:
  FakeProcess(FakeSurroundings surroundings, FakeRun run, bool is_compiler);
  ~FakeProcess();
  FakeProcess(const FakeProcess&) = delete;
  FakeProcess& operator=(const FakeProcess&) = delete;

  /// Takes `input`, `input_end`, `output_taken`, `signal` or `tool_answer`.
  void receive(const wire::Frame& frame);
  /// Kills it, and waits until it has sent its exit.
  void kill_and_wait();

 private:
  void run();
  /// Each of these returns false once the process has ended.
  bool obey(const std::string& command, const std::string& argument);
  bool obey_as_compiler(const std::string& command, const std::string& argument);
  bool obey_file_command(const std::string& command, const std::string& argument);
  bool print(wire::Type type, std::string_view bytes);
  bool report(const wire::Texts& texts);
  bool call_tool(const std::string& request, bool prints_answer);
  bool copy_stdin();
  bool obey_stdin();
  bool wait_until(const std::function<bool()>& condition);

  const FakeSurroundings surroundings_;
  const FakeRun run_;
  const bool is_compiler_;
  wire::Exit exit_;
  bool sends_exit_ = true;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::stop_source signalled_;
  std::stop_source destroyed_;
  int signal_ = 0;
  std::string input_;
  bool input_ended_ = false;
  std::optional<std::string> tool_answer_;
  std::size_t credit_ = wire::output_window;
  std::jthread thread_{[this] { run(); }};
};

}  // namespace mayfly
