#pragma once

#include <memory>
#include <optional>
#include <string>

#include "capture/ring/received_file.hpp"
#include "wire/ring.hpp"

namespace weft::capture {

/// A program's ring, mapped into the recorder. Its bounds are checked once, here; its contents never are.
class SharedRing {
 public:
  /// Throws Error unless `file` is sealed against shrinking and as large as `geometry` says.
  SharedRing(Descriptor file, const wire::Geometry& geometry, bool has_definitions);
  /// An empty ring that only the recorder has, with room for definitions. Throws Error.
  explicit SharedRing(const wire::Geometry& geometry);
  SharedRing(const SharedRing&) = delete;
  /// Tells the program that the recorder has left, and gives the chunks' memory back.
  ~SharedRing();

  const wire::RingView& view() const { return view_; }
  wire::RingHeader& header() const { return *view_.header; }
  char* chunk(uint32_t index) const {
    return view_.at<char>(view_.geometry.chunks_offset() + uint64_t{index} * wire::chunk_bytes);
  }
  std::string copy_descriptions() const;
  /// The sites that the program has defined at run time, from a byte offset on. Nothing if the ring's count
  /// of them is impossible.
  std::optional<std::string> copy_definitions(size_t offset) const;

  /// Whether every process has unmapped the ring, by exit, exec or dlclose.
  bool is_unmapped_by_program() const { return file_.is_released(); }

 private:
  void map(int flags);

  wire::RingView view_;
  bool has_definitions_;
  ReceivedFile file_;
};

}  // namespace weft::capture
