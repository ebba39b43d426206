#pragma once

// Reads a CTF trace that lies in memory, in every way that a stream can be read.

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include <weft/error.hpp>

#include "formats/ctf/trace.hpp"

namespace weft::fuzz {

class MemorySource : public ctf::Source {
 public:
  explicit MemorySource(std::string_view bytes) : bytes_(std::as_bytes(std::span(bytes))) {
    size = bytes.size();
  }
  size_t read(uint64_t offset, std::span<std::byte> into) const override {
    std::copy_n(bytes_.begin() + static_cast<ptrdiff_t>(std::min(offset, size)), into.size(), into.begin());
    return into.size();
  }

 private:
  std::span<const std::byte> bytes_;
};

/// Touches every byte of a value.
inline uint64_t digest(const Value& value) {
  if (value.kind() == Kind::string) return std::hash<std::string_view>()(value.text());
  if (value.kind() == Kind::variant) return digest(value.selected());
  uint64_t sum = value.kind() <= Kind::real ? value.bits() : 0;
  for (size_t index = 0; index < value.size(); ++index) sum = sum * 31 + digest(value[index]);
  return sum;
}

struct Reading {
  std::vector<uint64_t> digests;
  int64_t middle_ns = 0;
  bool has_warnings = false;
};

inline Reading read_stream(model::Stream& stream, const model::Request& request) {
  constexpr size_t enough_events = 2000;
  Reading reading;
  model::Batch batch;
  stream.start(request);
  for (bool more = true; more && reading.digests.size() < enough_events;) {
    batch.clear();
    more = stream.read(batch);
    reading.has_warnings = reading.has_warnings || !batch.warnings.empty();
    if (request.reverse) std::reverse(batch.records.begin(), batch.records.end());
    for (const model::Record& record : batch.records) {
      uint64_t sum = record.time_ns;
      if (record.type != nullptr) {
        const Event event(record, &stream);
        for (const Field& field : record.type->fields) sum = sum * 31 + digest(event.value(field));
        for (const Field& field : record.type->context) sum = sum * 31 + digest(event.value(field));
        sum += event.comm().size() + event.pid().value_or(0);
      }
      reading.digests.push_back(sum);
    }
    if (!batch.records.empty() && more) reading.middle_ns = batch.records[0].time_ns;
  }
  reading.has_warnings = reading.has_warnings || reading.digests.size() >= enough_events;
  return reading;
}

/// Aborts if a sound stream reads differently in reverse.
inline void read_trace(std::string_view metadata, std::string_view data) {
  std::unique_ptr<ctf::Trace> trace;
  try {
    std::vector<std::unique_ptr<ctf::Source>> sources;
    sources.push_back(std::make_unique<MemorySource>(data));
    // So small a budget makes every event and header straddle a window sooner or later.
    trace =
        std::make_unique<ctf::Trace>("trace", ctf::parse_metadata(ctf::metadata_text(std::string(metadata))));
    trace->add_streams(std::move(sources), {.window_bytes = 48, .records = 3});
  } catch (const Error&) {
    return;
  }
  const std::vector<uint8_t> wanted(1, 1);
  for (const auto& stream : trace->streams) {
    const Reading forward = read_stream(*stream, {.wanted = wanted});
    const Reading backward = read_stream(*stream, {.reverse = true, .wanted = wanted});
    if (!forward.has_warnings && !std::equal(forward.digests.begin(), forward.digests.end(),
                                             backward.digests.rbegin(), backward.digests.rend())) {
      std::abort();
    }
    read_stream(*stream, {.begin_ns = forward.middle_ns, .wanted = wanted});
    read_stream(*stream, {.end_ns = forward.middle_ns, .reverse = true, .wanted = wanted});
  }
}

/// Bytes that keep most metadata's decoders busy: small lengths and tags, and strings that end.
inline std::string_view plausible_data() {
  static const std::string data = [] {
    std::string bytes;
    for (int index = 0; index < 300; ++index) bytes += static_cast<char>(index % 5 == 4 ? index / 5 : 0);
    return bytes;
  }();
  return data;
}

}  // namespace weft::fuzz
