// A perf.data file: its description, its records in both directions, their stacks, and its mappings.

#include "formats/perfdata/perfdata.hpp"

#include <sys/mman.h>

#include <string>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "ctf_harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  ::setenv("WEFT_MAX_UNPACKED", "1M", 0);
  const weft::Descriptor file(::memfd_create("perf.data", 0));
  if (!weft::write_all(file.get(), {reinterpret_cast<const char*>(bytes), size})) std::abort();
  std::unique_ptr<weft::model::Trace> trace;
  try {
    trace = weft::perfdata::open("/proc/self/fd/" + std::to_string(file.get()));
  } catch (const weft::Error&) {
    return 0;
  }
  for (const auto& stream : trace->streams) {
    const int64_t middle_ns = weft::fuzz::read_stream(*stream, {}).middle_ns;
    weft::fuzz::read_stream(*stream, {.begin_ns = middle_ns});
    weft::fuzz::read_stream(*stream, {.end_ns = middle_ns, .reverse = true});
  }
  const std::unique_ptr<weft::model::CodeSource> code = trace->open_code();
  code->read_mappings();
  code->read_kernel_symbols();
  return 0;
}
