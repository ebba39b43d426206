#include "analysis/crashes/places.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "analysis/explain/call_stacks.hpp"
#include "base/text.hpp"
#include "replay/x86/disassemble.hpp"

namespace weft::analysis::crashes {
namespace {

constexpr size_t max_levels = 256;
/// No stack is taken to be larger.
constexpr uint64_t max_stack_bytes = 1 << 30;

}  // namespace

std::string_view name_as_called(std::string_view name) {
  std::string_view rest = name;
  if (take_prefix(rest, "__isoc99_") || take_prefix(rest, "__isoc23_")) return rest;
  constexpr std::string_view families[] = {"__mem", "__str", "__stp", "__wcs", "__wmem"};
  const bool is_variant =
      std::ranges::any_of(families, [&](std::string_view family) { return name.starts_with(family); });
  return is_variant ? name.substr(2, name.find('_', 2) - 2) : name;
}

void set_stack(Execution& execution, std::span<const Frame> frames, SourceFinder& sources, size_t skipped) {
  std::ranges::transform(frames, std::back_inserter(execution.stack.user), copy_frame);
  for (StackFrame& frame : execution.stack.user) frame.function = std::string(name_as_called(frame.function));
  if (const Frame* const place = place_frame(frames.subspan(skipped))) {
    execution.stack.place = place - frames.data();
    if (const Frame* const caller = own_caller(frames, place))
      execution.stack.caller = caller - frames.data();
    if (place->line != 0)
      execution.source = sources.text_of({.file = std::string(place->file), .line = place->line});
  }
}

std::vector<Frame> Places::frames_of(std::span<const Level> levels, std::vector<size_t>& frame_levels) {
  std::vector<Frame> frames;
  for (size_t index = 0; index < levels.size(); ++index) {
    const Level& level = levels[index];
    std::ranges::copy(names_.frames_at(level.function, level.address, level.is_return_address),
                      std::back_inserter(frames));
    frame_levels.resize(frames.size(), index);
    // A function that ends by calling free has left the stack, but its line is the one that matters.
    for (const replay::Block* jump : level.jumps) {
      if (jump == nullptr ||
          (jump->function != level.entry && is_system_library(history_.code().module_of(*jump).path)))
        continue;
      std::ranges::copy(names_.frames_at(jump->function, jump->end(), true), std::back_inserter(frames));
    }
    frame_levels.resize(frames.size(), index + 1);
  }
  return frames;
}

Execution Places::describe_levels(Point point, size_t first_level, size_t place_level) {
  const TracedCall& call = history_.call_of(point);
  const std::vector<Level> levels = history_.levels_at(point, first_level + max_levels);
  Execution execution = {.tid = call.tid,
                         .index = history_.index_of(point),
                         .is_stack_cut = levels.size() <= history_.step_at(point).depth};
  std::vector<size_t> frame_levels;
  const std::vector<Frame> frames =
      frames_of(std::span(levels).subspan(std::min(first_level, levels.size())), frame_levels);
  const auto first = std::ranges::lower_bound(frame_levels, place_level);
  set_stack(execution, frames, sources_, first != frame_levels.end() ? first - frame_levels.begin() : 0);
  return execution;
}

Execution Places::describe(Point point, size_t place_level) {
  Execution execution = describe_levels(point, 0, place_level);
  if (const x86::Instruction instruction = history_.instruction_at(point); !instruction.bytes.empty())
    execution.instruction =
        replay::x86::disassemble(instruction.bytes, instruction.ip, instruction.is_32_bit).text;
  return execution;
}

Execution Places::describe_call(Point point, size_t level) {
  const std::optional<Point> call = history_.find_call(point, level);
  return call ? describe(*call) : describe_levels(point, level + 1, 0);
}

std::optional<Execution> Places::describe_recursion(Point point) {
  const std::vector<Level> levels = history_.levels_at(point, SIZE_MAX);
  std::map<replay::FunctionId, size_t> counts;
  for (const Level& level : std::span(levels).first(std::min(levels.size(), max_levels)))
    ++counts[level.function];
  const auto outermost = std::find_if(levels.rbegin(), levels.rend(), [&](const Level& level) {
    const auto count = counts.find(level.function);
    return count != counts.end() && count->second > 2;
  });
  if (outermost == levels.rend() || outermost == levels.rbegin()) return std::nullopt;
  return describe_levels(point, outermost.base() - levels.begin(), 0);
}

size_t Places::own_level(Point point) {
  std::vector<size_t> frame_levels;
  const std::vector<Frame> frames = frames_of(history_.levels_at(point, max_levels), frame_levels);
  const Frame* const place = place_frame(frames);
  return place != nullptr ? frame_levels[place - frames.data()] : 0;
}

std::pair<std::string_view, uint32_t> Places::line_at(Point point) {
  std::vector<size_t> frame_levels;
  const std::vector<Frame> frames = frames_of(history_.levels_at(point, 1), frame_levels);
  const Frame* const own = own_frame(frames);
  return own != nullptr ? std::pair(own->file, own->line) : std::pair<std::string_view, uint32_t>();
}

const std::set<uint32_t>& Places::modules() {
  if (!modules_.empty()) return modules_;
  const replay::Code& code = history_.code();
  const std::span<const TracedCall> calls = history_.log().calls();
  if (history_.threads().size() == calls.size()) {
    for (uint32_t module = 0; module < code.modules.size(); ++module) modules_.insert(module);
    return modules_;
  }
  std::vector<bool> has_run(code.run_count());
  const auto note_run = [&](replay::RunId run, uint32_t) {
    has_run[run] = true;
    return replay::max_depth;
  };
  for (const TracedCall* call : history_.threads()) {
    for (replay::Cursor cursor(history_.log(), *call); cursor.next_marker(note_run);) {
    }
  }
  for (replay::RunId run = 0; run < has_run.size(); ++run) {
    for (const replay::BlockId block :
         has_run[run] ? code.blocks_of(run) : std::span<const replay::BlockId>())
      modules_.insert(code.function_of(code.blocks[block]).module);
  }
  return modules_;
}

std::string Places::global_at(std::span<const Level> levels, uint64_t address, uint64_t size) {
  const replay::Code& code = history_.code();
  const std::optional<uint32_t> nearest = names_.module_below(modules(), address);
  if (!nearest) return {};
  std::vector<uint64_t> code_addresses;
  for (const Level& level : levels) {
    if (code.functions[level.function].module == nearest && level.address != 0)
      code_addresses.push_back(level.instruction());
  }
  return names_.global_at(*nearest, address, size, code_addresses);
}

bool Places::is_read_only(uint64_t address) {
  const std::optional<uint32_t> module = names_.module_below(modules(), address);
  const symbols::Binary* const binary = module ? names_.binary_of(*module) : nullptr;
  if (binary == nullptr) return false;
  address -= history_.code().modules[*module].bias;
  return std::ranges::any_of(binary->file().segments(), [&](const symbols::ElfFile::Segment& segment) {
    return segment.type == PT_LOAD && (segment.flags & PF_W) == 0 &&
           address - segment.address < segment.file_size;
  });
}

bool Places::has_initial_value(const Load& load) {
  const std::optional<uint32_t> module = names_.module_below(modules(), load.address);
  symbols::Binary* const binary = module && load.value ? names_.binary_of(*module) : nullptr;
  if (binary == nullptr) return false;
  const uint64_t address = load.address - history_.code().modules[*module].bias;
  if (binary->variables().at(address) == nullptr) return false;
  // A variable that starts as 0 has no bytes in the file.
  const std::string_view bytes = binary->file().bytes_at(address);
  uint64_t initial = 0;
  if (!bytes.empty()) std::memcpy(&initial, bytes.data(), std::min(bytes.size(), load.size));
  return initial == load.value && begins_with_program();
}

bool Places::begins_with_program() {
  const TracedCall& first = **std::ranges::min_element(history_.threads(), {}, &TracedCall::begin_ns);
  const replay::Block* const start = first_block_of(history_.log(), first);
  if (start == nullptr) return false;
  const uint32_t module = history_.code().function_of(*start).module;
  const symbols::Binary* const binary = names_.binary_of(module);
  return binary != nullptr &&
         start->address == history_.code().modules[module].bias + binary->file().entry_address();
}

/// From the latest instruction of the point's function that shows it, or else from its call.
std::optional<uint64_t> Places::find_frame_address(Point point) {
  constexpr int max_instructions = 256;
  const uint32_t depth = history_.step_at(point).depth;
  const auto is_own = [&](Window::Step::Kind kind, const replay::Block*, uint32_t other) {
    return other < depth || (other == depth && kind == Window::Step::Kind::block);
  };
  std::optional<Point> at = point;
  for (int count = 0; at && count < max_instructions; ++count) {
    const Window::Step step = history_.step_at(*at);
    if (step.depth < depth) break;
    const std::vector<Window::Access> accesses = history_.accesses_at(*at);
    if (step.kind == Window::Step::Kind::block && !accesses.empty()) {
      const uint32_t module = history_.code().function_of(*step.block).module;
      if (const auto distance = names_.distance_to_frame(module, history_.instruction_at(*at)))
        return accesses[0].address + *distance;
    }
    at = at->position != 0 ? history_.previous_instruction(*at) : history_.find_step(*at, is_own);
  }
  const std::optional<uint64_t> slot = at ? history_.find_return_slot(point) : std::nullopt;
  return slot ? std::optional(*slot + history_.instruction_at(point).pointer_bytes()) : std::nullopt;
}

std::optional<uint64_t> Places::frame_address(Point point, size_t level) {
  const auto key_of = [&](Point one) {
    return ActivationKey(one.thread, one.frame, history_.step_at(one).activation);
  };
  for (; level != 0; --level) {
    const auto [call, is_new] = calls_.try_emplace(key_of(point));
    if (is_new) call->second = history_.find_call(point, 0);
    if (!call->second) return std::nullopt;
    point = *call->second;
  }
  const auto [address, is_new] = frame_addresses_.try_emplace(key_of(point));
  if (is_new) address->second = find_frame_address(point);
  return address->second;
}

std::optional<size_t> Places::find_owner(Point point, uint64_t address) {
  // Where the innermost frame ends is not known, and other memory may lie not far below it.
  constexpr uint64_t max_frame_bytes = 64 << 10;
  const uint64_t word = history_.instruction_at(point).pointer_bytes();
  for (size_t level = 0; level < max_levels; ++level) {
    const std::optional<uint64_t> frame = frame_address(point, level);
    if (!frame || (address >= *frame && address - *frame > max_stack_bytes)) break;
    if (address >= *frame) continue;
    if (*frame - address > word && *frame - address <= max_frame_bytes) return level;
    break;
  }
  return std::nullopt;
}

std::string Places::local_at(Point point, std::span<const Level> levels, uint64_t address, uint64_t size) {
  const uint64_t word = history_.instruction_at(point).pointer_bytes();
  for (size_t level = 0; level < levels.size(); ++level) {
    const std::optional<uint64_t> frame = frame_address(point, level);
    if (!frame || std::min(address - *frame, *frame - address) > max_stack_bytes) break;
    if (address >= *frame) continue;
    if (address >= *frame - word) {
      // A thread's first function was not called.
      if (history_.call_of(point).is_whole_thread && level == history_.step_at(point).depth) break;
      const Frame function =
          names_.frames_at(levels[level].function, levels[level].address, levels[level].is_return_address)
              .back();
      return function.symbol.empty() ? "a return address" : "the return address of " + short_name(function);
    }
    if (level == 0 && x86::moves_stack(history_.instruction_at(point))) break;
    const uint32_t module = history_.code().functions[levels[level].function].module;
    return names_.local_at(module, levels[level].instruction(), address - *frame, size);
  }
  return {};
}

MemoryRange Places::name_range(Point point, uint64_t address, uint64_t size) {
  const std::vector<Level> levels = history_.levels_at(point, max_levels);
  MemoryRange range = {address, size, global_at(levels, address, size)};
  if (range.variable.empty()) range.variable = local_at(point, levels, address, size);
  return range;
}

}  // namespace weft::analysis::crashes
