#include "analysis/crashes/diagnosis.hpp"

#include <algorithm>
#include <csignal>

#include "analysis/crashes/places.hpp"

namespace weft::analysis::crashes {
namespace {

using CrashKind = Crash::Kind;

bool is_canonical(uint64_t address) { return address + (uint64_t{1} << 47) < uint64_t{1} << 48; }

class FaultReader {
 public:
  FaultReader(Searcher& searcher, const FatalFault& fatal, Diagnosis& result)
      : searcher_(searcher),
        history_(searcher.history),
        fault_(fatal.fault),
        result_(result),
        instruction_({fault_.bytes, fault_.ip, history_.instruction_at(fatal.point).is_32_bit}),
        has_memory_(history_.call_of(fatal.point).has_memory) {
    searcher.registers.set_fault(fatal.point, fault_);
  }

  void read_memory_fault() {
    if (fault_.code != SI_KERNEL) result_.address = fault_.address;
    if (result_.address == fault_.ip) return read_wild_jump();
    const x86::Use use = x86::use_of(instruction_);
    const std::optional<x86::MemoryOperand> operand = find_faulting_operand(use);
    if (operand) return read_bad_access(*operand);
    // The CPU refuses to jump to an address that is not canonical.
    if (use.kind != x86::Use::Kind::return_ && use.kind != x86::Use::Kind::jump) return;
    follow_target(use);
    if (result_.trail) result_.address = result_.trail->value;
    if (use.kind == x86::Use::Kind::return_) follow_stack_pointer(instruction_, fault_.registers[x86::rsp]);
  }

  void read_division() {
    const x86::Use use = x86::use_of(instruction_);
    if (use.kind != x86::Use::Kind::division) return;
    result_.kind = CrashKind::division;
    result_.subject = Crash::Subject::divisor;
    follow_operand(use.operand, Aim::value);
  }

  std::optional<PointerUse> access;

 private:
  bool is_unmapped() const { return fault_.signal == SIGSEGV && fault_.code == SEGV_MAPERR; }

  std::optional<uint64_t> address_of(const x86::Derivation& address) const {
    if (address.kind != x86::Derivation::Kind::arithmetic) return std::nullopt;
    const auto term = [&](const x86::Operand& one) {
      return one.is_constant() ? 0 : fault_.registers[one.where] * one.scale;
    };
    return slice(term(address.left) + term(address.right) + address.displacement, 0, address.width);
  }

  std::optional<x86::MemoryOperand> find_faulting_operand(const x86::Use& use) {
    const std::vector<x86::MemoryOperand> operands = x86::memory_operands(instruction_);
    for (const x86::MemoryOperand& operand : operands) {
      const std::optional<uint64_t> address = address_of(operand.address);
      if (!address || (result_.address ? *result_.address - *address >= std::max<uint64_t>(operand.size, 1)
                                       : is_canonical(*address)))
        continue;
      if (!result_.address) result_.address = address;
      return operand;
    }
    if (operands.size() != 1 || (!result_.address && use.kind != x86::Use::Kind::other)) return std::nullopt;
    // The address has a segment's base, or is not aligned.
    if (!result_.address) {
      result_.address = address_of(operands[0].address);
      const uint64_t size = operands[0].size;
      result_.is_misaligned = result_.address && size >= 16 && size <= 64 && *result_.address % size != 0;
    }
    return operands[0];
  }

  /// The address lies in a new frame: below the slot of the latest call, and not far below the stack pointer.
  bool is_stack_overflow(uint64_t address) {
    constexpr uint64_t red_zone_bytes = 4096, max_frame_bytes = uint64_t{1} << 32;
    const uint64_t above = address + red_zone_bytes - fault_.registers[x86::rsp];
    if (above >= max_frame_bytes) return false;
    const std::optional<uint64_t> slot =
        has_memory_ ? history_.find_return_slot(result_.point) : std::nullopt;
    // The open calls' return addresses alone fill that much of the stack.
    const uint64_t depth = history_.step_at(result_.point).depth;
    if (!slot) return depth > 64 && above <= red_zone_bytes + depth * instruction_.pointer_bytes();
    return *slot - address < max_frame_bytes;
  }

  void read_bad_access(const x86::MemoryOperand& operand) {
    result_.kind = operand.is_write ? CrashKind::bad_write : CrashKind::bad_read;
    if (!result_.address) return;
    if (is_stack_overflow(*result_.address)) result_.kind = CrashKind::stack_overflow;
    const x86::Derivation& address = operand.address;
    if (result_.kind == CrashKind::stack_overflow || !has_memory_ ||
        address.kind != x86::Derivation::Kind::arithmetic)
      return;
    // A compiler that sees a null pointer on one path gives that path an instruction of its own.
    if (address.left.is_constant() && address.right.is_constant())
      return follow_last_test(searcher_, result_.point, result_);
    if (follow_length()) return;
    access = {result_.point, *result_.address,
              operand.is_write ? FreedBlock::Use::write : FreedBlock::Use::read, is_unmapped()};
    result_.trail = searcher_.follow(result_.point, address, Aim::bad_address);
    // free can fault on a bad argument before it checks it.
    Diagnosis release = {.kind = result_.kind, .point = result_.point, .address = result_.address};
    if (check_released_block(searcher_, release) &&
        (release.stale || release.trail->frame || result_.trail->end == Origin::End::computed))
      result_ = std::move(release);
  }

