#include "unwind/own_stack.hpp"

#include "unwind/x86/own_modules.hpp"
#include "unwind/x86/rule_cache.hpp"
#include "unwind/x86/system_call.hpp"
#include "unwind/x86/walk.hpp"

namespace weft::unwind {

#ifdef __x86_64__
namespace {

constexpr unsigned page_bits = 12;
constexpr uint64_t page_bytes = uint64_t{1} << page_bits;

constinit RuleCache<12> rules{};

/// The stack pages that one walk may read. Asking the kernel about each would cost more than the walk. So the
/// extent that a successful walk found is cached, keyed by the thread pointer and the walk's first page. A
/// thread's control block shares a mapping with its stack, so the same key cannot recur with a smaller stack.
class StackPages {
 public:
  explicit StackPages(uint64_t sp) : begin_(sp & -page_bytes), first_page_(sp >> page_bits) {
    __asm__("mov %%fs:0, %0" : "=r"(tag_));
    tag_ = (tag_ * 0x9e3779b97f4a7c15 ^ first_page_) << count_bits;
    const uint64_t known = __atomic_load_n(&cached_extent(), __ATOMIC_RELAXED) ^ tag_;
    size_ = known_size_ = known != 0 && known <= max_count ? known << page_bits : page_bytes;
  }

  bool can_read(uint64_t address) { return address - begin_ <= size_ - 8 || extend(address); }

  void cache_extent() {
    if (size_ > known_size_ && begin_ >> page_bits == first_page_ && size_ >> page_bits <= max_count) {
      __atomic_store_n(&cached_extent(), tag_ | size_ >> page_bits, __ATOMIC_RELAXED);
    }
  }

 private:
  static constexpr unsigned count_bits = 16;
  static constexpr uint64_t max_count = (1 << count_bits) - 1;
  static constexpr uint64_t max_frame_bytes = uint64_t{8} << 20;

  uint64_t& cached_extent() const {
    static constinit uint64_t extents[512] = {};
    return extents[first_page_ * 0x9e3779b97f4a7c15 >> 55];
  }

  [[gnu::noinline]] bool extend(uint64_t address) {
    if (address % 8 != 0 || !is_readable(address)) return false;
    if (address - begin_ < size_ + max_frame_bytes) {
      while (address - begin_ >= size_ + page_bytes && is_readable(begin_ + size_)) size_ += page_bytes;
    }
    // An alternate signal stack is not contiguous with the stack that the handler interrupted.
    if (address - begin_ >= size_ + page_bytes) {
      begin_ = address & -page_bytes;
      size_ = 0;
    }
    size_ += page_bytes;
    return true;
  }

  uint64_t begin_;
  uint64_t size_;
  uint64_t known_size_;
  uint64_t first_page_;
  uint64_t tag_;
};

class OwnThread {
 public:
  OwnThread(uint64_t sp, uint64_t first_sp, size_t depth, char* record)
      : pages(sp),
        first_sp_(first_sp),
        record_(record),
        next_frame_(record + sizeof(StackHeader)),
        frames_end_(next_frame_ + depth * 8),
        next_module_(frames_end_),
        end_(record + stack_record_capacity(depth)) {}

  bool add(uint64_t ip, uint64_t sp) {
    if (first_sp_ != 0) [[unlikely]] {
      if (sp < first_sp_) return true;
      first_sp_ = 0;
      --ip;
      if (module_.holds(ip)) note_module();
    }
    if (next_frame_ == frames_end_) return false;
    __builtin_memcpy(next_frame_, &ip, sizeof ip);
    next_frame_ += sizeof ip;
    return true;
  }

  RuleWord rule_at(uint64_t address) {
    if (!module_.holds(address) && !enter_module(address)) [[unlikely]]
      return word_of({});
    const auto find = [&] { return find_own_rule(module_, address); };
    if (module_.identity == 0) [[unlikely]]
      return word_of(find());
    return rules.get_caller(callee_, address ^ salt_, find);
  }

