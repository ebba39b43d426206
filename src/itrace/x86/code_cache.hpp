#pragma once

#include <map>

#include "itrace/x86/emitter.hpp"

namespace weft::itrace::x86 {

/// The translated fragments in one arena, and the links between them. It may be changed only while no thread
/// runs in it, other than to wait for a translation.
class CodeCache {
 public:
  CodeCache(const Arena& arena, AddressSpace& space, StopPoints& stop_points, replay::LogWriter& log,
            Logging logging);

  /// With --times, where a thread must resume. The code there jumps to the entry slot.
  static constexpr uint32_t timed_entry = Arena::code_offset;

  /// Translates the code at `address` if necessary, and returns the fragment's offset. Returns nothing if the
  /// instruction there has to be single-stepped. For a thread that has stopped, and not made a request, it
  /// translates more.
  std::optional<uint32_t> translate(uint64_t address, bool is_requested);
  /// Whether the next translation will empty the cache first.
  bool is_full() const;
  /// Where a thread that has asked for a translation must go to stop instead.
  uint32_t refusal() const { return refusal_; }
  /// Adds `address` to the lookup table, so that indirect transfers reach its translation without a stop.
  void add_to_lookup(uint64_t address);
  /// Makes indirect transfers to `address` check the stack pointer.
  void guard(uint64_t address);

  bool depends_on(Range range) const;
  void invalidate(Range range);
  void invalidate_fragment(uint64_t address);
  /// Invalidates the pages whose code has changed since it was translated.
  void verify();

  PathProfile& profile() { return profile_; }
  const Assembler& code() const { return code_; }

 private:
  struct Page {
    /// The code as it was translated. Empty if the fragments check it themselves.
    std::vector<uint8_t> bytes;
    std::vector<uint64_t> fragments;
  };
  struct Target {
    uint32_t fragment = 0;
    uint32_t latest_site = 0;  ///< An index into `sites_`, or 0.
    bool is_in_lookup = false;
  };
  /// A jump to a target, in the list of all that go there.
  struct Site {
    uint32_t offset = 0;
    uint32_t earlier = 0;
  };

  void clear();
  void make_room();
  void add_fragment(uint64_t address);
  void add_exit(const Exit& exit);
  void note_pages(uint64_t address, const FragmentPlan& plan);
  void set_chain(uint16_t index, uint32_t entry);

  const Arena& arena_;
  AddressSpace& space_;
  StopPoints& stop_points_;
  replay::LogWriter& log_;
  Logging logging_;
  PathProfile profile_;
  FragmentPlan plan_;  ///< The latest.
  Assembler code_;
  uint32_t refusal_ = 0;
  AddressMap<Target> targets_;
  std::vector<Site> sites_;
  AddressSet guarded_;
  std::map<uint64_t, Page> pages_;
  std::vector<uint32_t> chains_;  ///< The tracer's own copy of the lookup table.
};

}  // namespace weft::itrace::x86
