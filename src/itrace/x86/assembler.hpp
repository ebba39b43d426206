#pragma once

#include <cstring>
#include <initializer_list>

#include "itrace/x86/arena.hpp"
#include "itrace/x86/instruction.hpp"
#include "itrace/x86/log_records.hpp"

namespace weft::itrace::x86 {

/// Translated code keeps the log's write position in this register, and the program's value of it in a slot.
/// Compilers allocate r11 last, and a system call clobbers it anyway.
constexpr Register log_register = r11;

/// How to recover the program's native state from a thread that is stopped in a range of translated code.
/// Every address in the code cache has a NativeState, so a signal can arrive anywhere.
struct NativeState {
  uint64_t ip = 0;
  uint32_t offset = 0;  ///< Where the range begins in the arena. It ends at the next NativeState.
  replay::RunId run = replay::empty_run;
  uint16_t spilled = bit_of(log_register);  ///< Registers whose values are in their slots.
  uint8_t executed = 0;  ///< How many instructions of `run` have been executed, and are not in the log.
  Transfer transfer = Transfer::direct;  ///< Unless direct, `ip` is in the target slot.
  bool is_log_in_slot : 1 = false;
  bool is_counter_unlogged : 1 = false;
  bool has_wrong_rcx : 1 = false;  ///< After a system call, rcx holds an address in the cache.
  bool is_checking_code : 1 = false;
  bool is_copying_memory : 1 = false;  ///< From the program's memory to the log.
  bool is_repeating : 1 = false;       ///< The instruction has a `rep`, and may have done its work or a part.
  bool is_checking_log : 1 = false;
  bool is_checking_call : 1 = false;  ///< A trap means that the system call must be made under ptrace.
  bool is_asking : 1 = false;         ///< Besides its own spills, this state is that of the asking site.
  bool is_entering : 1 = false;       ///< `ip` is in the target slot.
  /// What has yet to be logged after the last instruction that was executed.
  enum class Unlogged : uint8_t { nothing, general_register, memory };
  Unlogged unlogged = Unlogged::nothing;
  Register unlogged_register = rax;
};
static_assert(sizeof(NativeState) == 24, "these take more memory than the code");

/// Appends code to an arena, and records the NativeState at each point. No sequence that it adds touches the
/// flags or the stack.
class Assembler {
 public:
  /// A 32-bit displacement that is still to be filled in.
  struct Patch {
    uint32_t offset;
  };

  /// With `times_traps`, the code reads the clock before it traps, so that the stop can be left out of the
  /// times.
  Assembler(const Arena& arena, bool times_traps) : data_(arena.data(0)), times_traps_(times_traps) {}
  static uint32_t slot_of(Register number) {
    return offsetof(Slots, registers) + number * uint32_t{sizeof(uint64_t)};
  }
  bool times_traps() const { return times_traps_; }

  void clear();
  uint32_t offset() const { return offset_; }
  uint32_t bytes_left() const { return Arena::size_bytes - offset_; }
  const NativeState& state_at(uint32_t offset) const;
  /// The state of the code that has made this request. Null if none could have.
  const NativeState* state_of_request(uint32_t request) const {
    return request - 1 < state_count_ ? &state_number(request - 1) : nullptr;
  }

  const NativeState& state() const { return state_; }
  /// Sets the state for the code that is emitted next.
  void set_state(const NativeState& state);
  template <class Change>
  void change_state(Change change) {
    change(state_);
    set_state(state_);
  }

  void emit(std::initializer_list<uint8_t> bytes) { emit(std::span(bytes.begin(), bytes.size())); }
  void emit(std::span<const uint8_t> bytes) {
    std::memcpy(data_ + offset_, bytes.data(), bytes.size());
    offset_ += static_cast<uint32_t>(bytes.size());
  }
  void emit_32(uint32_t value) { emit({reinterpret_cast<const uint8_t*>(&value), sizeof value}); }
  void emit_64(uint64_t value) { emit({reinterpret_cast<const uint8_t*>(&value), sizeof value}); }
  /// Emits `start` and then a 32-bit relative displacement, which point() fills in.
  Patch emit_relative(std::initializer_list<uint8_t> start) {
    emit(start);
    emit_32(0);
    return {offset_ - 4};
  }
  void point(Patch patch, uint32_t destination) const;
  void point_here(Patch patch) const { point(patch, offset_); }
  /// Pads to a multiple of 16 bytes. The padding is never run.
  void align();

  void load(Register to, uint32_t slot_offset) { access_slot(0x8b, to, slot_offset); }
  void store(uint32_t slot_offset, Register from) { access_slot(0x89, from, slot_offset); }
  void load_address(Register to, uint32_t offset) { access_slot(0x8d, to, offset); }
  void load_constant(Register to, uint64_t value);

  /// Saves the program's value of a register in its slot, so that translated code can use the register.
  void spill(Register number);
  void restore(Register number);
  /// These two swap the log's position and the program's value in and out of the log register.
  void load_log_position();
  void restore_log_register();

  /// Emits code that stores the time-stamp counter in a slot.
  void store_counter(uint32_t slot_offset);
  /// To be called shortly before each int3.
  void prepare_trap() {
    if (times_traps_) store_counter(offsetof(Slots, counter));
  }

  /// Emits the code that asks the tracer for a translation. Returns the offset of a trap, to which the tracer
  /// can send a thread that it wants to stop.
  uint32_t emit_asking_routine();
  /// Emits code that asks for a translation of the present state's address or, with --times, traps.
  void emit_miss();
  /// Emits a miss that link() can turn into a jump. Returns its offset.
  uint32_t emit_link_site();
  void link(uint32_t site, uint32_t destination) const;
  void unlink(uint32_t site) const;

 private:
  static constexpr size_t chunk_states = 4096;

  const NativeState& state_number(size_t number) const {
    return states_[number / chunk_states][number % chunk_states];
  }
  void access_slot(uint8_t opcode, Register number, uint32_t slot_offset);

  uint8_t* data_;  ///< The arena's.
  bool times_traps_;
  uint32_t offset_ = Arena::code_offset;
  uint32_t asking_routine_ = 0;
  NativeState state_;
  std::vector<std::vector<NativeState>> states_;  ///< By offset, in chunks, so that growing moves none.
  size_t state_count_ = 0;
};

}  // namespace weft::itrace::x86
