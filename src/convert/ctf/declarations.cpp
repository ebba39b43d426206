#include "convert/ctf/declarations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/names.hpp"
#include "formats/ctf_writer/tsdl.hpp"
#include "model/encoding.hpp"

namespace weft::convert {
namespace {

/// The TSDL that goes before and after a member's name.
struct Declarator {
  std::string type;
  std::string extents;
};

class Declarer {
 public:
  Declarer(Aliases& aliases, Omissions& omissions) : aliases_(aliases), omissions_(omissions) {}

  /// An event's own sequences have their lengths beside them, as the recorder's do.
  std::string members(const std::vector<Member>& members, bool is_scope) {
    std::string text;
    const std::vector<ctf_writer::MemberName> names = spell(members, is_scope);
    for (size_t index = 0; index < members.size(); ++index) {
      const ctf_writer::MemberName& name = names[index];
      const Type& type = *members[index].type;

      Declarator declarator = declare(name.needs_length ? *type.element : type);
      if (name.needs_length) {
        text += fmt::format("    uint32_t {};\n", name.length);
        declarator.extents.insert(0, fmt::format("[{}]", name.length));
      }
      text += fmt::format(fmt::runtime(is_scope ? "    {} {}{};\n" : "{} {}{}; "), declarator.type,
                          name.spelt, declarator.extents);
    }
    return text;
  }

  std::vector<Member> with_aliases(std::vector<Member> members) {
    std::set<std::string> taken;
    for (Member& member : members) {
      const std::string escaped = "_" + member.name;
      if (escaped == c_identifier(escaped) && !member.name.empty() && taken.insert(member.name).second)
        continue;
      ++omissions_.count("field", "tools other than weft see another name, as CTF 1.8 wants C identifiers");
      const std::string alias = fmt::format("{}_weft{}", c_identifier(member.name), aliases_.size());
      aliases_[alias] = std::exchange(member.name, alias);
    }
    return members;
  }

 private:
  static std::vector<ctf_writer::MemberName> spell(const std::vector<Member>& members, bool is_scope) {
    std::vector<ctf_writer::MemberName> names;
    names.reserve(members.size());
    for (const auto& [name, type] : members)
      names.push_back({name, is_scope && type->kind == Kind::array && !type->length && !type->is_optional});
    ctf_writer::spell(names);
    return names;
  }

  static Declarator wrap(const std::string& selector, const Declarator& value) {
    return {fmt::format("struct {{ {} __weft_selector; {} value{}; }}", selector, value.type, value.extents)};
  }

  Declarator declare(const Type& type) {
    Declarator value = declare_present(type);
    if (!type.is_optional) return value;
    return wrap("enum : uint8_t { weft_absent = 0, present = 1 }",
                {fmt::format("variant <__weft_selector> {{ {} present{}; struct {{ }} weft_absent; }}",
                             value.type, value.extents)});
  }

  Declarator declare_present(const Type& type) {
    if (type.kind == Kind::boolean) return {"bool_t"};
    if (type.kind == Kind::real) return {fmt::format("float{}_t", 8 * model::encoded_bytes(type))};
    if (type.kind == Kind::string) return {"string"};
    if (model::is_integer(type)) return {integer(type)};
    if (type.kind == Kind::array) {
      Declarator element = declare(*type.element);
      element.extents.insert(0, type.length ? fmt::format("[{}]", *type.length) : "[__weft_selector]");
      return type.length ? element : wrap("uint32_t", element);
    }
    const std::vector<Member> parts = with_aliases(type.members);
    if (type.kind == Kind::structure) return {fmt::format("struct {{ {}}}", members(parts, false))};
    std::string labels;
    for (const ctf_writer::MemberName& name : spell(parts, false))
      labels += fmt::format("{}{}", labels.empty() ? "" : ", ", ctf_writer::quoted(name.spelt));
    return wrap(fmt::format("enum : uint32_t {{ {} }}", labels),
                {fmt::format("variant <__weft_selector> {{ {}}}", members(parts, false))});
  }

