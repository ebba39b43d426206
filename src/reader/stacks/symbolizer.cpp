#include <fmt/core.h>

#include <algorithm>

#include <weft/stack.hpp>

#include "model/addresses.hpp"
#include "reader/stacks/module.hpp"
#include "reader/stacks/side_files.hpp"
#include "unwind/stack_record.hpp"

namespace weft {
namespace {

bool is_from_weft(const TraceInfo& info) {
  return std::ranges::any_of(info.environment, [](const auto& fact) { return fact.first == "weft_layout"; });
}

}  // namespace

struct [[gnu::visibility("hidden")]] Symbolizer::State {
  struct Trace {
    std::unique_ptr<reader::SideFiles> files;  ///< Null for another tracer's.
    std::optional<int64_t> refreshed_ns;
    bool may_grow = false;
  };
  struct FlagFields {
    bool is_known = false;
    const Field *user = nullptr, *kernel = nullptr;
  };

  const Reader& reader;
  SymbolOptions options;
  std::vector<Trace> traces;
  std::vector<FlagFields> flag_fields;
  std::map<std::pair<std::string, std::string>, reader::Module> modules;
  std::set<std::string> kernel_modules;
  std::vector<uint64_t> addresses;
  std::vector<Frame> user_frames, kernel_frames;

  /// The recorder logs a mapping before it writes the first event that needs it.
  reader::SideFiles* files_of(size_t index, std::optional<int64_t> time_ns) {
    Trace& trace = traces.at(index);
    if (trace.files && (!trace.refreshed_ns || (trace.may_grow && time_ns > trace.refreshed_ns))) {
      trace.files->refresh();
      trace.refreshed_ns = time_ns.value_or(INT64_MIN);
    }
    return trace.files.get();
  }

  std::span<const uint64_t> unpack(const Value& stack) {
    model::copy_addresses(stack, addresses);
    return addresses;
  }

  Stack with_flags(std::span<const Frame> frames, const Event& event, const Field* FlagFields::* which) {
    const EventType& type = event.type();
    if (type.index >= flag_fields.size()) flag_fields.resize(type.index + 1);
    FlagFields& fields = flag_fields[type.index];
    if (!fields.is_known)
      fields = {true, type.find("callstack_user_flags"), type.find("callstack_kernel_flags")};
    const uint64_t flags = fields.*which != nullptr ? event.value(*(fields.*which)).bits() : 0;
    // LTTng ends a stack that it has cut with an address of all ones.
    const bool has_mark = !frames.empty() && frames.back().address == UINT64_MAX;
    return {frames.first(frames.size() - (has_mark ? 1 : 0)), has_mark || (flags & unwind::stack_cut) != 0,
            (flags & unwind::stack_guessed) != 0};
  }

  /// Returns whether the next address is of an instruction that a signal interrupted.
  bool add_from_file(reader::LoggedMapping& mapping, const reader::SideFiles& files, uint64_t address,
                     bool is_return_address) {
    if (mapping.module == nullptr) {
      mapping.module = &modules
                            .try_emplace({mapping.path, mapping.identity}, mapping.path, mapping.identity,
                                         files.folder(), options)
                            .first->second;
    }
    const uint64_t in_file =
        mapping.bias
            ? address - *mapping.bias
            : mapping.module->address_of_offset(address - mapping.begin + mapping.offset).value_or(0);
    const reader::Module::Place& place = mapping.module->at(in_file, is_return_address);
    for (const Frame& frame : place.frames) user_frames.emplace_back(frame).address = address;
    return place.is_signal_return;
  }
};

Symbolizer::Symbolizer(const Reader& reader, SymbolOptions options)
    : state_(new State{reader, std::move(options)}) {
  for (const TraceInfo& info : reader.traces()) {
    state_->traces.push_back(
        {.files = is_from_weft(info) ? std::make_unique<reader::SideFiles>(info, state_->options.folders)
                                     : nullptr,
         .may_grow = !info.complete});
  }
}

Symbolizer::Symbolizer(Symbolizer&&) noexcept = default;
Symbolizer& Symbolizer::operator=(Symbolizer&&) noexcept = default;
Symbolizer::~Symbolizer() = default;

Stack Symbolizer::user_stack(const Event& event) {
  const auto frames = user_frames(event.trace(), event.pid().value_or(0), event.time_ns(),
                                  state_->unpack(event.user_stack()));
  return state_->with_flags(frames, event, &State::FlagFields::user);
}

std::span<const Frame> Symbolizer::user_frames(size_t trace, int64_t pid, int64_t time_ns,
                                               std::span<const uint64_t> addresses) {
  std::vector<Frame>& frames = state_->user_frames;
  frames.clear();
  if (addresses.empty()) return {};
  reader::SideFiles* const files = state_->files_of(trace, time_ns);
  reader::Mappings::Process* const process = files != nullptr ? files->mappings().of(pid) : nullptr;
  const uint64_t own_time_ns = static_cast<uint64_t>(time_ns) - state_->reader.traces()[trace].offset_ns;
  bool is_exact = true;
  for (const uint64_t address : addresses) {
    const uint64_t instruction = is_exact ? address : address - 1;
    reader::LoggedMapping* const mapping =
        process != nullptr ? process->find(instruction, own_time_ns) : nullptr;
    const bool has_file = mapping != nullptr && !mapping->path.empty();
    const auto* const made = files != nullptr && (!has_file || mapping->identity.empty())
                                 ? files->jit_symbol(pid, instruction)
                                 : nullptr;
    if (made == nullptr && has_file) {
      is_exact = state_->add_from_file(*mapping, *files, address, !is_exact);
      continue;
    }
    frames.push_back(made != nullptr ? Frame{address, made->name, address - made->address, "[jit]"}
                                     : Frame{address});
    is_exact = false;
  }
  return frames;
}

uint32_t Symbolizer::mapping_changes(size_t trace, int64_t pid, int64_t time_ns) {
  reader::SideFiles* const files = state_->files_of(trace, time_ns);
  const reader::Mappings::Process* const process = files != nullptr ? files->mappings().of(pid) : nullptr;
  if (process == nullptr) return 0;
  return process->changes_until(static_cast<uint64_t>(time_ns) - state_->reader.traces()[trace].offset_ns);
}

Stack Symbolizer::kernel_stack(const Event& event) {
  const std::span<const uint64_t> addresses = state_->unpack(event.kernel_stack());
  if (!addresses.empty()) state_->files_of(event.trace(), event.time_ns());
  kernel_frames(event.trace(), addresses);
  return state_->with_flags(state_->kernel_frames, event, &State::FlagFields::kernel);
}

std::span<const Frame> Symbolizer::kernel_frames(size_t trace, std::span<const uint64_t> addresses) {
  std::vector<Frame>& frames = state_->kernel_frames;
  frames.clear();
  const reader::SideFiles* const files = addresses.empty() ? nullptr : state_->files_of(trace, std::nullopt);
  for (const uint64_t address : addresses) {
    const auto* const symbol =
        files != nullptr ? files->kernel_symbol(frames.empty() ? address : address - 1) : nullptr;
    Frame& frame = frames.emplace_back(Frame{.address = address, .module = "[kernel]"});
    if (symbol == nullptr) {
      frame.symbol = state_->reader.kernel_symbol(trace, address);
      continue;
    }
    frame.symbol = symbol->name;
    frame.offset = address - symbol->address;
    if (!symbol->module.empty())
      frame.module = *state_->kernel_modules.insert(fmt::format("[{}]", symbol->module)).first;
  }
  return frames;
}

}  // namespace weft
