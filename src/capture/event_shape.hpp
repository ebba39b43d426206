#pragma once

// Finds the fields and the end of an event in the bytes that a source gave to its sink. It is for code that
// looks at every event; field_values.hpp does more, and more slowly.

#include "base/bytes.hpp"
#include "formats/ctf_writer/layout.hpp"

namespace weft::capture {

/// An event is a row of segments. Each but the last ends with a string or a sequence.
class EventShape {
 public:
  /// Where an integer lies.
  struct Place {
    uint32_t segment = 0;
    uint32_t offset = 0;
    uint8_t size = 0;  ///< 0 if the event has no such integer, which then reads as 0.
    bool is_signed = false;

    explicit operator bool() const { return size != 0; }
  };

  explicit EventShape(const ctf_writer::EventLayout& layout);

  Place context(std::string_view name) const;
  Place field(std::string_view name) const;
  /// Where one of its own fields starts that is a string.
  Place text_field(std::string_view name) const;

  /// The bytes must be well formed.
  size_t size_of(const std::byte* event) const { return start_of(ends_.size(), event) + last_bytes_; }
  [[gnu::always_inline]] uint64_t read(Place place, const std::byte* event) const {
    if (!place) return 0;
    const std::byte* const at = event + start_of(place.segment, event) + place.offset;
    return place.size == sizeof(uint64_t) ? load<uint64_t>(at) : read_narrow(place, at);
  }
  std::string_view read_text(Place place, const std::byte* event) const {
    return place ? reinterpret_cast<const char*>(event + start_of(place.segment, event) + place.offset) : "";
  }

 private:
  /// The string or sequence that ends a segment.
  struct End {
    uint32_t offset;
    uint32_t element_bytes;  ///< 0 for a string.
  };
  using Places = std::vector<std::pair<std::string, Place>>;

  size_t start_of(size_t segment, const std::byte* event) const {
    size_t offset = 0;
    for (size_t index = 0; index < segment; ++index) {
      const End end = ends_[index];
      offset += end.offset;
      offset += end.element_bytes == 0
                    ? std::strlen(reinterpret_cast<const char*>(event + offset)) + 1
                    : sizeof(uint32_t) + size_t{load<uint32_t>(event + offset)} * end.element_bytes;
    }
    return offset;
  }
  static uint64_t read_narrow(Place place, const std::byte* at);
  void add(const std::vector<ctf_writer::FieldLayout>& fields, Places& places);

  std::vector<End> ends_;
  uint32_t last_bytes_ = 0;
  Places contexts_, fields_, texts_;
};

}  // namespace weft::capture
