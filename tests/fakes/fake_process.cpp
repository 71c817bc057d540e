#include "fakes/fake_process.hpp"

#include <csignal>
#include <sstream>
#include <utility>

#include "base/text.hpp"
#include "base/time.hpp"

namespace mayfly {
namespace {

using wire::Type;

// Splits a line at its first space.
std::pair<std::string, std::string> split_word(const std::string& line) {
  const std::size_t space = line.find(' ');
  return {line.substr(0, space), space == std::string::npos ? "" : line.substr(space + 1)};
}

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  }
  return bytes;
}

std::string variable_of(const FakeRun& run, const std::string& name) {
  std::string value;
  for (const std::string& entry : run.env) {
    if (entry.starts_with(name + "=")) value = entry.substr(name.size() + 1);
  }
  return value;
}

}  // namespace

FakeProcess::FakeProcess(FakeSurroundings surroundings, FakeRun run, bool is_compiler)
    : surroundings_(std::move(surroundings)), run_(std::move(run)), is_compiler_(is_compiler) {}

FakeProcess::~FakeProcess() {
  destroyed_.request_stop();
  signalled_.request_stop();
}

void FakeProcess::receive(const wire::Frame& frame) {
  const wire::Number count = wire::decode<wire::Count>(frame.payload).value_or(wire::Count{}).count;
  {
    const std::lock_guard lock(mutex_);
    if (frame.type == Type::input) input_ += frame.payload;
    if (frame.type == Type::input_end) input_ended_ = true;
    if (frame.type == Type::output_taken) credit_ += static_cast<std::size_t>(count);
    if (frame.type == Type::tool_answer) {
      tool_answer_ = wire::decode<wire::ToolAnswer>(frame.payload).value().json;
    }
    if (frame.type == Type::signal && signal_ == 0) signal_ = static_cast<int>(count);
  }
  if (frame.type == Type::signal) signalled_.request_stop();
  changed_.notify_all();
}

void FakeProcess::kill_and_wait() {
  receive({Type::signal, 0, wire::encode(wire::Count{SIGKILL})});
  destroyed_.request_stop();
  if (thread_.joinable()) thread_.join();
}

bool FakeProcess::wait_until(const std::function<bool()>& condition) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, signalled_.get_token(), condition);
  return !signalled_.stop_requested();
}

bool FakeProcess::print(Type type, std::string_view bytes) {
  while (!bytes.empty()) {
    if (!wait_until([this] { return credit_ > wire::output_frame_overhead; })) return false;
    std::unique_lock lock(mutex_);
    const std::size_t room = std::min(wire::chunk_size, credit_ - wire::output_frame_overhead);
    const std::string part(bytes.substr(0, room));
    credit_ -= part.size() + wire::output_frame_overhead;
    lock.unlock();
    surroundings_.send(type, part);
    bytes.remove_prefix(part.size());
  }
  return true;
}

bool FakeProcess::report(const wire::Texts& texts) {
  std::string record;
  wire::put(record, texts);
  std::string sized;
  wire::put(sized, record);
  return print(Type::report, sized);
}

bool FakeProcess::call_tool(const std::string& request, bool prints_answer) {
  if (!print(Type::tool_calls, wire::encode(wire::ToolAnswer{1, request}))) return false;
  if (!wait_until([this] { return tool_answer_.has_value(); })) return false;
  std::unique_lock lock(mutex_);
  const std::string answer = std::exchange(tool_answer_, {}).value();
  lock.unlock();
  return !prints_answer || print(Type::out, answer + "\n");
}

bool FakeProcess::copy_stdin() {
  while (wait_until([this] { return !input_.empty() || input_ended_; })) {
    std::unique_lock lock(mutex_);
    std::string bytes;
    bytes.swap(input_);
    lock.unlock();
    if (bytes.empty()) return true;
    if (run_.settings.stdin_file.empty()) {
      surroundings_.send(Type::input_taken, wire::encode(wire::Count{std::ssize(bytes)}));
    }
    if (!print(Type::out, bytes)) return false;
  }
  return false;
}

bool FakeProcess::obey_stdin() {
  if (!wait_until([this] { return input_ended_; })) return false;
  // No more input comes, so it can be read without the lock.
  return std::ranges::all_of(split(input_, '\n'), [this](std::string_view line) {
    const auto [command, argument] = split_word(std::string(line));
    return obey(command, argument);
  });
}

