#include "formats/perfetto/sequence.hpp"

#include <fmt/core.h>

#include "formats/perfetto/wire.hpp"

namespace weft::perfetto {
namespace {

uint64_t entry_key(Interned table, uint64_t id) { return std::rotl(id, 5) ^ static_cast<uint64_t>(table); }

/// Takes a PerfEvents.Timebase.
std::optional<uint64_t> period_ns_of(std::string_view timebase) {
  enum Counter : uint8_t { unknown = 0, cpu_clock = 1, task_clock = 3, cycles = 10 };
  uint64_t period = 0, frequency = 0, counter = unknown;
  for (const WireField& field : Message(timebase)) {
    if (field.number == 1) period = field.value;
    if (field.number == 2) frequency = field.value;
    if (field.number == 4) counter = field.value;
    // A tracepoint, or a raw event.
    if (field.number == 3 || field.number == 5) return {};
  }
  const bool is_clock = counter == cpu_clock || counter == task_clock;
  if (frequency != 0 && (is_clock || counter == cycles || counter == unknown))
    return 1'000'000'000 / frequency;
  return is_clock && period != 0 ? std::optional(period) : std::nullopt;
}

}  // namespace

void IncrementalState::intern(std::string_view interned_data) {
  for (const WireField& entry : Message(interned_data)) {
    if (entry.number > static_cast<uint32_t>(Interned::annotation_texts)) continue;
    const auto table = static_cast<Interned>(entry.number);
    const bool is_message = table == Interned::source_locations || table == Interned::frames ||
                            table == Interned::callstacks || table == Interned::mappings;
    const uint64_t id = find_field(entry.bytes, 1).value;
    entries_[entry_key(table, id)] = is_message ? entry.bytes : find_field(entry.bytes, 2).bytes;
    if (table == Interned::callstacks) stacks_.erase(id);
    has_kernel_symbols_ |= table == Interned::kernel_symbols;
  }
}

std::string_view IncrementalState::find(Interned table, uint64_t id) const {
  const auto found = entries_.find(entry_key(table, id));
  return found != entries_.end() ? found->second : std::string_view();
}

void IncrementalState::set_defaults(std::string_view defaults) {
  default_clock = static_cast<uint32_t>(find_field(defaults, 58).value);
  default_track = find_field(find_field(defaults, 11).bytes, 11).value;
  sample_period_ns = period_ns_of(find_field(find_field(defaults, 12).bytes, 1).bytes);
}

void IncrementalState::add_frame(std::string_view frame, imported::Importer& importer, Stacks& stacks) const {
  side_files::NamedFrame named;
  uint64_t address = 0;
  for (const WireField& field : Message(frame)) {
    if (field.number == 2) named.symbol = find(Interned::function_names, field.value);
    if (field.number == 4) address = field.value;
    if (field.number == 5) named.file = find(Interned::source_paths, field.value);
    if (field.number == 6) named.line = static_cast<uint32_t>(field.value);
    if (field.number != 3) continue;
    for (const WireField& part : Message(find(Interned::mappings, field.value))) {
      if (part.number == 7)
        for_each_varint(part, [&](uint64_t id) { named.module = find(Interned::mapping_paths, id); });
    }
  }
  named.module.remove_prefix(named.module.rfind('/') + 1);
  const bool is_kernel = named.module == "kernel" || named.module.starts_with("[kernel");
  if (is_kernel || named.module.empty()) named.module = is_kernel ? "[kernel]" : "[unknown]";
  const std::string place = named.symbol.empty() ? fmt::format("{}+{:#x}", named.module, address) : "";
  if (named.symbol.empty()) named.symbol = place;
  (is_kernel ? stacks.kernel : stacks.user).push_back(importer.frame(named));
}

void IncrementalState::add_callstack(uint64_t id, imported::Importer& importer, imported::Fields& fields) {
  const auto [place, is_new] = stacks_.try_emplace(id);
  Stacks& stacks = place->second;
  if (is_new) {
    std::vector<uint64_t> frames;
    for (const WireField& field : Message(find(Interned::callstacks, id))) {
      if (field.number == 2) for_each_varint(field, [&](uint64_t frame) { frames.push_back(frame); });
    }
    // The file has the outermost first.
    std::ranges::reverse(frames);
    frames.resize(std::min(frames.size(), imported::Fields::max_stack_frames));
    for (const uint64_t frame : frames) add_frame(find(Interned::frames, frame), importer, stacks);
  }
  fields.add_stack(true, stacks.kernel);
  fields.add_stack(false, stacks.user);
}

}  // namespace weft::perfetto
