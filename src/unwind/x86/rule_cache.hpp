#pragma once

#include <bit>
#include <cstddef>

#include "unwind/x86/rule.hpp"

namespace weft::unwind {

/// Caches rules by a key that is never 0. Threads and signal handlers can share it with no lock: an entry's
/// check word covers its rule, so an entry that is read in the middle of a write is a miss. It starts as
/// zeros.
template <unsigned index_bits>
class RuleCache {
 public:
  template <class Find>
  [[gnu::always_inline]] RuleWord get(uint64_t key, Find find) {
    const size_t index = index_of(key);
    Entry& first = entries_[index];
    Entry& second = entries_[index ^ 1];
    uint64_t bits = 0;
    if (!holds(first, key, bits) && !holds(second, key, bits)) [[unlikely]] {
      bits = std::bit_cast<uint64_t>(find());
      put(second, __atomic_load_n(&first.check, __ATOMIC_RELAXED),
          __atomic_load_n(&first.bits, __ATOMIC_RELAXED));
      put(first, key ^ bits * mixer, bits);
    }
    return RuleWord{bits};
  }

  /// The same for the frames of one stack in turn; `callee` starts as 0. Each frame's place depends on the
  /// rule before, so a walk is one long chain of loads. An entry therefore notes where its first caller's is,
  /// and the CPU goes on with that while it checks the guess.
  template <class Find>
  [[gnu::always_inline]] RuleWord get_caller(size_t& callee, uint64_t key, Find find) {
    uint16_t& guess = callers_[callee];
    callee = __atomic_load_n(&guess, __ATOMIC_RELAXED);
    if (uint64_t bits = 0; holds(entries_[callee], key, bits)) [[likely]]
      return RuleWord{bits};
    // Threads that took turns at changing it would slow one another.
    if (callee == 0) __atomic_store_n(&guess, static_cast<uint16_t>(index_of(key)), __ATOMIC_RELAXED);
    callee = index_of(key);
    return get(key, find);
  }

 private:
  struct alignas(16) Entry {
    uint64_t check;
    uint64_t bits;
  };
  static constexpr uint64_t mixer = 0x9e3779b97f4a7c15;

  /// Calls lie close together, so the low bits tell them apart well enough.
  static size_t index_of(uint64_t key) { return (key ^ key >> index_bits) & ((size_t{1} << index_bits) - 1); }
  static bool holds(const Entry& entry, uint64_t key, uint64_t& bits) {
    bits = __atomic_load_n(&entry.bits, __ATOMIC_RELAXED);
    return (__atomic_load_n(&entry.check, __ATOMIC_RELAXED) ^ bits * mixer) == key;
  }
  static void put(Entry& entry, uint64_t check, uint64_t bits) {
    __atomic_store_n(&entry.check, check, __ATOMIC_RELAXED);
    __atomic_store_n(&entry.bits, bits, __ATOMIC_RELAXED);
  }

  Entry entries_[size_t{1} << index_bits];
  uint16_t callers_[size_t{1} << index_bits];
};

}  // namespace weft::unwind
