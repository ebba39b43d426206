// Unwinds V8's frames, which are all chained by rbp. Below it, a JavaScript function's frame has its context
// and its closure, and unless it is optimised, its bytecode and how far it has got in that. Other frames have
// a small integer in place of the context.
//
// The collector moves young closures within milliseconds, and another can take their place. So a closure
// names a frame only if it agrees with the frame's bytecode or code, which are old objects and seldom move.

#include "capture/jit/v8_functions.hpp"

namespace weft::capture {
namespace {

using unwind::Position;

class V8 final : public JitRuntime {
 public:
  V8(ProcessMemory process, const V8Layout& layout, FrameNumbering numbering)
      : JitRuntime(std::move(process)), layout_(layout), functions_(heap_, layout_, std::move(numbering)) {}

  Left leave(Position& frame, ThreadView& thread, std::vector<uint64_t>& frames) override {
    const bool is_interrupted = frame.registers != nullptr;
    const bool is_javascript = V8Heap::is_object(thread.stack_word(frame.bp - 8));
    const uint64_t shared =
        is_javascript ? functions_.shared_of(thread.stack_word(frame.bp + layout_.frame_function)) : 0;
    const uint64_t instruction = is_interrupted ? frame.ip : frame.ip - 1;
    const ThreadView::Memory memory = thread.memory_at(instruction);

    const V8Code code = code_at(instruction, thread);
    const auto offset = static_cast<int64_t>(instruction - code.begin);
    if (code.shared != 0) {
      const std::optional<uint64_t> top =
          is_interrupted && shared != code.shared ? top_without_frame(frame, thread) : std::nullopt;
      bool& has_agreed = headers_[instruction].has_agreed;
      has_agreed |= shared == code.shared;
      bool is_whole = true;
      if (top || shared == 0 || has_agreed) {
        is_whole = functions_.add_optimised(code, offset, !is_interrupted, frames);
      } else {
        functions_.add_unknown(frames);
      }
      const Left left = top ? return_below(*top, frame.bp, frame, thread) : return_by_bp(frame, thread, true);
      frame.is_guessed = !is_whole;
      return left;
    }

    const uint64_t bytecode = is_javascript ? thread.stack_word(frame.bp + layout_.frame_bytecode) : 0;
    const bool has_bytecode = heap_.type_of(bytecode) == layout_.type.bytecode;
    if (is_interrupted) {
      // Many of V8's own routines have no frame, and leave rbp as it is.
      if (const std::optional<uint64_t> top =
              code.object == 0 ? top_in_compiled(frame, shared, has_bytecode ? bytecode : 0, thread)
                               : std::nullopt) {
        frames.push_back(frame.ip);
        return return_below(*top, frame.bp, frame, thread);
      }
    }
    if (has_bytecode) {
      if (is_interrupted && memory == ThreadView::Memory::code_of_file) frames.push_back(frame.ip);
      add_unoptimised(shared, bytecode,
                      code.bytecode == bytecode ? functions_.offset_in_bytecode(code, offset)
                                                : interpreter_offset(frame, thread),
                      frames);
      return return_by_bp(frame, thread, true);
    }
    if (memory == ThreadView::Memory::data) return Left::not_its_code;
    if (is_interrupted && top_without_frame(frame, thread) == frame.sp + 8) return Left::not_its_code;
    frames.push_back(frame.ip);
    return return_by_bp(frame, thread, false);
  }

 private:
  /// What was found for an address.
  struct Header {
    uint64_t address = 0;  ///< 0 if there was none.
    uint64_t code = 0;
    uint64_t event_ns = 0;
    bool has_agreed = false;  ///< Whether a closure has shown that the code was there at an event.
  };

  static Left return_below(uint64_t top, uint64_t bp, Position& frame, ThreadView& thread) {
    const uint64_t ip = thread.stack_word(top - 8);
    if (top <= frame.sp || ip == 0) return Left::without_caller;
    frame = {.ip = ip, .sp = top, .bp = bp};
    return Left::for_caller;
  }

  /// V8's pages are not executable while it writes to them, so a caller can be in memory that looks like
  /// data.
  static Left return_by_bp(Position& frame, ThreadView& thread, bool is_sure) {
    const uint64_t callers_bp = thread.stack_word(frame.bp);
    const bool is_chained = callers_bp > frame.bp && V8Heap::is_object(thread.stack_word(callers_bp - 8));
    if (!is_sure && !is_chained &&
        thread.memory_at(thread.stack_word(frame.bp + 8)) == ThreadView::Memory::data)
      return Left::without_caller;
    return return_below(frame.bp + 16, callers_bp, frame, thread);
  }

  /// The caller's stack pointer, if a function is before its frame or after it.
  static std::optional<uint64_t> top_without_frame(const Position& frame, ThreadView& thread) {
    const uint64_t top = frame.sp + (thread.stack_word(frame.sp) == frame.bp ? 16 : 8);
    return thread.memory_at(thread.stack_word(top - 8)) != ThreadView::Memory::data ? std::optional(top)
                                                                                    : std::nullopt;
  }