  bool read(uint64_t address, uint64_t& word) {
    if (!pages.can_read(address)) return false;
    __builtin_memcpy(&word, reinterpret_cast<const void*>(address), sizeof word);
    return true;
  }

  /// JIT code is in no module, so this accepts any readable address that is far from this stack.
  bool is_code(uint64_t address) const {
    return address - address_of(this) > (uint64_t{64} << 20) && is_readable(address & ~uint64_t{7});
  }

  size_t finish(uint8_t flags) {
    const size_t frame_count = (next_frame_ - record_ - sizeof(StackHeader)) / 8;
    const StackHeader header = {static_cast<uint16_t>(frame_count), module_count_, flags};
    __builtin_memcpy(record_, &header, sizeof header);
    __builtin_memmove(next_frame_, frames_end_, next_module_ - frames_end_);
    return next_frame_ + (next_module_ - frames_end_) - record_;
  }

  StackPages pages;

 private:
  [[gnu::noinline]] bool enter_module(uint64_t address) {
    if (!find_own_module(address, module_)) return false;
    salt_ = module_.identity | uint64_t{1} << 63;
    if (first_sp_ == 0) note_module();
    return true;
  }

  void note_module() {
    for (size_t index = 0; index < module_count_; ++index) {
      if (noted_[index] == module_.begin) return;
    }
    size_t path_size = __builtin_strlen(module_.path);
    const size_t fixed_size = sizeof(ModuleHeader) + module_.build_id_size;
    const size_t room = end_ - next_module_;
    if (module_count_ == max_modules || fixed_size > room) return;
    // The recorder can still find the path in /proc.
    if (fixed_size + path_size > room) path_size = 0;
    const ModuleHeader header = {module_.begin, module_.bias,
                                 static_cast<uint32_t>(module_.size < UINT32_MAX ? module_.size : UINT32_MAX),
                                 static_cast<uint16_t>(module_.build_id_size),
                                 static_cast<uint16_t>(path_size)};
    __builtin_memcpy(next_module_, &header, sizeof header);
    if (module_.build_id != nullptr)
      __builtin_memcpy(next_module_ + sizeof header, module_.build_id, module_.build_id_size);
    __builtin_memcpy(next_module_ + fixed_size, module_.path, path_size);
    next_module_ += fixed_size + path_size;
    noted_[module_count_++] = module_.begin;
  }

  static constexpr size_t max_modules = 32;

  uint64_t first_sp_;  ///< 0 once the first frame has been added.
  OwnModule module_;
  uint64_t salt_ = 0;
  size_t callee_ = 0;
  char* record_;
  char* next_frame_;
  char* frames_end_;
  char* next_module_;  ///< Modules are written after the space for frames, until finish() closes the gap.
  char* end_;
  uint8_t module_count_ = 0;
  uint64_t noted_[max_modules];
};

}  // namespace

[[gnu::noinline]] size_t write_own_stack(const void* callee_frame, size_t depth, char* record) {
  Registers registers;
  uint64_t* const values = registers.values;
  // gcc would clear them with `rep stos`, which waits for the last event's stores to reach the ring.
#pragma GCC unroll 17
  for (uint64_t& value : registers.values) *static_cast<volatile uint64_t*>(&value) = 0;
  __asm__ volatile("mov %%rsp, %0\n\tmov %%rbp, %1\n\tmov %%rbx, %2\n\tlea 0(%%rip), %3"
                   : "=m"(values[rsp]), "=m"(values[rbp]), "=m"(values[rbx]), "=&a"(values[rip]));
  OwnThread thread(values[rsp], address_of(callee_frame), depth, record);
  const uint8_t flags = Walk(thread, registers).run();
  if ((flags & stack_guessed) == 0) thread.pages.cache_extent();
  return thread.finish(flags);
}
#endif

}  // namespace weft::unwind
