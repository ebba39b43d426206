#include "capture/attach/process_slots.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "capture/ring/listener.hpp"
#include "wire/definitions.hpp"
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

bool is_taken(const wire::RecorderSlot& slot) { return slot.generation % 2 == 1; }

bool has_token(const wire::RecorderSlot& slot, const wire::RecorderConfig& config) {
  return std::memcmp(slot.config.token, config.token, sizeof config.token) == 0;
}

/// A recorder that was killed leaves its recorder slot taken until the program notices.
bool is_free(const wire::RecorderSlot& slot) {
  const char* const address = slot.config.address;
  return !is_taken(slot) || !is_listening({address, ::strnlen(address, sizeof slot.config.address)});
}

uint64_t recorder_slot_offset(unsigned recorder) {
  return offsetof(wire::Control, recorder_slots) + recorder * sizeof(wire::RecorderSlot);
}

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

ProcessSlots::ProcessSlots(pid_t pid, ModuleFiles& files) : pid_(pid) {
  // Opened first, since the descriptor stays tied to this address space. After an exec, our writes then
  // cannot reach the new program.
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

bool ProcessSlots::read(uint64_t address, void* to, size_t size) const {
  return ::pread(memory_.get(), to, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
}

/// It is not an error if the process has just ended.
void ProcessSlots::write(uint64_t address, const void* from, size_t size) const {
  std::ignore = ::pwrite(memory_.get(), from, size, static_cast<off_t>(address));
}

/// Asked before each write, since the library may have been unloaded, or its file replaced.
bool ProcessSlots::is_loaded(const Module& module, const SiteInFile& site) const {
  std::string name(site.tracepoint.name.size(), '\0');
  return read(module.bias + site.address + sizeof(wire::Site) + site.tracepoint.fields.size(), name.data(),
              name.size()) &&
         name == site.tracepoint.name;
}

/// False too for a module that can have no tracepoints.
bool ProcessSlots::is_loaded(const Module& module) const {
  const ModuleFile& file = *module.file;
  if (!file.sites.empty()) return is_loaded(module, file.sites.front());
  std::string note(file.note.size(), '\0');
  return file.definitions && read(module.bias + file.note_address, note.data(), note.size()) &&
         note == file.note;
}

/// Null unless the module's constructor has run.
std::unique_ptr<wire::Control> ProcessSlots::read_control(const Module& module) const {
  auto control = std::make_unique<wire::Control>();
  const bool is_there =
      read(module.bias + module.file->control_address, control.get(), sizeof *control) && is_loaded(module);
  return is_there && control->is_started == 1 ? std::move(control) : nullptr;
}

void ProcessSlots::set_generation(const Module& module, unsigned recorder, uint32_t generation) const {
  if (!is_loaded(module)) return;
  write(module.bias + module.file->control_address + recorder_slot_offset(recorder), &generation,
        sizeof generation);
}

void ProcessSlots::set_enable_byte(const Module& module, unsigned recorder, uint32_t generation,
                                   const char* rules) const {
  for (const SiteInFile& site : module.file->sites) {
    const uint8_t flags = wire::enable_byte(
        wire::enable_flags_for(rules, site.tracepoint.name.c_str(), site.tracepoint.kind), generation);
    if (is_loaded(module, site))
      write(module.bias + site.address + wire::first_recorder_byte + recorder, &flags, 1);
  }
  set_defined_enable_byte(module, recorder, generation, rules);
}

/// A site that the program defines after the slot has changed gets its byte from the program itself.
void ProcessSlots::set_defined_enable_byte(const Module& module, unsigned recorder, uint32_t generation,
                                           const char* rules) const {
  const std::optional<DefinitionsInFile>& definitions = module.file->definitions;
  if (!definitions) return;
  const auto set = [&](uint64_t address, uint8_t flags) {
    const uint8_t byte = wire::enable_byte(flags, generation);
    if (is_loaded(module)) write(module.bias + address + wire::first_recorder_byte + recorder, &byte, 1);
  };
  const uint64_t sites_address = definitions->address + offsetof(wire::Definitions, sites);
  uint32_t size = 0;
  if (!read(module.bias + definitions->address, &size, sizeof size) || size > wire::definitions_capacity)
    return;
  std::string sites(size, '\0');
  if (!read(module.bias + sites_address, sites.data(), size)) return;
  for (std::string_view rest = sites; !rest.empty();) {
    const uint64_t address = sites_address + size - rest.size();
    const std::optional<Tracepoint> tracepoint = take_defined_site(rest);
    if (!tracepoint) break;
    set(address, wire::enable_flags_for(rules, tracepoint->name.c_str(), tracepoint->kind));
  }
  set(definitions->recorders_address, *rules != '\0' ? wire::enable_event : 0);
}

std::string ProcessSlots::describe_skip(const Module& module, std::string_view reason) const {
  return fmt::format("the tracepoints of {} in process {} are not recorded: {}", module.name, pid_, reason);
}

bool ProcessSlots::has_slot_for(const wire::RecorderConfig& config) const {
  return std::ranges::any_of(modules_, [&](const Module& module) {
    const std::unique_ptr<wire::Control> control = read_control(module);
    return control && std::ranges::any_of(control->recorder_slots, [&](const wire::RecorderSlot& slot) {
             return has_token(slot, config);
           });
  });
}

std::vector<std::string> ProcessSlots::take(const wire::RecorderConfig& config, bool completes_own) {
  std::vector<std::string> warnings;
  for (const Module& module : modules_) {
    const auto skip = [&](std::string_view reason) { warnings.push_back(describe_skip(module, reason)); };
    if (module.file->layout_version != wire::layout_version)
      skip("it was built with another version of weft");
    const std::unique_ptr<wire::Control> control = read_control(module);
    if (!control) continue;
    const auto is_ours = [&](const wire::RecorderSlot& slot) { return has_token(slot, config); };
    const wire::RecorderSlot* const ours = std::ranges::find_if(control->recorder_slots, is_ours);
    const bool has_ours = ours != std::end(control->recorder_slots);
    if (has_ours && (!completes_own || is_taken(*ours) || ours->failure != 0)) {
      if (!is_taken(*ours)) skip("its sandbox keeps it from weft's socket");
      if (ours->failure != 0) {
        skip(explain_ring_failure(ours->failure));
      } else if (completes_own) {
        set_enable_byte(module, static_cast<unsigned>(ours - control->recorder_slots), ours->generation,
                        config.rules);
      }
      continue;
    }
    const wire::RecorderSlot* const vacant =
        has_ours ? ours : std::ranges::find_if(control->recorder_slots, is_free);
    if (vacant == std::end(control->recorder_slots)) {
      skip("it has five recorders already");
      continue;
    }
    const auto recorder = static_cast<unsigned>(vacant - control->recorder_slots);
    const uint32_t vacated = vacant->generation + (is_taken(*vacant) ? 1 : 0);
    set_generation(module, recorder, vacated);
    if (!is_loaded(module)) continue;
    write(module.bias + module.file->control_address + recorder_slot_offset(recorder) +
              offsetof(wire::RecorderSlot, config),
          &config, sizeof config);
    const int32_t no_failure = 0;
    write(module.bias + module.file->control_address + recorder_slot_offset(recorder) +
              offsetof(wire::RecorderSlot, failure),
          &no_failure, sizeof no_failure);
    set_generation(module, recorder, vacated + 1);
    has_taken_any_ = true;
    set_enable_byte(module, recorder, vacated + 1, config.rules);
  }
  return warnings;
}

std::vector<std::string> ProcessSlots::leave(const wire::RecorderConfig& config) {
  std::vector<std::string> warnings;
  for (const Module& module : modules_) {
    const std::unique_ptr<wire::Control> control = read_control(module);
    for (unsigned recorder = 0; control && recorder < wire::max_recorders; ++recorder) {
      if (!is_taken(control->recorder_slots[recorder]) ||
          !has_token(control->recorder_slots[recorder], config))
        continue;
      set_enable_byte(module, recorder, 0, "");
      set_generation(module, recorder, control->recorder_slots[recorder].generation + 1);
      // The program may have defined a site, and turned it on, between those two.
      set_defined_enable_byte(module, recorder, 0, "");
      if (const int failure = control->recorder_slots[recorder].failure)
        warnings.push_back(describe_skip(module, explain_ring_failure(failure)));
    }
  }
  return warnings;
}

}  // namespace weft::capture
