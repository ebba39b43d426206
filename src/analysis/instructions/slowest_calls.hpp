#pragma once

#include "analysis/instructions/profile.hpp"

namespace weft::analysis {

/// Keeps the slowest calls of the functions that a pattern matches, as a timed profile is made.
class SlowestCalls final : public CallObserver {
 public:
  SlowestCalls(std::string pattern, size_t count) : pattern_(std::move(pattern)), count_(count) {}

  void enter(const InstructionProfile& profile, const Entry& entry) override;
  void leave(const InstructionProfile& profile) override;
  void pass_time(const InstructionProfile& profile, const TracedCall& call, int64_t time_ns) override;

  /// The longest first. Throws Error, with near names, if no such function ran.
  std::vector<Profile::Call> take(const Profile& profile);

 private:
  struct OpenCall {
    Entry entry;
    uint64_t weight, instructions;  ///< The profile's, at its start.
  };

  std::string pattern_;
  size_t count_;
  std::vector<bool> are_wanted_;  ///< By function.
  const TracedCall* call_ = nullptr;
  uint64_t instructions_before_call_ = 0;
  bool has_call_ended_ = false;
  std::vector<OpenCall> open_;
  std::vector<Profile::Call> heap_;  ///< With the quickest on top.
};

}  // namespace weft::analysis
