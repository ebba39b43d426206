#pragma once

#include <unordered_map>

#include "capture/bpf/programs.hpp"
#include "capture/bpf/python_records.h"
#include "capture/bpf/stack_ring.hpp"
#include "capture/python/code_object.hpp"
#include "capture/stacks/frame_log.hpp"

namespace weft::capture {

/// The code objects that the programs have sent. It names the frames that refer to them.
class PythonCodeTable {
 public:
  PythonCodeTable(const BpfPrograms& programs, Output& output);

  /// Takes in what has been sent, which includes all that the stacks so far refer to.
  void refresh();
  /// The number that stands for a function's frame in the trace.
  uint64_t number_of(const python_frame& frame);
  /// The same for a frame that is only a word.
  uint64_t number_of(std::string_view mark);

 private:
  struct Entry {
    PythonCode code;
    std::unordered_map<uint32_t, uint64_t> numbers;  ///< By offset.
  };

  void add(std::span<const std::byte> record);

  int sent_map_;
  StackRing ring_;
  FrameLog& log_;
  /// To bound memory, the programs are told now and then to send everything again. `older_` serves the stacks
  /// that were on their way.
  std::unordered_map<uint64_t, Entry> entries_, older_;
};

}  // namespace weft::capture
