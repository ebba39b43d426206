// The text of ftrace or of trace-cmd report.

#include "formats/ftrace_text/ftrace_text.hpp"

#include "import_harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  weft::fuzz::import_bytes(weft::ftrace_text::file_format, bytes, size);
  return 0;
}
