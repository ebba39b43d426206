#pragma once

#include "capture/stacks/code_file.hpp"

namespace weft::capture {

/// The code that one process has mapped. The kernel announces no unmapping, so a mapping stays until another
/// takes its place.
class AddressSpace {
 public:
  void add(Mapping mapping);
  /// Null if there is none. It is valid until the next add().
  Mapping* find(uint64_t address);
  /// What a child has after fork.
  AddressSpace copy_for_child(uint64_t time_ns) const;

  /// A return probe puts its own address in the place of a return address; this keeps the real one.
  void keep_return_address(uint64_t place, uint64_t address);
  /// What the program put at a place on its stack, where there is now `word`.
  uint64_t original_word(uint64_t place, uint64_t word) const {
    if (!may_be_trampoline(word) || return_addresses_.empty()) [[likely]]
      return word;
    const auto found = return_addresses_.find(place);
    return found == return_addresses_.end() ? word : found->second;
  }

 private:
  /// It is the start of a page of its own.
  static bool may_be_trampoline(uint64_t word) { return word % 4096 == 0 && word != 0; }

  std::vector<Mapping> mappings_;  ///< By address.
  std::unordered_map<uint64_t, uint64_t> return_addresses_;
};

}  // namespace weft::capture
