#include <algorithm>
#include <numeric>

#include <weft/instructions.hpp>

#include "replay/callers.hpp"
#include "replay/x86/disassemble.hpp"
#include "replay/x86/registers.hpp"

namespace weft {

struct [[gnu::visibility("hidden")]] InstructionReader::State {
  explicit State(const std::string& path) : log(path) {}

  Flow replay(const TracedCall& call);
  Flow give_block(const TracedCall& call, replay::Cursor& cursor);
  Flow give_marker(const TracedCall& call, replay::Cursor& cursor);
  Flow give_boundary(const TracedCall& call, InstructionMark::Kind kind) const;
  InstructionPlace place_of(const TracedCall& call, const replay::Cursor& cursor);
  void locate(InstructionPlace& place, uint64_t ip, replay::FunctionId id);
  std::vector<InstructionPlace> callers_at(const TracedCall& call, const replay::Cursor& cursor);

  replay::Log log;
  uint64_t begin = 0;
  uint64_t end = UINT64_MAX;
  Callback<Instruction> on_instruction;
  Callback<InstructionBlock> on_block;
  Callback<InstructionMark> on_mark;
  std::vector<RegisterValue> registers;
};

void InstructionReader::State::locate(InstructionPlace& place, uint64_t ip, replay::FunctionId id) {
  const replay::Code& code = log.code();
  const replay::Function& function = code.functions[id];
  place.ip = ip;
  place.symbol = function.name;
  place.offset = ip - function.address;
  const replay::Module& module = code.modules[function.module];
  place.module = module.path;
  place.build_id = module.build_id;
  place.module_ip = ip - module.bias;
}

InstructionPlace InstructionReader::State::place_of(const TracedCall& call, const replay::Cursor& cursor) {
  InstructionPlace place = {.call = &call, .index = cursor.index(), .depth = cursor.depth()};
  if (const replay::Block* const block = cursor.block()) locate(place, block->address, block->function);
  return place;
}

std::vector<InstructionPlace> InstructionReader::State::callers_at(const TracedCall& call,
                                                                   const replay::Cursor& cursor) {
  replay::Callers callers;
  callers.follow(cursor);
  std::vector<InstructionPlace> places;
  auto depth = static_cast<uint32_t>(cursor.depth() - callers.sites().size());
  for (const replay::CallSite& site : callers.sites()) {
    // A cold part of the caller lies below its start, and is then shown as the start.
    const uint64_t ip = std::max(site.return_address, log.code().functions[site.caller].address);
    locate(places.emplace_back(InstructionPlace{&call, cursor.index(), depth++}), ip, site.caller);
  }
  return places;
}

Flow InstructionReader::State::give_block(const TracedCall& call, replay::Cursor& cursor) {
  const replay::Block& whole = *cursor.block();
  if (cursor.index() + whole.lengths.size() <= begin) return Flow::proceed;
  InstructionBlock block = {place_of(call, cursor), whole.bytes, whole.lengths};
  const auto advance = [](InstructionPlace& place, size_t length) {
    ++place.index;
    place.ip += length;
    place.offset += length;
    place.module_ip += length;
  };
  for (; block.index < begin; block.lengths = block.lengths.subspan(1)) {
    advance(block, block.lengths[0]);
    block.bytes = block.bytes.subspan(block.lengths[0]);
  }
  if (block.lengths.size() > end - block.index) {
    block.lengths = block.lengths.first(end - block.index);
    block.bytes = block.bytes.first(std::accumulate(block.lengths.begin(), block.lengths.end(), size_t{0}));
  }
  if (on_block && on_block(block) == Flow::stop) return Flow::stop;
  if (!on_instruction) return Flow::proceed;

  replay::x86::decode_registers(cursor.effects(), whole.is_32_bit, registers);
  Instruction instruction = {block, {}, whole.is_32_bit, registers, cursor.tid()};
  const std::span<const MemoryAccess> accesses =
      call.has_memory ? cursor.accesses() : std::span<MemoryAccess>();
  const std::optional<Fault> fault = call.signal != 0 ? cursor.fault() : std::nullopt;
  for (const uint8_t length : block.lengths) {
    const uint64_t position = instruction.index - cursor.index();
    if (!accesses.empty())
      instruction.memory = std::ranges::equal_range(accesses, position, {}, &MemoryAccess::instruction);
    if (position + 1 == whole.lengths.size()) {
      if (call.has_times && replay::is_timed(whole.ending)) instruction.net_ns = cursor.net_ns();
      if (fault) instruction.fault = &*fault;
    }
    instruction.bytes = block.bytes.subspan(instruction.ip - block.ip, length);
    if (on_instruction(instruction) == Flow::stop) return Flow::stop;
    advance(instruction, length);
  }
  return Flow::proceed;
}

Flow InstructionReader::State::give_marker(const TracedCall& call, replay::Cursor& cursor) {
  if (!on_mark || cursor.index() < begin) return Flow::proceed;
  InstructionMark mark = {place_of(call, cursor), InstructionMark::Kind::time, cursor.time_ns()};
  const std::optional<Fault> fault = cursor.fault();
  std::vector<InstructionPlace> callers;
  switch (cursor.marker()) {
    case replay::Marker::fault:
      mark.kind = InstructionMark::Kind::fault;
      mark.fault = fault ? &*fault : nullptr;
      mark.signal = static_cast<int>(cursor.operands()[0]);
      break;
    case replay::Marker::memory:
      mark.kind = InstructionMark::Kind::memory;
      mark.memory = cursor.accesses();
      break;
    case replay::Marker::callers:
      if (cursor.index() != call.first_index) return Flow::proceed;
      mark.kind = InstructionMark::Kind::callers;
      mark.callers = callers = callers_at(call, cursor);
      break;
    case replay::Marker::time:
      break;
    case replay::Marker::signal:
      mark.kind = InstructionMark::Kind::signal;
      mark.signal = static_cast<int>(cursor.operands()[0]);
      break;
    case replay::Marker::gap:
      mark.kind = InstructionMark::Kind::gap;
      mark.reason = replay::name_of(static_cast<replay::GapReason>(cursor.operands()[0]));
      break;
    case replay::Marker::registers: {
      const std::vector<replay::Block>& blocks = log.code().blocks;
      replay::x86::decode_registers(cursor.operands(), !blocks.empty() && blocks[0].is_32_bit, registers);
      mark.kind = InstructionMark::Kind::registers;
      mark.registers = registers;
      break;
    }
    default:
      return Flow::proceed;
  }
  return on_mark(mark);
}

Flow InstructionReader::State::give_boundary(const TracedCall& call, InstructionMark::Kind kind) const {
  const bool is_begin = kind == InstructionMark::Kind::call_begin;
  const InstructionPlace place = {.call = &call,
                                  .index = call.first_index + (is_begin ? 0 : call.instructions)};
  if (!on_mark || place.index < begin || place.index > end) return Flow::proceed;
  return on_mark({place, kind, is_begin ? call.begin_ns : call.end_ns});
}

Flow InstructionReader::State::replay(const TracedCall& call) {
  if (give_boundary(call, InstructionMark::Kind::call_begin) == Flow::stop) return Flow::stop;
  for (replay::Cursor cursor(log, call, begin); cursor.next();) {
    if (cursor.index() > end || (cursor.index() == end && cursor.is_block())) break;
    if ((cursor.is_block() ? give_block(call, cursor) : give_marker(call, cursor)) == Flow::stop)
      return Flow::stop;
  }
  return give_boundary(call, InstructionMark::Kind::call_end);
}

std::string Instruction::disassemble() const { return replay::x86::disassemble(bytes, ip, is_32_bit).text; }

InstructionReader::InstructionReader(std::unique_ptr<State> state) : state_(std::move(state)) {}
InstructionReader::InstructionReader(InstructionReader&&) noexcept = default;
InstructionReader& InstructionReader::operator=(InstructionReader&&) noexcept = default;
InstructionReader::~InstructionReader() = default;

InstructionReader InstructionReader::open(const std::string& path) {
  return InstructionReader(std::make_unique<State>(path));
}

std::span<const TracedCall> InstructionReader::calls() const { return state_->log.calls(); }
uint64_t InstructionReader::instruction_count() const { return state_->log.instruction_count(); }

void InstructionReader::select_range(uint64_t begin, uint64_t end) {
  state_->begin = begin;
  state_->end = std::max(begin, end);
}

void InstructionReader::select_call(uint32_t number) {
  const TracedCall& call = state_->log.call(number);
  select_range(call.first_index, call.first_index + call.instructions);
}

void InstructionReader::follow_instructions(Callback<Instruction> handler) {
  state_->on_instruction = std::move(handler);
}
void InstructionReader::follow_blocks(Callback<InstructionBlock> handler) {
  state_->on_block = std::move(handler);
}
void InstructionReader::follow_marks(Callback<InstructionMark> handler) {
  state_->on_mark = std::move(handler);
}

void InstructionReader::on_warning(std::function<void(const Warning&)> handler) {
  state_->log.on_warning(std::move(handler));
}

Flow InstructionReader::iterate() {
  for (const TracedCall& call : calls()) {
    if (call.first_index >= state_->end) break;
    // Treat a call without instructions as one instruction long, so that its marks are still reported.
    if (call.first_index + std::max<uint64_t>(call.instructions, 1) <= state_->begin) continue;
    if (state_->replay(call) == Flow::stop) return Flow::stop;
  }
  return Flow::proceed;
}

}  // namespace weft
