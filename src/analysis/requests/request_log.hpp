#pragma once

// What the servers' threads did on their sockets during some stretches of time: which request each turned to
// and when, and which calls to other servers were made for each request.

#include <memory>
#include <set>
#include <unordered_map>

#include <weft/reader.hpp>

#include "analysis/explain/division.hpp"
#include "analysis/goroutines/goroutine_id.hpp"
#include "analysis/stack_table.hpp"
#include "base/id_map.hpp"
#include "model/meaning.hpp"

namespace weft::analysis {

struct LoggedRequest;

/// A moment at which a thread is known to work for a request, or for none.
struct RequestStep {
  enum class Action : uint8_t {
    begin,  ///< It reads the request.
    read,   ///< It reads more of it, or the reply to a call.
    write,  ///< It writes a part of the reply, or a call.
    end,
    idle,  ///< It waits for its sockets.
  };

  int64_t time_ns;
  int64_t tid;
  Action action;
  std::shared_ptr<const LoggedRequest> request;  ///< Null if it is idle, or the request is not in the trace.
  int64_t ready_ns = time_ns;                    ///< Since when what it reads has been there.
  uint64_t goroutine = 0;  ///< In Go, the one that reads or answers the request itself. Otherwise 0.
};

struct UpstreamCall {
  uint64_t id;
  int64_t tid;
  int64_t begin_ns, end_ns;  ///< It ends when its reply arrives; INT64_MAX if that never does.
  std::string name, peer;
  uint64_t link;
  uint64_t goroutine;                           ///< The one that made it; 0 outside Go.
  std::shared_ptr<const LoggedRequest> served;  ///< The request that it is to its server; null if not known.
};

struct LoggedRequest {
  uint64_t id;  ///< Unique among the traces that are read together.
  const model::SpanMeaning* kind;
  std::string name, peer;
  uint64_t link;
  int64_t begin_ns, read_ns;
  int64_t end_ns = INT64_MAX;
  int64_t tid;  ///< The one that read it.
  int64_t pid;
  uint64_t goroutine;              ///< The one that read it; 0 outside Go.
  std::vector<RequestStep> steps;  ///< Its own within the log's windows, without their `request`.
  std::vector<UpstreamCall> calls;
  std::vector<Await> awaits;  ///< Those within the log's windows.
};

class RequestLog {
 public:
  /// It keeps what happens in these windows, and little else. With windows, it needs `stacks`.
  explicit RequestLog(std::vector<TimeWindow> windows = {}, StackTable* stacks = nullptr);

  /// The names of the events that see() needs; none if the traces have no requests.
  static std::set<std::string> event_names(const Reader& reader);
  /// LoggedRequest::id, from a request's key or from one of its events.
  static uint64_t id_of(size_t trace, uint64_t key) { return uint64_t{trace} << 32 | key; }
  static uint64_t id_of(const Event& event);

  /// Returns the request if the event begins one.
  std::shared_ptr<const LoggedRequest> see(const Event& event);
  void finish();

  /// In order. They include the last one before each window.
  std::span<const RequestStep> steps_of(int64_t tid) const;
  std::span<const RequestStep> steps_of(GoroutineId goroutine) const;

  /// Called when a request turns out to be a call that was made for another.
  std::function<void(const LoggedRequest& caller, const LoggedRequest& served)> on_link;

 private:
  using Shared = std::shared_ptr<LoggedRequest>;

  Shared begin(const Event& event, const model::Meaning& meaning);
  void see_call(const Event& event, const model::RequestMeaning& fields, LoggedRequest& caller);
  void see_reply(uint64_t call_id, int64_t arrival_ns, LoggedRequest& caller);
  void see_await(const Event& event, const model::RequestMeaning& fields, LoggedRequest& request);
  void await_link(const Shared& request);
  void link(const LoggedRequest& caller, UpstreamCall& call);
  void add_step(RequestStep step, const Shared& request);
  /// The index of the window that a time is in or before, and whether it is in it.
  std::pair<size_t, bool> locate(int64_t time_ns) const;

  std::vector<TimeWindow> windows_;  ///< In order, and apart.
  StackTable* stacks_;
  std::unordered_map<uint64_t, Shared> open_;
  /// The latest requests on each connection that no call has been linked to, in order.
  std::unordered_map<uint64_t, std::vector<Shared>> unlinked_;
  IdMap<std::vector<RequestStep>> steps_;
  std::map<GoroutineId, std::vector<RequestStep>> goroutine_steps_;  ///< Only those within the windows.
};

}  // namespace weft::analysis
