#pragma once

// The least that a format has to be: one stream, of events that lie in memory.

#include <weft/reader.hpp>

#include "model/meaning.hpp"
#include "model/types.hpp"
#include "reader/traces.hpp"

namespace weft {

class MadeUpTrace : public model::Trace {
 public:
  MadeUpTrace() {
    info = {.path = "made-up", .format = "made-up", .clock = {.base = "monotonic"}};
    streams.push_back(std::make_unique<Events>(*this));
  }

  /// A field whose name ends in "name" or "comm" is text, and any other is an integer.
  EventType& add_type(const std::string& name, const std::vector<std::string>& fields = {}) {
    EventType& type = event_types.emplace_back(EventType{.name = name});
    for (const std::string& field : fields) {
      const bool is_text = field.ends_with("name") || field.ends_with("comm");
      type.fields.push_back({field,
                             is_text ? model::string_type() : model::integer_type(64, false),
                             {model::Place::decoded, static_cast<uint32_t>(type.fields.size())}});
    }
    return type;
  }
  void add_event(int64_t time_ns, const EventType& type, std::vector<Value> values) {
    records_.push_back({.time_ns = time_ns,
                        .type = &type,
                        .values = values_.emplace_back(std::move(values)).data(),
                        .position = records_.size()});
  }

 private:
  struct Events final : model::Stream {
    using Stream::Stream;
    void start(const model::Request& /*request*/) override {}
    bool read(model::Batch& batch) override {
      batch.records = static_cast<const MadeUpTrace&>(trace).records_;
      return false;
    }
  };

  std::vector<model::Record> records_;
  std::deque<std::vector<Value>> values_;
};

inline Reader read_trace(std::unique_ptr<model::Trace> trace) {
  std::vector<std::unique_ptr<model::Trace>> traces;
  traces.push_back(std::move(trace));
  return reader::read_traces(std::move(traces));
}

}  // namespace weft
