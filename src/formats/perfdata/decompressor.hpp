#pragma once

#include <memory>

#include "base/unpacking.hpp"
#include "formats/perfdata/input.hpp"

struct ZSTD_DCtx_s;

namespace weft::perfdata {

/// The compressed records of a file are pieces of one zstd stream, which can only be read from its start. So
/// it is unpacked once, into a file with no name.
class Decompressor {
 public:
  /// Throws Error, as add() does, if there is no room.
  explicit Decompressor(const File& source);

  /// Returns false if the stream is damaged, and from then on.
  bool add(Bytes piece);
  File finish() &&;

 private:
  void flush();

  std::string path_;
  UnpackingBudget budget_;
  Descriptor file_ = make_unnamed_file();
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  std::string block_;
  size_t filled_ = 0;
  bool is_damaged_ = false;
};

}  // namespace weft::perfdata
