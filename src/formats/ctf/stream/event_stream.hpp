#pragma once

#include "formats/ctf/stream/locator.hpp"
#include "formats/ctf/stream/packet_walker.hpp"
#include "model/trace.hpp"

namespace weft::ctf {

/// How much of each stream is buffered at a time. It is smaller if there are many streams.
struct BufferSizes {
  size_t window_bytes = size_t{64} << 10;
  size_t records = 256;
};

class EventStream : public model::Stream {
 public:
  EventStream(const model::Trace& owner, const Program& program, std::vector<StreamFile> files,
              BufferSizes sizes);

  void start(const model::Request& request) override;
  bool read(model::Batch& batch) override;
  void resume(const model::Request& request) override;

 private:
  /// Why decoding a packet's events stopped.
  enum class StopReason : uint8_t { packet_end, batch_full, range_end, out_of_bytes, damage };

  struct Header {
    uint64_t end = 0;  ///< Before it is read, where it starts.
    uint64_t clock = 0;
    uint64_t id = 0;
  };

  /// These return whether there is more to come.
  bool read_forward(model::Batch& batch, StreamPosition until);
  bool read_backward(model::Batch& batch);
  StopReason read_events(model::Batch& batch, uint64_t until_bit);
  bool read_header(const StreamPlan& stream, model::Arena& arena, Header& header);
  void warn_of_time(model::Batch& batch);
  StopReason refuse_event(model::Batch& batch, std::string_view problem);
  StopReason halt_at_fault(model::Batch& batch);
  bool pin_packet(model::Batch& batch);
  bool is_full(const model::Batch& batch) const;
  size_t read_bytes(StreamPosition until) const;

  PacketWalker walker_;
  Locator locator_;
  BufferSizes sizes_;
  model::Request request_;
  /// Whether the walker's `packet` is current, and its values survive a move of the window.
  bool is_pinned_ = false;
  bool has_warned_of_time_ = false;

  // In reverse: where the batches still to come start, and where the last of them ends.
  std::vector<Bookmark> bookmarks_;
  StreamPosition reverse_until_;
};

}  // namespace weft::ctf
