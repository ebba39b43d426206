#include "capture/go/runtime.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "capture/probes/x86/instruction.hpp"
#include "symbols/go_table.hpp"
#include "symbols/go_types.hpp"

namespace weft::capture {
namespace {

/// The runtime's functions that end a wait for a channel, a lock, a wait group or a condition.
constexpr std::string_view waking_functions[] = {"runtime.send",
                                                 "runtime.recv",
                                                 "runtime.closechan",
                                                 "runtime.semrelease1",
                                                 "sync.runtime_notifyListNotifyOne",
                                                 "sync.runtime_notifyListNotifyAll"};

class RuntimeCode {
 public:
  RuntimeCode(const symbols::ElfFile& file, const symbols::GoTable& table) : file_(file), table_(table) {
    for (size_t index = 0; index < table.size(); ++index) {
      const symbols::GoTable::Function function = table[index];
      if (function.name.starts_with("runtime.") || function.name.starts_with("sync.runtime_"))
        functions_.emplace(function.name, function);
    }
  }

  /// A slice is three words, and `allgadd` appends to only this one. 0 if it is not found.
  uint64_t all_goroutines() const {
    std::set<uint64_t> written;
    for (const Instruction& instruction : instructions_of("runtime.allgadd")) {
      if (instruction.mnemonic != ZYDIS_MNEMONIC_MOV) continue;
      if (const auto address = instruction.fixed_address(instruction.operands[0])) written.insert(*address);
    }
    return written.size() == 3 && *written.rbegin() - *written.begin() == 2 * sizeof(uint64_t)
               ? *written.begin()
               : 0;
  }

  /// Where a thread has its `g`. In a position-independent program the offset passes through a register.
  std::optional<int64_t> current_g() const {
    std::map<ZydisRegister, int64_t> constants = {{ZYDIS_REGISTER_NONE, 0}};
    for (const Instruction& instruction : instructions_of("runtime.systemstack")) {
      if (instruction.mnemonic != ZYDIS_MNEMONIC_MOV) continue;
      const ZydisDecodedOperand &to = instruction.operands[0], &from = instruction.operands[1];
      if (from.type == ZYDIS_OPERAND_TYPE_MEMORY && from.mem.segment == ZYDIS_REGISTER_FS) {
        const auto base = constants.find(from.mem.base);
        return base != constants.end() ? std::optional(base->second + from.mem.disp.value) : std::nullopt;
      }
      if (to.type != ZYDIS_OPERAND_TYPE_REGISTER) continue;
      constants.erase(to.reg.value);
      if (from.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) constants[to.reg.value] = from.imm.value.s;
    }
    return std::nullopt;
  }

  /// Each function looks at its variable before any other like it.
  go_collector collector() const {
    go_collector found = {.start_semaphore = first_semaphore_of("runtime.gcStart"),
                          .finish_semaphore = first_semaphore_of("runtime.gcMarkDone")};
    for (const Instruction& instruction : instructions_of("runtime.gcstopm")) {
      for (const ZydisDecodedOperand& operand : instruction.all_operands())
        if (found.is_stopping == 0) found.is_stopping = instruction.fixed_address(operand).value_or(0);
    }
    constexpr uint64_t marking_phase = 1;
    for (const Instruction& instruction : instructions_of("runtime.gcMarkDone")) {
      const ZydisDecodedOperand& right = instruction.operands[1];
      if (found.phase == 0 && instruction.mnemonic == ZYDIS_MNEMONIC_CMP &&
          right.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && right.imm.value.u == marking_phase)
        found.phase = instruction.fixed_address(instruction.operands[0]).value_or(0);
    }
    const bool is_whole = found.is_stopping != 0 && found.phase != 0 &&
                          found.finish_semaphore == found.start_semaphore + sizeof(uint32_t);
    return is_whole ? found : go_collector{};
  }

  /// Each is a direct call, which the kernel emulates without stepping.
  void add_wake_sites(GoRuntime& runtime) const {
    for (const std::string_view name : waking_functions) {
      for (const Instruction& instruction : instructions_of(name)) {
        const std::optional<go_wake_form> form = wake_form_of(instruction);
        const std::optional<uint64_t> offset = file_.offset_of_address(instruction.address);
        const size_t site = runtime.wake_offsets.size();
        if (!form || !offset || site == WEFT_GO_WAKE_SITES) continue;
        runtime.layout.wake_addresses[site] = instruction.address;
        runtime.layout.wake_forms[site] = *form;
        runtime.wake_offsets.push_back(*offset);
      }
    }
  }

