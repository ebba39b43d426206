// Filters, each tried on values of every kind.

#include "model/filter.hpp"

#include <cstdlib>

#include <weft/error.hpp>

#include "model/types.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace weft;
  static const Type colour{
      .kind = Kind::unsigned_integer, .bits = 8, .labels = {{"red", 0, 3}, {"green", 4, 4}}};
  static const TypePointer mask = model::array_type(model::integer_type(8, false));
  static const std::byte mask_bytes[] = {std::byte{5}, std::byte{0}};
  static const Value values[] = {{},
                                 Value::number(Kind::signed_integer, UINT64_MAX),
                                 Value::number(Kind::unsigned_integer, 4, &colour),
                                 Value::number(Kind::boolean, 1),
                                 Value::number(Kind::real, std::bit_cast<uint64_t>(1.5)),
                                 Value::string("kworker/0:1"),
                                 Value::packed_array(mask.get(), mask_bytes, sizeof mask_bytes)};
  const std::string expression(bytes, bytes + size);
  try {
    const model::Filter filter = model::Filter::parse(expression);
    const model::Filter opposite = model::Filter::parse("!(" + expression + ")");
    for (size_t turn = 0; turn < std::size(values); ++turn) {
      const auto value_of = [&](size_t slot) { return values[(slot + turn) % std::size(values)]; };
      if (filter.matches(value_of) == opposite.matches(value_of)) std::abort();
    }
    filter.objection(0, colour);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
