#pragma once

#include "formats/ctf/stream/locator.hpp"
#include "formats/ctf/stream/packet_walker.hpp"
#include "model/trace.hpp"

namespace weft::ctf {

/// How much of each stream is held at once. It shrinks as streams grow in number.
struct Budget {
  size_t window_bytes = size_t{64} << 10;
  size_t records = 256;
};

class EventStream : public model::Stream {
 public:
  EventStream(const model::Trace& owner, const Program& program, std::vector<StreamFile> files,
              Budget budget);

  void start(const model::Request& request) override;
  bool read(model::Batch& batch) override;
  void resume(const model::Request& request) override;

 private:
  /// Why the events of a packet stopped coming.
  enum class Halt : uint8_t { packet_end, batch_full, range_end, out_of_bytes, damage };

  struct Header {
    uint64_t end = 0;  ///< Before it is read, where it starts.
    uint64_t clock = 0;
    uint64_t id = 0;
  };

  /// These return whether there is more to come.
  bool read_forward(model::Batch& batch, Progress until);
  bool read_backward(model::Batch& batch);
  Halt read_events(model::Batch& batch, uint64_t until_bit);
  bool read_header(const StreamPlan& stream, model::Arena& arena, Header& header);
  void warn_of_time(model::Batch& batch);
  Halt refuse_event(model::Batch& batch, std::string_view problem);
  Halt halt_at_fault(model::Batch& batch);
  bool pin_packet(model::Batch& batch);
  bool is_full(const model::Batch& batch) const;
  size_t read_bytes(Progress until) const;

  PacketWalker walker_;
  Locator locator_;
  Budget budget_;
  model::Request request_;
  bool is_pinned_ = false;  ///< Whether the walker's packet is the current one, with lasting values.
  bool has_warned_of_time_ = false;

  // In reverse: where the batches still to come start, and where the last of them ends.
  std::vector<Bookmark> bookmarks_;
  Progress reverse_until_;
};

}  // namespace weft::ctf
