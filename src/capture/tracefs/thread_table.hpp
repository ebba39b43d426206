#pragma once

#include <unordered_map>

#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

/// Who each of the host's thread ids was, through time. CPUs are read one after another, so questions do not
/// come in time order; changes do.
class ThreadTable {
 public:
  struct Answer {
    ctf_writer::Origin origin;  ///< Without its CPU.
    uint64_t until_ns = 0;      ///< When the next known change comes.
    bool is_followed = false;   ///< False for a bystander, whose renamings we do not see.
  };

  /// Null if the id is unknown. A time before all that is known gets the earliest answer. Valid until the
  /// next change.
  const Answer* find(uint32_t host_tid, uint64_t time_ns) const;

  /// From `time_ns` on, the id stands for `origin`.
  void set(uint32_t host_tid, uint64_t time_ns, const ctf_writer::Origin& origin, bool is_followed);
  void mark_exit(uint32_t host_tid, uint64_t time_ns);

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
