#pragma once

// An imported trace once its events are in order. They are spooled in blocks, of which an index is in memory.
//
//   event   as varints: the time since the block's first, its type + 1, thread, CPU + 1 and size; its values
//   loss    the same with the type 0, and as its values: its duration, and its count of events + 1

#include <array>

#include "formats/imported/catalogue.hpp"
#include "formats/imported/spool.hpp"
#include "formats/imported/threads.hpp"
#include "formats/side_files/side_files.hpp"
#include "model/trace.hpp"

namespace weft::imported {

class SortedTrace final : public model::Trace {
 public:
  std::unique_ptr<model::CodeSource> open_code() const override { return side_files::open_stored(files); }
  void set_threads(std::deque<Threads::Thread> finished);

  std::vector<StoredType> stored_types;
  std::deque<Threads::Thread> threads;
  std::vector<std::array<Value, 3>> thread_values;  ///< Each thread's pid, tid and name.
  side_files::Files files;
};

class SortedEvents final : public model::Stream {
 public:
  explicit SortedEvents(const SortedTrace& owner) : Stream(owner), owner_(owner) {}

  // These are called in the order of time, and then finish() once.
  /// `token` is 0 unless the event is a span's.
  void add_event(int64_t time_ns, uint32_t type, ThreadNumber thread, int32_t on_cpu, uint64_t token,
                 std::string_view values);
  void add_loss(int64_t end_ns, ThreadNumber thread, int32_t on_cpu, std::string_view values);
  void finish();

  void start(const model::Request& request) override;
  bool read(model::Batch& batch) override;

 private:
  struct Block {
    int64_t first_ns = 0, last_ns = 0;
    uint64_t offset = 0;
    uint32_t size = 0;
    bool has_loss = false;
  };

  void add_header(int64_t time_ns, uint32_t kind, ThreadNumber thread, int32_t on_cpu, size_t size);
  void decode(const Block& block, const char* bytes, model::Batch& batch) const;

  const SortedTrace& owner_;
  Spool spool_;
  std::vector<Block> blocks_;
  ByteBuffer last_block_, token_;
  model::Request request_;
  size_t passed_blocks_ = 0;
};

}  // namespace weft::imported
