#include "capture/stacks/unwinder.hpp"

namespace weft::capture {

class Unwinder::Thread {
 public:
  Thread(Unwinder& owner, AddressSpace& space, const ThreadCopy& copy, size_t depth)
      : owner_(owner), space_(space), copy_(copy), depth_(depth) {}

  size_t count() const { return count_; }

  bool add(uint64_t ip, uint64_t /*sp*/) {
    if (count_ == depth_) return false;
    owner_.frames_[count_++] = ip;
    return true;
  }

  unwind::Rule rule_at(uint64_t address) {
    const unwind::Rule rule = look_up(address);
    // In clone and its kin the table ends with the system call, before the address that the kernel gives.
    return rule.step == unwind::Step::none && count_ == 1 && is_after_system_call() ? look_up(address - 1)
                                                                                    : rule;
  }

  bool read(uint64_t address, uint64_t& word) const {
    const uint64_t offset = address - copy_.registers.values[unwind::rsp];
    if (offset >= copy_.stack.size() || copy_.stack.size() - offset < sizeof word) return false;
    word = space_.original_word(address, load<uint64_t>(copy_.stack.data() + offset));
    return true;
  }

  bool is_code(uint64_t address) const { return space_.find(address) != nullptr; }

 private:
  bool is_after_system_call() const {
    return copy_.registers.values[unwind::rcx] == copy_.registers.values[unwind::rip];
  }

  unwind::Rule look_up(uint64_t address) {
    if (mapping_ == nullptr || !mapping_->holds(address)) [[unlikely]]
      enter(address);
    if (mapping_ == nullptr || !mapping_->file || !mapping_->bias) return {};
    CodeFile& file = *mapping_->file;
    const uint64_t in_file = address - *mapping_->bias;
    return owner_.rules_->get(in_file ^ file.salt(), [&] { return file.rule_at(in_file); });
  }

  void enter(uint64_t address) {
    mapping_ = space_.find(address);
    if (mapping_ == nullptr || std::exchange(mapping_->is_logged, true)) return;
    if (!mapping_->was_sought) owner_.files_.seek(copy_.pid, *mapping_);
    owner_.log_.add(copy_.pid, *mapping_);
  }

  Unwinder& owner_;
  AddressSpace& space_;
  const ThreadCopy& copy_;
  size_t depth_;
  size_t count_ = 0;
  Mapping* mapping_ = nullptr;
};

StackFields Unwinder::unwind(AddressSpace& space, const ThreadCopy& copy, size_t depth) {
  Thread thread(*this, space, copy, depth);
  unwind::Registers registers = copy.registers;
  const uint8_t flags = unwind::Walk(thread, registers).run();
  return {std::as_bytes(std::span(frames_, thread.count())), flags};
}

}  // namespace weft::capture
