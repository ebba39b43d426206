#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "replay/path_frame.hpp"

namespace weft::replay {

/// Compresses the log's frames, and appends them in the order given. A frame may be appended only by a later
/// call, and at the latest by finish_writing().
class FrameWriter {
 public:
  /// `append` is given whole frames, on the calling thread, and may throw.
  explicit FrameWriter(std::function<void(std::string_view)> append);
  ~FrameWriter();

  void write(FrameHeader header, std::string_view bytes);
  void write(const PathFrame& frame);
  /// The same, but frames that take long are compressed on other threads. Leaves any contents in the
  /// frame's buffers.
  void start_writing(PathFrame& frame);
  void finish_writing() { append_all_but(0); }

 private:
  struct Job;

  Job& add_job();
  /// Appends the frames that are ready, and waits until at most `count` jobs are left.
  void append_all_but(size_t count);

  std::function<void(std::string_view)> append_;
  std::deque<std::unique_ptr<Job>> jobs_;
  std::vector<std::unique_ptr<Job>> spare_jobs_;
  bool are_paths_slow_ = false;
};

}  // namespace weft::replay
