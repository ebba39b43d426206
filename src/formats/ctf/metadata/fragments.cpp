// CTF 2 metadata: JSON fragments, each after a record separator. One file, as the JSON library is slow to
// compile.
//
// The format's last drafts also call themselves version 2. They have types of their own for enumerations,
// know a clock by its name, and write locations differently.

#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "formats/ctf/limits.hpp"
#include "formats/ctf/metadata/metadata.hpp"

namespace weft::ctf {
namespace {

using Json = nlohmann::json;

const Json* find(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() ? &*found : nullptr;
}

/// A property, or null if it is absent. `is_right` checks its JSON type, as Json::is_string does.
const Json* find(const Json& object, const char* name, bool (Json::*is_right)() const noexcept) {
  const Json* const found = find(object, name);
  if (found != nullptr && !(found->*is_right)())
    refuse(fmt::format("'{}' has the wrong sort of value", name));
  return found;
}

const Json& require(const Json* property, const char* name) {
  if (property == nullptr) refuse(fmt::format("'{}' is missing", name));
  return *property;
}

const Json& list(const Json& object, const char* name) {
  static const Json none = Json::array();
  const Json* const found = find(object, name, &Json::is_array);
  return found != nullptr ? *found : none;
}

uint64_t natural(const Json& object, const char* name, std::optional<uint64_t> fallback = {}) {
  const Json* const found = find(object, name, &Json::is_number_unsigned);
  return found == nullptr && fallback ? *fallback : require(found, name).get<uint64_t>();
}

std::string text(const Json& object, const char* name, const char* fallback = nullptr) {
  const Json* const found = find(object, name, &Json::is_string);
  return found == nullptr && fallback != nullptr ? fallback : require(found, name).get<std::string>();
}

template <size_t Count>
size_t index_among(const std::string& word, const std::string_view (&words)[Count], const char* what) {
  const size_t index = std::find(words, words + Count, word) - words;
  if (index == Count) refuse(fmt::format("'{}' is not {}", word, what));
  return index;
}

std::vector<Range> ranges_of(const Json& set) {
  if (!set.is_array()) refuse("a set of ranges must be an array");
  std::vector<Range> ranges;
  for (const Json& pair : set) {
    if (!pair.is_array() || pair.size() != 2 || !pair[0].is_number_integer() ||
        !pair[1].is_number_integer()) {
      refuse("a range must be a pair of 64-bit integers");
    }
    ranges.push_back({pair[0].get<uint64_t>(), pair[1].get<uint64_t>()});
  }
  return ranges;
}

Location location_of(const Json& object, const char* name) {
  static constexpr std::string_view scopes[scope_count] = {"packet-header",
                                                           "packet-context",
                                                           "event-record-header",
                                                           "event-record-common-context",
                                                           "event-record-specific-context",
                                                           "event-record-payload"};
  const Json& written = require(find(object, name), name);
  Location location;
  if (find(written, "origin") != nullptr) {
    location.origin = static_cast<Scope>(index_among(text(written, "origin"), scopes, "an origin"));
  }
  // In the drafts a location is one list, which starts with the origin.
  for (const Json& step : written.is_array() ? written : list(written, "path")) {
    if (step.is_string() && written.is_array() && !location.origin) {
      location.origin = static_cast<Scope>(index_among(step.get<std::string>(), scopes, "an origin"));
    } else if (step.is_string()) {
      location.path.push_back(step.get<std::string>());
    } else if (step.is_null() && !location.path.empty()) {
      location.path.pop_back();
    } else if (step.is_null() && !location.origin) {
      ++location.levels_up;
    } else {
      refuse(fmt::format("the path of a '{}' leads nowhere", name));
    }
  }
  if (location.path.empty()) refuse(fmt::format("the path of a '{}' names no field", name));
  return location;
}

Roles roles_of(const Json& object) {
  static constexpr std::string_view names[role_count] = {"packet-magic-number",
                                                         "metadata-stream-uuid",
                                                         "data-stream-class-id",
                                                         "data-stream-id",
                                                         "packet-total-length",
                                                         "packet-content-length",
                                                         "default-clock-timestamp",
                                                         "packet-end-default-clock-timestamp",
                                                         "discarded-event-record-counter-snapshot",
                                                         "packet-sequence-number",
                                                         "event-record-class-id"};
  Roles roles = 0;
  for (const Json& role : list(object, "roles")) {
    if (!role.is_string()) refuse("a role must be a string");
    roles |= bit_of(static_cast<Role>(index_among(role.get<std::string>(), names, "a role")));
  }
  return roles;
}

/// `category` is the type's name without "fixed-length-" or "variable-length-".
FieldClass number_class(const Json& object, std::string_view category, bool is_fixed) {
  FieldClass number{.form = is_fixed ? FieldClass::integer : FieldClass::variable_integer,
                    .alignment_bits = 8};
  number.is_signed = category == "signed-integer" || category == "signed-enumeration";
  number.is_bit_map = category == "bit-map";
  if (is_fixed && category == "boolean") {
    number.form = FieldClass::boolean;
  } else if (is_fixed && category == "floating-point-number") {
    number.form = FieldClass::real;
  } else if (is_fixed && (category == "bit-array" || number.is_bit_map)) {
    number.base = 16;
  } else if (category == "unsigned-integer" || category == "unsigned-enumeration" || number.is_signed) {
    const uint64_t base = natural(object, "preferred-display-base", 10);
    number.base = base == 2 || base == 8 || base == 16 ? static_cast<uint8_t>(base) : 10;
    number.roles = roles_of(object);
  } else {
    refuse(fmt::format("'{}' is not a type of field class", text(object, "type")));
  }
  if (const Json* const labels = find(object, number.is_bit_map ? "flags" : "mappings", &Json::is_object)) {
    for (const auto& [name, set] : labels->get_ref<const Json::object_t&>()) {
      for (const Range& range : ranges_of(set)) number.labels.push_back({name, range.low, range.high});
    }
  }
  if (!is_fixed) return number;
  static constexpr std::string_view byte_orders[] = {"little-endian", "big-endian"};
  static constexpr std::string_view usual_bit_orders[] = {"first-to-last", "last-to-first"};
  const size_t order = index_among(text(object, "byte-order"), byte_orders, "a byte order");
  number.order = order == 0 ? ByteOrder::little : ByteOrder::big;
  number.reversed = find(object, "bit-order") != nullptr &&
                    index_among(text(object, "bit-order"), usual_bit_orders, "a bit order") != order;
  number.bits = natural(object, "length");
  number.alignment_bits = natural(object, "alignment", 1);
  return number;
}

FieldClass string_class(const Json& object, FieldClass::Form form) {
  static constexpr std::string_view encodings[] = {"utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be"};
  const size_t encoding = index_among(text(object, "encoding", "utf-8"), encodings, "an encoding");
  return {.form = form,
          .alignment_bits = 8,
          .order = encoding % 2 == 1 ? ByteOrder::little : ByteOrder::big,
          .code_unit_bytes = static_cast<uint8_t>(1 << ((encoding + 1) / 2))};
}

class FragmentReader {
 public:
  explicit FragmentReader(Metadata& metadata) : metadata_(metadata) {}