  std::string integer(const Type& type) {
    const bool is_signed = type.kind == Kind::signed_integer;
    const unsigned bits = 8 * model::encoded_bytes(type);
    std::string text = fmt::format("{}{}_t", is_signed ? "int" : type.base == 16 ? "hex" : "uint", bits);
    if (type.base != 10 && (is_signed || type.base != 16))
      text = fmt::format("integer {{ size = {}; align = 8; signed = {}; base = {}; }}", bits, is_signed,
                         type.base);
    if (type.labels.empty()) return text;
    if (type.is_bit_map) {
      ++omissions_.count("field", "the names of their bits are left out");
      return text;
    }
    const auto bound = [&](uint64_t value) {
      return is_signed ? std::to_string(static_cast<int64_t>(value)) : std::to_string(value);
    };
    std::vector<Label> labels = type.labels;
    // With its labels in this order, the enumeration would be read back as a boolean.
    if (labels.size() == 2 && labels[0].name == "false") std::swap(labels[0], labels[1]);
    text = fmt::format("enum : {} {{", text);
    for (const Label& label : labels)
      text += fmt::format(" {} = {} ... {},", ctf_writer::quoted(label.name), bound(label.low),
                          bound(label.high));
    return text + " }";
  }

  Aliases& aliases_;
  Omissions& omissions_;
};

}  // namespace

std::string declare_scope(std::string_view scope, const std::vector<Member>& members, Aliases& aliases,
                          Omissions& omissions) {
  Declarer declarer(aliases, omissions);
  return fmt::format("  {} := struct {{\n{}  }};\n", scope,
                     declarer.members(declarer.with_aliases(members), true));
}

std::string declare_stream_class(const ctf_writer::PacketShape& shape) {
  const std::pair<bool, const char*> members[] = {{shape.has_time, "time64_t timestamp_begin"},
                                                  {shape.has_time, "time64_t timestamp_end"},
                                                  {true, "uint32_t content_size"},
                                                  {true, "uint32_t packet_size"},
                                                  {true, "uint64_t events_discarded"},
                                                  {shape.has_sequence_number, "uint64_t packet_seq_num"},
                                                  {shape.has_cpu, "uint32_t cpu_id"},
                                                  {shape.has_pid, "int32_t pid"},
                                                  {shape.has_tid, "int32_t tid"},
                                                  {shape.has_thread_name, "string procname"}};
  std::string text =
      fmt::format("\nstream {{\n  id = {};\n  packet.context := struct {{\n", *shape.stream_class);
  for (const auto& [is_present, declaration] : members) {
    if (is_present) text += fmt::format("    {};\n", declaration);
  }
  return text + fmt::format("  }};\n  event.header := struct {{\n    uint16_t id;\n    {};\n  }};\n}};\n",
                            shape.has_time ? "time32_t timestamp" : "uint32_t unused");
}

std::string declare_clock(const Clock& clock) {
  constexpr int64_t second_ns = 1'000'000'000;
  const int64_t rest_ns = (clock.origin_ns % second_ns + second_ns) % second_ns;
  const std::string name = c_identifier(clock.base);
  const std::string digits = "[0-9a-fA-F][0-9a-fA-F][0-9a-fA-F][0-9a-fA-F]";
  const bool has_uuid = glob_matches(fmt::format("{0}{0}-{0}-{0}-{0}-{0}{0}{0}", digits), clock.identity);
  std::string text = fmt::format(
      "\nclock {{\n  name = \"{}\";\n{}  freq = {};\n  offset_s = {};\n  offset = {};\n  absolute = "
      "{};\n}};\n\n",
      name, has_uuid ? fmt::format("  uuid = \"{}\";\n", clock.identity) : "", second_ns,
      clock.origin_ns / second_ns - (clock.origin_ns % second_ns < 0 ? 1 : 0), rest_ns,
      clock.counts_from_epoch);
  for (const int bits : {32, 64}) {
    text += fmt::format(
        "typealias integer {{ size = {0}; align = 8; signed = false; map = clock.{1}.value; }} := "
        "time{0}_t;\n",
        bits, name);
  }
  return text;
}

bool has_selector(const Type& type) {
  if (type.is_optional || type.kind == Kind::variant) return true;
  if (type.kind == Kind::array) return !type.length || has_selector(*type.element);
  return std::ranges::any_of(type.members, [](const Member& member) { return has_selector(*member.type); });
}

}  // namespace weft::convert
