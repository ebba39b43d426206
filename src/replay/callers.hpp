#pragma once

#include "replay/cursor.hpp"

namespace weft::replay {

/// Keeps the calls that have not returned, as a Cursor walks on.
class Callers {
 public:
  /// Call it after each Cursor::next().
  void follow(const Cursor& cursor) {
    depth_ = cursor.depth();
    if (!cursor.is_block() || depth_ > sites_.size()) [[unlikely]]
      follow_other(cursor);
    if (cursor.is_block() && cursor.block()->ending == Ending::call)
      put(depth_, {cursor.block()->end(), cursor.code().function_of(*cursor.block()).whole});
  }

  /// The callers of the present block, outermost first. The outermost are missing if they are not known, so
  /// there can be fewer than the depth.
  std::span<const CallSite> sites() const {
    return std::span(sites_).first(depth_).subspan(std::min(first_known_, depth_));
  }

 private:
  void follow_other(const Cursor& cursor);
  void put(size_t depth, const CallSite& site) {
    if (depth >= sites_.size()) sites_.resize(depth + 1);
    sites_[depth] = site;
    first_known_ = std::min(first_known_, depth);
  }

  std::vector<CallSite> sites_;  ///< By depth. Those from `depth_` on have returned, or are being made.
  size_t depth_ = 0;
  size_t first_known_ = 0;
};

}  // namespace weft::replay
