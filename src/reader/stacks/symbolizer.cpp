#include <fmt/core.h>

#include <algorithm>

#include <weft/stack.hpp>

#include "model/addresses.hpp"
#include "model/meaning.hpp"
#include "reader/stacks/module.hpp"
#include "reader/stacks/trace_code.hpp"
#include "reader/traces.hpp"
#include "unwind/stack_record.hpp"

namespace weft {
namespace {

/// Returns whether the trace itself has named the address.
bool add_named(std::span<const Frame> named, uint64_t address, std::vector<Frame>& frames) {
  for (const Frame& frame : named) frames.emplace_back(frame).address = address;
  return !named.empty();
}

}  // namespace

struct [[gnu::visibility("hidden")]] Symbolizer::State {
  struct Trace {
    std::unique_ptr<reader::TraceCode> code;  ///< Null if the trace knows nothing about its code.
    std::optional<int64_t> refreshed_ns;
    bool may_grow = false;
  };

  const Reader& reader;
  SymbolOptions options;
  std::vector<Trace> traces;
  std::deque<reader::Module> modules;
  std::map<std::pair<std::string, std::string>, size_t> module_numbers;  ///< By path and identity; from 1.
  std::set<std::string> kernel_modules;
  std::vector<uint64_t> addresses;
  std::vector<Frame> user_frames, kernel_frames;

  /// The recorder logs a mapping before it writes the first event that needs it.
  reader::TraceCode* code_of(size_t index, std::optional<int64_t> time_ns) {
    Trace& trace = traces.at(index);
    if (trace.code && (!trace.refreshed_ns || (trace.may_grow && time_ns > trace.refreshed_ns))) {
      trace.code->refresh();
      trace.refreshed_ns = time_ns.value_or(INT64_MIN);
    }
    return trace.code.get();
  }

  /// A kernel's trace can have user stacks and no mappings, which another trace of the same boot then has.
  size_t trace_with_mappings(size_t index, int64_t pid, int64_t time_ns) {
    const auto has_process = [&](size_t trace) {
      reader::TraceCode* const code = code_of(trace, time_ns);
      return code != nullptr && code->mappings().of(pid) != nullptr;
    };
    const std::string& boot = reader.traces()[index].clock.identity;
    if (traces.size() == 1 || boot.empty() || has_process(index) ||
        (traces[index].code && traces[index].code->mappings().has_any()))
      return index;
    for (size_t other = 0; other < traces.size(); ++other) {
      if (reader.traces()[other].clock.identity == boot && has_process(other)) return other;
    }
    return index;
  }

  std::span<const uint64_t> unpack(const Value& stack) {
    model::copy_addresses(stack, addresses);
    return addresses;
  }

  static Stack with_flags(std::span<const Frame> frames, const Event& event, const Field* flags_field) {
    const uint64_t flags = flags_field != nullptr ? event.value(*flags_field).bits() : 0;
    // LTTng ends a stack that it has cut with an address of all ones.
    const bool has_mark = !frames.empty() && frames.back().address == UINT64_MAX;
    return {frames.first(frames.size() - (has_mark ? 1 : 0)), has_mark || (flags & unwind::stack_cut) != 0,
            (flags & unwind::stack_guessed) != 0};
  }

