// The events of fields_c.c, written in C++, and then what only C++ has.
#include <array>
#include <cerrno>
#include <cinttypes>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <weft/trace.h>

enum class Colour : unsigned { red, green = 7 };

struct PackedBits {
  unsigned low : 3;
  int high : 5;
};

inline void inlined(int number) { WEFT_EVENT(test, shared, (number, number)); }

template <class Value>
void generic(const Value& value) {
  WEFT_SPAN(test, generic, (value, value));
}

template <int left, int right>
int sum() {
  return left + right;
}

static int early_return(int leave) {
  WEFT_SPAN(test, scope, (leave, leave));
  if (leave != 0) return 1;
  WEFT_SPAN(test, inner);
  return 0;
}

static void as_in_c() {
  const PackedBits bits = {5, -3};
  const char* nothing = nullptr;
  const char unterminated[4] = {'a', 'b', 'c', 'd'};
  const short shorts[] = {-1, 2, 3};
  const std::array<std::byte, 3> blob = {std::byte{0}, std::byte{1}, std::byte{255}};

  WEFT_EVENT(test, bare);
  WEFT_EVENT(test, integers, (s8, int8_t{-128}), (u8, uint8_t{255}), (s16, int16_t{-32768}),
             (u16, uint16_t{65535}), (s32, INT32_MIN), (u32, UINT32_MAX), (s64, INT64_MIN), (u64, UINT64_MAX),
             (low, bits.low), (high, bits.high));
  WEFT_EVENT(test, scalars, (yes, true), (colour, Colour::green), (single, 1.5F), (twice, -0.1),
             (extended, 2.5L), (pointer, reinterpret_cast<void*>(0x1234)), (struct, 1));
  WEFT_EVENT(test, texts, (literal, std::string("h\xc3\xa9llo")), (null, nothing),
             (empty, std::string_view()), (bounded, unterminated), (sized, WEFT_STRING("abcdef", 3)),
             (tail, std::string_view("flexible", 4)));
  WEFT_EVENT(test, arrays, (shorts, shorts), (doubles, std::vector<double>{0.5, -2}),
             (some, WEFT_ARRAY(shorts, 2)), (blob, blob), (none, WEFT_BYTES(nullptr, 0)));
  WEFT_COUNTER(test, depth, sum<40, 2>());
  WEFT_MARK(test, plain, "100%% plain");
  WEFT_MARK(test, note, "retry %d of %s, %5.2f %" PRIx64 " %c %.*s|%-4hhu|%p", -3, "host", 2.5, UINT64_C(255),
            'x', 2, unterminated, uint8_t{7}, reinterpret_cast<void*>(0x10));
  WEFT_BEGIN(test, trip, 9, (item, "tea"));
  WEFT_END(test, trip, reinterpret_cast<void*>(9));
  early_return(1);
  early_return(0);
  inlined(1);
  [](auto number) { WEFT_EVENT(test, shared, (number, number)); }(2);
}

int main() {
  errno = EDOM;
  as_in_c();
  if (errno != EDOM) return 1;
  generic(1);
  generic(std::string("a\0b", 3));
  WEFT_EVENT(test, temporary, (text, std::string(40, 'x').c_str()));
  try {
    WEFT_SPAN(test, thrown);
    throw std::runtime_error("leaves the span");
  } catch (const std::runtime_error& error) {
    WEFT_EVENT(test, caught, (what, error.what()));
  }
}
