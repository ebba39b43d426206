#pragma once

#include <unordered_map>

#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

/// Who each of the host's thread ids was, through time. CPUs are read one after another, so questions do not
/// come in time order; changes do.
class ThreadTable {
 public:
  enum Membership : uint8_t {
    bystander,  ///< Not followed, so its renamings are not seen. It shows only by waking or preempting
                ///< others.
    member,
    excluded,  ///< The kernel follows it, but it is not part of the target: see
               ///< ThreadWatcher::has_exclusions.
  };

  struct Answer {
    ctf_writer::Origin origin;  ///< Without its CPU.
    uint64_t until_ns = 0;      ///< When the next known change comes.
    Membership membership = bystander;
  };

  /// Null if the id is unknown. A time before all that is known gets the earliest answer. Valid until the
  /// next change.
  const Answer* find(uint32_t host_tid, uint64_t time_ns) const;

  /// From `time_ns` on, the id stands for `origin`.
  void set(uint32_t host_tid, uint64_t time_ns, const ctf_writer::Origin& origin, Membership membership);
  void mark_exit(uint32_t host_tid, uint64_t time_ns);

  /// The host's ids of the members that have not exited.
  std::vector<uint32_t> living_members() const;

  /// Drops what no question about `time_ns` or later needs, and bystanders, so that they are looked up anew.
  void forget_before(uint64_t time_ns);
  size_t size() const { return threads_.size(); }

 private:
  struct Thread {
    std::vector<Answer> history;
    uint64_t exit_ns;
  };

  std::unordered_map<uint32_t, Thread> threads_;
};

}  // namespace weft::capture
