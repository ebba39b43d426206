#pragma once

// A sink's events, held in memory in the order of their arrival until it is decided which are written.

#include <deque>
#include <vector>

#include "formats/ctf_writer/stream_writer.hpp"

namespace weft::ctf_writer {

class HeldEvents {
 public:
  /// Events of one origin, in time order, as Room::add_event lays them out.
  struct Run {
    Origin origin;
    uint32_t event_count = 0;
    uint64_t begin_ns = 0;
    uint64_t end_ns = 0;
    uint64_t earliest_ns = 0;  ///< The least `begin_ns` of this run and all later ones.
    const std::byte* events = nullptr;
    uint64_t block = 0;

    // For whoever reads the runs.
    uint64_t* numbers = nullptr;  ///< One for each event.
    uint64_t min_number = UINT64_MAX;
    uint64_t max_number = 0;
    bool has_written_event = false;
    bool is_done = false;
  };

  /// As StreamWriter::make_room, but the time may go back.
  Room& make_room(const Origin& origin, uint64_t time_ns, size_t size) {
    const bool continues = is_open_ && origin == open_.origin &&
                           event_header_bytes + size <= static_cast<size_t>(room_.end - room_.position) &&
                           time_ns - room_.latest_ns <= UINT32_MAX;
    if (!continues) open_run(origin, time_ns, event_header_bytes + size);
    return room_;
  }
  /// Adds the run that is being written to the others.
  void close_run();

  /// Runs are numbered from the first that there ever was. Each stays where it is until it is dropped.
  uint64_t end_run() const { return first_run_ + runs_.size(); }
  Run& run(uint64_t number) { return runs_[number - first_run_]; }
  /// Gives a run its `numbers`. No run may be open.
  void add_numbers(Run& run);
  /// Frees the oldest runs, up to the first that is not done.
  void drop_done_runs();

  uint64_t size_bytes() const { return block_bytes_ + runs_.size() * sizeof(Run); }
  /// Including those that have been dropped.
  uint64_t event_count() const { return room_.event_count; }
  uint64_t latest_ns() const { return latest_ns_; }

  /// The sink's losses, until somebody takes them.
  std::vector<Loss> losses;

 private:
  struct Block {
    std::unique_ptr<std::byte[]> bytes;
    size_t size_bytes;
  };

  void open_run(const Origin& origin, uint64_t time_ns, size_t size);
  void reserve(size_t size);

  std::deque<Block> blocks_;
  std::vector<Block> spare_blocks_;
  uint64_t first_block_ = 0;
  uint64_t block_bytes_ = 0;
  std::deque<Run> runs_;
  uint64_t first_run_ = 0;
  Room room_{};
  Run open_;
  bool is_open_ = false;
  uint64_t events_before_run_ = 0;
  uint64_t latest_ns_ = 0;
};

}  // namespace weft::ctf_writer
