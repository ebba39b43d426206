#pragma once

#include <array>
#include <unordered_map>

#include "capture/tracefs/available_events.hpp"

namespace weft::capture {

/// Picks the calls in and below some functions, from the records of the function_graph tracer.
///
/// The kernel could do that, but its set_graph_function is one list for the whole machine, which would change
/// what every other tracer records. So weft's instance has every call of its threads.
class FunctionGraph {
 public:
  /// Throws Error for a pattern that fits no function that can be traced.
  FunctionGraph(const Tracefs& tracefs, const std::vector<std::string>& patterns);

  /// The entry into a function, and the exit.
  const std::array<KernelEvent, 2>& events() const { return events_; }
  /// It must see all of the instance's records, in time order. Those of other events are kept.
  bool keeps(uint32_t cpu, ftrace::Bytes record);

 private:
  struct Fields {
    const ftrace::Field *thread, *function, *depth;
  };

  std::array<KernelEvent, 2> events_;
  std::array<Fields, 2> fields_{};
  std::vector<uint64_t> roots_;  ///< The addresses that the records give for the chosen functions, sorted.
  std::unordered_map<int64_t, int32_t> root_depths_;  ///< For each thread that is in one of those.
};

}  // namespace weft::capture
