#pragma once

// The packets of one writer are a sequence. Later ones rely on its incremental state: what earlier ones have
// interned, and the defaults that they have set.

#include <unordered_map>

#include "formats/imported/importer.hpp"
#include "formats/perfetto/clocks.hpp"

namespace weft::perfetto {

/// The tables of InternedData that weft uses, by their field numbers.
enum class Interned : uint8_t {
  categories = 1,
  event_names = 2,
  annotation_names = 3,
  source_locations = 4,
  function_names = 5,
  frames = 6,
  callstacks = 7,
  mapping_paths = 17,
  source_paths = 18,
  mappings = 19,
  log_bodies = 20,
  kernel_symbols = 26,
  annotation_texts = 29,
};

class IncrementalState {
 public:
  void intern(std::string_view interned_data);
  /// The text of an entry that is only a text, or else its message. Empty if there is none.
  std::string_view find(Interned table, uint64_t id) const;
  bool has_kernel_symbols() const { return has_kernel_symbols_; }
  void add_callstack(uint64_t id, imported::Importer& importer, imported::Fields& fields);

  /// Takes a TracePacketDefaults.
  void set_defaults(std::string_view defaults);

  uint32_t default_clock = no_clock;
  uint64_t default_track = 0;
  std::optional<uint64_t> sample_period_ns;             ///< Empty unless its samples are of CPU time.
  std::unordered_map<uint64_t, double> counter_totals;  ///< By track, of those that give differences.
  // From a ThreadDescriptor packet, which writers had before there were tracks.
  imported::ThreadNumber thread = 0;
  uint64_t latest_us = 0;

 private:
  struct Stacks {
    std::vector<uint64_t> user, kernel;
  };

  void add_frame(std::string_view frame, imported::Importer& importer, Stacks& stacks) const;

  std::unordered_map<uint64_t, std::string> entries_;
  std::unordered_map<uint64_t, Stacks> stacks_;
  bool has_kernel_symbols_ = false;
};

struct Sequence {
  uint32_t writer = 0;  ///< As Draft::writer.
  IncrementalState state;
  bool has_state = false;  ///< False while packets that may have added to it are missing.
  SequenceClocks clocks;
  bool has_ftrace = false;
  std::optional<int64_t> latest_event_ns;
  bool follows_loss = false;  ///< Packets are missing since that event.
};

}  // namespace weft::perfetto
