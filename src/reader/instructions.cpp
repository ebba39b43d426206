#include <algorithm>
#include <numeric>

#include <weft/instructions.hpp>

#include "replay/cursor.hpp"
#include "replay/x86/disassemble.hpp"
#include "replay/x86/registers.hpp"

namespace weft {

struct [[gnu::visibility("hidden")]] InstructionReader::State {
  explicit State(const std::string& path) : log(path) {}

  Flow replay(const TracedCall& call);
  Flow give_block(const TracedCall& call, const replay::Cursor& cursor);
  Flow give_marker(const TracedCall& call, const replay::Cursor& cursor);
  Flow give_boundary(const TracedCall& call, InstructionMark::Kind kind) const;
  InstructionPlace place_of(const TracedCall& call, const replay::Cursor& cursor);

  replay::Log log;
  uint64_t begin = 0;
  uint64_t end = UINT64_MAX;
  Callback<Instruction> on_instruction;
  Callback<InstructionBlock> on_block;
  Callback<InstructionMark> on_mark;
  std::vector<RegisterValue> registers;
};

InstructionPlace InstructionReader::State::place_of(const TracedCall& call, const replay::Cursor& cursor) {
  InstructionPlace place = {.call = &call, .index = cursor.index(), .depth = cursor.depth()};
  if (const replay::Block* const block = cursor.block()) {
    const replay::Code& code = log.code();
    const replay::Function& function = code.function_of(*block);
    place.ip = block->address;
    place.symbol = function.name;
    place.offset = block->address - function.address;
    const replay::Module& module = code.modules[function.module];
    place.module = module.path;
    place.build_id = module.build_id;
    place.module_ip = block->address - module.bias;
  }
  return place;
}

Flow InstructionReader::State::give_block(const TracedCall& call, const replay::Cursor& cursor) {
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
  for (const uint8_t length : block.lengths) {
    instruction.bytes = block.bytes.subspan(instruction.ip - block.ip, length);
    if (on_instruction(instruction) == Flow::stop) return Flow::stop;
    advance(instruction, length);
  }
  return Flow::proceed;
}

Flow InstructionReader::State::give_marker(const TracedCall& call, const replay::Cursor& cursor) {
  if (!on_mark || cursor.index() < begin) return Flow::proceed;
  InstructionMark mark = {place_of(call, cursor), InstructionMark::Kind::time, cursor.time_ns()};
  switch (cursor.marker()) {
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
