#include "itrace/address_space.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "base/files.hpp"
#include "base/proc.hpp"

namespace weft::itrace {
namespace {

constexpr std::string_view deleted_suffix = " (deleted)";

Mapping mapping_of(const MapsEntry& entry) {
  return {{entry.begin, entry.end}, entry.is_readable, entry.is_writable, entry.is_executable,
          entry.is_shared,          entry.offset,      entry.inode,       std::string(entry.name)};
}

std::optional<uint64_t> bias_of(const Mapping& mapping, const symbols::ElfFile& file) {
  const Range mapped = {mapping.offset, mapping.offset + (mapping.range.end - mapping.range.begin)};
  for (const symbols::ElfFile::Segment& segment : file.segments()) {
    if (segment.type == PT_LOAD && (segment.flags & PF_X) != 0 &&
        mapped.overlaps({segment.offset, segment.offset + segment.file_size})) {
      return mapping.range.begin - mapping.offset + segment.offset - segment.address;
    }
  }
  return std::nullopt;
}

/// For a cold part such as `f.cold`, which the compiler split off, returns `f`. Otherwise returns null.
const symbols::Function* function_of_cold_part(symbols::Binary& binary, const symbols::Function& part) {
  const size_t suffix = part.symbol.rfind(".cold");
  if (suffix == std::string_view::npos) return nullptr;
  const auto all = binary.functions().all();
  const auto whole = std::ranges::find(all, part.symbol.substr(0, suffix), &symbols::Function::symbol);
  const symbols::Function* const named = whole != all.end() ? binary.function_at(whole->address) : nullptr;
  return named != nullptr && named->symbol.find(".cold") == std::string_view::npos ? named : nullptr;
}

}  // namespace

AddressSpace::AddressSpace(pid_t tid, Binaries& binaries, replay::LogWriter& log,
                           std::function<void(Range)> on_code_change)
    : tid_(tid),
      memory_(::open((proc_folder_of(tid) + "/mem").c_str(), O_RDWR | O_CLOEXEC)),
      binaries_(binaries),
      log_(log),
      on_code_change_(std::move(on_code_change)) {}

std::span<uint8_t> AddressSpace::read(uint64_t address, std::span<uint8_t> buffer) const {
  return buffer.first(std::max<ssize_t>(
      ::pread(memory_.get(), buffer.data(), buffer.size(), static_cast<off_t>(address)), 0));
}

uint64_t AddressSpace::read_word(uint64_t address, unsigned size) const {
  uint64_t value = 0;
  return read(address, {reinterpret_cast<uint8_t*>(&value), size}).size() == size ? value : 0;
}

void AddressSpace::write_word(uint64_t address, unsigned size, uint64_t value) const {
  // The write fails only if the process has exited.
  [[maybe_unused]] const ssize_t written = ::pwrite(memory_.get(), &value, size, static_cast<off_t>(address));
}

void AddressSpace::refresh() {
  std::string listing = read_file(proc_folder_of(tid_) + "/maps").value_or("");
  if (listing.empty() || listing == listing_) return;
  listing_ = std::move(listing);
  const std::vector<Mapping> earlier = std::exchange(mappings_, {});
  for (const MapsEntry& entry : parse_maps(listing_)) mappings_.push_back(mapping_of(entry));
  for (const Mapping& old : earlier) {
    if (!old.is_executable) continue;
    if (const Mapping* const now = mapping_at(old.range.begin); now != nullptr && *now == old) continue;
    mapped_code_.erase(old.range.begin);
    if (!old.is_mutable() || old.inode != 0) on_code_change_(old.range);
  }
}

const Mapping* AddressSpace::mapping_at(uint64_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {},
                                              [](const Mapping& mapping) { return mapping.range.end; });
  return found != mappings_.end() && found->range.contains(address) ? &*found : nullptr;
}

const Mapping* AddressSpace::code_at(uint64_t address) {
  if (const Mapping* const known = mapping_at(address); known == nullptr || !known->is_executable) refresh();
  const Mapping* const mapping = mapping_at(address);
  return mapping != nullptr && mapping->is_executable ? mapping : nullptr;
}

bool AddressSpace::has_code_in(Range range) const {
  return std::ranges::any_of(mappings_, [&](const Mapping& mapping) {
    return mapping.is_executable && mapping.range.overlaps(range);
  });
}

bool AddressSpace::is_probe_code(uint64_t address) {
  const Mapping* const mapping = code_at(address);
  return mapping != nullptr && mapping->is_uprobe_page();
}

