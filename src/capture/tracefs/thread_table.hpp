#pragma once

#include <unordered_map>

#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

/// Maps each of the host's thread ids to its pid, tid and name at a given time. Changes arrive in time order.
/// Lookups do not, since the CPUs' buffers are read one after another.
class ThreadTable {
 public:
  enum Membership : uint8_t {
    /// Not followed, so its renamings are not seen. It shows only by waking or preempting others.
    bystander,
    member,
    /// The kernel follows it, but it is not part of the target: see ThreadWatcher::has_exclusions.
    excluded,
  };

  struct Identity {
    ctf_writer::Origin origin;  ///< Without its CPU.
    uint64_t until_ns = 0;      ///< When the next known change comes.
    Membership membership = bystander;
  };

  /// Null if the id is unknown. A time before the first change gets the earliest identity. The pointer is
  /// valid until the next change.
  const Identity* find(uint32_t host_tid, uint64_t time_ns) const;

  /// From `time_ns` on, the id stands for `origin`.
  void set(uint32_t host_tid, uint64_t time_ns, const ctf_writer::Origin& origin, Membership membership);
  void mark_exit(uint32_t host_tid, uint64_t time_ns);

  /// The host's ids of the members that have not exited.
  std::vector<uint32_t> living_members() const;

  /// Drops what no lookup at `time_ns` or later needs. It drops bystanders too, so that they are looked up
  /// anew.
  void forget_before(uint64_t time_ns);
  size_t size() const { return threads_.size(); }

 private:
  struct Thread {
    std::vector<Identity> history;
    uint64_t exit_ns;
  };

  std::unordered_map<uint32_t, Thread> threads_;
};

}  // namespace weft::capture
