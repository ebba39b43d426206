#pragma once

#include <map>

#include "capture/ring/shared_ring.hpp"
#include "wire/spill.hpp"

namespace weft::capture {

/// Copies a spill file into a ring of the recorder's own, as the program's threads would have written it.
/// That ring is then checked, merged and drained like any other.
class SpillReader {
 public:
  /// Throws Error.
  explicit SpillReader(Descriptor file) : file_(std::move(file)) {}

  /// A ring with room for any spill file. Throws Error.
  static std::unique_ptr<SharedRing> make_ring();

  /// Copies the entries that have been added. False if one is corrupt; nothing is read after that.
  bool copy_to(SharedRing& ring);
  bool has_overflowed() const { return has_overflowed_; }
  bool is_closed() const { return file_.is_released(); }

 private:
  struct Writer {
    uint32_t slot;
    uint32_t chunk = 0;
    uint32_t size_bytes = 0;
  };

  void copy_entry(SharedRing& ring, const wire::SpillHeader& header, std::string_view description,
                  char* record);
  // These two fail if the ring's table is full.
  std::optional<uint32_t> site_for(SharedRing& ring, std::string_view description);
  Writer* writer_for(SharedRing& ring, const wire::SpillHeader& header);
  void append(SharedRing& ring, Writer& writer, std::string_view bytes);

  ReceivedFile file_;
  uint32_t read_bytes_ = 0;
  bool has_overflowed_ = false;
  std::string unparsed_;
  std::map<std::string, uint32_t, std::less<>> sites_;
  std::map<std::pair<uint32_t, std::string>, Writer> writers_;  ///< By the thread's id and name.
  uint32_t chunks_used_ = 0;
};

}  // namespace weft::capture
