#pragma once

// What a trace.dat file may ask for. docs/other-formats.md links here.

#include <cstdint>

namespace weft::tracedat {

constexpr uint64_t mebibyte = uint64_t{1} << 20;

constexpr uint32_t min_page_bytes = 64;
constexpr uint32_t max_page_bytes = 8 * mebibyte;
/// One section, option or chunk, after decompression. A distribution's kallsyms is about 15 MiB.
constexpr uint64_t max_part_bytes = 128 * mebibyte;
/// All formats and options together.
constexpr uint64_t max_description_bytes = 256 * mebibyte;
/// The pages of all CPUs that are in memory at one time.
constexpr uint64_t max_buffered_bytes = 1024 * mebibyte;
constexpr uint32_t max_cpus = 8192;
/// CPUs with data, over all instances.
constexpr uint32_t max_streams = 65536;
constexpr uint32_t max_instances = 4096;
constexpr uint32_t max_sections = 16384;
/// Over all event formats. A distribution's kernel has about 30,000.
constexpr uint32_t max_total_fields = 500'000;

}  // namespace weft::tracedat
