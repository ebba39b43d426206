// Follows three events and reads a field of each, as follow_peer.c does with libtracecmd.

#include <cstdio>

#include <weft/reader.hpp>

int main(int count, char** arguments) try {
  if (count != 2) return 2;
  auto reader = weft::Reader::open(arguments[1]);
  uint64_t followed = 0;
  uint64_t sum = 0;
  const auto follow = [&](const char* name, const char* field_name) {
    reader.follow(name, [&, field = reader.field(name, field_name)](const weft::Event& event) {
      ++followed;
      sum += event.get<uint64_t>(field);
    });
  };
  follow("sched:sched_switch", "next_pid");
  follow("raw_syscalls:sys_enter", "id");
  follow("raw_syscalls:sys_exit", "ret");
  reader.iterate();
  std::printf("%lu %lu\n", followed, sum);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
