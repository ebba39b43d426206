#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include <weft/instructions.hpp>

#include "base/descriptor.hpp"
#include "replay/code.hpp"
#include "replay/path_frame.hpp"

namespace weft::replay {

/// An instruction log that is open for reading. What is damaged is left out, with a warning. Once code() has
/// been called, several threads can each use a Cursor of their own.
class Log {
 public:
  struct Frame {
    FrameHeader header;
    uint64_t offset = 0;  ///< Of the header.
    /// For a path frame, where its side frames begin. That is `offset` if it has none.
    uint64_t sides_offset = 0;
  };

  static bool exists_in(const std::string& trace);
  /// Reads the frames' headers. Throws Error.
  explicit Log(const std::string& trace);
  /// For a file that is open already; `path` is for messages.
  Log(Descriptor file, std::string path);

  std::span<const TracedCall> calls() const { return calls_; }
  /// Throws Error if there is no call with that number.
  const TracedCall& call(uint64_t number) const;
  std::span<const Frame> path_of(const TracedCall& call) const { return paths_[&call - calls_.data()]; }
  uint64_t instruction_count() const {
    return calls_.empty() ? 0 : calls_.back().first_index + calls_.back().instructions;
  }

  /// The code tables, which are read on first use.
  const Code& code();
  /// Decompresses a frame into `contents`. Returns false if it is damaged.
  template <class Element>
  bool read(const Frame& frame, Buffer<Element>& contents) {
    return read(frame, [&](size_t size_bytes) -> void* {
      contents.clear();
      Element* const data = contents.make_room(size_bytes / sizeof(Element) + 1);
      contents.grow(size_bytes / sizeof(Element));
      return data;
    });
  }
  /// Reads a side frame of a path frame. `contents` is left empty if there is none, or it is damaged.
  void read_side(const Frame& path, FrameKind kind, Buffer<uint8_t>& contents);

  void warn(uint64_t offset, std::string message);
  /// Calls `handler` for the warnings so far, and then for each as it arises.
  void on_warning(std::function<void(const Warning&)> handler);
  bool is_damaged() const { return !warnings_.empty(); }

 private:
  void scan();
  bool read_header(Frame& frame, uint64_t file_size) const;
  bool read(const Frame& frame, const std::function<void*(size_t size_bytes)>& allocate);
  void add_call(const Frame& frame);
  void end_call(const Frame& frame);
  std::optional<std::string> read_text(const Frame& frame);

  Descriptor file_;
  std::string path_;
  std::vector<TracedCall> calls_;
  std::vector<std::vector<Frame>> paths_;
  std::vector<Frame> unread_code_;
  Code code_;
  std::unique_ptr<std::mutex> warning_mutex_ = std::make_unique<std::mutex>();
  std::vector<Warning> warnings_;
  std::function<void(const Warning&)> on_warning_;
};

/// "returned", "unwound" and so on: the enumerator's name.
std::string_view name_of(TracedCall::End end);
std::string_view name_of(GapReason reason);

}  // namespace weft::replay
