#include "formats/ctf/decode/node_compiler.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "formats/ctf/limits.hpp"

namespace weft::ctf {
namespace {

bool can_be_packed(const Node& element) {
  return element.is_loadable() && element.alignment_mask < element.bits && !element.has_effects;
}

bool is_weft_boolean(const FieldClass& source) {
  return source.labels.size() == 2 && source.labels[0].name == "false" && source.labels[1].name == "true";
}

/// Recognises the structures in which weft writes a nested sequence, a variant or an optional value, and
/// restores the original type.
void unwrap(Node& node) {
  const std::vector<MemberClass>& members = node.source->members;
  if (members.size() != 2) return;
  if (node.code == Node::structure && members[0].name == "__weft_selector") {
    node.code = Node::wrapper;
    node.type = node.children[1].type;
  } else if (node.code == Node::variant && members[1].name == "weft_absent") {
    node.code = Node::optional;
    std::erase_if(node.choices, [](const Node::Choice& choice) { return choice.option != 0; });
    Type type = *node.children[0].type;
    type.is_optional = true;
    node.type = std::make_shared<const Type>(std::move(type));
  }
}

}  // namespace

NodeCompiler::NodeCompiler(const Metadata& metadata)
    : metadata_(metadata), is_weft_(metadata.environment_entry("tracer_name") == "weft") {
  const auto include = [&](std::initializer_list<const ClassPointer*> scopes) {
    for (const ClassPointer* scope : scopes)
      whole_bytes_ = whole_bytes_ && (!*scope || (*scope)->whole_bytes);
  };
  include({&metadata.packet_header});
  for (const StreamClass& stream : metadata.streams) {
    include({&stream.packet_context, &stream.event_header, &stream.common_context});
  }
  for (const EventClass& event : metadata.events) include({&event.context, &event.payload});
}

bool NodeCompiler::is_over_limit() const { return fields_ > max_fields; }

void NodeCompiler::count_fields(size_t fields) const {
  fields_ += fields;
  if (is_over_limit()) refuse(fmt::format("it has more than {} fields", max_fields));
}

void NodeCompiler::compile(Scope scope, const ClassPointer& field_class, Node& root) {
  static const FieldClass empty{.form = FieldClass::structure};
  scope_ = scope;
  open_.clear();
  for (auto later = static_cast<size_t>(scope); later < scope_count; ++later) {
    roots_[later] = nullptr;
    registers_[later].clear();
  }
  if (scope == Scope::packet_context) mapped_clock_.reset();
  roots_[static_cast<size_t>(scope)] = &root;
  compile_node(field_class ? *field_class : empty, {}, root);
}

void NodeCompiler::compile_node(const FieldClass& source, std::string_view name, Node& node) {
  count_fields(source.weight);
  node.source = &source;
  node.alignment_mask = static_cast<uint32_t>(source.alignment_bits - 1) | (whole_bytes_ ? 7 : 0);
  node.length = source.length;
  node.big_endian = (source.order == ByteOrder::of_trace ? metadata_.order : source.order) == ByteOrder::big;
  if (scope_ <= Scope::event_header)
    node.roles = metadata_.is_tsdl ? roles_by_name(source, name) : source.roles;
  node.has_effects = node.roles != 0;
  const std::vector<Node*> inputs = source.location ? bind_input(node) : std::vector<Node*>();

  // Locations are resolved to addresses of nodes, so the list must not move as it grows.
  node.children.reserve(source.members.size());
  open_.push_back(&node);
  for (const MemberClass& member : source.members) {
    compile_node(*member.field_class, member.name, node.children.emplace_back());
  }
  open_.pop_back();

  Type type;
  switch (source.form) {
    case FieldClass::terminated_string:
      node.code = source.code_unit_bytes == 1 ? Node::terminated_string : Node::wide_terminated_string;
      type.kind = Kind::string;
      break;
    case FieldClass::sized_string:
      node.code = Node::sized_string;
      type.kind = Kind::string;
      break;
    case FieldClass::array:
      node.code = can_be_packed(node.children[0]) ? Node::packed_array : Node::array;
      type.kind = Kind::array;
      type.element = node.children[0].type;
      if (node.input_register == Node::no_register) type.length = node.length;
      break;
    case FieldClass::structure:
    case FieldClass::variant:
      node.code = source.form == FieldClass::variant ? Node::variant : Node::structure;
      type.kind = source.form == FieldClass::variant ? Kind::variant : Kind::structure;
      for (size_t index = 0; index < source.members.size(); ++index) {
        type.members.push_back({shown_name(source, source.members[index].name), node.children[index].type});
      }
      break;
    case FieldClass::optional:
      node.code = Node::optional;
      type = *node.children[0].type;
      type.is_optional = true;
      count_fields(source.members[0].field_class->weight + type.members.size());
      break;
    default:
      compile_number(node, type);
  }
  if (node.code == Node::variant || node.code == Node::optional) compile_choices(inputs, node);
  node.type = std::make_shared<const Type>(std::move(type));
  if (is_weft_) unwrap(node);
}

void NodeCompiler::compile_number(Node& node, Type& type) const {
  const FieldClass& source = *node.source;
  const bool is_variable = source.form == FieldClass::variable_integer;
  node.bits = is_variable ? 64 : static_cast<uint8_t>(source.bits);
  type = {.kind = source.is_signed ? Kind::signed_integer : Kind::unsigned_integer,
          .bits = node.bits,
          .base = source.base,
          .swapped = node.big_endian != (std::endian::native == std::endian::big),
          .is_bit_map = source.is_bit_map};
  if (source.form == FieldClass::real) {
    type.kind = Kind::real;
  } else if (source.form == FieldClass::boolean || (is_weft_ && is_weft_boolean(source))) {
    type.kind = Kind::boolean;
    if (node.is_loadable() && node.bits == 8) node.code = Node::byte_boolean;
  } else {
    type.labels = source.labels;
    if (is_variable) {
      node.code = Node::variable_integer;
    } else if (node.is_loadable() && (!type.swapped || node.bits == 8)) {
      node.code = source.is_signed ? Node::plain_signed : Node::plain_unsigned;
    }
  }
}

void NodeCompiler::compile_choices(const std::vector<Node*>& selectors, Node& node) const {
  if (selectors.empty()) refuse("a variant has no tag");
  if (metadata_.is_tsdl) {
    count_fields(selectors[0]->source->labels.size());
    for (const Label& label : selectors[0]->source->labels) {
      if (const Node* const option = child_named(node, label.name)) {
        node.choices.push_back(
            {{label.low, label.high}, static_cast<uint32_t>(option - node.children.data())});
      }
    }
  } else if (node.code == Node::optional && selectors[0]->source->form == FieldClass::boolean) {
    node.choices.push_back({{1, UINT64_MAX}, 0});
  } else {
    for (uint32_t option = 0; option < node.children.size(); ++option) {
      count_fields(node.source->members[option].ranges.size());
      for (const Range& range : node.source->members[option].ranges) node.choices.push_back({range, option});
    }
  }
  if (node.choices.empty()) refuse("no value of a tag selects any of its options");
}

Roles NodeCompiler::roles_by_name(const FieldClass& source, std::string_view name) {
  struct Convention {
    Scope scope;
    std::string_view name;
    Role role;
  };
  static constexpr Convention conventions[] = {
      {Scope::packet_header, "magic", Role::magic},
      {Scope::packet_header, "stream_id", Role::stream_class_id},
      {Scope::packet_header, "stream_instance_id", Role::stream_id},
      {Scope::packet_context, "packet_size", Role::total_bits},
      {Scope::packet_context, "content_size", Role::content_bits},
      {Scope::packet_context, "timestamp_begin", Role::clock},
      {Scope::packet_context, "timestamp_end", Role::end_clock},
      {Scope::packet_context, "events_discarded", Role::discarded_events},
      {Scope::packet_context, "packet_seq_num", Role::sequence_number},
      {Scope::event_header, "id", Role::event_class_id},
      {Scope::event_header, "timestamp", Role::clock},
  };
  if (name.starts_with('_')) name.remove_prefix(1);
  // A packet's context can hold a user's own structures, whose names mean nothing here.
  if (scope_ == Scope::packet_context && open_.size() != 1) return 0;
  if (scope_ == Scope::packet_header && name == "uuid" && source.form == FieldClass::array) {
    return bit_of(Role::uuid);
  }
  if (source.form != FieldClass::integer) return 0;
  Roles roles = scope_ == Scope::event_header && !source.clock.empty() ? bit_of(Role::clock) : 0;
  for (const Convention& convention : conventions) {
    if (convention.scope == scope_ && convention.name == name) roles |= bit_of(convention.role);
  }
  const bool is_time = (roles & (bit_of(Role::clock) | bit_of(Role::end_clock))) != 0;
  if (is_time && mapped_clock_.value_or("").empty()) mapped_clock_ = source.clock;
  return roles;
}

/// TSDL escapes a name with a leading underscore. It is dropped, unless the name would then clash with a
/// sibling's.
std::string NodeCompiler::shown_name(const FieldClass& parent, const std::string& name) const {
  if (!metadata_.is_tsdl || !name.starts_with('_')) return name;
  if (is_weft_ && name.find("_weft") != std::string::npos) {
    count_fields(metadata_.environment.size() / 256);
    const std::string_view original = metadata_.environment_entry("weft_name" + name);
    if (!original.empty()) return std::string(original);
  }
  count_fields(parent.members.size() / 256);
  const std::string_view bare = std::string_view(name).substr(1);
  const bool clashes =
      !bare.starts_with('_') && std::any_of(parent.members.begin(), parent.members.end(),
                                            [&](const auto& other) { return other.name == bare; });
  return clashes ? name : std::string(bare);
}

}  // namespace weft::ctf
