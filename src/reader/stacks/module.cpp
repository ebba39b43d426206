#include "reader/stacks/module.hpp"

#include <fmt/core.h>

#include "symbols/debuginfod.hpp"
#include "symbols/x86/linkage.hpp"

namespace weft::reader {

Module::Module(std::string path, const std::string& identity, const std::string& binaries_folder,
               const SymbolOptions& options)
    : path_(std::move(path)), wants_lines_(options.wants_lines), on_warning_(options.on_warning) {
  // Without an identity, only the user can vouch that a file is the one that ran.
  if (!identity.empty()) {
    // The copy keeps the original's path, by which its debug files are found.
    if (auto copy = binaries_folder.empty()
                        ? nullptr
                        : symbols::ElfFile::open(fmt::format("{}/{}", binaries_folder, identity)))
      binary_ = std::make_unique<symbols::Binary>(std::move(copy), path_, options.folders);
    if (!binary_) binary_ = symbols::Binary::find(path_, identity, options.folders);
    if (!binary_) download(identity, options);
  } else if (binary_ = symbols::Binary::find_by_name(path_, options.folders); binary_ && on_warning_) {
    on_warning_({.path = path_,
                 .message = fmt::format(
                     "the trace does not say which build ran, so its names are right only if that was {}",
                     binary_->path())});
  }
  if (binary_ && (wants_lines_ || !binary_->file().section(".symtab"))) binary_->allow_downloads();
  if (binary_ || !options.on_warning) return;
  const char* const remedy =
      "give a folder with the build that was recorded, or its debug file, with --symbols";
  std::string message = fmt::format("its frames have no names, as the file is missing; {}", remedy);
  if (identity.empty()) {
    message =
        "its frames have no names, as the trace does not say which build ran; give a folder with that build "
        "with --symbols";
  } else if (symbols::ElfFile::open(path_)) {
    message = fmt::format(
        "its frames have no names, as the file has changed since the recording (its {} was {}); {}",
        identity.starts_with('t') ? "time stamp" : "build id", identity, remedy);
  }
  options.on_warning({.path = path_, .message = std::move(message)});
}

void Module::download(const std::string& identity, const SymbolOptions& options) {
  std::vector<std::string> warnings;
  if (auto file = symbols::download_debug_file(identity, warnings))
    binary_ = std::make_unique<symbols::Binary>(std::move(file), path_, options.folders);
  for (std::string& message : warnings) {
    if (on_warning_) on_warning_({.path = path_, .message = std::move(message)});
  }
}

void Module::pass_on_warnings() {
  for (std::string& message : binary_->take_warnings()) {
    if (on_warning_) on_warning_({.path = path_, .message = std::move(message)});
  }
}

std::optional<uint64_t> Module::address_of_offset(uint64_t offset) const {
  return binary_ ? binary_->file().address_of_offset(offset) : std::nullopt;
}

bool Module::has_signal_return_at(uint64_t address) const {
  const auto offset = binary_->file().offset_of_address(address);
  const std::string_view bytes = binary_->file().bytes();
  return offset && *offset < bytes.size() &&
         bytes.substr(*offset).starts_with(symbols::x86::signal_return_code);
}

const Module::Place& Module::at(uint64_t address, bool is_return_address,
                                std::span<const EventType* const> types) {
  const auto [entry, is_new] = places_[is_return_address ? 1 : 0].try_emplace(address);
  Place& place = entry->second;
  if (!is_new) return place;
  Frame& frame = place.frames.emplace_back(
      Frame{.module = symbols::base_name(path_), .module_path = path_, .module_address = address});
  if (!binary_ || address == 0) return place;

  place.is_signal_return = has_signal_return_at(address);
  const uint64_t instruction = is_return_address && !place.is_signal_return ? address - 1 : address;
  const symbols::Function* const function = binary_->function_at(instruction);
  if (function != nullptr) {
    frame.symbol = binary_->name_of(*function);
    // Go's linker adds this, and Go's tracebacks do not show it.
    if (constexpr std::string_view suffix = ".abi0"; frame.symbol.ends_with(suffix))
      frame.symbol.remove_suffix(suffix.size());
    frame.offset = address - function->address;
  } else if (place.is_signal_return) {
    frame.symbol = "__restore_rt";
  }
  if (!owners_) owners_.emplace(*binary_, types);
  frame.is_static_libc = owners_->is_static_libc(instruction);
  if (wants_lines_) add_source(place, instruction);
  place.frames.back().has_span = owners_->has_span(function);
  if (wants_lines_ && function != nullptr) {
    if (!coroutines_) coroutines_.emplace(*binary_, owners_->span_addresses());
    coroutines_->correct(*function, place.frames);
  }
  pass_on_warnings();
  return place;
}

std::string_view Module::variable_at(uint64_t address, std::span<const uint64_t> code_addresses) {
  const symbols::Variable* const variable = binary_ ? binary_->variables().at(address) : nullptr;
  if (variable == nullptr) return {};
  const auto [place, is_new] = variables_.try_emplace(address);
  if (!is_new) return place->second;
  const uint64_t offset = address - variable->address;
  symbols::DebugInfo* const info = wants_lines_ ? binary_->debug_info() : nullptr;
  std::optional<std::string> member;
  for (const uint64_t code_address : code_addresses) {
    if (info != nullptr && !member) member = info->member_at(*variable, offset, code_address);
  }
  return place->second = variable->name() + member.value_or(offset != 0 ? fmt::format("+{:#x}", offset) : "");
}

void Module::add_source(Place& place, uint64_t address) {
  std::vector<symbols::SourceFrame> sources = binary_->source_at(address);
  if (sources.empty()) return;
  place.frames.resize(sources.size(), Frame(place.frames[0]));
  for (size_t index = 0; index < sources.size(); ++index) {
    Frame& frame = place.frames[index];
    frame.file = *texts_.insert(std::move(sources[index].file)).first;
    frame.line = sources[index].line;
    frame.is_inlined = index + 1 < sources.size();
    if (!frame.is_inlined && !frame.symbol.empty()) continue;
    frame.symbol = *texts_.insert(std::move(sources[index].function)).first;
    frame.offset = 0;
  }
}

}  // namespace weft::reader
