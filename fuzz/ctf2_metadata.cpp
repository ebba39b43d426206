// The fragments of CTF 2 metadata that follow its preamble.

#include "ctf_harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  std::string text = "\x1e{\"type\":\"preamble\",\"version\":2}\x1e";
  weft::fuzz::read_trace(text.append(bytes, bytes + size), weft::fuzz::plausible_data());
  return 0;
}
