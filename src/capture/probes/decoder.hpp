#pragma once

#include <functional>

#include "capture/perf/perf_kind.hpp"
#include "capture/probes/fetch_list.hpp"
#include "capture/probes/open_calls.hpp"

namespace weft::capture {

/// Turns the kernel's records of one channel's probes into the trace's events. One hit can give no event, one
/// or several.
class ProbeDecoder {
 public:
  struct Event {
    size_t layout;
    ftrace::Bytes context;
    ftrace::Bytes fields;
  };
  struct Source {
    uint32_t pid;
    uint32_t cpu;
    uint64_t ip;
  };
  using Write = std::function<void(const Event&)>;

  explicit ProbeDecoder(ProbePlan plan);
  ProbeDecoder(const ProbeDecoder&) = delete;

  /// Defines the probes, in as few kernel events as their arguments allow. Throws Error.
  std::vector<PerfEvent> define(ProbeDefinitions& definitions);

  size_t layout_count() const { return plan_.events.size() * context_count; }
  /// The layout has only the contexts that probes add, and not the channel's.
  ctf_writer::EventLayout layout(size_t index) const;
  /// The layout that each event normally has. A Go function that runs on a system stack needs another.
  std::vector<size_t> usual_layouts() const;

  /// `record` belongs to one of the events that define() returned, and records come in time order. An Event
  /// is valid until `write` returns.
  void decode(const PerfEvent& event, ftrace::Bytes record, const Source& source, const Write& write);
  /// Forgets the calls in progress, because records have been lost.
  void lose();

 private:
  enum Context : uint8_t { no_call, call_in_thread, call_in_goroutine, context_count };

  /// An action, and where in the kernel's record the values that it needs are.
  struct Step {
    Action action;
    size_t event = 0;
    std::vector<FetchList::Value> values;
    FetchList::Number stack_pointer, return_address, flags, loop_count, pointer;
    FetchList::Number goroutine, stack_bottom, stack_top;
  };
  struct Site {
    const ProbeSite* plan;
    FetchList fetches;
    std::vector<Step> steps;
  };
  /// The strings that the passes of one kprobe hit have given so far. No other record comes between those
  /// passes on their CPU.
  struct StringPasses {
    std::optional<uint64_t> next_tag;
    std::vector<std::string> strings;
  };

  Step prepare(const Action& action, FetchList& fetches) const;
  bool gather_strings(uint64_t tag, uint32_t cpu, ProbeHit& hit);
  OpenCalls::Key call_at(const Site& site, const Step& step, const ProbeHit& hit, uint32_t pid) const;
  size_t count_events(const Site& site, const Step& step, const ProbeHit& hit, const OpenCalls::Key& call);

  ProbePlan plan_;
  std::vector<Site> sites_;
  OpenCalls calls_;
  std::unordered_map<uint32_t, StringPasses> passes_by_cpu_;
  std::vector<std::byte> fields_;
};

}  // namespace weft::capture
