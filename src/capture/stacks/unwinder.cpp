#include "capture/stacks/unwinder.hpp"

#include "capture/stacks/copied_code.hpp"
#include "capture/stacks/interrupted_stack.hpp"
#include "capture/stacks/stack_holes.hpp"
#include "unwind/x86/first_rule.hpp"

namespace weft::capture {

constexpr size_t cache_line_bytes = 64;
/// Beyond this, most of a stack is buffers that the walk steps over.
constexpr uint64_t most_prefetched_bytes = 8192;

class Unwinder::Thread final : ThreadView {
 public:
  Thread(Unwinder& owner, AddressSpace& space, const ThreadCopy& copy, size_t depth)
      : owner_(owner), space_(space), copy_(copy), depth_(depth) {}

  size_t count() const { return count_; }
  uint64_t outermost_sp() const { return outermost_sp_; }
  bool has_met_hole() const { return has_met_hole_; }
  uint8_t flags() const { return flags_; }

  /// The address of the signal frame that gave the outermost frame; 0 if a call did.
  uint64_t last_signal_frame() {
    if (count_ < 2 || count_ == depth_) return 0;
    const auto rule = std::bit_cast<unwind::Rule>(look_up(owner_.frames_[count_ - 2] - 1));
    return rule.step == unwind::Step::signal ? previous_sp_ : 0;
  }

  /// Goes on with the kernel's chain, if the walk has ended where Go changes stacks, with that value in rbp.
  /// Returns whether that reaches the outermost frame.
  bool follow_chain(uint64_t frame_pointer) {
    using unwind::Step;
    const auto step_at = [&](uint64_t address) { return std::bit_cast<unwind::Rule>(look_up(address)).step; };
    const std::span<const uint64_t> chain = copy_.frame_pointer_chain;
    if (chain.empty() || count_ == 0 ||
        step_at(owner_.frames_[count_ - 1] - (count_ == 1 ? 0 : 1)) != Step::switched)
      return false;
    size_t index = 1;
    for (uint64_t pointer = copy_.registers.values[unwind::rbp]; pointer != frame_pointer; ++index) {
      if (index >= chain.size() || !read(pointer, pointer)) return false;
    }
    for (Step step = Step::switched; index < chain.size(); ++index) {
      const uint64_t ip = chain[index] + (step == Step::injected ? 1 : 0);
      step = step_at(ip - 1);
      if (step == Step::none || !add(ip, outermost_sp_)) return false;
      flags_ |= unwind::stack_guessed;
      if (step == Step::outermost) return true;
    }
    return false;
  }

  bool add(uint64_t ip, uint64_t sp) {
    previous_sp_ = std::exchange(outermost_sp_, sp);
    if (count_ == depth_) return false;
    owner_.stack_pointers_[count_] = sp;
    owner_.frames_[count_++] = ip;
    return true;
  }

  unwind::RuleWord rule_at(uint64_t address) {
    if (count_ != 1) [[likely]]
      return look_up(address);
    return unwind::first_rule(copy_.registers, [&](uint64_t place) { return look_up(place); });
  }

  bool read(uint64_t address, uint64_t& word) {
    const uint64_t offset = address - copy_.registers.sp();
    if (offset >= copy_.stack.size() || copy_.stack.size() - offset < sizeof word) {
      if (read_other_stack(address, word)) return true;
      if (offset == -sizeof word && copy_.word_below_sp != 0) {
        word = copy_.word_below_sp;
        return true;
      }
      has_met_hole_ |= offset < copy_.room_bytes - sizeof word;
      return false;
    }
    if (copy_.missing_pages != 0 && (is_missing(address) || is_missing(address + sizeof word - 1)))
      return false;
    word = load<uint64_t>(copy_.stack.data() + offset);
    return true;
  }

  bool is_code(uint64_t address) const { return space_.find(address) != nullptr; }

  unwind::Left leave_generated_code(unwind::Position& frame) {
    JitRuntime* const runtime =
        owner_.runtimes_.find(copy_.pid, space_, memory_at(frame.ip) == Memory::generated_code);
    if (runtime == nullptr) return unwind::Left::not_its_code;
    runtime->set_event_time(copy_.time_ns);
    owner_.runtime_frames_.clear();
    const uint64_t sp = frame.sp;
    const unwind::Left left = runtime->leave(frame, *this, owner_.runtime_frames_);
    if (left == unwind::Left::not_its_code) return left;
    // They take the place of the frame's address.
    --count_;
    for (const uint64_t number : owner_.runtime_frames_) {
      if (!add(number, sp)) return unwind::Left::without_caller;
    }
    return left;
  }

