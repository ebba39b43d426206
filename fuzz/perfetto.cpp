// A Perfetto trace.

#include "formats/perfetto/perfetto.hpp"

#include "import_harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  weft::fuzz::import_bytes(weft::perfetto::file_format, bytes, size);
  return 0;
}
