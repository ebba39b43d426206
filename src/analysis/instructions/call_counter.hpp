#pragma once

#include <map>

#include "analysis/instructions/profile.hpp"
#include "replay/cursor.hpp"

namespace weft::analysis {

/// Whether a function only forwards a call. In the tree, its target replaces it below the caller.
bool is_stub(std::string_view name);

/// Fills in a profile's functions and tree, from the places that a replay comes to.
class CallCounter {
 public:
  static constexpr uint32_t none = UINT32_MAX;

  /// An address in the code, and what was worked out the last time that a function was entered there.
  struct Place {
    uint64_t address = 0;
    replay::FunctionId whole = 0;
    uint32_t function = none;
    uint32_t parent = none;
    uint32_t node = 0;
    bool is_start = false;
    bool is_named = false;
    bool is_stub = false;
  };

  CallCounter(const replay::Code& code, InstructionProfile& profile, CallObserver* observer);
  Place place_at(uint64_t address, replay::FunctionId function) const;

  /// The weight that the profile gains from now on is counted there.
  void move_to(Place& place, uint32_t depth, bool was_called) {
    if (depth < top_.depth) leave_below(depth);
    if (depth != top_.depth || place.whole != top_.whole) arrive(place, depth, was_called);
  }
  /// Returns whether the marker breaks the path, as a signal, a gap or a change of stack does.
  bool follow_marker(const replay::Cursor& cursor, bool was_called);
  void leave_below(uint32_t depth) {
    while (!callers_.empty() && top_.depth > depth) leave();
  }
  void leave_all() {
    while (!callers_.empty()) leave();
  }

  uint32_t function() const { return top_.function; }

  replay::BlockId latest_block = 0;  ///< For the observer.

 private:
  /// A function that has not returned. A tail call has the depth of the function that made it.
  struct Activation {
    uint32_t depth = none;
    replay::FunctionId whole = none;
    uint32_t function = 0;
    uint32_t node = 0;
    bool is_stub = false;
  };
  struct Activity {
    uint64_t activations = 0;
    uint64_t since = 0;
  };

  /// A function that had been suspended, or was called before the history begins, is on the stack.
  void resume(replay::FunctionId function, uint32_t depth);
  void arrive(Place& place, uint32_t depth, bool was_called);
  void enter(Place& place, uint32_t depth, bool is_call);
  void leave();
  void charge_weight();
  void count_call();
  uint32_t function_at(const Place& place);
  uint32_t child_of(uint32_t parent, uint32_t function);

  const replay::Code& code_;
  InstructionProfile& profile_;
  CallObserver* observer_;
  Activation top_;
  std::vector<Activation> callers_;
  std::vector<Activity> activities_;  ///< By the profile's function.
  uint64_t charged_ = 0;              ///< The weight that has been counted somewhere.
  std::vector<Place> starts_;         ///< By the code's function.
  std::map<std::tuple<std::string_view, std::string_view, uint64_t>, uint32_t> functions_;
  TreeIndex index_;
  std::vector<std::pair<uint64_t, uint32_t>> recent_children_;
};

}  // namespace weft::analysis