  /// The same, if the frame at rbp is of compiled code that has called a routine without one.
  std::optional<uint64_t> top_in_compiled(const Position& frame, uint64_t shared, uint64_t bytecode,
                                          ThreadView& thread) {
    constexpr uint64_t most_pushed_bytes = 256;
    for (uint64_t at = frame.sp; shared != 0 && at < std::min(frame.bp, frame.sp + most_pushed_bytes);
         at += 8) {
      const uint64_t word = thread.stack_word(at);
      if (thread.memory_at(word) != ThreadView::Memory::generated_code) continue;
      const V8Code code = code_at(word - 1, thread);
      if (code.shared == shared || (bytecode != 0 && code.bytecode == bytecode)) return at + 8;
    }
    return std::nullopt;
  }

  /// How far the interpreter has got in a frame's bytecode; negative if the frame does not say.
  int64_t interpreter_offset(const Position& frame, ThreadView& thread) const {
    // The offset is from the tagged pointer. Baseline code has an object in this slot.
    const uint64_t word = thread.stack_word(frame.bp + layout_.frame_bytecode_offset);
    return V8Heap::is_integer(word)
               ? V8Heap::integer_of(word) + 1 - static_cast<int64_t>(layout_.bytecode_header)
               : -1;
  }

  void add_unoptimised(uint64_t shared, uint64_t bytecode, int64_t offset, std::vector<uint64_t>& frames) {
    const uint64_t known = functions_.shared_of_bytecode(bytecode, shared);
    if (known == 0) return functions_.add_unknown(frames);
    functions_.add_interpreted(known, bytecode, offset, frames);
  }

  bool has_streams() const { return layout_.type.instruction_stream != V8Heap::no_type; }

  /// The Code that a header is, or belongs to.
  uint64_t code_of(uint64_t header) { return has_streams() ? heap_.field(header + 1, 8) : header + 1; }

  /// Instructions follow the header of their object, which begins with its map.
  uint64_t find_header(uint64_t address) {
    constexpr uint64_t alignment = 16, largest_code_bytes = 256 << 10;
    const uint16_t type = has_streams() ? layout_.type.instruction_stream : layout_.type.code;
    uint64_t word = 0;
    for (uint64_t at = address & -alignment; address - at < largest_code_bytes; at -= alignment) {
      if (!memory().read(at, &word, sizeof word)) break;
      if (header_map_ == 0 && V8Heap::is_object(word) && heap_.type_in_map(word) == type) header_map_ = word;
      if (word == header_map_ && word != 0) return at;
    }
    return 0;
  }

  V8Code code_at(uint64_t address, ThreadView& thread) {
    constexpr size_t max_headers = 65'536;
    constexpr uint64_t retry_period_ns = 1'000'000'000;
    if (thread.memory_at(address) == ThreadView::Memory::code_of_file) return {};
    if (headers_.size() >= max_headers) headers_.clear();
    Header& header = headers_[address];
    const bool stands =
        header.address != 0
            ? memory().get(header.address) == header_map_ && code_of(header.address) == header.code
            : header.event_ns != 0 && memory().event_time() < header.event_ns + retry_period_ns;
    if (!stands) {
      const uint64_t found = find_header(address);
      header = {found, code_of(found), memory().event_time()};
    }
    if (header.address == 0) return {};
    return {.object = header.code,
            .begin = start_of(header),
            .relocations = layout_.are_relocations_in_code ? heap_.field(header.code, 8)
                                                           : heap_.field(header.address + 1, 16),
            .shared = functions_.shared_of_code(header.code),
            .bytecode = functions_.bytecode_of_code(header.code)};
  }

  /// A Code has the address of its first instruction, which is just after the header.
  uint64_t start_of(const Header& header) {
    constexpr uint64_t largest_header_bytes = 128;
    if (!has_streams()) return header.address + layout_.code_header;
    for (uint64_t offset = 8; offset < largest_header_bytes; offset += 8) {
      const uint64_t distance = heap_.field(header.code, offset) - header.address;
      if (distance % 8 == 0 && distance <= largest_header_bytes) return header.address + distance;
    }
    return header.address;
  }

  V8Layout layout_;
  V8Heap heap_{memory()};
  JavaScriptFunctions functions_;
  uint64_t header_map_ = 0;
  std::unordered_map<uint64_t, Header> headers_;
};

}  // namespace

std::unique_ptr<JitRuntime> open_v8(ProcessMemory memory, const RuntimeSymbols& symbols,
                                    FrameNumbering numbering) {
  const std::optional<V8Layout> layout = V8Layout::read(memory, symbols);
  return layout ? std::make_unique<V8>(std::move(memory), *layout, std::move(numbering)) : nullptr;
}

}  // namespace weft::capture