 private:
  /// Of all the functions of that name, as one in assembly has a wrapper.
  std::vector<Instruction> instructions_of(std::string_view name) const {
    constexpr uint64_t most_bytes = 1 << 14;
    std::vector<Instruction> instructions;
    for (auto [place, last] = functions_.equal_range(name); place != last; ++place) {
      const uint64_t end = place->second.address + std::min(table_.size_of(place->second), most_bytes);
      for (auto next = Instruction::at(file_, place->second.address); next && next->next() <= end;
           next = Instruction::at(file_, next->next()))
        instructions.push_back(*next);
    }
    return instructions;
  }

  /// Empty unless it is a direct call.
  std::string_view callee_of(const Instruction& instruction) const {
    const std::optional<uint64_t> target = instruction.is_call() ? instruction.target() : std::nullopt;
    const auto callee = target ? table_.function_at(*target) : std::nullopt;
    return callee ? callee->name : std::string_view();
  }

  /// 0 if it acquires none.
  uint64_t first_semaphore_of(std::string_view name) const {
    uint64_t argument = 0;
    for (const Instruction& instruction : instructions_of(name)) {
      if (callee_of(instruction).starts_with("runtime.semacquire")) return argument;
      if (instruction.mnemonic == ZYDIS_MNEMONIC_LEA &&
          instruction.operands[0].reg.value == ZYDIS_REGISTER_RAX)
        argument = instruction.fixed_address(instruction.operands[1]).value_or(0);
    }
    return 0;
  }

  std::optional<go_wake_form> wake_form_of(const Instruction& instruction) const {
    const std::string_view callee = instruction.can_be_probed() ? callee_of(instruction) : "";
    if (callee == "runtime.goready") return GO_WAKE_ARGUMENT;
    if (callee == "runtime.readyWithTime") return GO_WAKE_WAITER;
    if (callee != "runtime.systemstack") return std::nullopt;
    const std::vector<symbols::SourceFrame> frames = table_.source_at(instruction.address);
    return !frames.empty() && frames[0].function == "runtime.goready" ? std::optional(GO_WAKE_CLOSURE)
                                                                      : std::nullopt;
  }

  const symbols::ElfFile& file_;
  const symbols::GoTable& table_;
  std::multimap<std::string_view, symbols::GoTable::Function> functions_;
};

bool are_as_programs_expect(const symbols::GoMembers& members) {
  return members.id == members.status + sizeof(uint64_t) &&
         members.departure_count - members.status < WEFT_GO_STATUS_BYTES &&
         std::max({members.departure_count, members.saved_bp, members.current_goroutine}) <= UINT16_MAX;
}

}  // namespace

std::optional<GoRuntime> find_go_runtime(const symbols::ElfFile& file) {
  if (!symbols::has_go_code(file)) return std::nullopt;
  if (!file.is_x86_64()) return GoRuntime{.refusal = "it is not a program for x86-64"};
  const std::optional<symbols::GoTable> table = symbols::GoTable::find(file);
  if (!table || table->size() == 0) return GoRuntime{.refusal = "its table of functions has an unknown form"};
  const std::optional<symbols::GoMembers> members = symbols::find_go_members(file);
  if (!members || !are_as_programs_expect(*members))
    return GoRuntime{.refusal = "its goroutines have an unknown layout"};
  const RuntimeCode code(file, *table);
  const std::optional<int64_t> current_g = code.current_g();
  const uint64_t all_goroutines = code.all_goroutines();
  if (!current_g || all_goroutines == 0)
    return GoRuntime{.refusal = "its runtime keeps its goroutines in an unknown place"};

  const symbols::GoTable::Function last = (*table)[table->size() - 1];
  const uint64_t text = (*table)[0].address;
  GoRuntime runtime = {
      {.text = text,
       .text_bytes = std::min<uint64_t>(last.address + table->size_of(last) - text, UINT32_MAX),
       .all_goroutines = all_goroutines,
       .current_g = *current_g,
       .collector = code.collector(),
       .status = static_cast<uint16_t>(members->status),
       .departure_count = static_cast<uint16_t>(members->departure_count),
       .saved_bp = static_cast<uint16_t>(members->saved_bp),
       .current_goroutine = static_cast<uint16_t>(members->current_goroutine)}};
  code.add_wake_sites(runtime);
  return runtime;
}

}  // namespace weft::capture