  /// Returns whether the fault is in memcpy or the like, which was given gigabytes or a negative length.
  bool follow_length() {
    constexpr uint64_t min_wild_length = uint64_t{1} << 31, null_bytes = 0x10000;
    const replay::Block* const block = history_.step_at(result_.point).block;
    if (block == nullptr || instruction_.is_32_bit || result_.address < null_bytes) return false;
    const replay::Function& function = history_.code().function_of(*block);
    const std::string_view name = name_as_called(function.name);
    if (name != "memcpy" && name != "memmove" && name != "memset" && name != "strncpy") return false;
    std::optional<Point> start =
        history_.find_step(result_.point, [&](Window::Step::Kind kind, const replay::Block* one, uint32_t) {
          return kind == Window::Step::Kind::block && one->address == function.address;
        });
    if (!start || block->address == function.address) return false;
    start->position = 0;
    const x86::Operand length = {x86::rdx};
    if (searcher_.registers.evaluate(*start, length).number < min_wild_length) return false;
    result_.subject = Crash::Subject::length;
    result_.trail = searcher_.follow(*start, length, Aim::value);
    return true;
  }

  /// Returns whether the return looked for its address in the wrong place, as it does once a callee's saved
  /// frame pointer has been overwritten.
  bool follow_stack_pointer(const x86::Instruction& return_, uint64_t place) {
    const replay::Block* const block = history_.step_at(result_.point).block;
    // Coroutines and exceptions change stacks on purpose.
    if (!has_memory_ || block == nullptr || is_system_library(history_.code().module_of(*block).path))
      return false;
    const std::optional<uint64_t> slot = history_.find_return_slot(result_.point);
    if (!slot || slot == place) return false;
    Trail trail = searcher_.follow(result_.point, x86::memory_operands(return_).at(0).address, Aim::pointer);
    if (trail.hops.empty()) return false;
    result_.subject = Crash::Subject::stack_pointer;
    result_.trail = std::move(trail);
    return true;
  }

  void read_wild_jump() {
    const std::optional<Point> jump = history_.previous_instruction(result_.point);
    const x86::Use use = jump ? x86::use_of(history_.instruction_at(*jump)) : x86::Use();
    if (!jump || (use.kind != x86::Use::Kind::return_ && use.kind != x86::Use::Kind::jump)) return;
    result_.point = *jump;
    name_target(use);
    if (use.kind == x86::Use::Kind::return_ &&
        follow_stack_pointer(history_.instruction_at(*jump),
                             fault_.registers[x86::rsp] - instruction_.pointer_bytes()))
      return;
    if (!has_memory_) return;
    result_.trail = searcher_.follow(*jump, use.operand, Aim::bad_address);
    if (use.kind == x86::Use::Kind::jump && is_unmapped())
      access = {*jump, fault_.ip, FreedBlock::Use::call, true};
  }

  void name_target(const x86::Use& use) {
    const bool is_return = use.kind == x86::Use::Kind::return_;
    result_.kind = is_return ? CrashKind::bad_return : CrashKind::bad_jump;
    result_.subject = is_return ? Crash::Subject::return_address : Crash::Subject::target;
  }

  void follow_target(const x86::Use& use) {
    name_target(use);
    follow_operand(use.operand, Aim::bad_address);
  }

  /// The instruction did not complete, so the log lacks its load.
  void follow_operand(const x86::Operand& operand, Aim aim) {
    if (!has_memory_) return;
    if (operand.where != x86::in_memory) {
      result_.trail = searcher_.follow(result_.point, operand, aim);
    } else if (const std::optional<uint64_t> address =
                   address_of(x86::memory_operands(instruction_).at(0).address)) {
      Load load = {result_.point, *address, operand.size};
      load.value = stored_value(history_, load);
      result_.trail = searcher_.follow(load, aim);
    }
  }

  Searcher& searcher_;
  History& history_;
  const Fault& fault_;
  Diagnosis& result_;
  x86::Instruction instruction_;
  bool has_memory_;
};

}  // namespace

Diagnosis diagnose(Searcher& searcher, const FatalFault& fatal) {
  Diagnosis result = {.point = fatal.point};
  FaultReader reader(searcher, fatal, result);
  const int signal = fatal.fault.signal;
  if (fatal.fault.code <= 0) {
    diagnose_abort(searcher, result);
  } else if (signal == SIGSEGV || signal == SIGBUS) {
    reader.read_memory_fault();
  } else if (signal == SIGFPE) {
    reader.read_division();
  } else if (signal == SIGILL) {
    result.kind = CrashKind::illegal_instruction;
    follow_last_test(searcher, result.point, result);
  }
  if (fatal.fault.code > 0) follow_detour(searcher, result);
  if (result.detour) reader.access.reset();
  if (!result.trail || result.stale) return result;

  std::vector<PointerUse> uses = pointer_uses_of(*result.trail);
  if (reader.access) uses.insert(uses.begin(), *reader.access);
  result.access = reader.access;
  result.stale = find_stale_use(searcher, uses);
  if (reader.access && result.stale && result.stale->use.point == result.point && result.trail->is_index)
    result.trail = follow_pointer(searcher, *reader.access);
  if (result.trail && result.trail->is_index) result.subject = Crash::Subject::index;
  return result;
}

}  // namespace weft::analysis::crashes
