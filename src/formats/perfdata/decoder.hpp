#pragma once

#include "formats/perfdata/schema.hpp"
#include "formats/perfdata/unwinder.hpp"

namespace weft::perfdata {

/// Turns a chunk's records into the model's.
class Decoder {
 public:
  Decoder(const Recording& recording, const Schema& schema)
      : recording_(recording), attributes_(recording.description.attributes), schema_(schema) {}

  void start(const model::Request& request);
  /// Fills an empty batch with the events that are asked for, in order of time.
  void decode(const Chunk& chunk, model::Batch& batch);

 private:
  /// Null if the event is not asked for. Otherwise the values of its new record, with its thread.
  Value* add_record(const EventType* type, const Origin& origin, size_t value_count);
  void add_switch(RawRecord record);
  void add_sample(const RawRecord& record);
  /// Fills `counted_` with how far each counter has gone since its last sample.
  void count(const Sample& sample);
  void add_stacks(const RawRecord& record, const Sample& sample, Value* values);
  Value keep_stack(std::span<const uint64_t> frames);

  const Recording& recording_;
  const Attributes& attributes_;
  const Schema& schema_;
  model::Request request_;
  std::unique_ptr<Unwinder> unwinder_;

  // Of the chunk that is being decoded.
  const Chunk* chunk_ = nullptr;
  model::Batch* batch_ = nullptr;
  uint64_t position_ = 0;
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> totals_;
  std::vector<Value> counted_;
  std::vector<uint64_t> kernel_frames_, user_frames_;
};

}  // namespace weft::perfdata
