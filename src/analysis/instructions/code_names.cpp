#include "analysis/instructions/code_names.hpp"

#include <fmt/core.h>

namespace weft::analysis {

CodeNames::CodeNames(const replay::Code& code, SymbolOptions options)
    : code_(code), options_(std::move(options)) {
  options_.wants_lines = true;
}

reader::Module* CodeNames::module_at(uint32_t index) {
  const auto [place, is_new] = modules_.try_emplace(index);
  const replay::Module& module = code_.modules[index];
  if (!is_new || !module.path.starts_with('/')) return place->second;
  // Nothing tells one build of a file without an id from another.
  const auto file = module.build_id.empty() ? symbols::ElfFile::open(module.path) : nullptr;
  const std::string identity = file && file->build_id().empty() ? file->identity() : module.build_id;
  return place->second =
             &files_.try_emplace({module.path, identity}, module.path, identity, "", options_).first->second;
}

symbols::Binary* CodeNames::binary_of(uint32_t module) {
  const reader::Module* const file = module_at(module);
  return file != nullptr ? file->binary() : nullptr;
}

std::vector<Frame> CodeNames::frames_at(replay::FunctionId function, uint64_t address,
                                        bool is_return_address) {
  const replay::Function& logged = code_.functions[function];
  const replay::Module& module = code_.modules[logged.module];
  const uint64_t module_address = address != 0 ? address - module.bias : 0;
  std::vector<Frame> frames = {{.module = symbols::base_name(module.path),
                                .module_path = module.path,
                                .module_address = module_address}};
  if (reader::Module* const file = module_at(logged.module))
    frames = file->at(module_address, is_return_address, {}).frames;
  if (frames.back().symbol.empty()) frames.back().symbol = logged.name;
  for (Frame& frame : frames) frame.address = address;
  return frames;
}

std::optional<uint32_t> CodeNames::module_below(const std::set<uint32_t>& modules, uint64_t address) const {
  // A program that is not position-independent has a bias of 0, and the lowest addresses.
  std::optional<uint32_t> nearest;
  for (const uint32_t module : modules) {
    const replay::Module& one = code_.modules[module];
    if (!one.path.empty() && one.bias <= address && (!nearest || one.bias > code_.modules[*nearest].bias))
      nearest = module;
  }
  return nearest;
}

const std::vector<symbols::Local>& CodeNames::locals_at(uint32_t module, uint64_t ip) {
  const auto [place, is_new] = locals_.try_emplace({module, ip});
  symbols::Binary* const binary = is_new ? binary_of(module) : nullptr;
  if (symbols::DebugInfo* const info = binary != nullptr ? binary->debug_info() : nullptr)
    place->second = info->locals_at(ip - code_.modules[module].bias, binary->file());
  return place->second;
}

std::optional<uint64_t> CodeNames::distance_to_frame(uint32_t module, const x86::Instruction& instruction) {
  const std::vector<x86::MemoryOperand> operands = x86::memory_operands(instruction);
  if (operands.size() != 1 || instruction.is_32_bit) return std::nullopt;
  const x86::Derivation& address = operands[0].address;
  if ((address.left.where != x86::rsp && address.left.where != x86::rbp) || !address.right.is_constant())
    return std::nullopt;
  const symbols::Binary* const binary = binary_of(module);
  const std::optional<symbols::FrameRule> rule =
      binary != nullptr ? symbols::frame_rule_at(binary->file(), instruction.ip - code_.modules[module].bias)
                        : std::nullopt;
  if (!rule || x86::from_dwarf(rule->base) != address.left.where) return std::nullopt;
  return rule->offset - address.displacement;
}

std::string CodeNames::local_at(uint32_t module, uint64_t ip, uint64_t offset, uint64_t size) {
  for (const auto& [name, type, location] : locals_at(module, ip)) {
    const uint64_t within = offset - location.number;
    if (location.kind == symbols::Location::Kind::in_memory && within < type.size())
      return std::string(name) + type.path_to(within, size).value_or("");
  }
  return {};
}

std::string CodeNames::global_at(uint32_t module, uint64_t address, uint64_t size,
                                 std::span<const uint64_t> code_addresses) {
  const uint64_t bias = code_.modules[module].bias;
  symbols::Binary* const binary = address >= bias ? binary_of(module) : nullptr;
  const symbols::Variable* const variable =
      binary != nullptr ? binary->variables().at(address - bias) : nullptr;
  if (variable == nullptr) return {};
  const uint64_t offset = address - bias - variable->address;
  symbols::DebugInfo* const info = code_addresses.empty() ? nullptr : binary->debug_info();
  for (const uint64_t code_address : code_addresses) {
    const auto type = info != nullptr ? info->type_of(*variable, code_address - bias) : std::nullopt;
    if (const auto path = type ? type->path_to(offset, size) : std::nullopt) return variable->name() + *path;
  }
  return offset == 0 ? variable->name() : fmt::format("{}+{:#x}", variable->name(), offset);
}

}  // namespace weft::analysis
