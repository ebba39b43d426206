#include "capture/probes/load_order.hpp"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/proc.hpp"
#include "symbols/elf_file.hpp"

namespace weft::capture {
namespace {

/// A bound for lists in the process's memory, which may be corrupt.
constexpr size_t max_list_length = 65'536;

template <class Value>
Value read_remote(const Descriptor& memory, uint64_t address) {
  Value value{};
  return ::pread(memory.get(), &value, sizeof value, static_cast<off_t>(address)) == sizeof value ? value
                                                                                                  : Value{};
}

/// Where the module's dynamic section is in the process; 0 if it has none.
uint64_t dynamic_address_of(const LoadedModule& module) {
  const auto file = symbols::ElfFile::open(module.readable);
  if (!file || file->address_bytes() != sizeof(void*)) return 0;
  const auto dynamic = std::ranges::find(file->segments(), PT_DYNAMIC, &symbols::ElfFile::Segment::type);
  const auto first = file->address_of_offset(0);
  return dynamic != file->segments().end() && first ? module.address - *first + dynamic->address : 0;
}

/// The addresses of the modules' dynamic sections, in the order of the loader's link map. `dynamic` is the
/// executable's dynamic section, whose DT_DEBUG entry leads to that list.
std::vector<uint64_t> read_link_map(const Descriptor& memory, uint64_t dynamic) {
  ElfW(Dyn) entry;
  for (size_t index = 0;
       (entry = read_remote<ElfW(Dyn)>(memory, dynamic + index * sizeof entry)).d_tag != DT_DEBUG; ++index) {
    if (entry.d_tag == DT_NULL || index == max_list_length) return {};
  }
  std::vector<uint64_t> order;
  for (const link_map* next = read_remote<r_debug>(memory, entry.d_un.d_ptr).r_map;
       next != nullptr && order.size() < max_list_length;) {
    const auto link = read_remote<link_map>(memory, reinterpret_cast<uint64_t>(next));
    order.push_back(reinterpret_cast<uint64_t>(link.l_ld));
    next = link.l_next;
  }
  return order;
}

}  // namespace

std::vector<LoadedModule> list_modules_in_load_order(pid_t pid) {
  std::vector<LoadedModule> modules = list_loaded_modules(pid);
  const Descriptor memory(::open((living_folder_of(pid) + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  std::vector<std::pair<uint64_t, LoadedModule>> by_dynamic;
  std::vector<uint64_t> order;
  for (const LoadedModule& module : modules) {
    const uint64_t dynamic = by_dynamic.emplace_back(dynamic_address_of(module), module).first;
    if (order.empty()) order = read_link_map(memory, dynamic);
  }
  std::ranges::sort(by_dynamic, {}, [&](const auto& entry) {
    return std::pair(std::ranges::find(order, entry.first), entry.second.address);
  });
  std::ranges::transform(by_dynamic, modules.begin(), [](const auto& entry) { return entry.second; });
  return modules;
}

}  // namespace weft::capture
