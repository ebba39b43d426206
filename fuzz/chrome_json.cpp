// A trace in Chrome's JSON.

#include "formats/chrome_json/chrome_json.hpp"

#include "import_harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  weft::fuzz::import_bytes(weft::chrome_json::file_format, bytes, size);
  return 0;
}
