#include "capture/probes/x86/control_flow.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/bytes.hpp"

namespace weft::capture {
namespace {

using symbols::Location;

class ControlFlowFinder {
 public:
  ControlFlowFinder(CodeMap& code, uint64_t start)
      : code_(code), is_go_(code.language_at(start) == CodeMap::Language::go) {
    flow_.start = start;
    flow_.begin_site = find_begin_site(code, start);
  }

  ControlFlow find() {
    if (!add_part(flow_.start)) return {.start = flow_.start, .misses_exits = true};
    pending_.push_back(flow_.start);
    while (!pending_.empty()) {
      while (!pending_.empty()) {
        const uint64_t address = pending_.back();
        pending_.pop_back();
        follow_run(address);
      }
      if (has_indirect_jump_) add_table_targets();
      if (pending_.empty()) add_unreached_code();
    }
    check_exits();
    check_gaps();
    return std::move(flow_);
  }

 private:
  bool is_inside(uint64_t address) const {
    return std::ranges::any_of(flow_.parts, [&](const AddressRange& part) { return part.holds(address); });
  }

  bool add_part(uint64_t address) {
    constexpr size_t max_parts = 32;
    if (is_inside(address)) return true;
    const std::optional<AddressRange> part = code_.part_at(address);
    if (!part || flow_.parts.size() == max_parts) return false;
    flow_.parts.push_back(*part);
    for (const uint64_t pad : code_.landing_pads(part->begin)) add_label(pad);
    return true;
  }

  void add_label(uint64_t address) {
    if (flow_.labels.insert(address).second && add_part(address)) pending_.push_back(address);
  }

  void add_exit(const Instruction& instruction, Exit exit) {
    exit.address = instruction.address;
    if (instruction.is_conditional_jump()) exit.condition.emplace(instruction);
    exit.is_shared = !flow_.parts[0].holds(exit.address) && !code_.is_cold(exit.address);
    if (instruction.can_be_probed()) {
      flow_.exits.push_back(exit);
    } else {
      flow_.misses_exits = true;
    }
  }

  /// Decodes instructions from `address` until one that does not fall through.
  void follow_run(uint64_t address) {
    // What comes after a call or a system call need not be code, as those need not return.
    bool may_be_data = false;
    std::optional<Instruction> previous;
    while (!flow_.instructions.contains(address)) {
      if (may_be_data && (!is_inside(address) || data_addresses_.contains(address))) return;
      const std::optional<Instruction> instruction = code_.decode(address);
      // Assembly can run on into the next function.
      if (!instruction || (!instruction->is_padding() && !add_part(address))) {
        flow_.misses_exits |= !may_be_data;
        return;
      }
      flow_.instructions.emplace(address, instruction->length);
      note_addresses(*instruction);
      if (!follow_branch(*instruction, previous) || !instruction->falls_through()) return;
      may_be_data = instruction->is_call() || instruction->mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
                    instruction->mnemonic == ZYDIS_MNEMONIC_INT3 ||
                    (may_be_data && instruction->is_padding());
      address = instruction->next();
      previous = instruction;
    }
  }

  void note_addresses(const Instruction& instruction) {
    for (const ZydisDecodedOperand& operand : instruction.all_operands()) {
      if (const auto address = instruction.fixed_address(operand)) data_addresses_.insert(*address);
    }
  }

  /// Returns false for a call that never returns to the next instruction.
  bool follow_branch(const Instruction& instruction, const std::optional<Instruction>& previous) {
    const std::optional<uint64_t> target = instruction.target();
    if (instruction.is_return()) {
      add_exit(instruction, {.kind = Exit::returns});
    } else if (instruction.is_call()) {
      return !target || follow_call(instruction, *target);
    } else if (target) {
      follow_jump(instruction, *target);
    } else if (instruction.is_jump()) {
      follow_indirect_jump(instruction, previous);
    }
    return true;
  }

  bool follow_call(const Instruction& call, uint64_t target) {
    if (!is_inside(target) || flow_.starts_at(target)) return true;
    if (const std::optional<Thunk> thunk = thunk_at(code_, call.address)) {
      thunks_.push_back({call.next(), thunk->end});
      add_thunk(call, *thunk);
      return false;
    }
    if (const std::optional<Thunk> thunk = thunk_at(code_, target)) thunks_.push_back({target, thunk->end});
    // Assembly calls over data to get its address.
    const std::optional<Instruction> first = code_.decode(target);
    if (!first || first->mnemonic != ZYDIS_MNEMONIC_POP) return true;
    add_label(target);
    return false;
  }

  void add_thunk(const Instruction& instruction, const Thunk& thunk) {
    if (!thunk.target_register) return add_exit(instruction, {.kind = Exit::returns});
    add_indirect_jump(instruction, {Location::Kind::in_register, *thunk.target_register});
  }

