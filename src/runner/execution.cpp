#include "runner/execution.hpp"

#include <fmt/core.h>

#include <csignal>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/wasi.hpp"
#include "runner/verdict.hpp"
#include "sandbox/reports.hpp"
#include "sandbox/returned_files.hpp"

namespace mayfly {
namespace {

using Event = Channel::Event;
using wire::Type;

// How long a supervisor has, once told to kill, to hand over the last output and the files.
constexpr Millis kill_grace = 600ms;
// How long a session's Python has to give way, and how often it is asked to.
constexpr Millis interrupt_grace = 2s;
constexpr Millis interrupt_every = 400ms;

class Execution {
 public:
  Execution(Sandbox& sandbox, const Job& job, Result& result)
      : sandbox_(sandbox),
        channel_(sandbox.channel),
        job_(job),
        limits_(job.policy.limits),
        result_(result) {}

  Expected<void> run() {
    auto ran = upload();
    if (ran && !job_.language.compile.empty()) ran = compile();
    if (ran && !ending_.compiling) ran = run_program();
    if (!ran) return ran;
    ending_.lives_on = job_.cell && ending_.exit && !ending_.exit->kernel_ended;
    const std::int64_t loaded = sandbox_.interpreter_memory + uploaded_;
    const auto killed = sandbox_.lease->killed_for_memory(
        suspicion(ending_, limits_, loaded, Clock::now() - first_sent_));
    const bool saw_memory_kill = ending_.exit && ending_.exit->memory_kill;
    if (ending_.compiling) sandbox_.finished = ending_.exit.has_value();
    if (killed != MemoryKill::no || saw_memory_kill || (ending_.exit && ending_.exit->kernel_ended))
      sandbox_.finished = sandbox_.finished && !sandbox_.kept;
    if (!killed && !saw_memory_kill) return failure(killed);
    if (!started_ && !killing() && !saw_memory_kill && killed != MemoryKill::yes)
      return ended_before_start();
    give_verdict(ending_, killed.value_or(MemoryKill::yes), result_);
    if (ending_.cancelled) return cancelled();
    if (!ending_.compiling &&
        result_.peak_memory_bytes > job_.request.memory_bytes.value_or(INT64_MAX)) {
      result_.status = Status::memory_limit;
      result_.exit_code = result_.signal = std::nullopt;
    }
    if (result_.status == Status::ok) result_.exception.reset();
    if (sandbox_.kept) sandbox_.interpreter_memory = std::max(loaded, result_.peak_memory_bytes);
    return {};
  }

 private:
  void send_file(const std::string& path, std::string_view content, bool temporary = false) {
    channel_.send(Type::file, wire::encode(wire::FileHeader{path, std::ssize(content), temporary}));
    channel_.send_chunks(Type::file_data, content);
    uploaded_ += std::ssize(content);
  }

  Expected<void> upload() {
    // An interpreter reads its environment as it starts, so a new one is needed.
    if (!job_.request.env.empty() && std::exchange(sandbox_.interpreter_waits, false))
      channel_.send(Type::discard);
    for (const File& file : job_.request.files) send_file(file.path, file.content);
    if (job_.cell) {
      channel_.send_chunks(Type::code, job_.source);
    } else {
      const std::string& directory = job_.request.directory;
      send_file((directory.empty() ? "" : directory + "/") + job_.language.file, job_.source,
                sandbox_.kept);
    }
    Event event = Event::frame;
    for (const Deadline deadline = Clock::now() + startup_limit; event == Event::frame;) {
      event = Clock::now() < deadline ? channel_.flush(deadline, job_.stop) : Event::deadline;
      if (event == Event::frame && is_believed_fault()) return fault();
      if (event == Event::frame && !take(channel_.frame())) break;
    }
    if (event == Event::stopped) {
      sandbox_.finished = sandbox_.kept;
      return cancelled();
    }
    if (event != Event::deadline) return {};
    return fail_for_now("engine_timeout", "the sandbox did not take the request's files in time",
                        "Check the host's load, or send less.");
  }

  // Once guest code has started, a fault may be forged, and so counts as breaking the protocol.
  [[nodiscard]] bool is_believed_fault() const {
    return channel_.frame().type == Type::fault && !started_;
  }