  /// Returns whether the next address is of an instruction that a signal interrupted.
  bool add_from_file(model::KnownMapping& mapping, reader::TraceCode& code, uint64_t address,
                     bool is_return_address) {
    if (mapping.file == 0) {
      const auto [entry, is_new] =
          module_numbers.try_emplace({mapping.path, mapping.identity}, modules.size() + 1);
      if (is_new)
        modules.emplace_back(mapping.path, mapping.identity, code.source().binaries_folder(), options);
      mapping.file = entry->second;
    }
    reader::Module& module = modules[mapping.file - 1];
    const uint64_t in_file =
        mapping.bias ? address - *mapping.bias
                     : module.address_of_offset(address - mapping.begin + mapping.offset).value_or(0);
    const reader::Module::Place& place = module.at(in_file, is_return_address, reader.event_types());
    for (const Frame& frame : place.frames) user_frames.emplace_back(frame).address = address;
    return place.is_signal_return;
  }
};

Symbolizer::Symbolizer(const Reader& reader, SymbolOptions options)
    : state_(new State{reader, std::move(options)}) {
  for (size_t index = 0; index < reader.traces().size(); ++index) {
    State::Trace& trace = state_->traces.emplace_back();
    trace.may_grow = !reader.traces()[index].complete;
    if (std::unique_ptr<model::CodeSource> source = reader::trace_of(reader, index).open_code())
      trace.code = std::make_unique<reader::TraceCode>(std::move(source), state_->options.folders);
  }
}

Symbolizer::Symbolizer(Symbolizer&&) noexcept = default;
Symbolizer& Symbolizer::operator=(Symbolizer&&) noexcept = default;
Symbolizer::~Symbolizer() = default;

Stack Symbolizer::user_stack(const Event& event) {
  const auto frames = user_frames(event.trace(), event.pid().value_or(0), event.time_ns(),
                                  state_->unpack(event.user_stack()));
  return State::with_flags(frames, event, model::meaning_of(event.type()).user_stack_flags);
}

std::span<const Frame> Symbolizer::user_frames(size_t trace, int64_t pid, int64_t time_ns,
                                               std::span<const uint64_t> addresses) {
  std::vector<Frame>& frames = state_->user_frames;
  frames.clear();
  if (addresses.empty()) return {};
  trace = state_->trace_with_mappings(trace, pid, time_ns);
  reader::TraceCode* const code = state_->code_of(trace, time_ns);
  model::Mappings::Process* const process = code != nullptr ? code->mappings().of(pid) : nullptr;
  const uint64_t own_time_ns = static_cast<uint64_t>(time_ns) - state_->reader.traces()[trace].offset_ns;
  bool is_exact = true;
  for (const uint64_t address : addresses) {
    if (code != nullptr && add_named(code->source().user_frames(pid, address), address, frames)) {
      is_exact = false;
      continue;
    }
    const uint64_t instruction = is_exact ? address : address - 1;
    model::KnownMapping* const mapping =
        process != nullptr ? process->find(instruction, own_time_ns) : nullptr;
    const bool has_file = mapping != nullptr && !mapping->path.empty();
    const auto* const made = code != nullptr && (!has_file || mapping->identity.empty())
                                 ? code->jit_symbol(pid, instruction)
                                 : nullptr;
    if (made == nullptr && has_file) {
      is_exact = state_->add_from_file(*mapping, *code, address, !is_exact);
      continue;
    }
    frames.push_back(made != nullptr ? Frame{address, made->name, address - made->address, "[jit]"}
                                     : Frame{address});
    is_exact = false;
  }
  return frames;
}

std::string_view Symbolizer::variable_at(size_t trace, int64_t pid, int64_t time_ns,
                                         std::span<const uint64_t> addresses, uint64_t address) {
  trace = state_->trace_with_mappings(trace, pid, time_ns);
  // Naming the frames opens their files.
  const std::span<const Frame> frames = user_frames(trace, pid, time_ns, addresses);
  reader::TraceCode* const code = state_->code_of(trace, time_ns);
  model::Mappings::Process* const process = code != nullptr ? code->mappings().of(pid) : nullptr;
  const uint64_t own_time_ns = static_cast<uint64_t>(time_ns) - state_->reader.traces()[trace].offset_ns;
  std::map<std::pair<reader::Module*, uint64_t>, std::vector<uint64_t>> code_by_module_and_bias;
  for (const Frame& frame : frames) {
    if (process == nullptr || frame.module_address == 0 || frame.is_inlined) continue;
    const model::KnownMapping* const mapping = process->find(frame.address - 1, own_time_ns);
    if (mapping == nullptr || mapping->file == 0) continue;
    code_by_module_and_bias[{&state_->modules[mapping->file - 1], frame.address - frame.module_address}]
        .push_back(frame.module_address - 1);
  }
  for (const auto& [key, code_addresses] : code_by_module_and_bias) {
    const std::string_view name = key.first->variable_at(address - key.second, code_addresses);
    if (!name.empty()) return name;
  }
  return {};
}

uint32_t Symbolizer::mapping_changes(size_t trace, int64_t pid, int64_t time_ns) {
  trace = state_->trace_with_mappings(trace, pid, time_ns);
  reader::TraceCode* const code = state_->code_of(trace, time_ns);
  const model::Mappings::Process* const process = code != nullptr ? code->mappings().of(pid) : nullptr;
  if (process == nullptr) return 0;
  return process->changes_until(static_cast<uint64_t>(time_ns) - state_->reader.traces()[trace].offset_ns);
}

Stack Symbolizer::kernel_stack(const Event& event) {
  const std::span<const uint64_t> addresses = state_->unpack(event.kernel_stack());
  if (!addresses.empty()) state_->code_of(event.trace(), event.time_ns());
  kernel_frames(event.trace(), addresses);
  return State::with_flags(state_->kernel_frames, event, model::meaning_of(event.type()).kernel_stack_flags);
}

std::span<const Frame> Symbolizer::kernel_frames(size_t trace, std::span<const uint64_t> addresses) {
  std::vector<Frame>& frames = state_->kernel_frames;
  frames.clear();
  reader::TraceCode* const code = addresses.empty() ? nullptr : state_->code_of(trace, std::nullopt);
  for (const uint64_t address : addresses) {
    if (code != nullptr && add_named(code->source().kernel_frames(address), address, frames)) continue;
    const auto* const symbol =
        code != nullptr ? code->kernel_symbol(frames.empty() ? address : address - 1) : nullptr;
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
