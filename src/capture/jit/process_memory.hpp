#pragma once

#include <array>
#include <string>
#include <unordered_map>

#include "base/descriptor.hpp"

namespace weft::capture {

/// Reads a running process's memory without stopping it. Each page is read once for all the events that came
/// before that reading, so what an event gets is never older than the event. Once a page or the whole process
/// has gone, as when a runtime shuts down, the last reading stands in for it.
class ProcessMemory {
 public:
  /// It stays with the program that the process runs now, whatever becomes of the id.
  explicit ProcessMemory(uint32_t pid);

  /// Why the memory could not be opened, as an errno; 0 if it could.
  int error() const { return error_; }
  /// Says which event the next reads are for, by its time on the kernel's clock.
  void set_event_time(uint64_t time_ns);
  uint64_t event_time() const { return event_ns_; }
  /// While this stays the same, no page is read again, so what was checked need not be. It is never 0.
  uint64_t round() const { return round_ns_; }

  bool read(uint64_t address, void* to, size_t size);
  /// 0 where nothing can be read.
  template <class Value = uint64_t>
  Value get(uint64_t address) {
    Value value{};
    return read(address, &value, sizeof value) ? value : Value{};
  }
  /// Empty unless all of them can be read.
  std::string bytes(uint64_t address, size_t size);
  /// Up to its null character, or its first 200.
  std::string c_string(uint64_t address);

 private:
  static constexpr size_t page_bytes = 4096;
  struct Page {
    uint64_t round = 0;
    bool is_readable = false;
    std::array<char, page_bytes> bytes;
  };

  const Page& page_at(uint64_t address);

  Descriptor file_;
  int error_ = 0;
  bool has_gone_ = false;
  uint64_t event_ns_ = 0;
  uint64_t round_ns_ = 1;  ///< When the round began, which was after each of its events.
  std::unordered_map<uint64_t, Page> pages_;
};

}  // namespace weft::capture
