#pragma once

#include "formats/perfetto/layouts.hpp"

namespace weft::perfetto {

/// What ftrace recorded. It comes in bundles, each of one CPU's events.
class KernelEvents {
 public:
  KernelEvents(imported::Importer& importer, const Clocks& clocks) : importer_(importer), clocks_(clocks) {}

  void add_bundle(std::string_view bundle, const IncrementalState& state);
  /// For packets that are missing, which can have been any CPU's.
  void lose_bundles();

 private:
  struct Cpu {
    std::optional<int64_t> latest_ns;
    bool follows_loss = false;
    // The thread that has it, as the compact form of a switch names only the next.
    std::optional<int32_t> tid;
    int32_t priority = 0;
    std::string comm;
  };
  /// What the events of the current bundle have in common.
  struct Bundle {
    int32_t cpu_number = 0;
    Cpu* cpu = nullptr;
    uint32_t clock = boot_clock;
    uint64_t added_ns = 0;
    std::optional<int64_t> first_ns, last_ns;
  };

  imported::Draft draft_at(uint64_t timestamp, std::optional<int32_t> tid);
  void add_event(std::string_view event, const IncrementalState& state);
  void add_generic(std::string_view event);
  void add_unknown(const WireField& event);
  void note_threads(uint32_t number, const Layout& layout, int32_t tid);
  void add_compact(std::string_view compact_sched);

  imported::Importer& importer_;
  const Clocks& clocks_;
  imported::Fields fields_;
  std::map<int32_t, Cpu> cpus_;
  Bundle bundle_;
  IdMap<std::optional<Layout>> layouts_;  ///< By field number in FtraceEvent.
  imported::TextMap<std::string> generic_names_;
  std::string name_;
};

}  // namespace weft::perfetto
