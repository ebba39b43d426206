#pragma once

#include <array>
#include <map>
#include <span>

#include "formats/ctf/decode/node.hpp"
#include "formats/ctf/metadata/metadata.hpp"

namespace weft::ctf {

/// Turns field classes into nodes, and joins each length and selector to the field that gives it through a
/// register. Failures throw Error.
class NodeCompiler {
 public:
  explicit NodeCompiler(const Metadata& metadata);

  /// Call it for the scopes in their stored order. Each call replaces the previous scope of that kind and all
  /// later ones, and `root` must not move until it is replaced. A null class means an empty structure.
  void compile(Scope scope, const ClassPointer& field_class, Node& root);

  uint32_t register_count() const { return register_count_; }
  /// TSDL: the clock to which the last stream class maps its fields. It is "" if they have timestamps but
  /// name no clock.
  const std::optional<std::string>& mapped_clock() const { return mapped_clock_; }
  bool is_weft() const { return is_weft_; }
  /// Counts work against the limit on fields.
  void count_fields(size_t fields) const;
  bool is_over_limit() const;

 private:
  void compile_node(const FieldClass& source, std::string_view name, Node& node);
  void compile_number(Node& node, Type& type) const;
  void compile_choices(const std::vector<Node*>& selectors, Node& node) const;
  Roles roles_by_name(const FieldClass& source, std::string_view name);
  std::string shown_name(const FieldClass& parent, const std::string& name) const;

  std::vector<Node*> bind_input(Node& node);
  std::vector<Node*> locate(const Location& location) const;
  void descend(Node& node, std::span<const std::string> path, std::vector<Node*>& found) const;
  Node* child_named(Node& parent, std::string_view name) const;
  bool is_open(const Node& node) const;

  const Metadata& metadata_;
  bool is_weft_;
  bool whole_bytes_ = true;  ///< Whether every field of the trace starts on a byte.
  Scope scope_ = Scope::packet_header;
  std::array<Node*, scope_count> roots_{};
  std::vector<Node*> open_;  ///< The nodes being compiled, outermost first.
  /// Each scope's registers, by the nodes that set them.
  std::array<std::map<std::vector<Node*>, uint32_t>, scope_count> registers_;
  uint32_t register_count_ = 0;
  std::optional<std::string> mapped_clock_;
  mutable size_t fields_ = 0;
};

}  // namespace weft::ctf
