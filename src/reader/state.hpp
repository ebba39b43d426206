#pragma once

#include <deque>
#include <map>
#include <set>

#include <weft/reader.hpp>

#include "formats/archive/unpacked.hpp"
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
    std::string events;
    Callback<Event> callback;
  };

  struct NamedField {
    std::string events;
    detail::Binding binding;
  };
  struct Condition {
    std::optional<std::string> events;
    std::string expression;
    reader::EventFilter filter;
  };

  using Scratches = std::vector<std::shared_ptr<const archive::Unpacked>>;

  State(std::vector<std::unique_ptr<model::Trace>> opened, bool live, Scratches scratches = {});

  /// A path or a message, with the names of archives in place of their scratch folders.
  std::string shown(std::string text) const;

  /// Adds the types, streams and warnings that are new in a trace.
  void import_new(size_t trace);
  /// Takes in what the recorder has written. Returns whether there may be more to read.
  bool refresh();
  /// Returns whether any matching type has the field.
  bool bind(NamedField& field) const;
  reader::EventFilter compile(const std::optional<std::string>& events, std::string_view expression) const;
  /// Throws Error if there are none, unless more may be declared.
  std::vector<const EventType*> matching(std::string_view pattern) const;
  void warn(const Warning& found, size_t trace);
  void restart_at(std::optional<int64_t> time_ns);

  /// Calls back for events until one stops it, or for just one event if `takes_one` is set.
  template <bool takes_one>
  Flow run(const Callback<Event>* callback);
  void prepare(bool takes_all);
  /// Works out the routes, the inputs and the request. False if the streams can go on as they are.
  bool plan_reading(bool takes_all, bool restarts, bool resumes);
  void make_routes(bool takes_all);
  bool passes(const Route& route, const Event& event) const;
  std::optional<Loss> selected_loss(const model::Record& record, const reader::Merger::Input& input) const;
  Flow deliver_loss(const model::Record& record);

  // The traces.
  std::vector<std::string> paths;  ///< As they were given.
  Scratches unpacked;
  std::vector<std::unique_ptr<model::Trace>> traces;
  std::vector<TraceInfo> infos;
  std::vector<int64_t> alignments_ns;
  std::vector<const EventType*> types;
  std::multimap<std::string_view, const EventType*> types_by_name;
  std::deque<NamedField> named_fields;
  bool is_live = false;  ///< Whether it was opened as such, even once the recording has ended.
  std::optional<int64_t> written_until_ns;  ///< Empty unless the trace is still growing.

  // What has been asked for.
  std::deque<Follower> followers;
  std::deque<Callback<Loss>> loss_followers;
  std::vector<std::string> selected_events;  ///< Empty for all.
  std::vector<int32_t> cpus;                 ///< Sorted, as are the pids.
  std::vector<int64_t> pids;
  std::deque<Condition> conditions;
  int64_t range_begin_ns = INT64_MIN;
  int64_t range_end_ns = INT64_MAX;
  std::optional<int64_t> seek_ns;
  bool is_reverse = false;
  bool has_changed = true;
  bool must_restart = true;
  bool has_grown = false;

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
  int64_t merged_until_ns = INT64_MIN;  ///< How far the streams were last told to go.

  State* original = nullptr;  ///< A reader of the same traces, which gets the warnings too.
  std::vector<Warning> warnings;
  std::set<std::string> known_warnings;
  std::function<void(const Warning&)> warning_handler;
};

}  // namespace weft
