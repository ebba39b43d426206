#pragma once

// Turns the calls that recorded threads make on sockets into requests, and into the calls that are made to
// upstream servers for them. It knows nothing of where they come from. Calls must come in time order.

#include <functional>
#include <set>
#include <unordered_set>

#include "base/id_map.hpp"
#include "capture/requests/serving_thread.hpp"

namespace weft::capture {

class RequestTracker final : private ExchangeObserver {
 public:
  static constexpr size_t max_connections = 1 << 16;
  static constexpr size_t max_open_exchanges = 1 << 18;

  /// What a thread has done since its last call on a socket.
  struct Sleeps {
    uint16_t count;    ///< Changes whenever it has slept.
    uint64_t idle_ns;  ///< When it first slept in epoll_wait or the like; 0 if it did not.
  };
  struct Transfer {
    uint64_t socket;
    SocketCall call;
    Payload payload;
    bool is_write;
    uint16_t sequence;  ///< Counts the socket's transfers in this direction.
    Sleeps sleeps;
  };
  struct Description {
    Endpoints endpoints;
    bool is_server;
    bool is_new;
    bool uses_io_uring;
  };

  explicit RequestTracker(ctf_writer::EventSink& sink) : writer_(sink) {}

  /// Comes before a connection's first transfer, and may come again.
  void describe(uint64_t socket, const SocketCall& call, Description description);
  void connect(uint64_t socket, const SocketCall& call, Sleeps sleeps);
  void transfer(const Transfer& transfer);
  void close(uint64_t socket, const SocketCall& call);
  /// The goroutine of `call` ends a wait of another.
  void wake(const SocketCall& call, uint64_t woken_goroutine);
  /// Comes before a write by Python. `awaits_since` gives what the request's task has awaited since a time.
  void add_awaits(
      uint64_t socket, const SocketCall& call,
      const std::function<std::vector<Await>(std::string_view peer, uint64_t read_ns)>& awaits_since);

  /// Everything up to this time has been given. Ends what silence has ended, and writes the events.
  void advance(uint64_t now_ns);
  /// The same, when nothing more is to come for now: every reply that is timed by turns counts as complete.
  void settle();
  /// Calls on any socket may have been missed.
  void cut_all();

  /// When the oldest request arrived that is yet to be written; UINT64_MAX for none. As of advance().
  uint64_t undecided_since_ns() const { return undecided_since_ns_; }
  /// Whether a request is open that this thread has read.
  bool has_requests(int32_t tid) const;
  /// Whether a request has been open since before that time, with no call on its connection.
  bool has_request_idle_since(uint64_t time_ns) const;
  /// Takes all the sockets that existed at a time. A Unix socket's close is not reported, and any record can
  /// be lost, so without this a request might seem never to end.
  void check_against(const std::unordered_set<uint64_t>& sockets, uint64_t time_ns, uint64_t lost_until_ns);

 private:
  struct Connection {
    explicit Connection(ExchangeObserver& observer) : conversation(observer) {}

    Conversation conversation;
    Endpoints endpoints;
    bool is_described = false;
    bool is_server = false;
    bool is_watched = false;
    uint64_t active_ns = 0;
    std::optional<uint16_t> next_sequences[2];
    /// Of a new connection to an upstream server: for which request it was made, and when.
    RequestRef connect_owner;
    SocketCall connected;
  };

  void open(Exchange& exchange) override;
  void confirm(const Exchange& exchange) override;
  void end(const Exchange& exchange, Ending ending, const SocketCall& last) override;
  void drop(const Exchange& exchange) override;
  void note(Unpaired reason) override;

  /// Makes it the one that the observer's calls are about.
  Conversation& select(uint64_t socket, Connection& connection);
  Connection* add_connection(uint64_t socket, uint64_t now_ns);
  void remove_connection(uint64_t socket);
  ServingThread& calling_thread(Sleeps sleeps);
  void transfer_as_server(const Transfer& transfer, ServingThread& thread);
  void transfer_as_client(const Transfer& transfer, ServingThread& thread);
  bool claim_call(ServingThread& thread, const Exchange& request);
  bool is_open(RequestRef request);
  void settle_watched(uint64_t now_ns);

  RequestWriter writer_;
  std::unordered_map<uint64_t, Connection> connections_;
  IdMap<ServingThread> threads_;   ///< In Go, goroutines.
  std::vector<uint64_t> watched_;  ///< The sockets whose conversations are undecided.
  std::set<std::pair<Unpaired, uint16_t>> noted_;
  uint64_t undecided_since_ns_ = UINT64_MAX;
  uint64_t next_sweep_ns_ = 0;
  uint32_t last_id_ = 0;
  size_t open_count_ = 0, open_request_count_ = 0;

  uint64_t socket_ = 0;
  Connection* connection_ = nullptr;
  SocketCall call_;
};

}  // namespace weft::capture
