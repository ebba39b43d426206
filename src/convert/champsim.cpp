// An instruction trace for the ChampSim simulator: a record of 64 bytes for each instruction.

#include <algorithm>

#include "analysis/instructions/x86/data_flow.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "convert/calls.hpp"
#include "model/meaning.hpp"
#include "reader/batch_hook.hpp"
#include "replay/cursor.hpp"

namespace weft::convert {
namespace {

namespace flow = analysis::x86;

/// A register or an address of 0 stands for none.
struct ChampsimRecord {
  uint64_t ip;
  uint8_t is_branch, is_taken;
  uint8_t written_registers[2], read_registers[4];
  uint64_t written_addresses[2], read_addresses[4];
};
static_assert(sizeof(ChampsimRecord) == 64);

/// ChampSim tells the kinds of branch apart by which of these an instruction reads and writes.
constexpr uint8_t champsim_stack_pointer = 6, champsim_flags = 25, champsim_ip = 26;

/// The other registers need only be told apart.
void add_registers(flow::RegisterSet set, std::span<uint8_t> slots) {
  constexpr uint8_t first_other = 32;
  auto slot = std::ranges::find(slots, 0);
  if ((set & flow::set_of(flow::rsp)) != 0 && slot != slots.end()) *slot++ = champsim_stack_pointer;
  for (flow::Register one = 0; one <= flow::flags && slot != slots.end(); ++one) {
    if (one != flow::rsp && (set & flow::set_of(one)) != 0)
      *slot++ = one == flow::flags ? champsim_flags : first_other + one;
  }
}

/// What is the same each time that the instruction runs.
ChampsimRecord describe_instruction(const flow::Instruction& instruction, replay::Ending ending) {
  using replay::Ending;
  const uint8_t is_branch = ending != Ending::none ? 1 : 0;
  ChampsimRecord record = {.ip = instruction.ip, .is_branch = is_branch, .is_taken = is_branch};
  flow::RegisterSet read = flow::read_registers(instruction);
  if (is_branch != 0) record.written_registers[0] = champsim_ip;
  if (ending == Ending::call || ending == Ending::branch) record.read_registers[0] = champsim_ip;
  if (ending == Ending::branch) read = flow::set_of(flow::flags);
  if (flow::use_of(instruction).kind == flow::Use::Kind::jump) {
    // A branch is indirect only if it reads some other register, though its target may be at a fixed address.
    read &= ~flow::set_of(flow::rsp);
    read =
        (read != 0 ? read : flow::set_of(flow::r11)) | (ending == Ending::call ? flow::set_of(flow::rsp) : 0);
  }
  add_registers(read, record.read_registers);
  add_registers(flow::written_registers(instruction), record.written_registers);
  return record;
}

class ChampsimWriter final : public Writer {
 public:
  explicit ChampsimWriter(const Job& job)
      : job_(job),
        logs_(choose_calls(job)),
        left_out_(
            job.omissions.count("address", "left out, as a record has room for four reads and two writes")),
        shortened_(
            job.omissions.count("range", "a `rep` instruction has one record, with the first address")) {
    if (logs_.empty()) {
      throw Error(ENODATA, "there are no instructions to convert",
                  "ChampSim's format is for what 'weft itrace' records",
                  "record with 'weft itrace --memory'");
    }
  }

  void add(const Event& event) override {
    event_count_ += model::meaning_of(event.type()).span.is_instruction_trace ? 0 : 1;
  }
  void add(const Loss&) override {}

  std::string finish() override {
    job_.omissions.count("event", "left out, as ChampSim's format has only instructions") += event_count_;
    std::set<int64_t> threads;
    for (const ChosenCalls& chosen : logs_) {
      std::vector<std::vector<ChampsimRecord>> blocks(chosen.log->code().blocks.size());
      for (const TracedCall* call : chosen.calls) {
        threads.insert(call->tid);
        if (!call->has_memory)
          job_.omissions.count("instruction", "without addresses; record with --memory") +=
              call->instructions;
        write(*chosen.log, *call, blocks);
      }
    }
    if (threads.size() > 1)
      job_.omissions.count("thread", "one after another, as the format has none; --call picks one") +=
          threads.size();
    return format_count_of(total_, "instruction");
  }

 private:
  void write(replay::Log& log, const TracedCall& call, std::vector<std::vector<ChampsimRecord>>& blocks) {
    uint64_t fall_through = 0, count = 0;
    for (replay::Cursor cursor(log, call); cursor.next();) {
      if (++count % 65'536 == 0) reader::BatchHook::call();
      // Whether a branch was taken shows at the next address.
      if (fall_through != 0 && cursor.block() != nullptr)
        pending_.back().is_taken = cursor.block()->address != std::exchange(fall_through, 0) ? 1 : 0;
      if (!cursor.is_block()) {
        if (cursor.marker() == replay::Marker::gap)
          ++job_.omissions.count("gap", "instructions ran there that the trace lacks");
        continue;
      }
      write_pending();
      const replay::Block& block = *cursor.block();
      std::vector<ChampsimRecord>& records = blocks[&block - log.code().blocks.data()];
      for (size_t index = records.size(); index < block.lengths.size(); ++index) {
        const bool is_last = index + 1 == block.lengths.size();
        records.push_back(describe_instruction(flow::instruction_in(block, index),
                                               is_last ? block.ending : replay::Ending::none));
      }
      pending_ = records;
      for (const MemoryAccess& access : cursor.accesses()) add_access(access);
      fall_through = block.ending == replay::Ending::branch ? block.end() : 0;
    }
    write_pending();
  }

  void add_access(const MemoryAccess& access) {
    constexpr uint64_t widest_vector_bytes = 64;
    if (access.is_by_kernel || access.instruction >= pending_.size()) return;
    ChampsimRecord& record = pending_[access.instruction];
    const std::span<uint64_t> slots = access.kind == MemoryAccess::Kind::write
                                          ? std::span<uint64_t>(record.written_addresses)
                                          : record.read_addresses;
    const auto slot = std::ranges::find(slots, 0U);
    if (slot != slots.end()) *slot = access.address;
    left_out_ += slot == slots.end() ? 1 : 0;
    shortened_ += access.size > widest_vector_bytes ? 1 : 0;
  }

  void write_pending() {
    if (pending_.empty()) return;
    job_.write({reinterpret_cast<const char*>(pending_.data()), pending_.size() * sizeof(ChampsimRecord)});
    total_ += pending_.size();
    pending_.clear();
  }

  const Job& job_;
  std::vector<ChosenCalls> logs_;
  uint64_t &left_out_, &shortened_;
  std::vector<ChampsimRecord> pending_;  ///< The latest block's.
  uint64_t event_count_ = 0;
  uint64_t total_ = 0;
};

}  // namespace

std::unique_ptr<Writer> make_champsim_writer(const Job& job) { return std::make_unique<ChampsimWriter>(job); }

}  // namespace weft::convert
