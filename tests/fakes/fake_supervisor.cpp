#include "fakes/fake_supervisor.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "base/text.hpp"
#include "plan/code_file.hpp"

namespace mayfly {
namespace {

using wire::Frame;
using wire::Type;

template <class Message>
Message message_in(const Frame& frame) {
  return wire::decode<Message>(frame.payload).value();
}

}  // namespace

FakeSupervisor::FakeSupervisor(FakeHost& host, std::string sandbox_id, const SandboxSpec& spec,
                               Fd socket)
    : host_(host), sandbox_id_(std::move(sandbox_id)), spec_(spec), socket_(std::move(socket)) {
  host_.on_kill(sandbox_id_, [this] { end_sandbox(); });
}

FakeSupervisor::~FakeSupervisor() {
  host_.on_kill(sandbox_id_, {});
  end_sandbox();
}

void FakeSupervisor::end_sandbox() { shutdown(socket_.get(), SHUT_RDWR); }

void FakeSupervisor::send(Type type, wire::Id id, const std::string& payload) {
  std::string frame;
  wire::append_frame(frame, {type, id, payload});
  const std::lock_guard lock(writing_);
  ::send(socket_.get(), frame.data(), frame.size(), MSG_NOSIGNAL);
}

void FakeSupervisor::fault(wire::Id id, const wire::Fault& fault) {
  faulted_.insert(id);
  send(Type::fault, id, wire::encode(fault));
}

void FakeSupervisor::send_hello() {
  wire::Hello hello{.uid = spec_.user.uid,
                    .gid = spec_.user.gid,
                    .no_new_privileges = true,
                    .read_only_root = true,
                    .seccomp = true,
                    .gvisor = spec_.runtime.traits.is_gvisor(),
                    .localhost = true,
                    .interfaces = {"lo"},
                    .memory_limit = spec_.limits.memory.count};
  host_.change([&](const FakeState& state) {
    if (state.edit_hello) state.edit_hello(hello);
  });
  send(Type::hello, wire::sandbox_id, wire::encode(hello));
}

void FakeSupervisor::serve() {
  send_hello();
  wire::FrameReader reader(wire::max_host_frame);
  std::array<char, wire::chunk_size> buffer;
  while (true) {
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count <= 0) break;
    reader.feed({buffer.data(), static_cast<std::size_t>(count)});
    while (const auto frame = reader.next()) {
      if (!faulted_.contains(frame->id)) receive(*frame);
    }
  }
  processes_.clear();
}

void FakeSupervisor::receive(const Frame& frame) {
  switch (frame.type) {
    case Type::file:
    case Type::file_data:
      receive_file(frame);
      break;
    case Type::begin:
      pending_[frame.id].settings = message_in<wire::Begin>(frame);
      if (pending_[frame.id].spawn) start_program(frame.id);
      break;
    case Type::spawn:
      receive_spawn(frame.id, message_in<wire::Spawn>(frame));
      break;
    case Type::code:
      pending_[frame.id].cell_code += frame.payload;
      break;
    case Type::cell: {
      const auto cell = message_in<wire::Cell>(frame);
      FakeRun run{sandbox_id_, pending_[frame.id].cell_code, {}, cell.session_env, cell.directory,
                  cell};
      run.env.insert(run.env.end(), cell.env.begin(), cell.env.end());
      start(frame.id, std::move(run), /*is_compiler=*/false);
      break;
    }
    case Type::fork:
      start(frame.id, {sandbox_id_, main_file(), pending_[frame.id].settings.value().args},
            /*is_compiler=*/false);
      break;
    case Type::access:
      serve_request(frame.id, message_in<wire::Access>(frame));
      break;
    case Type::withdraw:
      withdraw_temporary();
      break;
    case Type::forget:
      pending_.erase(frame.id);
      processes_.erase(frame.id);
      break;
    default:
      if (processes_.contains(frame.id)) processes_[frame.id]->receive(frame);
  }
}

