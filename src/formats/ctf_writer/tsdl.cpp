#include "formats/ctf_writer/tsdl.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <chrono>
#include <set>

#include "base/files.hpp"
#include "base/names.hpp"

namespace weft::ctf_writer {
namespace {

constexpr int layout_version = 1;

std::string number_type(const FieldLayout& field) {
  const int bits = field.size * 8;
  switch (field.number) {
    case Number::unsigned_integer:
      return fmt::format("uint{}_t", bits);
    case Number::signed_integer:
      return fmt::format("int{}_t", bits);
    case Number::hexadecimal:
      return fmt::format("hex{}_t", bits);
    case Number::floating_point:
      return fmt::format("float{}_t", bits);
    case Number::boolean:
      break;
  }
  return "bool_t";
}

/// Readers drop one leading underscore, which lets a field be named like a keyword.
std::string identifier(std::string_view name, std::set<std::string>& taken) {
  std::string result = c_identifier("_" + std::string(name));
  const auto is_keyword = [&] { return result == "_Bool" || result == "_Complex" || result == "_Imaginary"; };
  while (is_keyword() || !taken.insert(result).second) result += '_';
  return result;
}

std::string structure(std::string_view scope, const std::vector<FieldLayout>& fields) {
  std::vector<MemberName> names;
  names.reserve(fields.size());
  for (const FieldLayout& field : fields) names.push_back({field.name, field.shape == Shape::sequence});
  spell(names);

  std::string text = fmt::format("  {} := struct {{\n", scope);
  for (size_t index = 0; index < fields.size(); ++index) {
    const FieldLayout& field = fields[index];
    std::string extent;
    if (field.shape == Shape::array) extent = fmt::format("[{}]", field.count);
    if (field.shape == Shape::sequence) {
      const std::string& length = names[index].length;
      text += fmt::format("    uint32_t {};\n", length);
      extent = fmt::format("[{}]", length);
    }
    text += fmt::format("    {} {}{};\n", field.shape == Shape::string ? "string" : number_type(field),
                        names[index].spelt, extent);
  }
  return text + "  };\n";
}

std::string type_aliases() {
  std::string text;
  for (const int bits : {8, 16, 32, 64}) {
    text += fmt::format(
        "typealias integer {{ size = {0}; align = 8; signed = false; }} := uint{0}_t;\n"
        "typealias integer {{ size = {0}; align = 8; signed = true; }} := int{0}_t;\n"
        "typealias integer {{ size = {0}; align = 8; signed = false; base = 16; }} := hex{0}_t;\n",
        bits);
  }
  return text + R"(typealias floating_point { exp_dig = 8; mant_dig = 24; align = 8; } := float32_t;
typealias floating_point { exp_dig = 11; mant_dig = 53; align = 8; } := float64_t;
typealias enum : uint8_t { "false" = 0, "true" = 1 } := bool_t;
)";
}

constexpr std::string_view stream_class = R"(
typealias integer { size = 32; align = 8; signed = false; map = clock.monotonic.value; } := time32_t;
typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } := time64_t;

stream {
  packet.context := struct {
    time64_t timestamp_begin;
    time64_t timestamp_end;
    uint32_t content_size;
    uint32_t packet_size;
    uint64_t events_discarded;
    uint32_t cpu_id;
    uint32_t pid;
    uint32_t tid;
    string procname;
  };
  event.header := struct {
    uint16_t id;
    time32_t timestamp;
  };
};
)";

}  // namespace

std::string quoted(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += static_cast<unsigned char>(letter) < ' ' ? '?' : letter;
  }
  return result + '"';
}

void spell(std::span<MemberName> names) {
  std::set<std::string> taken;
  for (MemberName& name : names) name.spelt = identifier(name.name, taken);
  for (MemberName& name : names) {
    if (name.needs_length) name.length = identifier(name.spelt + "_length", taken);
  }
  // babeltrace2 drops the leading underscore of `__x`, and then reports a later `_x` as a duplicate.
  for (MemberName& name : names) {
    if (taken.contains("_" + name.spelt) && std::isalpha(static_cast<unsigned char>(name.spelt[1])) != 0)
      name.spelt.erase(0, 1);
  }
}

std::string tsdl_head(std::string_view more_header, std::string_view more_environment) {
  return fmt::format(R"(/* CTF 1.8 */

{}
trace {{
  major = 1;
  minor = 8;
  byte_order = {};
  packet.header := struct {{ hex32_t magic;{} }};
}};

env {{
  tracer_name = "weft";
  weft_layout = {};
  weft_block_size = {};
{}}};
)",
                     type_aliases(), std::endian::native == std::endian::little ? "le" : "be", more_header,
                     layout_version, block_bytes, more_environment);
}

std::string tsdl_preamble(std::string_view more_environment) {
  utsname machine{};
  ::uname(&machine);
  const int64_t epoch_ns = (std::chrono::system_clock::now().time_since_epoch() -
                            std::chrono::steady_clock::now().time_since_epoch()) /
                           std::chrono::nanoseconds(1);
  constexpr size_t uuid_length = 36;
  const std::string boot_id =
      read_file("/proc/sys/kernel/random/boot_id").value_or("").substr(0, uuid_length);
  return fmt::format(
      R"({}
clock {{
  name = "monotonic";
{}  description = "CLOCK_MONOTONIC";
  freq = 1000000000;
  offset = 0;
}};
{})",
      tsdl_head(
          {},
          fmt::format("  hostname = {};\n  kernel_release = {};\n  machine = {};\n  weft_epoch_ns = {};\n{}",
                      quoted(machine.nodename), quoted(machine.release), quoted(machine.machine), epoch_ns,
                      more_environment)),
      boot_id.size() == uuid_length ? fmt::format("  uuid = {};\n", quoted(boot_id)) : "", stream_class);
}

std::string tsdl_event_body(EventLayout layout) {
  // babeltrace2 2.0 aborts on a sequence in an event's context, so stacks lead the fields. The bytes are the
  // same.
  const auto stacks = std::ranges::find(layout.context, Shape::sequence, &FieldLayout::shape);
  layout.fields.insert(layout.fields.begin(), stacks, layout.context.end());
  layout.context.erase(stacks, layout.context.end());
  return fmt::format(
      "  name = {};\n{}{}{}", quoted(layout.name),
      layout.role.empty() ? "" : fmt::format("  model.emf.uri = {};\n", quoted("weft:" + layout.role)),
      layout.context.empty() ? "" : structure("context", layout.context), structure("fields", layout.fields));
}

}  // namespace weft::ctf_writer
