#pragma once

#include <array>

#include "base/byte_buffer.hpp"
#include "capture/requests/conversation.hpp"
#include "formats/ctf_writer/event_sink.hpp"

namespace weft::capture {

struct Endpoints {
  std::string peer;
  uint16_t port = 0;  ///< The server's; 0 for a Unix socket.
  uint64_t link = 0;  ///< The same at both ends of a connection.
};

/// A time in which one of asyncio's tasks was suspended in one place.
struct Await {
  uint64_t first_ns, last_ns;   ///< When it was seen there.
  std::vector<uint64_t> stack;  ///< Innermost first.
};

/// Writes the request: events, which docs/trace-layout.md describes.
///
/// An event is known only some time after it happened: a request begins when it arrives, and not when it is
/// read. So they are gathered, and each batch is sorted.
class RequestWriter {
 public:
  explicit RequestWriter(ctf_writer::EventSink& sink) : sink_(sink) {}

  void begin(const Exchange& request, const Endpoints& endpoints);
  void end(const Exchange& request, Ending ending, const SocketCall& last);
  /// A thread goes on with an open request, after it has worked on another.
  void step(uint32_t request_id, const SocketCall& call, bool is_write);
  /// The task that writes for an open request in `call` had been suspended.
  void await(uint32_t request_id, const SocketCall& call, const Await& await);
  /// A thread that has open requests waits for its sockets.
  void idle(const ctf_writer::Origin& thread, uint64_t time_ns);
  /// An exchange in which a recorded process is the client, for the request that is its owner.
  void call(const Exchange& exchange, const Endpoints& endpoints);
  void reply(const Exchange& exchange, const SocketCall& last);
  void unpaired(Unpaired reason, const Endpoints& endpoints, const SocketCall& call);

  void flush();

 private:
  struct Gathered {
    uint64_t time_ns;
    ctf_writer::Origin origin;
    ctf_writer::EventId id;
    uint32_t offset, size;
  };
  /// Of an event without the context `goroutine`, and with it.
  using LazyId = std::array<std::optional<ctf_writer::EventId>, 2>;

  /// The event's bytes are what has been put in the buffer since the last one.
  void gather(const ctf_writer::Origin& origin, uint64_t time_ns, LazyId& ids, const auto& make_layout);
  /// For an event that says which goroutine made a call. It comes before the event's fields.
  void put_goroutine(const SocketCall& call);

  ctf_writer::EventSink& sink_;
  std::array<LazyId, request_kind_count> begin_ids_, end_ids_;
  LazyId step_id_, await_id_, idle_id_, call_id_, reply_id_, unpaired_id_;
  std::vector<Gathered> gathered_, spare_gathered_;
  ByteBuffer bytes_;
  bool has_goroutine_ = false;  ///< Of the event that is being put together.
};

}  // namespace weft::capture
