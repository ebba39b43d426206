#include "capture/attach/process_seats.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "capture/ring/listener.hpp"
#include "wire/rules.hpp"

namespace weft::capture {
namespace {

[[noreturn]] void refuse_access(int code, pid_t pid) {
  if (code == ENOENT || code == ESRCH) throw Error(ESRCH, fmt::format("process {} has ended", pid));
  const std::string scope = read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("0");
  throw Error(code, fmt::format("cannot turn on the tracepoints of process {}", pid),
              scope.starts_with('0')
                  ? "that needs the permission that 'gdb -p' needs"
                  : fmt::format("Yama (kernel.yama.ptrace_scope = {}) forbids it, as it does 'gdb -p'",
                                scope.substr(0, 1)),
              "run weft with sudo, or start the program with 'weft record --'");
}

bool is_taken(const wire::Seat& seat) { return seat.generation % 2 == 1; }

bool has_token(const wire::Seat& seat, const wire::Invitation& invitation) {
  return std::memcmp(seat.invitation.token, invitation.token, sizeof invitation.token) == 0;
}

/// A recorder that was killed leaves its seat taken until the program notices.
bool is_free(const wire::Seat& seat) {
  const char* const address = seat.invitation.address;
  return !is_taken(seat) || !is_listening({address, ::strnlen(address, sizeof seat.invitation.address)});
}

uint64_t seat_offset(unsigned seat) { return offsetof(wire::Control, seats) + seat * sizeof(wire::Seat); }

}  // namespace

std::shared_ptr<const ModuleFile> ModuleFiles::find(const LoadedModule& module) {
  struct stat status{};
  if (::stat(module.readable.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const auto [entry, is_new] = files_.try_emplace({status.st_dev, status.st_ino, status.st_mtime});
  try {
    std::optional<ModuleFile> file = is_new ? read_module_file(module.readable) : std::nullopt;
    if (file && file->layout_version != 0) entry->second = std::make_shared<ModuleFile>(std::move(*file));
  } catch (const Error&) {
    files_.erase(entry);
    return nullptr;
  }
  return entry->second;
}

ProcessSeats::ProcessSeats(pid_t pid, ModuleFiles& files) : pid_(pid) {
  // Opened first: it stays with this program if the process runs another, whose memory it must not touch.
  memory_.reset(::open((living_folder_of(pid) + "/mem").c_str(), O_RDWR | O_CLOEXEC));
  const int code = errno;
  for (LoadedModule& loaded : list_loaded_modules(pid)) {
    const auto file = files.find(loaded);
    if (file) modules_.push_back({std::move(loaded.name), file, loaded.address - file->base_address});
  }
  if (modules_.empty()) return;
  if (!memory_) refuse_access(code, pid);
  // The program itself could hold the lock for ever.
  for (int attempt = 0; attempt < 1000 && ::flock(memory_.get(), LOCK_EX | LOCK_NB) != 0; ++attempt)
    ::usleep(1000);
}

bool ProcessSeats::read(uint64_t address, void* to, size_t size) const {
  return ::pread(memory_.get(), to, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
}

/// A process that has just ended is no failure.
void ProcessSeats::write(uint64_t address, const void* from, size_t size) const {
  std::ignore = ::pwrite(memory_.get(), from, size, static_cast<off_t>(address));
}

/// Asked before each write, since the library may have been unloaded, or its file replaced.
bool ProcessSeats::is_loaded(const Module& module, const SiteInFile& site) const {
  std::string name(site.tracepoint.name.size(), '\0');
  return read(module.bias + site.address + sizeof(wire::Site) + site.tracepoint.fields.size(), name.data(),
              name.size()) &&
         name == site.tracepoint.name;
}

/// Null unless the module's constructor has run.
std::unique_ptr<wire::Control> ProcessSeats::read_control(const Module& module) const {
  auto control = std::make_unique<wire::Control>();
  const std::vector<SiteInFile>& sites = module.file->sites;
  const bool is_there = !sites.empty() &&
                        read(module.bias + module.file->control_address, control.get(), sizeof *control) &&
                        is_loaded(module, sites.front());
  return is_there && control->is_started == 1 ? std::move(control) : nullptr;
}

void ProcessSeats::set_generation(const Module& module, unsigned seat, uint32_t generation) const {
  if (!is_loaded(module, module.file->sites.front())) return;
  write(module.bias + module.file->control_address + seat_offset(seat), &generation, sizeof generation);
}

void ProcessSeats::set_wishes(const Module& module, unsigned seat, uint32_t generation,
                              const char* rules) const {
  for (const SiteInFile& site : module.file->sites) {
    const uint8_t wishes = wire::enable_byte(
        wire::wishes_for(rules, site.tracepoint.name.c_str(), site.tracepoint.kind), generation);
    if (is_loaded(module, site))
      write(module.bias + site.address + wire::first_recorder_byte + seat, &wishes, 1);
  }
}

std::string ProcessSeats::objection(const Module& module, std::string_view reason) const {
  return fmt::format("the tracepoints of {} in process {} are not recorded: {}", module.name, pid_, reason);
}

bool ProcessSeats::has_heard_of(const wire::Invitation& invitation) const {
  return std::ranges::any_of(modules_, [&](const Module& module) {
    const std::unique_ptr<wire::Control> control = read_control(module);
    return control && std::ranges::any_of(control->seats, [&](const wire::Seat& seat) {
             return has_token(seat, invitation);
           });
  });
}

std::vector<std::string> ProcessSeats::take(const wire::Invitation& invitation) {
  std::vector<std::string> warnings;
  for (const Module& module : modules_) {
    const auto object = [&](std::string_view reason) { warnings.push_back(objection(module, reason)); };
    if (module.file->layout_version != wire::layout_version)
      object("it was built with another version of weft");
    const std::unique_ptr<wire::Control> control = read_control(module);
    if (!control) continue;
    const auto is_ours = [&](const wire::Seat& seat) { return has_token(seat, invitation); };
    if (const wire::Seat* const ours = std::ranges::find_if(control->seats, is_ours);
        ours != std::end(control->seats)) {
      if (!is_taken(*ours)) object("its sandbox keeps it from weft's socket");
      if (ours->failure != 0) object(explain_ring_failure(ours->failure));
      continue;
    }
    const wire::Seat* const vacant = std::ranges::find_if(control->seats, is_free);
    if (vacant == std::end(control->seats)) {
      object("it has five recorders already");
      continue;
    }
    const auto seat = static_cast<unsigned>(vacant - control->seats);
    const uint32_t vacated = vacant->generation + (is_taken(*vacant) ? 1 : 0);
    set_generation(module, seat, vacated);
    if (!is_loaded(module, module.file->sites.front())) continue;
    write(module.bias + module.file->control_address + seat_offset(seat) + offsetof(wire::Seat, invitation),
          &invitation, sizeof invitation);
    const int32_t no_failure = 0;
    write(module.bias + module.file->control_address + seat_offset(seat) + offsetof(wire::Seat, failure),
          &no_failure, sizeof no_failure);
    set_generation(module, seat, vacated + 1);
    has_taken_any_ = true;
    set_wishes(module, seat, vacated + 1, invitation.rules);
  }
  return warnings;
}

std::vector<std::string> ProcessSeats::leave(const wire::Invitation& invitation) {
  std::vector<std::string> warnings;
  for (const Module& module : modules_) {
    const std::unique_ptr<wire::Control> control = read_control(module);
    for (unsigned seat = 0; control && seat < wire::max_recorders; ++seat) {
      if (!is_taken(control->seats[seat]) || !has_token(control->seats[seat], invitation)) continue;
      set_wishes(module, seat, 0, "");
      set_generation(module, seat, control->seats[seat].generation + 1);
      if (const int failure = control->seats[seat].failure)
        warnings.push_back(objection(module, explain_ring_failure(failure)));
    }
  }
  return warnings;
}

}  // namespace weft::capture
