#include "analysis/calls/open_files.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <algorithm>

namespace weft::analysis {
namespace {

using Effect = SyscallKind::Effect;

constexpr size_t max_followed_processes = 1 << 14;

/// For a call without a signature.
const Syscall::Argument* argument_named(const Syscall& call, std::initializer_list<std::string_view> names) {
  const auto found = std::ranges::find_if(call.arguments, [&](const Syscall::Argument& argument) {
    return argument.field != nullptr && std::ranges::count(names, argument.field->name) != 0;
  });
  return call.kind->signature == nullptr && found != call.arguments.end() ? &*found : nullptr;
}

int64_t integer_argument(const Syscall& call, size_t place) {
  return place < call.arguments.size() ? static_cast<int32_t>(call.arguments[place].bits) : -1;
}

/// Whether the descriptor that a call makes is known to stay open across an exec.
bool makes_lasting_descriptor(const Syscall& call) {
  const Syscall::Argument* flags = call.argument(ArgumentKind::open_flags);
  if (flags == nullptr) flags = call.argument(ArgumentKind::descriptor_flags);
  if (flags != nullptr) return call.kind->is_local && (flags->bits & O_CLOEXEC) == 0;
  return call.kind->effect == Effect::copy_fd;
}

}  // namespace

std::optional<int64_t> descriptor_of(const Syscall& call) {
  const Syscall::Argument* argument = call.argument(ArgumentKind::fd);
  if (argument == nullptr) argument = argument_named(call, {"fd", "oldfd", "fildes"});
  // A folder with an empty path is itself what is meant.
  const Syscall::Argument* const path = call.argument(ArgumentKind::path);
  if (argument == nullptr && path != nullptr && (path->contents ? path->contents->empty() : path->bits == 0))
    argument = call.argument(ArgumentKind::folder_fd);
  if (argument == nullptr || static_cast<int32_t>(argument->bits) < 0) return std::nullopt;
  return static_cast<int32_t>(argument->bits);
}

OpenFiles::OpenFiles(const Reader& reader)
    : is_enabled_(std::ranges::any_of(reader.event_types(), [](const EventType* type) {
        const model::Meaning& meaning = model::meaning_of(*type);
        return meaning.role == model::Role::syscall_entry ||
               (meaning.role == model::Role::named_syscall_entry && meaning.syscall.name == "close");
      })) {}

std::string OpenFiles::enter(const Syscall& call) {
  const Syscall::Argument* named = call.argument(ArgumentKind::path);
  if (named == nullptr) named = argument_named(call, {"filename", "pathname", "path"});
  std::string path = named != nullptr ? named->contents.value_or("") : "";
  // Without its process, a thread could not be told of what another has closed.
  if (!is_enabled_ || call.pid == 0) return path;
  if (processes_.size() > max_followed_processes || forks_.size() > max_followed_processes) lose();
  Files& files = processes_[call.pid];
  const std::optional<int64_t> descriptor = descriptor_of(call);
  const auto file = descriptor ? files.find(*descriptor) : files.end();
  if (path.empty() && file != files.end()) path = file->second.path;
  switch (call.kind->effect) {
    case Effect::close:
      if (file != files.end()) files.erase(file);
      break;
    case Effect::close_range:
      std::erase_if(files, [&](const auto& pair) {
        return pair.first >= integer_argument(call, 0) &&
               pair.first <= static_cast<uint32_t>(integer_argument(call, 1));
      });
      break;
    case Effect::fork:
      forks_[call.tid] = {files};
      break;
    case Effect::end_process:
      processes_.erase(call.pid);
      break;
    default:
      // ioctl can mark a descriptor to be closed at an exec.
      if (file != files.end() && call.argument(ArgumentKind::ioctl_request) != nullptr &&
          static_cast<uint32_t>(integer_argument(call, 1)) == FIOCLEX)
        file->second.survives_exec = false;
  }
  return path;
}

void OpenFiles::leave(const Syscall& call, const std::string& path) {
  if (!is_enabled_ || call.pid == 0) return;
  const Effect effect = call.kind->effect;
  if (effect == Effect::fork) return leave_fork(call);
  if (effect == Effect::none || call.result < 0) return;
  Files& files = processes_[call.pid];
  const auto set = [&](bool survives_exec) {
    path.empty() ? void(files.erase(call.result)) : void(files[call.result] = {path, survives_exec});
  };
  if (effect == Effect::open || effect == Effect::copy_fd) set(makes_lasting_descriptor(call));
  if (effect == Effect::exec)
    std::erase_if(files, [](const auto& pair) { return !pair.second.survives_exec; });
  if (effect != Effect::fcntl) return;
  const int64_t command = integer_argument(call, 1);
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) set(command == F_DUPFD);
  if (const auto file = files.find(integer_argument(call, 0)); command == F_SETFD && file != files.end())
    file->second.survives_exec = (integer_argument(call, 2) & FD_CLOEXEC) == 0;
}

/// The child can return first, and then is known by its parent being the only thread that is forking.
void OpenFiles::leave_fork(const Syscall& call) {
  if (!call.is_birth()) {
    auto fork = forks_.extract(call.tid);
    if (!fork || call.result <= 0 || fork.mapped().child == call.result) return;
    forks_[-call.result] = std::move(fork.mapped());
    return;
  }
  Files inherited;
  if (auto announced = forks_.extract(-call.tid)) {
    inherited = std::move(announced.mapped().files);
  } else if (const auto first = forks_.upper_bound(0);
             first != forks_.end() && std::next(first) == forks_.end()) {
    inherited = first->second.files;
    first->second.child = call.tid;
  }
  if (call.pid == call.tid) processes_[call.pid] = std::move(inherited);
}

}  // namespace weft::analysis
