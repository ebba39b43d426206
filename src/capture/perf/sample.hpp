#pragma once

// The parts of a PERF_RECORD_SAMPLE.

#include <linux/perf_event.h>

#include <span>

#include "unwind/x86/walk.hpp"

namespace weft::capture {

/// What every sample of ours starts with, though some leave out the period.
constexpr uint64_t common_sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                        PERF_SAMPLE_TIME | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_PERIOD;
struct SampleHead {
  perf_event_header header;
  uint64_t id;  ///< Of the event that we opened.
  uint64_t ip;
  uint32_t pid, tid;
  uint64_t time_ns;
  uint64_t stream_id;  ///< Of the copy that a thread inherited.
};

/// Views into a record.
struct Sample {
  SampleHead head;
  uint64_t period;
  std::span<const uint64_t> group;  ///< As read_format has it, without the count.
  std::span<const uint64_t> kernel_chain;
  std::span<const uint64_t> user_chain;  ///< By frame pointers.
  std::span<const std::byte> raw;
  enum : uint8_t { no_user, user_32, user_64 } user = no_user;
  unwind::Registers registers;
  std::span<const std::byte> stack;
};

/// `attributes` are those of the record's event.
void parse_sample(std::span<const std::byte> record, const perf_event_attr& attributes, Sample& sample);

/// How many words each member of a group has in a reading; the first is its value.
inline size_t words_per_member(const perf_event_attr& attributes) {
  return (attributes.read_format & PERF_FORMAT_LOST) != 0 ? 2 : 1;
}

}  // namespace weft::capture
