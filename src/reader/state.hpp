#pragma once

#include <deque>
#include <set>

#include <weft/reader.hpp>

#include "reader/event_filter.hpp"
#include "reader/merger.hpp"

namespace weft {

/// Changes to the selection and the followers are only noted here, and take effect before the next event, so
/// that callbacks can make them.
struct [[gnu::visibility("hidden")]] Reader::State {
  /// What is to be done with the events of one type.
  struct Route {
    bool is_selected = false;
    bool has_conditions = false;
    std::vector<const Callback<Event>*> followers;
    std::vector<const reader::EventFilter*> filters;
  };
  struct Follower {
    std::vector<const EventType*> types;
    Callback<Event> callback;
  };

  explicit State(const std::vector<std::string>& paths);

  /// Throws Error if there are none.
  std::vector<const EventType*> matching(std::string_view pattern) const;
  void warn(const Warning& warning, size_t trace);
  void restart_at(std::optional<int64_t> time_ns);

  /// Calls back for events until one stops it, or for just one event if `takes_one` is set.
  template <bool takes_one>
  Flow run(const Callback<Event>* callback);
  void prepare(bool takes_all);
  void make_routes(bool takes_all);
  bool passes(const Route& route, const Event& event) const;
  Flow deliver_loss(const model::Record& record);

  // The traces.
  std::vector<std::unique_ptr<model::Trace>> traces;
  std::vector<TraceInfo> infos;
  std::vector<int64_t> alignments_ns;
  std::vector<const EventType*> types;
  std::deque<detail::Binding> bindings;

  // What has been asked for.
  std::deque<Follower> followers;
  std::deque<Callback<Loss>> loss_followers;
  std::vector<uint8_t> selected_types;  ///< Empty for all.
  std::vector<int32_t> cpus;            ///< Sorted, as are the pids.
  std::vector<int64_t> pids;
  std::deque<reader::EventFilter> filters;
  int64_t range_begin_ns = INT64_MIN;
  int64_t range_end_ns = INT64_MAX;
  std::optional<int64_t> seek_ns;
  bool is_reverse = false;
  bool has_changed = true;
  bool must_restart = true;

  // The iteration.
  std::vector<Route> routes;
  std::vector<uint8_t> wanted;
  std::vector<reader::Merger::Input> inputs;
  model::Request request;
  reader::Merger merger{[this](const Warning& warning, size_t trace) { warn(warning, trace); }};
  std::optional<Event> current;
  bool routes_take_all = false;
  bool is_running = false;
  bool is_finished = false;

  std::vector<Warning> warnings;
  std::set<std::string> known_warnings;
  std::function<void(const Warning&)> warning_handler;
};

}  // namespace weft