  void add(const Json& fragment) {
    const std::string type = text(fragment, "type");
    if ((type == "preamble") == std::exchange(has_preamble_, true))
      refuse("a preamble must come first, once");
    if (type == "preamble") {
      add_preamble(fragment);
    } else if (type == "field-class-alias") {
      ClassPointer aliased = class_at(fragment, "field-class", 0);
      aliases_[text(fragment, "name")] = std::move(aliased);
    } else if (type == "trace-class") {
      add_trace(fragment);
    } else if (type == "clock-class") {
      add_clock(fragment);
    } else if (type == "data-stream-class") {
      StreamClass stream{.id = natural(fragment, "id", 0),
                         .packet_context = scope_at(fragment, "packet-context-field-class"),
                         .event_header = scope_at(fragment, "event-record-header-field-class"),
                         .common_context = scope_at(fragment, "event-record-common-context-field-class")};
      for (const char* name : {"default-clock-class-name", "default-clock-class-id"}) {
        if (fragment.contains(name)) stream.clock = text(fragment, name);
      }
      metadata_.streams.push_back(std::move(stream));
    } else if (type == "event-record-class") {
      metadata_.events.push_back({.id = natural(fragment, "id", 0),
                                  .stream_class_id = natural(fragment, "data-stream-class-id", 0),
                                  .name = text(fragment, "name", ""),
                                  .context = scope_at(fragment, "specific-context-field-class"),
                                  .payload = scope_at(fragment, "payload-field-class")});
    } else {
      refuse(fmt::format("'{}' is not a type of fragment", type));
    }
  }

