// Functions for globs to match and to miss. It prints their sum.
#include <cstdio>

#define KEPT __attribute__((noinline, used))

volatile int one = 1;

namespace shop {
struct Money {
  int cents;
  KEPT int operator*(int times) const { return cents * times; }
  KEPT int operator+(int more) const { return cents + more; }
  KEPT int operator[](int index) const { return cents - index; }
  // Its name must not be taken for a glob that matches the others.
  __attribute__((always_inline)) int operator*=(int times) { return cents *= times; }
};
KEPT int price(int count) { return count * 3; }
KEPT int price(const char* item) { return item[one]; }
template <class Value>
KEPT Value twice(Value value) {
  return value * 2 + one;
}
}  // namespace shop

namespace workshop {
template <class Value>
KEPT int hold(const Value& value) {
  return value.cents + 7;
}
}  // namespace workshop

namespace {
KEPT int parse_header() { return one + 11; }
}  // namespace

// The table lies among the code, where a breakpoint would change it.
extern "C" const int parse_table[];
__asm__(R"(
  .pushsection .text
  .globl parse_table
parse_table:
  .long 0xc3c3c390
  .popsection
)");

extern "C" int parse_body(int size);

int main() {
  shop::Money money = {one + 4};
  money *= 2;
  int sum = money * one;
  sum += money + one;
  sum += money[one];
  sum += shop::price(one);
  sum += shop::price("tea");
  sum += shop::twice<int>(one);
  sum += workshop::hold(money);
  sum += parse_header();
  sum += parse_body(one);
  std::printf("%d %x\n", sum, parse_table[one - 1]);
}
