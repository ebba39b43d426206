#include "capture/probes/semaphores.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <csignal>

#include "base/files.hpp"
#include "base/proc.hpp"
#include "capture/kernel_clock.hpp"
#include "capture/perf/event.hpp"

namespace weft::capture {
namespace {

using symbols::ElfFile;

/// A library's data is mapped just after its code, so update() tries again this often.
constexpr int max_tries = 1000;

/// Whether the kernel would find the byte at `offset` in another place than `address`.
bool is_mapped_twice(const ElfFile& file, uint64_t address, uint64_t offset) {
  const auto page = static_cast<uint64_t>(::getpagesize());
  return std::ranges::any_of(file.segments(), [&](const ElfFile::Segment& segment) {
    return segment.type == PT_LOAD && (segment.flags & PF_W) != 0 && segment.address < address &&
           segment.address - segment.offset != address - offset && offset / page >= segment.offset / page &&
           offset / page * page < segment.offset + segment.file_size;
  });
}

bool has_been_hit(const Descriptor& event) {
  uint64_t count = 0;
  return ::read(event.get(), &count, sizeof count) == sizeof count && count != 0;
}

}  // namespace

Semaphores::~Semaphores() {
  for (const Descriptor& event : start_events_) ::fcntl(event.get(), F_SETFL, 0);
  if (std::ranges::any_of(start_events_, has_been_hit)) ::kill(held_pid_, SIGCONT);
  definitions_.cleanup().set_held_process(0);
  for (const uint32_t pid : processes_) {
    write(pid, false);
    definitions_.cleanup().forget_semaphores(pid);
  }
}

std::optional<uint64_t> Semaphores::add(const symbols::Binary& binary, uint64_t address) {
  const ElfFile& file = binary.file();
  const std::optional<uint64_t> offset = file.offset_of_address(address);
  if (!offset || !is_mapped_twice(file, address, *offset)) return offset;
  struct stat status{};
  ::fstat(file.descriptor(), &status);
  files_.try_emplace(&binary, File{&binary, file.identity(), status.st_ino})
      .first->second.addresses.insert(address);
  return std::nullopt;
}

void Semaphores::hold_at_start(pid_t pid, const symbols::Binary* program) {
  held_pid_ = pid;
  definitions_.cleanup().set_held_process(pid);
  std::set<const symbols::Binary*> programs = {program};
  // The command may be a script, or only exec the program.
  for (const auto& [binary, file] : files_) programs.insert(binary);
  for (const symbols::Binary* binary : programs) {
    if (binary == nullptr || binary->file().entry_address() == 0) continue;
    const ElfFile& file = binary->file();
    const auto offset = file.offset_of_address(file.entry_address());
    const bool has_loader = std::ranges::count(file.segments(), PT_INTERP, &ElfFile::Segment::type) != 0;
    if (!offset || (binary != program && !has_loader)) continue;
    const KernelEvent probe =
        definitions_.define(ProbeType::uprobe, {{uprobe_place(file.descriptor(), *offset), binary->path()}});
    perf_event_attr attributes = perf_attributes(PERF_TYPE_TRACEPOINT, probe.format.id);
    attributes.sample_period = attributes.wakeup_events = 1;
    attributes.disabled = attributes.enable_on_exec = 1;
    Descriptor event = open_perf_event(attributes, pid, -1);
    if (!event || ::fcntl(event.get(), F_SETOWN, pid) != 0 || ::fcntl(event.get(), F_SETSIG, SIGSTOP) != 0 ||
        ::fcntl(event.get(), F_SETFL, O_ASYNC) != 0)
      throw perf_error(errno, fmt::format("the USDT probes of {}", binary->path()));
    start_events_.push_back(std::move(event));
  }
}

void Semaphores::see_running(uint32_t pid) {
  if (!empty() && write(pid, true) != Found::nothing) processes_.insert(pid);
}

void Semaphores::see_mapping(uint32_t pid, const Mapping& mapping, Output& output) {
  const auto file = std::ranges::find_if(
      files_, [&](const auto& entry) { return entry.second.identity == mapping.identity; });
  if (file == files_.end()) return;
  processes_.insert(pid);
  tries_left_[pid] = max_tries;
  // A mapping's record can be read after the program has been let go.
  if (static_cast<pid_t>(pid) == held_pid_ && (!start_events_.empty() || mapping.since_ns < released_ns_))
    return;
  output.warn(fmt::format(
      "{} was linked so that the kernel cannot switch its USDT probes on; weft does, but misses those that "
      "fire in the first milliseconds after a child or dlopen has loaded it\n"
      "  next: to miss none, link it with GNU ld, or with -Wl,-z,separate-loadable-segments",
      file->first->path()));
}

void Semaphores::see_fork(uint32_t parent, uint32_t child) {
  if (!processes_.contains(parent)) return;
  processes_.insert(child);
  tries_left_[child] = max_tries;
}

bool Semaphores::update() {
  for (auto entry = tries_left_.begin(); entry != tries_left_.end();) {
    const bool is_due = write(entry->first, true) == Found::only_code && --entry->second > 0;
    entry = is_due ? std::next(entry) : tries_left_.erase(entry);
  }
  const auto reached = std::ranges::find_if(start_events_, has_been_hit);
  if (reached != start_events_.end()) {
    see_running(held_pid_);
    // With the event closed, its signal has been sent or never will be.
    start_events_.erase(reached);
    released_ns_ = kernel_clock_ns();
    ::kill(held_pid_, SIGCONT);
    if (start_events_.empty()) definitions_.cleanup().set_held_process(0);
  }
  return tries_left_.empty();
}

Semaphores::Found Semaphores::write(uint32_t pid, bool is_raised) {
  // Opened before the maps are read, because it stays with the present program if the process execs
  // meanwhile.
  const std::string folder = living_folder_of(pid);
  const Descriptor memory(::open((folder + "/mem").c_str(), O_RDWR | O_CLOEXEC));
  const std::string listing = read_file(folder + "/maps").value_or("");
  const std::vector<MapsEntry> maps = parse_maps(listing);
  Found found = Found::nothing;
  for (const MapsEntry& code : maps) {
    for (const auto& [binary, file] : files_) {
      if (!code.is_executable || (code.inode != file.inode && code.name != binary->path())) continue;
      Mapping mapping = {.begin = code.begin,
                         .end = code.end,
                         .offset = code.offset,
                         .path = mapping_path(code.name),
                         .inode = code.inode};
      code_files_.seek(pid, mapping);
      if (mapping.identity != file.identity || !mapping.bias) continue;
      for (const uint64_t linked : file.addresses) {
        const uint64_t address = linked + *mapping.bias;
        const auto holds_it = [&](const MapsEntry& entry) {
          return address >= entry.begin && address < entry.end && entry.is_writable &&
                 entry.inode == code.inode &&
                 address - entry.begin + entry.offset == binary->file().offset_of_address(linked);
        };
        const auto upper_byte = static_cast<off_t>(address + 1);
        uint8_t bits = 0;
        const auto data = std::ranges::find_if(maps, holds_it);
        if (data == maps.end() || ::pread(memory.get(), &bits, 1, upper_byte) != 1) return Found::only_code;
        // The top bit would make the kernel's count negative.
        if (bit_ == 0 && is_raised) bit_ = static_cast<uint8_t>(1U << std::min(std::countr_one(bits), 6));
        if (is_raised) definitions_.cleanup().add_semaphore(pid, *data, address + 1, bit_);
        bits = static_cast<uint8_t>(is_raised ? bits | bit_ : bits & ~bit_);
        if (::pwrite(memory.get(), &bits, 1, upper_byte) == 1) found = Found::semaphores;
      }
    }
  }
  return found;
}

}  // namespace weft::capture
