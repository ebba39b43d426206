#pragma once

#include <unordered_map>

#include <weft/instructions.hpp>

#include "analysis/instructions/code_names.hpp"
#include "replay/log.hpp"

namespace weft::analysis {

/// Names the variables that a replay's accesses reach: global ones, and the local ones of functions that it
/// has seen run.
class VariableNamer {
 public:
  explicit VariableNamer(replay::Log& log);

  /// It must see every instruction, before it is asked about that one's accesses.
  void see(const Instruction& instruction);
  /// Empty for none.
  std::string name_of(const MemoryAccess& access);

 private:
  struct Place {
    std::optional<uint32_t> module;
    bool moves_stack = false;
    bool knows_distance = false;
    std::optional<uint64_t> distance_to_frame;
  };
  struct Activation {
    uint64_t frame_address = 0;  ///< DWARF's CFA; 0 if it is not known.
    uint64_t ip = 0;
    std::optional<uint32_t> module;
  };

  Place& place_of(const Instruction& instruction);
  std::string local_at(const MemoryAccess& access);

  const replay::Code& code_;
  CodeNames names_;
  bool has_one_process_;
  const TracedCall* call_ = nullptr;
  std::set<uint32_t> modules_;                        ///< Those that are known to be mapped.
  std::vector<uint64_t> latest_ips_;                  ///< By module.
  std::unordered_map<const uint8_t*, Place> places_;  ///< By the instruction's bytes in the log.
  std::vector<Activation> stack_;                     ///< By depth.
  uint64_t next_frame_address_ = 0;                   ///< If the latest instruction may have been a call.
  bool moves_stack_ = false;
};

}  // namespace weft::analysis