  void follow_jump(const Instruction& jump, uint64_t target) {
    if (flow_.starts_at(target)) {
      // To grow its stack, a Go function jumps back to its entry before it has reached the begin site.
      const bool is_growing =
          flow_.begin_site != flow_.start && code_.language_at(target) != CodeMap::Language::other;
      if (!is_growing) add_exit(jump, {.kind = Exit::jumps, .target = target});
      return;
    }
    if (is_inside(target)) return add_label(target);
    if (const std::optional<Thunk> thunk = thunk_at(code_, target)) return add_thunk(jump, *thunk);
    const std::optional<Instruction> first = code_.decode(target);
    if (first && first->is_return() && !code_.has_frame(jump.address))
      return add_exit(jump, {.kind = Exit::returns});
    if (is_continuation(target) && add_part(target)) return add_label(target);
    add_exit(jump, {.kind = Exit::jumps, .target = target});
  }

  /// Whether `address` is a cold part or the middle of a function, so that a jump to it is not a tail call.
  bool is_continuation(uint64_t address) const {
    const std::optional<AddressRange> part = code_.part_at(address);
    const auto is_stub = [&](const char* name) {
      const auto section = code_.binary().file().section(name);
      return section && address - section->address < section->bytes.size();
    };
    return part && (part->begin != address || code_.is_cold(address) || code_.has_frame(address)) &&
           std::ranges::none_of(std::array{".plt", ".plt.got", ".plt.sec"}, is_stub);
  }

  void follow_indirect_jump(const Instruction& jump, const std::optional<Instruction>& previous) {
    const ZydisDecodedOperand& operand = jump.operands[0];
    const bool is_register = operand.type == ZYDIS_OPERAND_TYPE_REGISTER;
    if (!is_register && operand.mem.base == ZYDIS_REGISTER_RIP)
      return add_exit(jump, {.kind = Exit::jumps_indirectly});
    const std::optional<uint8_t> base = register_number(is_register ? operand.reg.value : operand.mem.base);
    const bool is_indexed = !is_register && operand.mem.index != ZYDIS_REGISTER_NONE;
    // `notrack` is for jump tables alone, and Go has no indirect tail calls.
    const bool is_sum = is_register && previous && previous->mnemonic == ZYDIS_MNEMONIC_ADD &&
                        previous->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER && previous->writes(*base);
    if (is_sum) jumps_to_sums_.insert(jump.address);
    if (is_go_ || (jump.attributes & ZYDIS_ATTRIB_HAS_NOTRACK) != 0) {
      has_indirect_jump_ = true;
    } else if (const auto table = jump.fixed_address(operand)) {
      add_indirect_jump(jump, {Location::Kind::address, 0, static_cast<int64_t>(*table)});
    } else if (!base) {
      add_indirect_jump(jump, {});
    } else {
      add_indirect_jump(jump, is_register || is_indexed
                                  ? Location{Location::Kind::in_register, *base}
                                  : Location{Location::Kind::in_memory, *base, operand.mem.disp.value});
    }
  }

  void add_indirect_jump(const Instruction& jump, const Location& pointer) {
    has_indirect_jump_ = true;
    if (!code_.has_frame(jump.address)) add_exit(jump, {.kind = Exit::jumps_indirectly, .pointer = pointer});
  }

  /// Any address that the function uses may be a jump table, of absolute addresses or of offsets from the
  /// table.
  void add_table_targets() {
    for (const uint64_t table : data_addresses_) {
      if (!read_table(table, sizeof(int32_t))) read_table(table, sizeof(uint64_t));
    }
  }

  bool read_table(uint64_t table, size_t entry_bytes) {
    const auto following = data_addresses_.upper_bound(table);
    uint64_t limit = following == data_addresses_.end() ? UINT64_MAX : *following;
    std::vector<uint64_t> targets;
    uint64_t end = table;
    for (; end + entry_bytes <= limit && !flow_.instructions.contains(end); end += entry_bytes) {
      const std::string_view bytes = code_.binary().file().bytes_at(end);
      if (bytes.size() < entry_bytes) break;
      const uint64_t target =
          entry_bytes == sizeof(int32_t) ? table + load<int32_t>(bytes.data()) : code_.pointer_at(end);
      if (!code_.is_executable(target) || (target >= table && target < end + entry_bytes)) break;
      if (target > table) limit = std::min(limit, target);
      if (!flow_.starts_at(target)) targets.push_back(target);
    }
    if (std::ranges::none_of(targets, [&](uint64_t target) { return is_inside(target); })) return false;
    if (std::ranges::count(flow_.jump_tables, table, &AddressRange::begin) == 0)
      flow_.jump_tables.push_back({table, end});
    // Nothing says where a table ends, and what follows it can point anywhere.
    for (const uint64_t target : targets) {
      if (!flow_.labels.contains(target) && (is_inside(target) || is_own_cold_part(target)) &&
          is_boundary(target))
        add_label(target);
    }
    return true;
  }

