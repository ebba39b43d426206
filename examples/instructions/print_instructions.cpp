// A handler of your own for each instruction that `weft itrace` recorded.
//
//   weft itrace main -- ./program
//   print_instructions weft.trace

#include <cinttypes>
#include <cstdio>

#include <weft/instructions.hpp>

int main(int count, char** arguments) try {
  auto reader = weft::InstructionReader::open(count > 1 ? arguments[1] : "weft.trace");
  reader.follow_instructions([](const weft::Instruction& instruction) {
    std::printf("ip=0x%" PRIx64 " opcode=", instruction.ip);
    for (const uint8_t byte : instruction.bytes) std::printf("%02x", byte);
    std::putchar('\n');
  });
  reader.iterate();
} catch (const weft::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
