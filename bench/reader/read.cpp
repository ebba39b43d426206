// Reads a trace through the public library, and prints what that took as JSON.
//
//   bench_reader TRACE             every field and context of every event
//   bench_reader TRACE TIME_NS     the same for the one event at or after a time

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include <weft/reader.hpp>

namespace {

uint64_t allocations = 0;

/// The recording has integers, strings and arrays of integers.
inline uint64_t digest(const weft::Value& value) {
  if (value.is_integer()) return value.bits();
  if (value.kind() == weft::Kind::string) return value.text().size();
  uint64_t sum = 0;
  for (size_t index = 0; index < value.size(); ++index) sum += value[index].as<uint64_t>();
  return sum;
}

uint64_t bytes_read() {
  std::string key;
  uint64_t count = 0;
  std::ifstream("/proc/self/io") >> key >> count;
  return count;
}

}  // namespace

[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

int main(int count, char** arguments) try {
  if (count < 2) return 2;
  auto reader = weft::Reader::open(arguments[1]);
  const bool seeks = count > 2;
  if (seeks) reader.seek(std::strtoll(arguments[2], nullptr, 10));
  const uint64_t allocations_before = allocations;
  uint64_t events = 0;
  uint64_t sum = 0;
  reader.iterate([&](const weft::Event& event) {
    ++events;
    for (const weft::Field& field : event.type().context) sum += digest(event.value(field));
    for (const weft::Field& field : event.type().fields) sum += digest(event.value(field));
    return seeks ? weft::Flow::stop : weft::Flow::proceed;
  });
  std::printf("{\"events\": %lu, \"allocations\": %lu, \"bytes_read\": %lu, \"digest\": %lu}\n", events,
              allocations - allocations_before, bytes_read(), sum);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