void FakeSupervisor::receive_file(const Frame& frame) {
  if (frame.type == Type::file) {
    host_.change([this](const FakeState& state) {
      if (state.dies_on_upload) end_sandbox();
    });
    incoming_ = message_in<wire::FileHeader>(frame);
    incoming_content_.clear();
  } else {
    incoming_content_ += frame.payload;
  }
  if (std::ssize(incoming_content_) < incoming_.size) return;
  if (incoming_.placement == wire::FileHeader::existing) return;
  last_file_content_ = incoming_content_;
  if (incoming_.placement == wire::FileHeader::temporary) temporary_path_ = incoming_.path;
  const int error = files_.write(incoming_.path, incoming_content_);
  if (error != 0) fault(frame.id, {.name = incoming_.path, .error = error});
}

void FakeSupervisor::withdraw_temporary() {
  if (!temporary_path_.empty()) files_.remove(temporary_path_);
  temporary_path_.clear();
}

void FakeSupervisor::serve_request(wire::Id id, const wire::Access& access) {
  if (access.kind == wire::Access::freeze) {
    host_.change([](FakeState& state) { ++state.freezes; });
    std::this_thread::sleep_for(host_.state().time_to_freeze);
  }
  if (access.kind == wire::Access::reset) {
    for (const auto& [process_id, process] : processes_) process->kill_and_wait();
    if (host_.state().has_ipc_objects) return fault(id, {.name = "", .error = EBUSY});
  }
  const int error =
      files_.serve(access, [&](Type type, const std::string& payload) { send(type, id, payload); });
  if (error != 0) fault(id, {.name = access.path, .error = error});
}

void FakeSupervisor::receive_spawn(wire::Id id, wire::Spawn spawn) {
  const std::string program = spawn.argv.front();
  bool is_missing = false;
  host_.change(
      [&](const FakeState& state) { is_missing = state.missing_programs.contains(program); });
  if (is_missing) {
    fault(id, {.is_program = true, .name = program, .error = ENOENT});
    return;
  }
  pending_[id].spawn = std::move(spawn);
  if (pending_[id].settings) {
    start_program(id);
  } else {
    send(Type::ready, id, wire::encode(wire::Ready{}));
  }
}

std::string FakeSupervisor::main_file() const {
  const std::string& file = spec_.commands.code_file;
  const std::string in_own_folder = files_.read(std::filesystem::path(code_folder) / file);
  return in_own_folder.empty() ? files_.read(file) : in_own_folder;
}

void FakeSupervisor::start_program(wire::Id id) {
  const wire::Spawn spawn = *pending_[id].spawn;
  const wire::Begin settings = *pending_[id].settings;
  if (settings.becomes_kernel) {
    kernel_id_ = id;
    if (!settings.becomes_template) {
      files_.remove(spec_.commands.code_file);
      files_.remove(code_folder);
    }
    send(Type::started, id);
    send(Type::ready, id, wire::encode(wire::Ready{}));
    return;
  }
  FakeRun run{sandbox_id_, last_file_content_, spawn.argv, spawn.env, spawn.directory};
  if (settings.ends_all && !main_file().empty()) run.code = main_file();
  const std::string bash_prefix =
      std::string(". ") + std::string(wire::volume_path) + "/bash/enter.sh; ";
  if (run.code.starts_with(bash_prefix)) run.code.erase(0, bash_prefix.size());
  run.argv.insert(run.argv.end(), settings.args.begin(), settings.args.end());
  if (spawn.argv.front() == "script" || settings.reports_pid) run.code = join(spawn.argv, "\n");
  start(id, std::move(run), /*is_compiler=*/!spawn.next_program.empty());
}

void FakeSupervisor::start(wire::Id id, FakeRun run, bool is_compiler) {
  run.settings = pending_[id].settings.value();
  run.files = files_.workspace();
  pending_.erase(id);
  host_.change([&](FakeState& state) {
    if (state.code_for_all) run.code = *state.code_for_all;
    state.runs.push_back(run);
  });
  send(Type::started, id);
  if (run.settings.reports_pid) send(Type::pid, id, wire::encode(wire::Count{1000 + id}));
  FakeSurroundings surroundings{
      .host = host_,
      .files = files_,
      .send = [this, id](Type type, const std::string& payload) { send(type, id, payload); },
      .end_kernel =
          [this, kernel = kernel_id_] {
            send(Type::exit, kernel, wire::encode(wire::Exit{.code = 1}));
          },
      .end_sandbox = [this] { end_sandbox(); }};
  processes_[id] =
      std::make_unique<FakeProcess>(std::move(surroundings), std::move(run), is_compiler);
}

}  // namespace mayfly
