#pragma once

#include <compare>
#include <memory>
#include <vector>

#include "formats/ctf/stream/packet.hpp"
#include "formats/ctf/stream/source.hpp"
#include "model/batch.hpp"

namespace weft::ctf {

/// One of the files that a stream is spread over.
struct StreamFile {
  std::unique_ptr<Source> source;
  std::optional<Packet> first;  ///< Without its values; empty if it is damaged.
  /// Packets start at every multiple of this power of two in one of weft's traces. Otherwise 0.
  uint64_t block_bytes = 0;
};

/// How far into a stream something lies.
struct StreamPosition {
  size_t file = 0;
  uint64_t bit = 0;
  auto operator<=>(const StreamPosition&) const = default;
};
constexpr StreamPosition beyond_all{SIZE_MAX, 0};

/// The state from which reading can be resumed.
struct Bookmark {
  StreamPosition decoded;  ///< The end of what has been decoded.
  /// The start of the packet that `decoded` is inside; between packets, where the next one should start.
  uint64_t offset = 0;
  bool is_inside = false;
  uint64_t clock = 0;
  int64_t latest_ns = INT64_MIN;

  /// The latest packet opened, against which losses are counted.
  struct History {
    uint64_t total_bytes = 0;  ///< 0 if there is none.
    uint64_t sequence_number = 0;
    uint64_t discarded_events = 0;
    int64_t end_ns = 0;
  } previous;
};

/// Walks the packets of a stream's files, counts losses, and resynchronises after damage. The window may move
/// only while the batch is empty, since records point into it.
class PacketWalker {
 public:
  PacketWalker(const Program& compiled, std::vector<StreamFile> stream_files)
      : program(compiled), files(std::move(stream_files)), decoder(compiled.register_count) {}

  enum class Step : uint8_t { found, needs_empty_batch, ended };
  /// Between packets: finds the next valid one before `until`, and reads its header into `packet`.
  Step find_packet(model::Batch& batch, size_t read_bytes, StreamPosition until = beyond_all);
  /// Enters the packet that was just found, and adds the losses that its counters show.
  void enter_packet(model::Batch& batch);
  void leave_packet();
  /// Inside a packet: reads `packet` again, into values that survive a move of the window.
  bool pin_packet();
  /// Inside a packet: reads on from `at.decoded`. False if the window cannot hold more than it does.
  bool move_window(size_t read_bytes);

  /// Reads the header at `offset` of the current file, with no other effect.
  PacketFault peek(uint64_t offset, model::Batch& batch, size_t read_bytes);
  void warn(model::Batch& batch, uint64_t offset, std::string message, bool is_damage = true) const;
  const Source& source() const { return *files[at.decoded.file].source; }

  const Program& program;
  const std::vector<StreamFile> files;
  bool is_live = false;  ///< Whether to wait at the end of the file, and for the rest of a packet.
  Bookmark at;
  Packet packet;
  Decoder decoder;
  Window window;

 private:
  void recover(model::Batch& batch, PacketFault fault);
  std::optional<uint64_t> search_for_packet(uint64_t from, model::Batch& batch);
  bool is_repeated_in_next_file() const;
  void add_losses(model::Batch& batch) const;
  void next_file();

  std::vector<std::byte> pinned_bytes_;
  model::Arena pinned_values_;
};

}  // namespace weft::ctf