bool FakeProcess::obey_as_compiler(const std::string& command, const std::string& argument) {
  if (command == "compile-warning") return print(Type::err, argument + "\n");
  if (command != "compile-error") return true;
  print(Type::err, argument + "\n");
  exit_.code = 1;
  return false;
}

bool FakeProcess::obey_file_command(const std::string& command, const std::string& argument) {
  FakeFiles& files = surroundings_.files;
  const auto [path, rest] = split_word(argument);
  if (command == "read") return print(Type::out, files.read(path));
  if (command == "write") files.write(path, rest);
  if (command == "answer") {
    const std::size_t start = run_.code.find("/home/user/.mayfly-answer-");
    files.write(run_.code.substr(start, run_.code.find('\'', start) - start), argument);
  }
  if (command == "fill") files.write(path, std::string(std::stoul(rest), 'x'));
  if (command == "remove") files.remove(path);
  return true;
}

bool FakeProcess::obey(const std::string& command, const std::string& argument) {
  const auto [first, rest] = split_word(argument);
  if (command == "out") return print(Type::out, argument + "\n");
  if (command == "err") return print(Type::err, argument + "\n");
  if (command.ends_with("tool")) return call_tool(argument, command == "tool");
  if (command == "cat") return copy_stdin();
  if (command == "obey-stdin") return obey_stdin();
  if (command == "args") return print(Type::out, join(run_.argv, " ") + "\n");
  if (command == "env") return print(Type::out, variable_of(run_, argument) + "\n");
  if (command == "value") return report({"value", "text/plain", argument});
  if (command == "display") return report({"display", first, rest});
  if (command == "sleep") return sleep_for(Millis(std::stol(argument)), signalled_.get_token());
  if (command == "wait") {
    const auto is_open = [&](const FakeState& state) {
      return state.open_gates.contains(argument);
    };
    return surroundings_.host.wait(is_open, signalled_.get_token());
  }
  if (command == "await-signal") sleep_for(1h, signalled_.get_token());
  if (command == "peak") exit_.peak_memory = std::stol(argument);
  if (command == "cpu") exit_.cpu_micros = std::stol(argument) * 1000;
  if (command == "frame") surroundings_.send(static_cast<Type>(std::stoi(first)), from_hex(rest));

  if (command == "exit") {
    exit_.code = std::stol(argument);
  } else if (command == "signal") {
    exit_.signal = std::stol(argument);
  } else if (command == "raise") {
    const std::string traceback =
        "Traceback (most recent call last):\n" + first + ": " + rest + "\n";
    print(Type::err, traceback);
    report({"exception", first, rest, traceback});
    exit_.code = 1;
  } else if (command == "flood") {
    const std::string block(wire::chunk_size, 'x');
    while (print(Type::out, block)) {
    }
  } else if (command == "spin") {
    exit_.cpu_micros = run_.settings.cpu_micros + 1;
    exit_.signal = run_.cell ? 0 : SIGKILL;
    if (run_.cell) surroundings_.send(Type::cpu_limit, "");
    if (run_.cell) sleep_for(1h, signalled_.get_token());
  } else if (command == "hang") {
    sleep_for(1h, destroyed_.get_token());
  } else if (command == "end-kernel") {
    surroundings_.end_kernel();
    exit_.code = 1;
  } else if (command == "oom" || command == "die") {
    surroundings_.host.change([&](FakeState& state) {
      if (command == "oom") state.killed_for_memory.insert(run_.sandbox_id);
    });
    surroundings_.end_sandbox();
    sends_exit_ = false;
  } else {
    return obey_file_command(command, argument);
  }
  return false;
}

void FakeProcess::run() {
  if (const std::string& path = run_.settings.stdin_file; !path.empty()) {
    receive({Type::input, 0, surroundings_.files.read(path)});
    surroundings_.files.remove(path);
  }
  std::istringstream lines(run_.code);
  std::string line;
  while (std::getline(lines, line)) {
    const auto [command, argument] = split_word(line);
    if (!(is_compiler_ ? obey_as_compiler(command, argument) : obey(command, argument))) break;
  }
  if (!sends_exit_) return;
  std::unique_lock lock(mutex_);
  // Python turns an interrupt into an exception, and so into an exit code.
  if (signal_ != 0 && run_.cell) exit_.code = 1;
  if (signal_ != 0 && !run_.cell) exit_.signal = signal_;
  lock.unlock();
  surroundings_.send(Type::exit, wire::encode(exit_));
  if (run_.settings.returns_changes) {
    surroundings_.files.send_changes(run_.files, run_.settings, surroundings_.send);
  }
}

}  // namespace mayfly