  Failure ended_before_start() {
    sandbox_.finished = false;
    return fail_for_now("start_failed", "the sandbox ended before the code was started",
                        "Send the run again. If it recurs, look at the engine's log.");
  }

  Failure fault() {
    sandbox_.finished = sandbox_.kept;
    return Failure(explain_fault(channel_.frame().payload, sandbox_.lease->spec()));
  }

  void spawn(wire::Spawn program) {
    if (!runs_modules(job_.policy)) {
      program.env = entries_of(job_.request.env);
    } else if (!ending_.compiling) {
      program.argv = wasi::with_variables(wasi::with_variables(program.argv, job_.policy.env),
                                          job_.request.env);
    }
    program.directory = job_.request.directory;
    channel_.send(Type::spawn, wire::encode(std::move(program)));
  }

  Expected<void> compile() {
    ending_.compiling = true;
    wire::Spawn compiler{job_.language.compile, {}, false, {}};
    compiler.next_program = job_.language.run.front();
    spawn(std::move(compiler));
    channel_.send(Type::input_end);
    if (auto watched = watch(job_.request.compile_timeout.value_or(limits_.compile_timeout));
        !watched)
      return watched;
    result_.compile_output = result_.stdout_data + result_.stderr_data;
    if (is_clean(ending_)) {
      // A compiler's warnings are not the program's output.
      result_.stdout_data.clear();
      result_.stderr_data.clear();
      ending_ = {};
    } else if (job_.on_output) {
      if (!result_.stdout_data.empty()) job_.on_output(Stream::out, result_.stdout_data);
      if (!result_.stderr_data.empty()) job_.on_output(Stream::err, result_.stderr_data);
    }
    return {};
  }

  Expected<void> run_program() {
    const Millis timeout = job_.request.timeout.value_or(limits_.timeout);
    const std::chrono::seconds collect_limit = time_to_collect(limits_.files);
    const auto& args = job_.request.args;
    const wire::Number cpu_limit =
        std::min<Millis>(job_.request.cpu_time.value_or(0ms), 1000h).count() * 1000;
    wire::Spawn program = program_of(job_.language);
    channel_.send(
        Type::begin,
        wire::encode(wire::Begin{
            program.hold ? args : wire::Texts{}, sandbox_.kept ? "" : job_.language.file,
            limits_.files.count,
            std::chrono::ceil<std::chrono::seconds>(timeout + collect_limit).count(), cpu_limit}));
    if (!program.hold) program.argv.insert(program.argv.end(), args.begin(), args.end());
    if (std::optional<wire::Cell> cell = job_.cell) {
      cell->args = args;
      cell->env = entries_of(job_.request.env);
      channel_.send(Type::cell, wire::encode(std::move(*cell)));
    } else if (!sandbox_.interpreter_waits) {
      spawn(std::move(program));
    }
    job_.input.feed(channel_);
    if (auto watched = watch(timeout); !watched) return watched;
    if (!ending_.exit) return {};
    if (!killing() || sandbox_.kept) deadline_ = Clock::now() + collect_limit;
    if (cpu_limit > 0 && ending_.exit->cpu_micros > cpu_limit) ending_.timed_out = true;
    return collect();
  }

  [[nodiscard]] bool killing() const {
    return ending_.timed_out || ending_.flooded || ending_.cancelled;
  }

  void kill(bool& reason) {
    if (!killing()) {
      deadline_ = Clock::now() + (sandbox_.kept ? interrupt_grace : kill_grace);
      next_kill_ = Clock::now();
    }
    reason = true;
  }

  // A session outlives a run that is cancelled, if its code gives way.
  [[nodiscard]] const std::stop_token& stop() const {
    return ending_.cancelled ? job_.abort : job_.stop;
  }
  [[nodiscard]] bool gives_up() const { return !sandbox_.kept || job_.abort.stop_requested(); }

