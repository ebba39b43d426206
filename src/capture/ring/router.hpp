#pragma once

// Decides which channels take each tracepoint, and hands them its events.

#include <deque>
#include <map>
#include <memory>
#include <tuple>

#include "capture/plan.hpp"
#include "capture/ring/plain_fields.hpp"
#include "capture/ring/tracepoint.hpp"
#include "capture/source.hpp"
#include "capture/stacks/tracepoint_stacks.hpp"
#include "model/filter.hpp"

namespace weft::capture {

class Router {
 public:
  /// One -u option.
  struct Choice {
    size_t channel;
    Selection selection;
    std::optional<model::Filter> filter;
    bool has_matched = false;
    bool has_filtered = false;
  };

  /// A filter, with the index of each of its names among an event's fields. Higher indexes stand for the
  /// thread's own fields.
  struct Condition {
    const model::Filter* filter;
    std::vector<size_t> places;
  };

  struct Route {
    ctf_writer::EventSink* sink;
    /// An event must meet one of them. With none, every event passes.
    std::vector<Condition> conditions;
    /// Whether a span's end is recorded exactly when its beginning was.
    bool pairs_spans = false;
    bool has_stack = false;
    ctf_writer::EventId id = 0;
  };

  struct Plan {
    Tracepoint tracepoint;
    ctf_writer::EventLayout layout;
    std::optional<uint32_t> fixed_bytes;  ///< The size of its token and fields, if they are all scalars.
    /// If it has only scalars and strings: the bytes of scalars before each string, and after the last.
    std::vector<uint32_t> scalar_runs;
    std::vector<Route> routes;
    /// Whether its events go to one sink as they are, with no filter, stack or watcher.
    bool is_direct = false;
    /// For a tracepoint that the trace has no room to declare: what is recorded in its place, with no fields.
    const Plan* stand_in = nullptr;
    uint32_t span = 0;  ///< A number that a span's two events share.
  };

  /// For a site whose records have only scalars and strings, and go as they are to one sink; otherwise `sink`
  /// is null.
  struct FastRoute {
    ctf_writer::EventSink* sink;
    PlainFields fields;
    uint32_t tag;  ///< Of its records, without the CPU.
    ctf_writer::EventId id;
  };

  /// A module's sites. The first two vectors are indexed by site number.
  struct Table {
    std::vector<const Plan*> plans;
    std::vector<FastRoute> fast_routes;
    /// The plans that have a stand-in. They go with their module, so their memory is bounded.
    std::vector<std::shared_ptr<const Plan>> undeclared_plans;

    void add(const Plan& plan);
  };

  /// Checks the patterns and filters. Throws Error.
  explicit Router(std::vector<TracepointPlan> channels);

  /// The text for wire::RecorderConfig::rules.
  const std::string& rules() const { return rules_; }
  uint32_t stack_depth() const { return stack_depth_; }
  bool has_filters() const { return has_filters_; }
  /// Whether a filter or a trigger pairs spans across threads, and so needs events in their exact order.
  bool pairs_keys() const { return pairs_keys_; }

  void start(Output& output);
  /// Declares a module's tracepoints in the trace. Null if the descriptions are malformed.
  const Table* table_for(std::string descriptions);
  /// Declares a tracepoint that a module has defined at run time, and adds it to that module's table.
  void add_defined(Table& table, std::string_view description, Tracepoint tracepoint);

  /// `fields` are as layout_of says; `stack` is as the program wrote it, or empty.
  void deliver(const Plan& plan, const ctf_writer::Origin& origin, uint64_t time_ns, std::string_view stack,
               std::string_view fields);
  void add_loss(const ctf_writer::Loss& loss) { sinks_.front()->add_loss(loss); }

  TracepointStacks& stacks() { return *stacks_; }

  /// The names of all the tracepoints that programs have shown, picked or not.
  const std::vector<std::string>& known_names() const { return known_names_; }
  /// Warns of the patterns and filters that applied to nothing.
  void finish() const;

 private:
  const Plan& make_plan(Tracepoint tracepoint);
  std::optional<Route> make_route(const Plan& plan, size_t channel);
  bool passes(const Plan& plan, const Route& route, const ctf_writer::Origin& origin,
              std::string_view fields);

  std::vector<TracepointPlan> channels_;
  std::vector<Choice> choices_;
  std::string rules_;
  bool has_filters_ = false;
  bool pairs_keys_ = false;
  uint32_t stack_depth_ = 0;
  Output* output_ = nullptr;
  std::optional<TracepointStacks> stacks_;
  std::vector<ctf_writer::EventSink*> sinks_;
  std::deque<Plan> plans_;
  std::map<std::string, Table> tables_;
  std::map<std::string, const Plan*, std::less<>> defined_plans_;  ///< By description.
  const Plan* undefined_plan_ = nullptr;
  std::vector<std::string> known_names_;
  std::map<std::string, uint32_t> spans_;
  /// A sink, a span, the process if the span has tokens, and its token, key or thread.
  using SpanKey = std::tuple<const void*, uint32_t, uint32_t, uint64_t>;
  /// Whether each beginning passed the filter, innermost last.
  std::map<SpanKey, std::vector<bool>> open_spans_;
};

}  // namespace weft::capture
