#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "itrace/x86/emitter.hpp"

namespace weft::itrace::x86 {

/// The fragments in one arena, and the links between them. It changes only while no thread runs in it.
class CodeCache {
 public:
  CodeCache(const Arena& arena, AddressSpace& space, Checkpoints& checkpoints, replay::LogWriter& log);

  /// The offset of its translation; nothing if the instruction there has to be single-stepped.
  std::optional<uint32_t> translate(uint64_t address);
  /// Lets indirect transfers reach its translation without the tracer.
  void add_to_lookup(uint64_t address);
  /// From now on, indirect transfers to it check the stack pointer.
  void guard(uint64_t address);

  bool depends_on(Range range) const;
  void forget(Range range);
  void forget_fragment(uint64_t address);
  /// Forgets the pages whose code is no longer what was translated.
  void verify();

  const NativeState& state_at(uint32_t offset) const { return code_.state_at(offset); }

 private:
  struct Page {
    std::vector<uint8_t> bytes;  ///< Empty if its fragments check for themselves.
    std::vector<uint64_t> fragments;
  };
  struct Target {
    uint32_t fragment = 0;
    bool is_in_lookup = false;
    std::vector<uint32_t> sites;
  };

  void clear();
  void make_room();
  /// Returns the calls that it leaves open.
  std::vector<uint64_t> add_fragment(uint64_t address);
  void add_exit(const Exit& exit);
  void note_pages(uint64_t address, const FragmentPlan& plan);
  void set_chain(uint16_t index, uint32_t entry);

  const Arena& arena_;
  AddressSpace& space_;
  Checkpoints& checkpoints_;
  replay::LogWriter& log_;
  Assembler code_;
  std::unordered_map<uint64_t, Target> targets_;
  std::unordered_set<uint64_t> guarded_;
  std::map<uint64_t, Page> pages_;
  std::vector<uint32_t> chains_;  ///< The tracer's own copy of the lookup table.
};

}  // namespace weft::itrace::x86
