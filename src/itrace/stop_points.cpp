#include "itrace/stop_points.hpp"

#include <linux/rseq.h>

#include <algorithm>
#include <cstring>

namespace weft::itrace {
namespace {

/// Bounds the length of a restartable sequence, and its distance from the instruction that loads its
/// descriptor.
constexpr uint64_t max_sequence_bytes = 4096;
constexpr uint64_t max_abort_distance = uint64_t{1} << 31;

uint64_t distance(uint64_t first, uint64_t second) {
  return std::max(first, second) - std::min(first, second);
}

std::vector<x86::Instruction> decode_range(const AddressSpace& space, Range range, bool is_32_bit) {
  std::vector<uint8_t> buffer(range.end - range.begin + x86::max_instruction_bytes);
  const std::span<const uint8_t> bytes = space.read(range.begin, buffer);
  std::vector<x86::Instruction> instructions;
  for (uint64_t address = range.begin; address < range.end && address - range.begin < bytes.size();
       address = instructions.back().end()) {
    instructions.push_back(x86::decode(bytes.subspan(address - range.begin), address, is_32_bit));
  }
  return instructions;
}

/// Finds the store that registers a sequence with the kernel. The untraced range must include it, since a
/// stop between that store and the sequence would make the kernel clear the registration.
uint64_t find_registering_store(const AddressSpace& space, const x86::Instruction& descriptor_load,
                                uint64_t start, bool is_32_bit) {
  if (descriptor_load.address >= start) return descriptor_load.address;
  const std::vector<x86::Instruction> lead = decode_range(space, {descriptor_load.address, start}, is_32_bit);
  const auto store = std::find_if(lead.rbegin(), lead.rend(),
                                  [](const auto& instruction) { return instruction.writes_memory; });
  return store != lead.rend() ? store->address : start;
}

}  // namespace

const StopPoints::StopPoint* StopPoints::find(uint64_t address) const {
  const auto found = stop_points_.find(address);
  return found != stop_points_.end() ? &found->second : nullptr;
}

StopPoints::StopPoint& StopPoints::add(uint64_t address) {
  if (!contains(address)) on_new_({address, address + 1});
  return stop_points_[address];
}

void StopPoints::remove_unmapped() {
  const auto is_unmapped = [&](uint64_t address) { return space_.mapping_at(address) == nullptr; };
  std::erase_if(stop_points_, [&](const auto& entry) { return is_unmapped(entry.first); });
  for (auto place = examined_.begin(); place != examined_.end();)
    place = is_unmapped(*place) ? examined_.erase(place) : std::next(place);
  pages_near_handlers_.clear();
}

/// Whether an rseq abort handler is within about a page of `address`. The kernel requires a signature in
/// front of each handler, and this looks for glibc's.
bool StopPoints::is_near_abort_handler(uint64_t address) {
  constexpr uint8_t signature[] = {0x53, 0x30, 0x05, 0x53};
  const uint64_t page = address - address % page_bytes;
  if (const auto known = pages_near_handlers_.find(page); known != pages_near_handlers_.end())
    return known->second;
  const Mapping* const mapping = space_.mapping_at(address);
  if (mapping == nullptr) return false;
  uint8_t buffer[3 * page_bytes];
  const uint64_t begin = page - std::min(page - mapping->range.begin, page_bytes);
  const std::span<const uint8_t> bytes = space_.read(begin, buffer);
  const bool is_near = ::memmem(bytes.data(), bytes.size(), signature, sizeof signature) != nullptr;
  if (!mapping->is_mutable()) pages_near_handlers_[page] = is_near;
  return is_near;
}

bool StopPoints::needs_registers(const x86::Instruction& instruction) {
  return instruction.stored && is_near_abort_handler(instruction.address) &&
         !examined_.contains(instruction.address);
}

void StopPoints::notice(const x86::Instruction& instruction, x86::Registers& registers) {
  if (!needs_registers(instruction)) {
    examine(instruction, instruction.constant, registers.is_32_bit());
    return;
  }
  examine(instruction, registers[instruction.stored.value_or(x86::rax)], registers.is_32_bit());
  examined_.insert(instruction.address);
}

/// Adds a stop point if `descriptor_address` is the descriptor of a restartable sequence near `instruction`.
/// A program registers a sequence by storing that address.
bool StopPoints::examine(const x86::Instruction& instruction, uint64_t descriptor_address, bool is_32_bit) {
  rseq_cs descriptor{};
  if (descriptor_address < page_bytes || descriptor_address % alignof(rseq_cs) != 0 ||
      !examined_.insert(instruction.address).second ||
      space_.read(descriptor_address, {reinterpret_cast<uint8_t*>(&descriptor), sizeof descriptor}).size() !=
          sizeof descriptor ||
      descriptor.version != 0 || distance(descriptor.start_ip, instruction.address) >= max_sequence_bytes ||
      descriptor.post_commit_offset - 1 >= max_sequence_bytes ||
      distance(descriptor.abort_ip, descriptor.start_ip) >= max_abort_distance) {
    return false;
  }
  const Range range = {find_registering_store(space_, instruction, descriptor.start_ip, is_32_bit),
                       descriptor.start_ip + descriptor.post_commit_offset};
  if (range.begin >= range.end) return false;
  std::vector<uint64_t> exits = {range.end, descriptor.abort_ip};
  for (const x86::Instruction& member : decode_range(space_, range, is_32_bit)) {
    const bool is_direct =
        member.ending() == replay::Ending::branch || member.ending() == replay::Ending::jump;
    if (is_direct && !range.contains(member.target) && std::ranges::count(exits, member.target) == 0)
      exits.push_back(member.target);
    if (member.is_indirect()) exits.push_back(member.address);
  }
  add(range.begin).sequence_exits = std::move(exits);
  return true;
}

}  // namespace weft::itrace
