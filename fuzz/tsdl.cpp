// CTF 1.8 metadata, plain or in packets.

#include "ctf_harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  weft::fuzz::read_trace({reinterpret_cast<const char*>(bytes), size}, weft::fuzz::plausible_data());
  return 0;
}
