// A trace.dat file: its description, its pages in both directions, and each event's fields and message.

#include "formats/tracedat/tracedat.hpp"

#include <sys/mman.h>

#include <string>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "ctf_harness.hpp"

namespace {

void print_messages(weft::model::Stream& stream) {
  weft::model::Batch batch;
  stream.start({});
  stream.read(batch);
  for (const weft::model::Record& record : batch.records) {
    std::string message;
    if (record.type != nullptr) weft::Event(record, &stream).append_message(message);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  const weft::Descriptor file(::memfd_create("trace.dat", 0));
  if (!weft::write_all(file.get(), {reinterpret_cast<const char*>(bytes), size})) std::abort();
  std::unique_ptr<weft::model::Trace> trace;
  try {
    trace = weft::tracedat::open("/proc/self/fd/" + std::to_string(file.get()));
  } catch (const weft::Error&) {
    return 0;
  }
  for (const auto& stream : trace->streams) {
    const int64_t middle_ns = weft::fuzz::read_stream(*stream, {}).middle_ns;
    weft::fuzz::read_stream(*stream, {.begin_ns = middle_ns});
    weft::fuzz::read_stream(*stream, {.end_ns = middle_ns, .reverse = true});
    print_messages(*stream);
  }
  return 0;
}
