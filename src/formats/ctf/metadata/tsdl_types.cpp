#include "formats/ctf/metadata/tsdl_types.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/ctf/limits.hpp"

namespace weft::ctf {

TsdlTypes::Braces::Braces(TsdlTypes& types) : owner(types) {
  if (owner.scopes_.size() > max_nesting)
    refuse(fmt::format("types are nested more than {} deep", max_nesting));
  owner.lexer_.expect("{");
  owner.scopes_.emplace_back();
}

ClassPointer TsdlTypes::define(const std::string& name, ClassPointer type) {
  if (!name.empty()) scopes_.back()[name] = type;
  return type;
}

ClassPointer TsdlTypes::look_up(const std::string& name) const {
  if (name.empty()) lexer_.unexpected("a type");
  for (size_t level = scopes_.size(); level-- > 0;) {
    if (const auto found = scopes_[level].find(name); found != scopes_[level].end()) return found->second;
  }
  if (lexer_.peek().category == Token::end) lexer_.unexpected("a type");
  refuse(fmt::format("the type '{}' has not been declared", name));
}

FieldClass TsdlTypes::copy_of(const FieldClass& original) {
  copied_members_ += original.members.size() + original.weight;
  if (copied_members_ > max_fields) refuse(fmt::format("it has more than {} fields", max_fields));
  return original;
}

bool TsdlTypes::accept_alias() {
  if (lexer_.accept(";")) return true;
  if (lexer_.accept("typedef")) {
    for (const MemberClass& alias : parse_declarators()) define(alias.name, alias.field_class);
    return true;
  }
  if (!lexer_.accept("typealias")) return false;
  ClassPointer type = parse_extents(parse_type(nullptr));
  lexer_.expect(":=");
  std::string name;
  while (lexer_.peek().category == Token::word || lexer_.at("*")) {
    if (!lexer_.accept("const")) name.append(name.empty() ? "" : " ").append(lexer_.take().text);
  }
  if (name.empty()) lexer_.unexpected("a name");
  define(name, parse_extents(std::move(type)));
  lexer_.expect(";");
  return true;
}

bool TsdlTypes::accept_declaration() {
  if (accept_alias()) return true;
  if (!lexer_.at("struct") && !lexer_.at("variant") && !lexer_.at("enum")) return false;
  parse_type(nullptr);
  // The grammar lets several definitions share one semicolon.
  lexer_.accept(";");
  return true;
}

ClassPointer TsdlTypes::parse_type(std::string* declared) {
  lexer_.accept("const");
  if (lexer_.accept("integer")) return parse_integer();
  if (lexer_.accept("floating_point")) return parse_real();
  if (lexer_.accept("enum")) return parse_enumeration();
  if (lexer_.accept("struct")) return parse_structure();
  if (lexer_.accept("variant")) return parse_variant();
  if (!lexer_.accept("string")) return parse_type_name(declared);
  if (lexer_.at("{")) parse_attributes();
  return finish({.form = FieldClass::terminated_string, .alignment_bits = 8});
}

ClassPointer TsdlTypes::parse_type_name(std::string* declared) {
  std::string name;
  while (lexer_.peek().category == Token::word || lexer_.at("*")) {
    if (lexer_.accept("const")) continue;
    const Token word = lexer_.take();
    const bool is_last = lexer_.peek().category != Token::word && !lexer_.at("*");
    if (declared != nullptr && is_last && word.category == Token::word && !name.empty()) {
      *declared = word.text;
    } else {
      name.append(name.empty() ? "" : " ").append(word.text);
    }
  }
  return look_up(name);
}

/// "struct NAME" and the like, or nothing where the type has no name.
std::string TsdlTypes::parse_tag(std::string_view keyword) {
  if (lexer_.peek().category != Token::word) return {};
  return fmt::format("{} {}", keyword, lexer_.take().text);
}

ClassPointer TsdlTypes::parse_enumeration() {
  const std::string name = parse_tag("enum");
  if (!lexer_.at(":") && !lexer_.at("{")) return look_up(name);
  ClassPointer container;
  if (!lexer_.accept(":")) {
    container = look_up("int");
  } else {
    container = lexer_.accept("integer") ? parse_integer() : parse_type_name(nullptr);
  }
  if (container->form != FieldClass::integer) refuse("an enumeration must be based on an integer");
  FieldClass enumeration = copy_of(*container);
  enumeration.labels.clear();
  enumeration.is_character = false;

  const auto parse_bound = [&] {
    const Attribute bound = parse_value();
    if (!bound.magnitude) refuse(fmt::format("'{}' is not a number", bound.text));
    return bound.negative ? 0 - *bound.magnitude : *bound.magnitude;
  };
  lexer_.expect("{");
  for (uint64_t next = 0; !lexer_.at("}");) {
    Label label{.low = next, .high = next};
    label.name = lexer_.peek().category == Token::string
                     ? unquote(lexer_.take().text)
                     : std::string(lexer_.expect(Token::word, "a label").text);
    if (lexer_.accept("=")) {
      label.low = parse_bound();
      label.high = lexer_.accept("...") ? parse_bound() : label.low;
    }
    next = label.high + 1;
    enumeration.labels.push_back(std::move(label));
    if (!lexer_.accept(",")) break;
  }
  lexer_.expect("}");
  return define(name, finish(std::move(enumeration)));
}

ClassPointer TsdlTypes::parse_structure() {
  const std::string name = parse_tag("struct");
  if (!lexer_.at("{")) return look_up(name);
  FieldClass structure{.form = FieldClass::structure, .members = parse_members()};
  if (lexer_.accept("align")) {
    lexer_.expect("(");
    structure.alignment_bits = lexer_.expect(Token::number, "an alignment").value;
    lexer_.expect(")");
  }
  return define(name, finish(std::move(structure)));
}

ClassPointer TsdlTypes::parse_variant() {
  const std::string name = parse_tag("variant");
  std::optional<Location> selector;
  if (lexer_.accept("<")) {
    selector = parse_location();
    lexer_.expect(">");
  }
  if (lexer_.at("{")) {
    return define(name,
                  finish({.form = FieldClass::variant, .location = selector, .members = parse_members()}));
  }
  FieldClass variant = copy_of(*look_up(name));
  if (selector) variant.location = selector;
  return finish(std::move(variant));
}

std::vector<MemberClass> TsdlTypes::parse_members() {
  const Braces braces(*this);
  std::vector<MemberClass> members;
  std::set<std::string> names;
  while (!lexer_.accept("}")) {
    if (accept_alias()) continue;
    for (MemberClass& member : parse_declarators()) {
      if (!names.insert(member.name).second) refuse(fmt::format("two members are named '{}'", member.name));
      members.push_back(std::move(member));
    }
  }
  return members;
}

/// `TYPE a, b[2];`. There are none where the statement only defines a named type.
std::vector<MemberClass> TsdlTypes::parse_declarators() {
  std::string name;
  const ClassPointer type = parse_type(&name);
  std::vector<MemberClass> declared;
  if (name.empty() && lexer_.accept(";")) return declared;
  do {
    if (name.empty()) name = lexer_.expect(Token::word, "a name").text;
    declared.push_back({std::exchange(name, {}), parse_extents(type)});
  } while (lexer_.accept(","));
  lexer_.expect(";");
  return declared;
}

ClassPointer TsdlTypes::parse_extents(ClassPointer element, unsigned depth) {
  if (!lexer_.accept("[")) return element;
  if (depth > max_nesting) refuse(fmt::format("types are nested more than {} deep", max_nesting));
  FieldClass array{.form = FieldClass::array};
  if (lexer_.peek().category == Token::number) {
    array.length = lexer_.take().value;
  } else {
    array.location = parse_location();
  }
  lexer_.expect("]");
  element = parse_extents(std::move(element), depth + 1);
  if (element->is_character && element->bits == 8 && element->alignment_bits == 8) {
    array.form = FieldClass::sized_string;
    array.alignment_bits = 8;
  } else {
    array.members.push_back({{}, std::move(element)});
  }
  return finish(std::move(array));
}

Location TsdlTypes::parse_location() {
  static constexpr std::string_view scope_names[scope_count] = {
      "trace.packet.header.",  "stream.packet.context.", "stream.event.header.",
      "stream.event.context.", "event.context.",         "event.fields."};
  const std::string dotted = parse_dotted_name();
  std::string_view rest = dotted;
  Location location;
  for (size_t scope = 0; scope < scope_count && !location.origin; ++scope) {
    if (!rest.starts_with(scope_names[scope])) continue;
    location.origin = static_cast<Scope>(scope);
    rest.remove_prefix(scope_names[scope].size());
  }
  while (!rest.empty()) {
    location.path.emplace_back(rest.substr(0, rest.find('.')));
    rest.remove_prefix(std::min(rest.size(), location.path.back().size() + 1));
  }
  return location;
}

}  // namespace weft::ctf
