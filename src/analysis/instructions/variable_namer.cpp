#include "analysis/instructions/variable_namer.hpp"

#include <algorithm>

#include "analysis/instructions/x86/data_flow.hpp"

namespace weft::analysis {
namespace {

/// A variable further out than this is not looked for.
constexpr size_t max_named_levels = 64;

}  // namespace

VariableNamer::VariableNamer(replay::Log& log)
    : code_(log.code()),
      names_(code_, {}),
      has_one_process_(std::ranges::all_of(log.calls(),
                                           [&](const TracedCall& call) {
                                             return call.pid == log.calls()[0].pid &&
                                                    call.end != TracedCall::End::replaced;
                                           })),
      latest_ips_(code_.modules.size()) {
  for (uint32_t module = 0; has_one_process_ && module < code_.modules.size(); ++module)
    modules_.insert(module);
}

VariableNamer::Place& VariableNamer::place_of(const Instruction& instruction) {
  const auto [entry, is_new] = places_.try_emplace(instruction.bytes.data());
  Place& place = entry->second;
  if (!is_new) return place;
  const auto module = std::ranges::find_if(code_.modules, [&](const replay::Module& one) {
    return one.path == instruction.module && one.bias == instruction.ip - instruction.module_ip;
  });
  if (module != code_.modules.end()) place.module = module - code_.modules.begin();
  place.moves_stack = x86::moves_stack({instruction.bytes, instruction.ip, instruction.is_32_bit});
  return place;
}

void VariableNamer::see(const Instruction& instruction) {
  if (!instruction.call->has_memory) return;
  if (std::exchange(call_, instruction.call) != instruction.call) {
    stack_.clear();
    if (!has_one_process_) modules_.clear();
  }
  const bool is_called = instruction.depth == stack_.size() && !stack_.empty();
  stack_.resize(instruction.depth + 1);
  Activation& own = stack_.back();
  if (is_called) own.frame_address = next_frame_address_;

  Place& place = place_of(instruction);
  // The call was made before the listing began.
  if (own.frame_address == 0 && place.module && !instruction.memory.empty()) {
    if (!std::exchange(place.knows_distance, true))
      place.distance_to_frame =
          names_.distance_to_frame(*place.module, {instruction.bytes, instruction.ip, instruction.is_32_bit});
    if (place.distance_to_frame) own.frame_address = instruction.memory[0].address + *place.distance_to_frame;
  }
  own.ip = instruction.ip;
  own.module = place.module;
  moves_stack_ = place.moves_stack;
  if (place.module) {
    modules_.insert(*place.module);
    latest_ips_[*place.module] = instruction.ip;
  }
  const MemoryAccess* const last = instruction.memory.empty() ? nullptr : &instruction.memory.back();
  const bool stores_return_address = last != nullptr && last->kind == MemoryAccess::Kind::write &&
                                     last->number() == instruction.ip + instruction.bytes.size();
  next_frame_address_ = stores_return_address ? last->address + last->size : 0;
}

std::string VariableNamer::local_at(const MemoryAccess& access) {
  for (size_t level = 0; level < std::min(stack_.size(), max_named_levels); ++level) {
    const Activation& activation = stack_[stack_.size() - 1 - level];
    if (activation.frame_address == 0) break;
    if (access.address >= activation.frame_address) continue;
    if (!activation.module || is_system_library(code_.modules[*activation.module].path)) break;
    return names_.local_at(*activation.module, activation.ip, access.address - activation.frame_address,
                           access.size);
  }
  return {};
}

std::string VariableNamer::name_of(const MemoryAccess& access) {
  if (moves_stack_ && access.kind == MemoryAccess::Kind::write) return {};
  if (const std::optional<uint32_t> module = names_.module_below(modules_, access.address)) {
    const std::span<const uint64_t> ip(&latest_ips_[*module], latest_ips_[*module] != 0 ? 1 : 0);
    if (std::string name = names_.global_at(*module, access.address, access.size, ip); !name.empty())
      return name;
  }
  return moves_stack_ ? "" : local_at(access);
}

}  // namespace weft::analysis
