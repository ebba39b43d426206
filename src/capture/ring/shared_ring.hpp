#pragma once

#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "wire/ring.hpp"

namespace weft::capture {

/// A program's ring, mapped into the recorder. Its bounds are checked once, here; its contents never are.
class SharedRing {
 public:
  /// Throws Error unless `file` is sealed against shrinking and as large as `geometry` says.
  SharedRing(Descriptor file, const wire::Geometry& geometry, bool has_definitions);
  SharedRing(const SharedRing&) = delete;
  /// Tells the program that the recorder has left, and gives the chunks' memory back.
  ~SharedRing();

  const wire::RingView& view() const { return view_; }
  wire::RingHeader& header() const { return *view_.header; }
  const char* chunk(uint32_t index) const {
    return view_.at<const char>(view_.geometry.chunks_offset() + uint64_t{index} * wire::chunk_bytes);
  }
  std::string copy_descriptions() const;
  /// The sites that the program has defined at run time, from a byte offset on. Nothing if the ring's count
  /// of them is impossible.
  std::optional<std::string> copy_definitions(size_t offset) const;

  /// Whether every process has unmapped the ring, by exit, exec or dlclose.
  bool is_unmapped_by_program() const;

 private:
  wire::RingView view_;
  bool has_definitions_;
  Descriptor own_file_;
  bool can_detect_unmapping_ = false;
};

}  // namespace weft::capture