 private:
  void add_preamble(const Json& fragment) {
    if (const uint64_t version = natural(fragment, "version"); version != 2) {
      refuse(fmt::format("it is of CTF version {}; weft reads 1.8 and 2", version));
    }
    if (const Json* const extensions = find(fragment, "extensions", &Json::is_object)) {
      for (const auto& [name, members] : extensions->get_ref<const Json::object_t&>()) {
        if (!members.empty()) refuse(fmt::format("it needs an extension from '{}', which weft lacks", name));
      }
    }
    for (const Json& byte : list(fragment, "uuid")) {
      if (!byte.is_number_unsigned()) refuse("a UUID must be a list of bytes");
      metadata_.uuid += static_cast<char>(byte.get<uint64_t>());
    }
  }

  void add_trace(const Json& fragment) {
    metadata_.packet_header = scope_at(fragment, "packet-header-field-class");
    const Json* const environment = find(fragment, "environment", &Json::is_object);
    if (environment == nullptr) return;
    for (const auto& [name, value] : environment->get_ref<const Json::object_t&>()) {
      if (value.is_string()) {
        metadata_.environment.emplace_back(name, value.get<std::string>());
      } else if (value.is_number_integer()) {
        metadata_.environment.emplace_back(name, value.is_number_unsigned()
                                                     ? std::to_string(value.get<uint64_t>())
                                                     : std::to_string(value.get<int64_t>()));
      }
    }
  }

  void add_clock(const Json& fragment) {
    ClockClass clock{.id = text(fragment, fragment.contains("id") ? "id" : "name"),
                     .identity = text(fragment, "uid", ""),
                     .frequency_hz = natural(fragment, "frequency")};
    clock.name = text(fragment, "name", clock.id.c_str());
    const Json* const origin = find(fragment, "origin");
    clock.counts_from_epoch =
        origin != nullptr && origin->is_string() && text(fragment, "origin") == "unix-epoch";
    if (const Json* const offset = find(fragment, "offset-from-origin", &Json::is_object)) {
      const Json* const seconds = find(*offset, "seconds", &Json::is_number_integer);
      clock.offset_seconds = seconds != nullptr ? seconds->get<int64_t>() : 0;
      clock.offset_cycles = static_cast<int64_t>(natural(*offset, "cycles", 0));
    }
    metadata_.clocks.push_back(std::move(clock));
  }

  ClassPointer scope_at(const Json& fragment, const char* name) {
    if (find(fragment, name) == nullptr) return nullptr;
    ClassPointer scope = class_at(fragment, name, 0);
    if (scope->form != FieldClass::structure) refuse(fmt::format("'{}' must be a structure", name));
    return scope;
  }

  ClassPointer class_at(const Json& parent, const char* name, unsigned depth) {
    if (depth > max_nesting) refuse(fmt::format("types are nested more than {} deep", max_nesting));
    const Json& written = require(find(parent, name), name);
    if (!written.is_string()) return finish(class_of(written, depth + 1));
    const auto alias = aliases_.find(written.get<std::string>());
    if (alias == aliases_.end())
      refuse(fmt::format("the alias '{}' has not been declared", text(parent, name)));
    return alias->second;
  }

