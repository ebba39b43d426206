#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/ctf/metadata/field_class.hpp"
#include "formats/ctf/metadata/tsdl_lexer.hpp"

namespace weft::ctf {

/// The right side of `name = value;` or `name := type;`.
struct Attribute {
  std::string text;  ///< A string's content, dotted words, or a number in decimal.
  std::optional<uint64_t> magnitude;
  bool negative = false;
  ClassPointer type;
};

/// The assignments between a pair of braces. The accessors throw Error for a value of the wrong sort.
struct Attributes {
  std::vector<std::pair<std::string, Attribute>> entries;

  const Attribute* find(std::string_view name) const;
  std::optional<uint64_t> natural(std::string_view name) const;
  int64_t integer(std::string_view name) const;  ///< 0 if absent.
  bool truth(std::string_view name) const;       ///< False if absent.
  std::string text(std::string_view name) const;
  ClassPointer structure(std::string_view name) const;
  ByteOrder byte_order() const;
};

/// The part of TSDL that describes types, and the names that it has given them.
class TsdlTypes {
 public:
  explicit TsdlTypes(TsdlLexer& lexer) : lexer_(lexer), scopes_(1) {}

  /// Reads a typedef, a typealias or a named type's definition, with its semicolon, if one comes next.
  bool accept_declaration();
  Attributes parse_attributes();

 private:
  /// A scope: the type names that are declared between a pair of braces are forgotten at its end.
  struct Braces {
    explicit Braces(TsdlTypes& types);
    ~Braces() { owner.scopes_.pop_back(); }
    TsdlTypes& owner;
  };

  /// A typedef, a typealias or an empty statement.
  bool accept_alias();
  /// If the type is written as a name, the name of the declared field follows with no separator, so it is
  /// read too, into `declared`.
  ClassPointer parse_type(std::string* declared);
  ClassPointer parse_type_name(std::string* declared);
  ClassPointer parse_integer();
  ClassPointer parse_real();
  ClassPointer parse_enumeration();
  ClassPointer parse_structure();
  ClassPointer parse_variant();
  std::vector<MemberClass> parse_members();
  std::vector<MemberClass> parse_declarators();
  ClassPointer parse_extents(ClassPointer element, unsigned depth = 0);
  Location parse_location();
  Attribute parse_value();
  std::string parse_dotted_name();
  std::string parse_tag(std::string_view keyword);

  ClassPointer define(const std::string& name, ClassPointer type);
  ClassPointer look_up(const std::string& name) const;
  FieldClass copy_of(const FieldClass& original);

  TsdlLexer& lexer_;
  std::vector<std::map<std::string, ClassPointer>> scopes_;
  size_t copied_members_ = 0;
};

}  // namespace weft::ctf
