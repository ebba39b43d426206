#pragma once

#include "formats/perfdata/decoder.hpp"

namespace weft::perfdata {

/// All events, merged from the chunks. A chunk is held from the time of its first event to that of its last.
class MergedStream final : public model::Stream {
 public:
  MergedStream(const model::Trace& owner, const Recording& recording, const Schema& schema)
      : Stream(owner), recording_(recording), decoder_(recording, schema) {}

  void start(const model::Request& request) override;
  bool read(model::Batch& batch) override;

 private:
  /// A time and a position, with all bits flipped in reverse, so that the next is always the least.
  using Key = std::pair<int64_t, uint64_t>;
  struct Held {
    model::Batch batch;  ///< In the order in which its records are given.
    size_t next = 0;
    Key key;  ///< Of that record.
  };

  Key key_of(int64_t time_ns, uint64_t position) const;
  /// No event of the chunk has a lesser one.
  Key first_key(const Chunk& chunk) const;
  void load_due_chunks(model::Batch& batch);
  void hold(std::unique_ptr<Held> held);

  const Recording& recording_;
  Decoder decoder_;
  bool is_reverse_ = false;
  std::vector<const Chunk*> waiting_;  ///< The next is last.
  std::vector<std::unique_ptr<Held>> heap_;
  /// The last batch points into the first of these. The second are free.
  std::vector<std::unique_ptr<Held>> spent_, spare_;
  uint64_t held_bytes_ = 0;
};

class LossStream final : public model::Stream {
 public:
  LossStream(const model::Trace& owner, const Recording& recording)
      : Stream(owner), losses_(recording.losses) {
    holds_only_losses = true;
  }

  void start(const model::Request& request) override;
  bool read(model::Batch& batch) override;

 private:
  const std::vector<Loss>& losses_;
  model::Request request_;
  size_t given_count_ = 0;
};

}  // namespace weft::perfdata