  FieldClass class_of(const Json& object, unsigned depth) {
    const std::string type = text(object, "type");
    if (type == "null-terminated-string") return string_class(object, FieldClass::terminated_string);
    if (type == "structure") return structure_of(object, depth);
    if (type == "variant" || type == "optional") return choice_of(object, type == "variant", depth);
    constexpr std::string_view infix = "-length-";
    const size_t split = type.find(infix);
    const std::string length = split != std::string::npos ? type.substr(0, split) : "";
    const std::string category = split != std::string::npos ? type.substr(split + infix.size()) : "";
    if (length == "fixed" || length == "variable") return number_class(object, category, length == "fixed");
    if ((length != "static" && length != "dynamic") ||
        (category != "string" && category != "blob" && category != "array")) {
      refuse(fmt::format("'{}' is not a type of field class", type));
    }
    FieldClass sized{.form = FieldClass::array};
    if (category == "string") {
      sized = string_class(object, FieldClass::sized_string);
    } else if (category == "blob") {
      sized.roles = roles_of(object);
      sized.members.push_back(
          {{}, finish({.alignment_bits = 8, .bits = 8, .order = ByteOrder::little, .base = 16})});
    } else {
      sized.alignment_bits = natural(object, "minimum-alignment", 1);
      sized.members.push_back({{}, class_at(object, "element-field-class", depth)});
    }
    if (length == "static") sized.length = natural(object, "length");
    if (length == "dynamic") sized.location = location_of(object, "length-field-location");
    return sized;
  }

  FieldClass structure_of(const Json& object, unsigned depth) {
    FieldClass structure{.form = FieldClass::structure,
                         .alignment_bits = natural(object, "minimum-alignment", 1)};
    std::set<std::string> names;
    for (const Json& member : list(object, "member-classes")) {
      const std::string name = text(member, "name");
      if (!names.insert(name).second) refuse(fmt::format("two members are named '{}'", name));
      structure.members.push_back({name, class_at(member, "field-class", depth)});
    }
    return structure;
  }

  FieldClass choice_of(const Json& object, bool is_variant, unsigned depth) {
    FieldClass choice{.form = is_variant ? FieldClass::variant : FieldClass::optional,
                      .location = location_of(object, "selector-field-location")};
    const auto add_option = [&](const Json& option) {
      choice.members.push_back({text(option, "name", ""), class_at(option, "field-class", depth),
                                ranges_of(list(option, "selector-field-ranges"))});
    };
    if (is_variant) {
      for (const Json& option : list(object, "options")) add_option(option);
    } else {
      add_option(object);
    }
    return choice;
  }

  Metadata& metadata_;
  bool has_preamble_ = false;
  std::map<std::string, ClassPointer> aliases_;
};

}  // namespace

void parse_fragments(std::string_view text, Metadata& metadata) {
  FragmentReader reader(metadata);
  size_t number = 0;
  for (size_t start = text.find('\x1e'); start != std::string_view::npos;) {
    metadata.valid_bytes = start;
    const size_t end = text.find('\x1e', start + 1);
    const std::string_view written = text.substr(start + 1, end - start - 1);
    start = end;
    if (written.find_first_not_of(" \t\r\n") == std::string_view::npos) continue;
    ++number;
    bool is_event = false;
    try {
      const Json fragment = Json::parse(written);
      // The JSON parser takes a NUL for the end of its input.
      const bool has_nul = written.find('\0') != std::string_view::npos;
      is_event = !has_nul && !metadata.streams.empty() && ctf::text(fragment, "type") == "event-record-class";
      reader.add(fragment);
      if (has_nul) refuse("a NUL byte follows it");
    } catch (const Json::exception& error) {
      const std::string_view reason = error.what();
      refuse(fmt::format("fragment {}: {}", number, reason.substr(reason.find(' ') + 1, 200)));
    } catch (const Error& error) {
      std::string reason = fmt::format("fragment {}: {}", number, error.problem());
      if (!is_event) refuse(std::move(reason));
      metadata.leave_out_event(std::move(reason));
    }
  }
  if (number == 0) refuse("it has no fragments");
}

}  // namespace weft::ctf
