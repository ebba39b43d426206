#pragma once

#include "capture/jit/hotspot_layout.hpp"

namespace weft::capture {

/// Reads the numbers of HotSpot's line tables and debugging information, which take one to five bytes each.
class CompressedNumbers {
 public:
  CompressedNumbers(ProcessMemory& memory, const HotSpotLayout& layout, uint64_t address)
      : memory_(memory), address_(address), least_byte_(layout.avoids_zero_bytes ? 1 : 0) {}

  uint8_t next_byte() { return memory_.get<uint8_t>(address_++); }
  uint32_t next();
  int32_t next_signed();

 private:
  ProcessMemory& memory_;
  uint64_t address_;
  uint32_t least_byte_;
};

/// Names a JVM's methods, each given by the address of its Method.
class JavaMethods {
 public:
  JavaMethods(ProcessMemory& memory, const HotSpotLayout& layout, FrameNumbering numbering)
      : memory_(memory), layout_(layout), numbering_(std::move(numbering)) {}

  /// Appends the number of a method at a bytecode's index, which is negative if it is not known. It appends
  /// nothing for the glue that Java's own stack traces hide. Returns false if there is no method there.
  /// `is_current` says that the address has just been read from the process, and not from an event.
  bool add(uint64_t method, int64_t index, bool is_current, std::vector<uint64_t>& frames);
  /// The index of the bytecode at an address; -1 if that is not one of the method's.
  int64_t index_of(uint64_t method, uint64_t bytecode);

 private:
  struct Known {
    /// The addresses of its ConstMethod and its names, which differ if an unloaded class's memory is reused.
    std::array<uint64_t, 3> identity{};
    SourceFrame frame;
    bool is_hidden = false;
    uint64_t checked_round = 0;     ///< As ProcessMemory::round.
    uint64_t doubted_until_ns = 0;  ///< Until this time another method may have been at its address.
    std::unordered_map<int64_t, uint64_t> numbers;  ///< By the bytecode's index.
  };

  Known* find(uint64_t method);
  std::string text_of(uint64_t symbol);
  uint32_t line_of(uint64_t const_method, int64_t index);

  ProcessMemory& memory_;
  const HotSpotLayout& layout_;
  FrameNumbering numbering_;
  std::unordered_map<uint64_t, Known> known_;
};

}  // namespace weft::capture