  // Follows one program until it exits, or the supervisor is given up on.
  Expected<void> watch(Millis timeout) {
    const Deadline start = Clock::now();
    deadline_ = start + timeout;
    for (bool sound = true; sound && !ending_.exit;) {
      if (!killing()) result_.wall_ms = to_millis(Clock::now() - start);
      if (Clock::now() >= deadline_) {
        if (killing()) break;
        kill(ending_.timed_out);
      }
      if (Clock::now() >= next_kill_) {
        channel_.send(Type::kill);
        next_kill_ = job_.cell ? Clock::now() + interrupt_every : Deadline::max();
      }
      const bool feeding = !ending_.compiling && !killing();
      const Event event = channel_.next(std::min(deadline_, next_kill_), stop(),
                                        feeding ? job_.input.wanted_fd() : -1);
      if (event == Event::stopped && gives_up()) return cancelled();
      if (event == Event::stopped) kill(ending_.cancelled);
      if (event == Event::frame && is_believed_fault()) return fault();
      if (event == Event::input) job_.input.read_fd(channel_);
      sound = event == Event::frame ? take(channel_.frame()) : event != Event::ended;
    }
    if (!killing()) result_.wall_ms = to_millis(Clock::now() - start);
    return {};
  }

  // False for a frame that an honest supervisor would not send.
  bool take(const wire::Frame& frame) {
    switch (frame.type) {
      case Type::out:
        return keep(Stream::out, result_.stdout_data, frame.payload);
      case Type::err:
        return keep(Stream::err, result_.stderr_data, frame.payload);
      case Type::report:
        reports_.take(frame.payload);
        return true;
      case Type::ready:
        return true;
      case Type::started:
        started_ = true;
        return true;
      case Type::input_taken: {
        const auto taken = wire::decode<wire::Count>(frame.payload);
        if (taken && !ending_.compiling) job_.input.feed(channel_, taken->count);
        return taken.has_value();
      }
      case Type::exit: {
        const auto exit = wire::decode<wire::Exit>(frame.payload);
        if (exit && exit->code <= UINT8_MAX && exit->signal < NSIG) ending_.exit = exit;
        return ending_.exit.has_value();
      }
      default:
        return false;
    }
  }

  bool keep(Stream stream, std::string& kept, std::string_view bytes) {
    const std::string_view part =
        bytes.substr(0, static_cast<std::size_t>(limits_.output.count) - kept.size());
    kept += part;
    if (job_.on_output && !ending_.compiling && !part.empty()) job_.on_output(stream, part);
    if (part.size() < bytes.size()) kill(ending_.flooded);
    return true;
  }

  Expected<void> collect() {
    ReturnedFiles files(limits_.files, result_);
    while (!files.done() && Clock::now() < deadline_) {
      const Event event = channel_.next(deadline_, stop());
      if (event == Event::stopped && gives_up()) return cancelled();
      if (event == Event::stopped) {
        ending_.cancelled = true;
        continue;
      }
      if (event == Event::deadline) break;
      if (event == Event::ended || !files.take(channel_.frame())) {
        ending_.exit.reset();
        return {};
      }
    }
    if (files.done()) {
      sandbox_.finished = true;
      if (!sandbox_.kept) sandbox_.lease->expect_clean_exit();
    } else {
      result_.warnings.emplace_back("the sandbox did not hand over all of its files in time");
    }
    return {};
  }

  Sandbox& sandbox_;
  Channel& channel_;
  const Job& job_;
  const Limits& limits_;
  Result& result_;
  const Deadline first_sent_ = Clock::now();
  Reports reports_{result_};
  Deadline deadline_;
  Deadline next_kill_ = Deadline::max();
  std::int64_t uploaded_ = 0;
  bool started_ = false;  // the guest's code may have run
  Ending ending_;
};

}  // namespace

Expected<void> execute(Sandbox& sandbox, const Job& job, Result& result) {
  const SandboxSpec& spec = sandbox.lease->spec();
  result.sandbox_id = sandbox.lease->id();
  result.runtime = spec.runtime.name;
  result.image_id = spec.image.id;
  result.warnings.insert(result.warnings.end(), sandbox.warnings.begin(), sandbox.warnings.end());
  sandbox.finished = false;
  // Also where the output callback throws.
  const auto end_run = [&result](egress::Proxy* proxy) {
    for (std::string& warning : proxy->ledger().end_run())
      result.warnings.push_back(std::move(warning));
  };
  const std::unique_ptr<egress::Proxy, decltype(end_run)> open(sandbox.proxy.get(), end_run);
  if (open) open->ledger().begin_run(job.record_egress, job.request.network);
  return Execution(sandbox, job, result).run();
}

}  // namespace mayfly
