#pragma once

// Decides, from looks at the mapper's thread, when an event has waited long enough for it.

#include <algorithm>
#include <cstdint>
#include <utility>

namespace weft::runtime {

// How long an event waits for a job that sleeps in one call, that is held up in any number of them, and that
// gets no CPU.
constexpr uint64_t asleep_timeout_ns = 2'000'000;
constexpr uint64_t held_timeout_ns = 6'000'000;
constexpr uint64_t runnable_timeout_ns = 100'000'000;
/// Most jobs finish within this time, so their thread's state need not be read.
constexpr uint64_t usual_job_ns = 500'000;

struct JobLook {
  uint64_t time_ns = 0;
  char state = 0;  ///< The letter that ps shows; 0 if it is unknown.
  uint64_t cpu_ns = 0;
  uint32_t mapped_pieces = 0;
};

class JobWatch {
 public:
  /// The time that earlier jobs were held up still counts.
  void begin_job(uint64_t now_ns) {
    start_ns_ = now_ns;
    asleep_ns_ = 0;
    last_ = {};
  }
  bool needs_look(uint64_t now_ns) const { return now_ns - start_ns_ >= usual_job_ns; }

  bool is_blocked_after(const JobLook& look) {
    const JobLook last = std::exchange(last_, look);
    if (last.time_ns == 0) return false;
    const uint64_t passed_ns = look.time_ns - last.time_ns;
    const bool has_advanced = look.mapped_pieces != last.mapped_pieces;
    const bool sleeps_on = !has_advanced && look.state != 'R' && last.state != 'R';
    if (sleeps_on) {
      held_ns_ += passed_ns;
    } else if (has_advanced) {
      // A long time since the last look may only mean that the event's thread did not run.
      held_ns_ += look.state != 'R' ? std::min(passed_ns, usual_job_ns) : 0;
    } else if (look.cpu_ns > last.cpu_ns) {
      // A thread spins for a lock while its owner runs.
      held_ns_ += look.cpu_ns - last.cpu_ns;
    }
    asleep_ns_ = sleeps_on && look.state != 0 ? asleep_ns_ + passed_ns : 0;
    return asleep_ns_ > asleep_timeout_ns || held_ns_ > held_timeout_ns ||
           look.time_ns - start_ns_ > runnable_timeout_ns;
  }

 private:
  uint64_t start_ns_ = 0;
  uint64_t held_ns_ = 0;
  uint64_t asleep_ns_ = 0;  ///< In the present call.
  JobLook last_;
};

}  // namespace weft::runtime
