#include "model/filter.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <map>

#include <weft/error.hpp>
#include <weft/event.hpp>

#include "model/types.hpp"

namespace weft::model {
namespace {

Value integer(int64_t number) { return Value::number(Kind::signed_integer, number); }

bool matches(std::string_view expression) {
  static const Type colour{
      .kind = Kind::unsigned_integer, .bits = 8, .labels = {{"red", 0, 3}, {"green", 4, 4}}};
  static const Type single{.kind = Kind::real, .bits = 32};
  static const TypePointer mask = array_type(integer_type(8, false));
  static const std::byte cpus_0_2_9[] = {std::byte{5}, std::byte{2}};
  static const std::map<std::string, Value> fields = {
      {"sig", integer(17)},
      {"ret", integer(-2)},
      {"address", Value::number(Kind::unsigned_integer, 0xffffffff81000000)},
      {"comm", Value::string(std::string_view("kworker/0:1 and more", 11))},
      {"ok", Value::number(Kind::boolean, 1)},
      {"colour", Value::number(Kind::unsigned_integer, 2, &colour)},
      {"load", Value::number(Kind::real, std::bit_cast<uint64_t>(double{0.1F}), &single)},
      {"mask", Value::packed_array(mask.get(), cpus_0_2_9, 2)},
      {"absent", Value()}};
  const Filter filter = Filter::parse(expression);
  return filter.matches([&](size_t slot) { return fields.at(filter.names()[slot]); });
}

std::string refusal(const std::string& expression) {
  try {
    Filter::parse(expression);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), EINVAL);
    return error.what();
  }
  return "accepted";
}

TEST(Filter, ComparesAsTheKernelDoes) {
  for (const char* holds : {"((sig >= 10 && sig < 15) || sig == 17) && comm != bash",
                            "sig==0x11&&sig==021",
                            "sig & 1",
                            "ret < 0",
                            "ret > -3",
                            "address > 0x7fffffffffffffff",
                            "address > -1",
                            "ret < 0xffffffffffffffff",
                            "comm == \"kworker/0:1\"",
                            "comm ~ 'kw*:[0-9]'",
                            "comm.ustring ~ \"*1\"",
                            "comm ~ \"!bash\"",
                            "ok == true",
                            "ok == 1",
                            "colour == red",
                            "colour != green",
                            "colour == 2",
                            "load == 0.1",
                            "load < 1",
                            "sig < 17.5",
                            "sig & CPUS{1,16-18}",
                            "mask & CPUS{9}",
                            "mask == CPUS{0,2,9}",
                            "!(absent == 1)",
                            "sig == 17 || sig == 1 && sig == 2"}) {
    EXPECT_TRUE(matches(holds)) << holds;
  }
  for (const char* fails : {"sig & 2", "ret >= 0", "address < 0", "comm == kworker", "comm ~ \"*more\"",
                            "ok == false", "colour == green", "mask & CPUS{1,3-8}", "mask == CPUS{0,2}",
                            "absent == 1", "absent != 1", "!sig == 17"}) {
    EXPECT_FALSE(matches(fails)) << fails;
  }
}

TEST(Filter, ShowsWhereAMistakeIs) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "expected a field's name at its end"},
      {"pid = 1", "expected one of == != < <= > >= & ~ at '= 1'"},
      {"pid ==", "expected a value at its end"},
      {"pid && 1", "at '&& 1'"},
      {"(pid == 1", "expected ')'"},
      {"pid == 1)", "this ')' has no '('"},
      {"pid == 1 and x == 2", "expected '&&' or '||' at 'and x == 2'"},
      {"comm == \"bash", "not closed"},
      {"pid < bash", "expected a number at 'bash'"},
      {"pid == 18446744073709551616", "at most 64 bits"},
      {"cpu & CPUS{3-1}", "backwards"},
      {"cpu & CPUS{99999999}", "from 0 to 8191"},
      {std::string(5000, '(') + "a == 1", "nested more than 100 deep"},
      {std::string(100'000, ' '), "longer than the limit"}};
  for (const auto& [expression, words] : cases)
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, refusal(expression));
}

TEST(Filter, ObjectsToComparisonsThatCanNeverHold) {
  EXPECT_EQ(Filter::parse("a < 3").objection(0, *integer_type(32, true)), "");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "is text", Filter::parse("a < 3").objection(0, *string_type()));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "is a number",
                      Filter::parse("a == x").objection(0, *integer_type(32, true)));
}

/// A random expression in as few brackets as precedence allows, and its value.
std::pair<std::string, bool> random_expression(int depth, int outer_precedence) {
  const int form = depth == 0 ? 3 : *rc::gen::resize(100, rc::gen::inRange(0, 4));
  if (form == 3)
    return *rc::gen::arbitrary<bool>() ? std::pair("sig == 17", true) : std::pair("ret == 17", false);
  const auto [left_text, left] = random_expression(depth - 1, form);
  if (form == 2) return {"!" + left_text, !left};
  const auto [right_text, right] = random_expression(depth - 1, form);
  const std::string text = left_text + (form == 0 ? " || " : " && ") + right_text;
  return {form < outer_precedence ? "(" + text + ")" : text, form == 0 ? left || right : left && right};
}

TEST(Filter, AgreesWithTheLanguagesOwnLogic) {
  EXPECT_TRUE(rc::check([] {
    const auto [text, expected] = random_expression(5, 0);
    RC_ASSERT(matches(text) == expected);
  }));
}

TEST(Fields, AreReadAtEveryWidthAndOffsetButNotPastTheRecord) {
  const uint8_t bytes[] = {0x81, 2, 0x83, 4, 5, 0x86, 7, 0x88, 0x89, 10, 0x8b, 0x8c};
  for (uint32_t record_size = 0; record_size <= sizeof bytes; ++record_size) {
    const detail::Record record{.data = reinterpret_cast<const std::byte*>(bytes), .size = record_size};
    for (uint32_t variant = 0; variant < 8 * sizeof bytes; ++variant) {
      const uint32_t size = 1U << (variant % 4);
      const uint32_t offset = variant / 8;
      const Field field = fixed_field("f", integer_type(size * 8, (variant & 4) != 0), offset, size);
      const Value value = detail::read(record, field);
      ASSERT_EQ(value.has_value(), offset + size <= record_size);
      if (value.has_value()) {
        ASSERT_EQ(value.bits(), load_number(*field.type, record.data + offset).bits());
      }
    }
  }
}

}  // namespace
}  // namespace weft::model
