#pragma once

// The walk from a thread's registers to its outermost frame, for the runtime and the recorder alike.

#include "unwind/stack_record.hpp"
#include "unwind/x86/rule.hpp"

namespace weft::unwind {

struct Registers {
  uint64_t values[register_count];  ///< By Register; 0 for one that is not known.

  uint64_t sp() const { return values[rsp]; }
  /// The syscall instruction leaves the address of the next instruction in rcx.
  bool is_after_system_call() const { return values[rcx] == values[rip]; }
};

/// Where a walk has got to.
struct Position {
  uint64_t ip, sp, bp;
  const uint64_t* registers = nullptr;  ///< All of them, by Register, unless `ip` is a return address.
  bool is_guessed = false;
};

/// What a runtime has done with a frame.
enum class Left : uint8_t { not_its_code, for_caller, without_caller };

/// A Thread has these:
///
///   RuleWord rule_at(uint64_t address);
///   bool read(uint64_t address, uint64_t& word);   False where the stack cannot be read.
///   bool is_code(uint64_t address);                Whether a guess is believable.
///   bool add(uint64_t ip, uint64_t sp);            Takes a frame; false if there is no room for it.
///   Left leave_generated_code(Position& frame);    Optional: steps out of a frame that has no rule.
template <class Thread>
class Walk {
 public:
  /// The walk overwrites `registers`.
  Walk(Thread& thread, Registers& registers) : thread_(thread), all_(registers.values) { load_registers(); }

  /// Returns the stack's flags.
  [[gnu::always_inline]] uint8_t run() {
    while (thread_.add(ip_, sp_)) {
      // A call can be the last instruction of its function.
      const auto rule = std::bit_cast<Rule>(thread_.rule_at(is_interrupted_ ? ip_ : ip_ - 1));
      bool has_caller = false;
      if (rule.step == Step::direct && rule.base == rsp) [[likely]] {
        has_caller = return_to(sp_ + rule.offset, rule, sp_ + rule.offset);
      } else if (rule.step == Step::outermost) {
        return flags_;
      } else {
        has_caller = step(rule);
      }
      if (!has_caller) break;
      // The code that starts a fibre often leaves a null return address.
      if (ip_ == 0) return flags_;
    }
    return flags_ | stack_cut;
  }

  /// In the frame at which the walk has ended.
  uint64_t frame_pointer() const { return bp_; }

 private:
  [[gnu::always_inline]] void load_registers() {
    ip_ = all_[rip];
    sp_ = all_[rsp];
    bp_ = all_[rbp];
    bx_ = all_[rbx];
    is_interrupted_ = true;
  }

  [[gnu::always_inline]] uint64_t value_of(unsigned number) const {
    if (number == rsp) return sp_;
    if (number == rbp) return bp_;
    if (number == rbx) return bx_;
    return is_interrupted_ ? all_[number] : 0;
  }

  [[gnu::always_inline]] void restore(uint64_t& value, int8_t slot, uint64_t origin) {
    if (slot == unchanged) return;
    const uint64_t address = origin + int64_t{slot} * 8;
    // In an epilogue the tables still give the place that a register has been popped from.
    if (slot == lost || (address >= sp_ && !thread_.read(address, value))) value = 0;
  }

  [[gnu::always_inline]] void enter_caller(uint64_t frame, const Rule& rule, uint64_t origin) {
    restore(bp_, rule.rbp_slot, origin);
    restore(bx_, rule.rbx_slot, origin);
    sp_ = frame;
    is_interrupted_ = false;
  }

  [[gnu::always_inline]] bool return_to(uint64_t frame, const Rule& rule, uint64_t origin) {
    if (frame <= sp_ || !thread_.read(frame - 8, ip_)) return false;
    enter_caller(frame, rule, origin);
    return true;
  }

  [[gnu::always_inline]] bool step(const Rule& rule) {
    if (rule.step == Step::none) return guess();
    if (rule.step == Step::signal) return leave_handler();
    if (rule.step == Step::switched) return switch_stacks(rule);
    const uint64_t base = value_of(rule.base);
    if (base == 0) return false;
    uint64_t frame = base + rule.offset;
    if (rule.step == Step::in_register) {
      ip_ = value_of(rule.extra);
      enter_caller(frame, rule, frame);
      return ip_ != 0;
    }
    if (rule.step == Step::injected) {
      if (!return_to(frame, rule, frame)) return false;
      // Like a return address, it must lie after the start of the instruction that it stands for.
      ++ip_;
      return true;
    }
    if (rule.step != Step::direct) {
      if (!thread_.read(frame, frame)) return false;
      frame += rule.extra * 8;
    }
    return return_to(frame, rule, rule.step == Step::realigned ? bp_ : frame);
  }

  [[gnu::always_inline]] bool switch_stacks(const Rule& rule) {
    const uint64_t frame = bp_ + 16;
    // An interrupted function may not have set rbp yet. The caller's frame is then missed, as with `extra`.
    const bool may_miss_caller = rule.extra != 0 || is_interrupted_;
    sp_ = bp_;
    if (bp_ == 0 || !return_to(frame, {.rbp_slot = -2, .rbx_slot = lost}, frame)) return false;
    if (may_miss_caller) flags_ |= stack_guessed;
    return thread_.is_code(ip_);
  }

  [[gnu::always_inline]] bool leave_handler() {
    // The order of the kernel's sigcontext, which lies 40 bytes into its ucontext.
    constexpr Register order[] = {r8,  r9,  r10, r11, r12, r13, r14, r15, rdi,
                                  rsi, rbp, rbx, rdx, rax, rcx, rsp, rip};
    uint64_t address = sp_ + 40;
    for (const Register number : order) {
      if (!thread_.read(address, all_[number])) return false;
      address += 8;
    }
    load_registers();
    // A signal at address 0 comes from a call through a null pointer, whose caller can still be found.
    return ip_ != 0 || guess();
  }

  [[gnu::always_inline]] bool guess() {
    if constexpr (requires(Position frame) { thread_.leave_generated_code(frame); }) {
      Position frame = {ip_, sp_, bp_, is_interrupted_ ? all_ : nullptr};
      if (const Left left = thread_.leave_generated_code(frame); left != Left::not_its_code) {
        if (frame.is_guessed) flags_ |= stack_guessed;
        ip_ = frame.ip;
        bp_ = frame.bp;
        enter_caller(frame.sp, {.rbx_slot = lost}, 0);
        return left == Left::for_caller;
      }
    }
    flags_ |= stack_guessed;
    // Stubs and the first instruction of any function have their return address on top.
    uint64_t top = 0;
    if (is_interrupted_ && thread_.read(sp_, top) && thread_.is_code(top)) return return_to(sp_ + 8, {}, 0);
    const uint64_t frame = bp_ + 16;
    return bp_ >= sp_ && bp_ % 8 == 0 && return_to(frame, {.rbp_slot = -2, .rbx_slot = lost}, frame) &&
           thread_.is_code(ip_);
  }

  Thread& thread_;
  uint64_t* all_;  ///< All registers. They are valid only while is_interrupted_ is set.
  uint64_t ip_ = 0, sp_ = 0, bp_ = 0, bx_ = 0;
  bool is_interrupted_ = true;
  uint8_t flags_ = 0;
};

}  // namespace weft::unwind
