#pragma once

#include "convert/perfetto/sequence.hpp"

namespace weft::convert::perfetto {

/// Writes the kernel events that fill the tracks of CPUs and of threads' states as Perfetto's own ftrace
/// events.
class Scheduler {
 public:
  /// How the events of one type are written.
  struct Plan {
    struct Step {
      const Field* field;
      uint32_t number;
      int64_t addend = 0;
    };
    uint32_t number = 0;
    std::vector<Step> steps;
    const Field* flags = nullptr;
  };

  Scheduler(const Job& job, Sequence& sequence);

  /// Empty for a type that is not one of those events.
  static std::optional<Plan> plan(const EventType& type);
  /// Returns false for an event without a usable CPU, which Perfetto would drop.
  bool add(const Event& event, const Plan& plan);
  void add(const Loss& loss);
  void finish();

 private:
  struct Cpu {
    ByteBuffer events;
    std::optional<int64_t> running_tid;
    bool follows_loss = false;
  };

  Cpu* find(std::optional<int32_t> number);
  uint64_t reported_state(uint64_t state, size_t trace);
  void flush(Cpu& cpu);

  const Job& job_;
  Sequence& sequence_;
  std::vector<Cpu> cpus_;
  bool has_wakings_;
  bool expects_reported_states_;
  std::vector<bool> has_raw_states_;  ///< By trace.
  uint64_t wakeups_as_wakings_ = 0;
  uint64_t mismatch_count_ = 0;
};

}  // namespace weft::convert::perfetto