std::span<const uint8_t> AddressSpace::original_code(uint64_t address) {
  const Mapping* const mapping = code_at(address);
  if (mapping == nullptr) return {};
  const Module& module = mapped_code_of(*mapping).module;
  if (module.binary == nullptr) return {};
  const std::string_view bytes = module.binary->file().bytes_at(address - module.bias);
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

symbols::Binary* AddressSpace::open_binary(const Mapping& mapping) {
  if (mapping.is_vdso()) {
    std::string image(mapping.range.end - mapping.range.begin, '\0');
    read(mapping.range.begin, {reinterpret_cast<uint8_t*>(image.data()), image.size()});
    std::unique_ptr<symbols::Binary>& binary = binaries_[image];
    if (binary) return binary.get();
    if (auto file = symbols::ElfFile::from_bytes(image))
      binary = std::make_unique<symbols::Binary>(std::move(file), mapping.path);
    return binary.get();
  }
  if (mapping.inode == 0 || mapping.is_shared) return nullptr;
  const std::string folder = proc_folder_of(tid_);
  // The file may have been replaced, or lie in another mount namespace.
  for (const std::string& path :
       {mapping.path, folder + "/root" + mapping.path, folder + "/exe",
        fmt::format("{}/map_files/{:x}-{:x}", folder, mapping.range.begin, mapping.range.end),
        std::string()}) {
    // On some overlay file systems, /proc/PID/maps and stat give different inodes. So the last candidate is
    // the mapping's path, without a check of the inode.
    const std::string& candidate = path.empty() ? mapping.path : path;
    struct stat status{};
    if (::stat(candidate.c_str(), &status) != 0 || (status.st_ino != mapping.inode && !path.empty()))
      continue;
    std::unique_ptr<symbols::Binary>& binary = binaries_[fmt::format(
        "{} {} {}.{}", status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec)];
    if (!binary) binary = symbols::Binary::open(candidate);
    if (binary) return binary.get();
  }
  return nullptr;
}

AddressSpace::MappedCode& AddressSpace::mapped_code_of(const Mapping& mapping) {
  const auto [place, is_new] = mapped_code_.try_emplace(mapping.range.begin);
  Module& module = place->second.module;
  if (!is_new) return place->second;
  module.bias = mapping.range.begin - mapping.offset;
  if (mapping.inode != 0 || mapping.is_vdso()) module.path = mapping.path;
  if (module.path.ends_with(deleted_suffix)) module.path.resize(module.path.size() - deleted_suffix.size());
  if (symbols::Binary* const binary = open_binary(mapping)) {
    if (const auto bias = bias_of(mapping, binary->file())) module = {binary, module.path, *bias};
  }
  return place->second;
}

std::vector<Module> AddressSpace::modules() {
  char program[PATH_MAX] = {};
  if (::readlink((proc_folder_of(tid_) + "/exe").c_str(), program, sizeof program - 1) < 0) return {};
  std::vector<Module> found;
  for (const Mapping& mapping : mappings_) {
    if (!mapping.is_executable) continue;
    const Module& module = mapped_code_of(mapping).module;
    const auto is_same = [&](const Module& other) {
      return other.binary == module.binary && other.bias == module.bias;
    };
    if (module.binary == nullptr || std::ranges::any_of(found, is_same)) continue;
    found.insert(mapping.path == program ? found.begin() : found.end(), module);
  }
  return found;
}

replay::FunctionId AddressSpace::function_at(uint64_t address) {
  const Mapping* const mapping = code_at(address);
  if (mapping == nullptr) return log_.add(replay::Function{.module = log_.add(replay::Module{})});
  MappedCode& code = mapped_code_of(*mapping);
  symbols::Binary* const binary = code.module.binary;
  return add_function(code, binary != nullptr ? binary->function_at(address - code.module.bias) : nullptr);
}

Range AddressSpace::rest_of_function(uint64_t address) {
  const Mapping* const mapping = code_at(address);
  if (mapping == nullptr) return {};
  const auto& [binary, path, bias] = mapped_code_of(*mapping).module;
  Range rest = {address, mapping->range.end};
  if (binary == nullptr) return rest;
  const auto all = binary->functions().all();
  const auto next = std::ranges::upper_bound(all, address - bias, {}, &symbols::Function::address);
  if (next != all.end()) rest.end = std::min(rest.end, bias + next->address);
  if (const symbols::Function* const function = binary->function_at(address - bias))
    rest.end = std::min(rest.end, bias + function->address + function->size);
  return rest;
}

replay::FunctionId AddressSpace::add_function(MappedCode& code, const symbols::Function* function) {
  if (const auto known = code.functions.find(function); known != code.functions.end()) return known->second;
  const auto& [binary, path, bias] = code.module;
  replay::Function entry = {
      .module = log_.add(replay::Module{path, binary != nullptr ? binary->file().build_id() : "", bias}),
      .address = bias};
  std::optional<replay::FunctionId> whole;
  if (function != nullptr) {
    entry.address += function->address;
    entry.name = binary->name_of(*function);
    if (const symbols::Function* const owner = function_of_cold_part(*binary, *function))
      whole = add_function(code, owner);
  }
  return code.functions[function] = log_.add(std::move(entry), whole ? &*whole : nullptr);
}

}  // namespace weft::itrace
