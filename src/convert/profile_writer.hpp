#pragma once

#include "analysis/profiles/event_profiler.hpp"
#include "convert/calls.hpp"

namespace weft::convert {

/// For a format that holds chains of calls with their weights: of the instructions, if the trace has any and
/// no events are picked, and otherwise of the events' stacks.
class ProfileWriter : public Writer {
 public:
  explicit ProfileWriter(const Job& job);

  void add(const Event& event) final;
  void add(const Loss& loss) final;
  std::string finish() final;

 protected:
  /// There is one for the stacks, or one for each trace's instructions. `counts` has each node's own
  /// instructions, or the number of stacks that end in it.
  virtual void write(const Profile& profile, const std::vector<uint64_t>& counts) = 0;
  virtual void end() {}

  const Job& job_;
  TimeRange seen_ = {INT64_MAX, INT64_MIN};  ///< From the first event to the last.

 private:
  void add(const Profile& profile);

  std::vector<ChosenCalls> calls_;
  std::optional<analysis::EventProfiler> stacks_;
  uint64_t event_count_ = 0;
  uint64_t total_ = 0;
};

}  // namespace weft::convert
