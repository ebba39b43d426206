// Counts the switches to the idle task in any mix of traces.
#include <cstdio>

#include <weft/reader.hpp>

int main(int count, char** arguments) try {
  auto reader = weft::Reader::open(std::vector<std::string>(arguments + 1, arguments + count));
  const auto next = reader.field("sched:sched_switch", "next_pid");
  long switches = 0;
  long to_idle = 0;
  reader.follow("sched:sched_switch", [&](const weft::Event& event) {
    ++switches;
    if (event.get<int64_t>(next) == 0) ++to_idle;
  });
  reader.iterate();
  std::printf("%ld switches, %ld to idle\n", switches, to_idle);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
