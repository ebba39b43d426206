#pragma once

// The requests and replies of one connection, at either of its ends.
//
// A protocol's parser frames them if the client's first bytes are recognised. Otherwise, and wherever a
// parser loses its way, they are timed by turns: a request is what the client sends until the server answers,
// and its reply ends with the last bytes before the client sends again, the connection closes, or all falls
// silent.

#include <vector>

#include "capture/requests/protocols/tls.hpp"
#include "formats/ctf_writer/layout.hpp"
#include "model/unpaired.hpp"

namespace weft::capture {

/// A thread's system call on a socket, as it returns.
struct SocketCall {
  ctf_writer::Origin thread;
  uint64_t time_ns = 0;
  /// When the first and the last of the bytes that it read reached the socket; for a write, `time_ns`.
  uint64_t first_arrival_ns = 0, last_arrival_ns = 0;
  /// In Go, the id of the goroutine that makes it, or `unknown_goroutine`. Otherwise 0.
  uint64_t goroutine = 0;

  static constexpr uint64_t unknown_goroutine = UINT64_MAX;
};

/// A request with its reply.
struct Exchange {
  uint32_t id = 0;  ///< The observer's.
  RequestKind kind = RequestKind::socket;
  uint8_t tag = 0;
  bool is_named = false;
  bool is_handshake = false;
  bool is_certain = false;
  std::string name, status;
  uint64_t begin_ns = 0;
  SocketCall asked;                    ///< The one that moved its first byte.
  std::optional<SocketCall> answered;  ///< The latest that moved a part of its reply.
  /// For the observer: the request that this one is made for, and that request's connection.
  uint32_t owner_id = 0;
  uint64_t owner_socket = 0;
};

enum class Ending : uint8_t {
  answered,
  closed,  ///< The connection ended first.
  cut,     ///< When it ended is not known.
};

using model::Unpaired;

class ExchangeObserver {
 public:
  /// Bytes have come that may be a request. Each call is followed by one of end() or drop().
  virtual void open(Exchange& exchange) = 0;
  /// They are one, and have their kind and name. For a turn, that is known only just before end().
  virtual void confirm(const Exchange& exchange) = 0;
  virtual void end(const Exchange& exchange, Ending ending, const SocketCall& last) = 0;
  /// For one that was never confirmed.
  virtual void drop(const Exchange& exchange) = 0;
  virtual void note(Unpaired reason) = 0;

 protected:
  ~ExchangeObserver() = default;
};

class Conversation final : private RequestQueue {
 public:
  /// A reply that is timed by turns has ended once nothing has been added to it for this long.
  static constexpr uint64_t silence_ns = 2'000'000'000;
  static constexpr size_t max_open_exchanges = 1 << 14;

  explicit Conversation(ExchangeObserver& observer) : observer_(observer) {}

  /// Bytes from the client to the server.
  void ask(const SocketCall& call, Payload payload);
  /// Bytes from the server to the client.
  void reply(const SocketCall& call, Payload payload);
  void close(uint64_t time_ns);
  /// It has been closed, and when is not known.
  void see_gone();
  /// Some calls were not seen, or none will be any more. The next request is read as if it were the first.
  void cut();
  /// Nothing on this connection is looked at from now on.
  void give_up(Unpaired reason);
  /// Ends what silence has ended by then.
  void settle(uint64_t now_ns);

  /// The oldest that is open; null if none is.
  Exchange* oldest() { return is_idle() ? nullptr : &open_[first_]; }
  Exchange* find(uint32_t id);
  bool is_idle() const { return first_ == open_.size(); }
  /// When the oldest exchange began that settle() may yet confirm or end; empty if there is none.
  std::optional<uint64_t> undecided_since_ns() const;

 private:
  void start() override;
  void name(std::string_view name, uint8_t tag, bool is_handshake) override;
  void cancel() override;
  std::optional<uint8_t> oldest_tag() const override;
  void set_status(std::string_view status) override;
  void answer() override;
  void answer_at_close() override;

  void ask_unparsed(Payload payload);
  void ask_encrypted(Payload payload);
  bool recognise(Payload payload);
  void extend_turn();
  void extend_reply();
  void parse(bool is_request, Payload payload);
  void lose_framing(bool is_request);
  bool is_timed_by_turns() const { return !parser_ || !is_confirmed_; }
  void end_turn();
  void end_last_reply();
  void release_trial_turns(uint64_t before_ns);
  void note_irregularity();
  void confirm(Exchange& exchange);
  void end_oldest(Ending ending, const SocketCall& last);
  void forget_protocol();

  ExchangeObserver& observer_;
  SocketCall call_;  ///< The one that is being read.
  std::vector<Exchange> open_;
  size_t first_ = 0;  ///< Those before it are over.
  uint64_t last_asked_ns_ = 0;
  bool has_started_in_call_ = false;
  bool is_ignored_ = false;

  std::unique_ptr<Protocol> parser_;
  RequestKind kind_ = RequestKind::socket;
  bool is_confirmed_ = false;
  bool ends_at_close_ = false;
  bool follows_only_replies_ = false;  ///< The framing of a long request was not copied.
  RequestKinds doubted_;               ///< They were likely, and turned out to be wrong.
  Scanner requests_, replies_;

  uint64_t proxy_header_bytes_ = 0;  ///< Still to come.
  std::optional<TlsRecords> tls_;
  std::optional<std::string> first_bytes_;  ///< Of the present turn, while they are too few to recognise.
  uint32_t turn_count_ = 0, irregular_count_ = 0, pause_count_ = 0;
  /// A connection's first turns are held for a while, as the next ones may show that it is a stream.
  std::vector<Exchange> trial_turns_;
};

}  // namespace weft::capture
