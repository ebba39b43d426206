// The "print fmt" of an event with a field of each kind, applied to one record.

#include "formats/ftrace/printer.hpp"
#include "formats/tracedat/schema.hpp"

namespace {

constexpr std::string_view declarations = R"(name: event
ID: 1
format:
  field:int common_pid; offset:4; size:4; signed:1;

  field:int a; offset:8; size:4; signed:1;
  field:char * p; offset:16; size:8; signed:0;
  field:u8 b[16]; offset:24; size:16; signed:0;
  field:char s[8]; offset:40; size:8; signed:0;
  field:__data_loc u32[] d; offset:48; size:4; signed:0;
  field:__rel_loc char[] r; offset:52; size:4; signed:0;

print fmt: )";

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  const std::string text = std::string(declarations).append(reinterpret_cast<const char*>(bytes), size);
  const auto tables = std::make_shared<weft::ftrace::KernelTables>(
      weft::ftrace::Machine(), [] { return "1000 T first\nffffffffffffffff T last\n"; }, [] { return ""; });
  weft::model::Trace trace;
  weft::tracedat::build_schema({*weft::ftrace::parse_event_format("test", text, {})}, {}, tables, trace);

  const uint32_t words[] = {1, 100, 0xfffffffb, 0, 0x1004,       0,       2,      1,
                            0, 7,   0x41424344, 0, 8 << 16 | 56, 3 << 16, 0x6968, 9};
  const weft::model::Record record{
      .type = &trace.event_types[0], .data = reinterpret_cast<const std::byte*>(words), .size = sizeof words};
  std::string message;
  weft::Event(record, nullptr).append_message(message);
  return 0;
}