  bool is_own_cold_part(uint64_t address) const {
    const symbols::Function* const own = code_.binary().function_at(flow_.start);
    return own != nullptr && code_.is_cold(address) &&
           code_.binary().function_at(address)->symbol.starts_with(std::string(own->symbol) + '.');
  }

  /// Whether an instruction starts at `address`, judged by decoding from the nearest known instruction or
  /// jump table before it.
  bool is_boundary(uint64_t address) const {
    if (flow_.instructions.contains(address)) return true;
    uint64_t from = code_.part_at(address).value_or(AddressRange{address}).begin;
    if (const auto after = flow_.instructions.upper_bound(address); after != flow_.instructions.begin())
      from = std::max(from, std::prev(after)->first);
    for (const AddressRange& table : flow_.jump_tables) {
      if (table.begin <= address) from = std::max(from, table.end);
    }
    while (from < address) {
      const std::optional<Instruction> instruction = code_.decode(from);
      if (!instruction) return false;
      from = instruction->next();
    }
    return from == address;
  }

  /// The runs of bytes that are not known to be instructions, jump tables, thunks or padding.
  std::vector<AddressRange> gaps() const {
    std::vector<AddressRange> found;
    for (const AddressRange& part : flow_.parts) {
      // In another function's code, only what this one's jumps lead to matters.
      if (&part != flow_.parts.data() && !code_.is_cold(part.begin)) continue;
      for (uint64_t address = part.begin; address < part.end;) {
        const auto known = flow_.instructions.lower_bound(address);
        const uint64_t end = known == flow_.instructions.end() ? part.end : std::min(known->first, part.end);
        const auto table = std::ranges::find(flow_.jump_tables, address, &AddressRange::begin);
        const auto thunk = std::ranges::find(thunks_, address, &AddressRange::begin);
        if (end == address) {
          address += known->second;
        } else if (table != flow_.jump_tables.end()) {
          address = table->end;
        } else if (thunk != thunks_.end()) {
          address = thunk->end;
        } else if (const auto first = code_.decode(address); first && first->is_padding()) {
          address = first->next();
        } else {
          found.push_back({std::exchange(address, end), end});
        }
      }
    }
    return found;
  }

  /// Adds code that no jump was seen to reach. Go's compiler puts no data among instructions, and a function
  /// that recovers from a panic resumes at such code. In other languages only a computed jump can reach it,
  /// and the line table tells it from data.
  void add_unreached_code() {
    symbols::DebugInfo* const info = has_indirect_jump_ ? code_.binary().debug_info() : nullptr;
    for (const AddressRange& gap : gaps()) {
      if (is_go_) {
        add_label(gap.begin);
      } else if (info != nullptr) {
        if (const std::vector<uint64_t> starts = info->line_starts(gap.begin, gap.end); !starts.empty())
          add_label(starts[0]);
      }
    }
  }

  void check_exits() {
    std::erase_if(flow_.exits, [&](const Exit& exit) {
      const auto table = static_cast<uint64_t>(exit.pointer.number);
      if (exit.pointer.kind == Location::Kind::address &&
          std::ranges::count(flow_.jump_tables, table, &AddressRange::begin) != 0)
        return true;
      // A jump to the sum of two registers is how a relative jump table is used.
      if (!flow_.jump_tables.empty() && jumps_to_sums_.contains(exit.address)) return true;
      // A jump can lead into the middle of an instruction, which a breakpoint there would change.
      const auto self = flow_.instructions.find(exit.address);
      const auto covers = [&](const auto& other) { return other.first + other.second > exit.address; };
      const bool is_covered =
          std::any_of(flow_.instructions.lower_bound(
                          exit.address - std::min<uint64_t>(exit.address, ZYDIS_MAX_INSTRUCTION_LENGTH)),
                      self, covers);
      flow_.misses_exits |= is_covered;
      return is_covered;
    });
  }

  void check_gaps() {
    for (const AddressRange& gap : gaps()) {
      flow_.has_unknown_bytes = true;
      for (auto instruction = code_.decode(gap.begin);
           has_indirect_jump_ && instruction && gap.holds(instruction->address);
           instruction = code_.decode(instruction->next())) {
        const std::optional<uint64_t> target = instruction->is_jump() ? instruction->target() : std::nullopt;
        flow_.misses_exits |=
            instruction->is_return() || (target && !is_inside(*target) && !is_continuation(*target));
      }
    }
  }

  CodeMap& code_;
  bool is_go_;
  ControlFlow flow_;
  std::vector<uint64_t> pending_;
  std::vector<AddressRange> thunks_;   ///< The retpoline thunks within the function, which are not followed.
  std::set<uint64_t> data_addresses_;  ///< The addresses that instructions read, write or compute.
  std::set<uint64_t> jumps_to_sums_;
  bool has_indirect_jump_ = false;
};

}  // namespace

ControlFlow find_control_flow(CodeMap& code, uint64_t start) { return ControlFlowFinder(code, start).find(); }

}  // namespace weft::capture
