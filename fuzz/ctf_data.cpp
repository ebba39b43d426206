// Metadata of either version, a NUL, and a stream. Mutations go to the stream, since most that touch metadata
// only make it unreadable.

#include "ctf_harness.hpp"

extern "C" size_t LLVMFuzzerMutate(uint8_t* bytes, size_t size, size_t max_size);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* bytes, size_t size, size_t max_size, unsigned /*seed*/) {
  const size_t kept = std::find(bytes, bytes + size, 0) - bytes + 1;
  if (kept >= std::min(size, max_size)) return LLVMFuzzerMutate(bytes, size, max_size);
  return kept + LLVMFuzzerMutate(bytes + kept, size - kept, max_size - kept);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(bytes), size);
  const size_t split = input.find('\0');
  if (split != std::string_view::npos)
    weft::fuzz::read_trace(input.substr(0, split), input.substr(split + 1));
  return 0;
}
