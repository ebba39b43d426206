#include "capture/stacks/address_spaces.hpp"

#include <sys/stat.h>

#include <utility>

namespace weft::capture {
namespace {

bool is_at_its_path(const Mapping& mapping) {
  struct stat status{};
  return ::stat(mapping.path.c_str(), &status) == 0 && status.st_ino == mapping.inode;
}

/// Whether the two have the same bytes of the same file at each address that they share.
bool agree(const Mapping& one, const Mapping& other) {
  return (one.path == other.path || (one.inode != 0 && one.inode == other.inode)) &&
         (one.path.empty() || one.begin - one.offset == other.begin - other.offset);
}

}  // namespace

AddressSpace* AddressSpaces::find(uint32_t pid) {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second.space;
}

bool AddressSpaces::is_doubted(uint32_t pid) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() && found->second.is_doubted;
}

void AddressSpaces::fork(uint32_t parent_pid, uint32_t pid, uint64_t time_ns) {
  Process child;
  if (const auto parent = processes_.find(parent_pid); parent != processes_.end())
    child = {parent->second.space.copy_for_child(time_ns), parent->second.is_doubted};
  processes_[pid] = std::move(child);
}

Mapping* AddressSpaces::add(uint32_t pid, Mapping mapping) {
  AddressSpace& space = processes_[pid].space;
  const uint64_t begin = mapping.begin;
  if (mapping.end <= begin) return nullptr;
  files_.seek(pid, mapping);
  space.add(std::move(mapping));
  return space.find(begin);
}

bool AddressSpaces::add_from_proc(uint32_t pid, uint64_t time_ns) {
  Process& process = processes_[pid];
  const bool was_doubted = std::exchange(process.is_doubted, false);
  bool has_added = false;
  for (Mapping& mapping : read_mappings(pid)) {
    // What is there now may have replaced what the process had at that time.
    const Mapping* const first = process.space.find(mapping.begin);
    const Mapping* const last = process.space.find(mapping.end - 1);
    const auto stands = [&](const Mapping* known) {
      return known != nullptr && (first == last || !known->path.empty()) &&
             (!was_doubted || agree(*known, mapping));
    };
    if (stands(first) || stands(last)) continue;
    mapping.since_ns = time_ns;
    // A file that is deleted, replaced or in a container can be had only through a process, and this one or
    // its child may have gone when its first stack is read.
    if (mapping.path.starts_with('/') && !is_at_its_path(mapping)) files_.seek(pid, mapping);
    process.space.add(std::move(mapping));
    has_added = true;
  }
  return has_added;
}

}  // namespace weft::capture
