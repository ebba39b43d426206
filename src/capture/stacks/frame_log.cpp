#include "capture/stacks/frame_log.hpp"

namespace weft::capture {

uint64_t FrameLog::add(const side_files::NamedFrame& frame) {
  // Bounds what a program costs that makes new functions without end.
  constexpr size_t most_frames = 1 << 19;
  const uint64_t number = side_files::number_of(frame);
  if (logged_.contains(number)) return number;
  // Marks, such as "[gil]", are few.
  if (logged_.size() >= most_frames &&
      (!frame.file.empty() || !(frame.symbol.empty() || frame.symbol.starts_with('[')))) {
    output_.warn("the program has run over half a million different lines; further ones have no names");
    return add({.module = frame.module});
  }
  logged_.insert(number);
  if (!file_) file_ = output_.trace().create_file(std::string("weft/") + side_files::frames_file);
  output_.trace().append(file_, side_files::format_frame(frame));
  return number;
}

}  // namespace weft::capture
