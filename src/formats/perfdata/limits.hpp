#pragma once

// What a perf.data may ask for. docs/other-formats.md links here.

#include <cstdint>

namespace weft::perfdata {

/// One part of the description, such as the formats of all tracepoints.
constexpr uint64_t max_section_bytes = uint64_t{128} << 20;
constexpr size_t max_attributes = 16384;
constexpr size_t max_ids = 4'000'000;
/// Over all tracepoints.
constexpr size_t max_total_fields = 500'000;
constexpr uint32_t max_cpus = 8192;
/// Counters that are read with one sample.
constexpr size_t max_counters = 256;
/// Records of mappings, names, forks and losses; and the mappings of sampled processes, with those inherited.
constexpr size_t max_noted_records = 8'000'000;
/// The records that are held at one time, to put them in order.
constexpr uint64_t max_sorted_bytes = uint64_t{1} << 30;
/// A large copy of a stack that has not changed compresses to almost nothing.
constexpr uint64_t max_compression_ratio = 2000;

}  // namespace weft::perfdata
