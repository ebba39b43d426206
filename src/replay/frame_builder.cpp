#include "replay/frame_builder.hpp"

#include <cstring>

namespace weft::replay {

void FrameBuilder::begin(const FrameHeader& header, std::span<const CallSite> callers,
                         std::optional<uint64_t> net_ns) {
  frame_.header = header;
  frame_.words.clear();
  for (Buffer<uint8_t>* const side : {&frame_.changes, &frame_.deltas, &frame_.times}) side->clear();
  packer_.clear();
  net_ns_ = 0;
  if (net_ns) add_reading(*net_ns);
  std::vector<uint32_t> operands;
  for (const CallSite& site : callers.last(std::min<size_t>(callers.size(), max_listed_callers))) {
    append_wide(operands, site.return_address);
    operands.push_back(site.caller | (site.is_signal ? marker_bit : 0));
  }
  if (!operands.empty()) add_marker(Marker::callers, operands);
  first_word_ = frame_.words.size();
}

void FrameBuilder::add_marker(Marker kind, std::span<const uint32_t> operands) {
  frame_.words.append(marker_word(kind, static_cast<uint32_t>(operands.size())));
  frame_.words.append(operands);
}

void FrameBuilder::add_time(uint64_t time_ns, std::optional<uint64_t> net_ns) {
  net_ns_ = net_ns.value_or(0);
  const uint32_t operands[] = {static_cast<uint32_t>(time_ns), static_cast<uint32_t>(time_ns >> 32),
                               static_cast<uint32_t>(net_ns_), static_cast<uint32_t>(net_ns_ >> 32)};
  add_marker(Marker::time, std::span(operands).first(net_ns ? 4 : 2));
}

void FrameBuilder::add_accesses(std::span<const MemoryAccess> accesses, size_t instructions) {
  std::vector<uint32_t> operands;
  // Room for the read and the write of the longest copy that has values.
  uint64_t value_bytes_left = 2 * max_value_bytes;
  for (const MemoryAccess& access : accesses) {
    const bool has_value =
        !access.value.empty() && access.value.size() == access.size && access.size <= value_bytes_left;
    const size_t following = instructions != 0 ? instructions - 1 - access.instruction : 0;
    operands.push_back(static_cast<uint32_t>(following << 8) | (has_value ? value_flag : 0) |
                       (access.kind == MemoryAccess::Kind::write ? write_flag : 0) |
                       (access.is_by_kernel ? kernel_flag : 0));
    append_wide(operands, access.address);
    append_wide(operands, access.size);
    if (!has_value) continue;
    value_bytes_left -= access.size;
    const size_t first = operands.size();
    operands.resize(first + (access.size + 3) / 4);
    std::memcpy(&operands[first], access.value.data(), access.size);
  }
  if (!operands.empty()) add_marker(instructions != 0 ? Marker::accesses : Marker::memory, operands);
}

}  // namespace weft::replay
