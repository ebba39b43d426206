#include "formats/perfdata/unwinder.hpp"

#include "formats/perfdata/code.hpp"
#include "symbols/binary.hpp"
#include "unwind/x86/first_rule.hpp"

namespace weft::perfdata {
namespace {

/// All but the four segment registers that the kernel does not give.
constexpr uint64_t x86_64_registers = 0xff0fff;

unwind::Registers registers_of(const Sample& sample, uint64_t mask) {
  using namespace unwind;
  constexpr unsigned none = register_count;
  // By perf's numbers, which have the flags and the segments after rip.
  constexpr unsigned order[] = {rax,  rbx,  rcx,  rdx,  rsi, rdi, rbp, rsp, rip, none, none, none,
                                none, none, none, none, r8,  r9,  r10, r11, r12, r13,  r14,  r15};
  Registers registers{};
  Cursor cursor(sample.registers, {});
  for (size_t bit = 0; bit < std::size(order); ++bit) {
    if ((mask >> bit & 1) == 0) continue;
    const uint64_t value = cursor.u64();
    if (order[bit] != none) registers.values[order[bit]] = value;
  }
  return registers;
}

}  // namespace

bool can_unwind(const Description& description, const Sample& sample) {
  constexpr uint64_t sp_and_ip = 0x180;
  const uint64_t mask = description.attributes.all[sample.attribute].user_registers;
  // An unfinished file does not name its architecture.
  const bool is_x86_64 =
      description.architecture.empty() ? mask == x86_64_registers : description.architecture == "x86_64";
  return is_x86_64 && sample.registers_abi == PERF_SAMPLE_REGS_ABI_64 && (mask & sp_and_ip) == sp_and_ip &&
         !description.kernel.is_swapped;
}

/// What unwind::Walk needs.
class Unwinder::Thread {
 public:
  Thread(Unwinder& owner, const Sample& sample, const unwind::Registers& registers)
      : owner_(owner), sample_(sample), registers_(registers), process_(owner.mappings_.of(sample.pid)) {}

  size_t count() const { return count_; }

  bool add(uint64_t ip, uint64_t /*sp*/) {
    if (count_ == unwind::max_stack_depth) return false;
    owner_.frames_[count_++] = ip;
    return true;
  }

  unwind::RuleWord rule_at(uint64_t address) {
    if (count_ != 1) return look_up(address);
    return unwind::first_rule(registers_, [&](uint64_t place) { return look_up(place); });
  }

  bool read(uint64_t address, uint64_t& word) const {
    const uint64_t offset = address - registers_.sp();
    if (offset >= sample_.stack.size() || sample_.stack.size() - offset < sizeof word) return false;
    word = load<uint64_t>(sample_.stack.data() + offset);
    return true;
  }

  bool is_code(uint64_t address) const { return mapping_at(address) != nullptr; }

 private:
  model::KnownMapping* mapping_at(uint64_t address) const {
    return process_ != nullptr ? process_->find(address, sample_.time_ns) : nullptr;
  }

  unwind::RuleWord look_up(uint64_t address) {
    model::KnownMapping* const mapping = mapping_at(address);
    symbols::CodeFile* const file = mapping != nullptr ? owner_.file_of(*mapping) : nullptr;
    if (file == nullptr || !mapping->bias) return unwind::word_of({});
    const uint64_t in_file = address - *mapping->bias;
    return owner_.rules_.get(in_file ^ file->salt(), [&] { return file->rule_at(in_file); });
  }

  Unwinder& owner_;
  const Sample& sample_;
  const unwind::Registers& registers_;
  model::Mappings::Process* process_;
  size_t count_ = 0;
};

Unwinder::Unwinder(const Recording& recording) : recording_(recording), folders_(recording.symbol_folders()) {
  for (model::Mapping& mapping : user_mappings(recording)) mappings_.add(std::move(mapping));
}

symbols::CodeFile* Unwinder::file_of(model::KnownMapping& mapping) {
  if (mapping.file != 0) return files_[mapping.file - 1].get();
  const auto [entry, is_new] = file_numbers_.try_emplace({mapping.path, mapping.identity}, files_.size() + 1);
  if (is_new) {
    const auto binary = mapping.identity.empty()
                            ? symbols::Binary::find_by_name(mapping.path, folders_)
                            : symbols::Binary::find(mapping.path, mapping.identity, folders_);
    files_.push_back(binary ? std::make_unique<symbols::CodeFile>(binary->file(), mapping.path) : nullptr);
  }
  mapping.file = entry->second;
  symbols::CodeFile* const file = files_[mapping.file - 1].get();
  if (file != nullptr) mapping.bias = file->bias_of(mapping.begin, mapping.end, mapping.offset);
  return file;
}

Unwinder::Result Unwinder::unwind(const Sample& sample) {
  const unwind::Registers first =
      registers_of(sample, recording_.description.attributes.all[sample.attribute].user_registers);
  Thread thread(*this, sample, first);
  unwind::Registers registers = first;
  const uint8_t flags = unwind::Walk(thread, registers).run();
  return {{frames_, thread.count()}, flags};
}

}  // namespace weft::perfdata