 private:
  uint64_t stack_word(uint64_t address) override {
    uint64_t word = 0;
    return read(address, word) ? word : 0;
  }

  Memory memory_at(uint64_t address) const override {
    const Mapping* const mapping = space_.find(address);
    return mapping == nullptr ? Memory::data : mapping->file ? Memory::code_of_file : Memory::generated_code;
  }

  bool read_other_stack(uint64_t address, uint64_t& word) const {
    const uint64_t offset = address - copy_.other_address;
    if (offset >= copy_.other_stack.size() || copy_.other_stack.size() - offset < sizeof word) return false;
    word = load<uint64_t>(copy_.other_stack.data() + offset);
    return true;
  }

  bool is_missing(uint64_t address) const {
    constexpr unsigned page_shift = 12;
    const uint64_t page = (address >> page_shift) - (copy_.registers.sp() >> page_shift);
    return page < 32 && (copy_.missing_pages >> page & 1) != 0;
  }

  unwind::RuleWord look_up(uint64_t address) {
    if (mapping_ == nullptr || !mapping_->holds(address)) [[unlikely]]
      enter(address);
    if (mapping_ == nullptr || !mapping_->file || !mapping_->bias) return unwind::word_of({});
    CodeFile& file = *mapping_->file;
    const uint64_t in_file = address - *mapping_->bias;
    return owner_.rules_->get(in_file ^ file.salt(), [&] { return file.rule_at(in_file); });
  }

  void enter(uint64_t address) {
    mapping_ = space_.find(address);
    if (mapping_ == nullptr) return;
    if (!std::exchange(mapping_->is_logged, true)) {
      if (!mapping_->was_sought) owner_.files_.seek(copy_.pid, *mapping_);
      if (mapping_->originals) find_original(owner_.files_, copy_.pid, *mapping_);
      owner_.log_.add(copy_.pid, *mapping_);
    }
    if (mapping_->is_assumed_copy) flags_ |= unwind::stack_guessed;
  }

  Unwinder& owner_;
  AddressSpace& space_;
  const ThreadCopy& copy_;
  size_t depth_;
  size_t count_ = 0;
  uint64_t outermost_sp_ = 0, previous_sp_ = 0;
  uint8_t flags_ = 0;
  bool has_met_hole_ = false;
  Mapping* mapping_ = nullptr;
};

StackFields Unwinder::unwind(AddressSpace& space, const ThreadCopy& copy, size_t depth) {
  // Each read depends on the one before, so without this the walk waits for memory at every frame.
  for (size_t offset = 0; offset < std::min(copy.stack.size(), last_reach_bytes_); offset += cache_line_bytes)
    __builtin_prefetch(copy.stack.data() + offset);
  Thread thread(*this, space, copy, depth);
  unwind::Registers registers = copy.registers;
  unwind::Walk walk(thread, registers);
  uint8_t flags = walk.run();
  if ((flags & unwind::stack_cut) != 0 && thread.follow_chain(walk.frame_pointer()))
    flags ^= unwind::stack_cut;
  flags |= thread.flags();
  if ((flags & unwind::stack_cut) != 0 && copy.tid != 0) {
    if (const auto stack = unwind_beyond_handler(space, copy, depth, thread.last_signal_frame()))
      return *stack;
  }
  const uint64_t sp = copy.registers.sp();
  last_reach_bytes_ = std::min(thread.outermost_sp() - sp, most_prefetched_bytes);
  const std::pair hole(copy.pid, sp + copy.stack.size());
  if (thread.has_met_hole() && std::exchange(last_hole_, hole) != hole)
    fill_stack_holes(copy.pid, hole.second, sp + copy.room_bytes);
  return {std::as_bytes(std::span(frames_, thread.count())), flags};
}

std::optional<StackFields> Unwinder::unwind_beyond_handler(AddressSpace& space, ThreadCopy copy, size_t depth,
                                                           uint64_t frame_address) {
  const uint64_t offset = frame_address - copy.registers.sp();
  if (frame_address == 0 || offset >= copy.stack.size()) return std::nullopt;
  const InterruptedStack interrupted = read_interrupted_stack(std::exchange(copy.tid, 0), frame_address,
                                                              copy.stack.subspan(offset), copy.room_bytes);
  if (interrupted.bytes.empty()) return std::nullopt;
  copy.other_stack = interrupted.bytes;
  copy.other_address = interrupted.address;
  StackFields stack = unwind(space, copy, depth);
  // The thread could be in a later call of the handler, if a signal has found it with the very same
  // registers.
  stack.flags |= unwind::stack_guessed;
  return stack;
}

}  // namespace weft::capture
