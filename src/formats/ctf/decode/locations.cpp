// Finds the fields that lengths and selectors name.

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "formats/ctf/decode/node_compiler.hpp"

namespace weft::ctf {
namespace {

std::string_view without_underscore(std::string_view name) {
  return name.substr(name.starts_with('_') ? 1 : 0);
}

std::string dotted(const Location& location) {
  std::string text;
  for (const std::string& name : location.path) text.append(text.empty() ? "" : ".").append(name);
  return text;
}

}  // namespace

bool NodeCompiler::is_open(const Node& node) const {
  return std::find(open_.begin(), open_.end(), &node) != open_.end();
}

Node* NodeCompiler::child_named(Node& parent, std::string_view name) const {
  count_fields(parent.children.size() / 256);
  Node* loose_match = nullptr;
  for (size_t index = 0; index < parent.children.size(); ++index) {
    const std::string& own = parent.source->members[index].name;
    if (own == name) return &parent.children[index];
    if (metadata_.is_tsdl && without_underscore(own) == without_underscore(name)) {
      loose_match = &parent.children[index];
    }
  }
  return loose_match;
}

/// Finds the nodes that a path names. A path through a variant names one node in each option.
void NodeCompiler::descend(Node& node, std::span<const std::string> path, std::vector<Node*>& found) const {
  switch (node.source->form) {
    case FieldClass::structure:
      if (Node* const child = path.empty() ? nullptr : child_named(node, path[0])) {
        descend(*child, path.subspan(1), found);
      }
      break;
    case FieldClass::array:
      if (is_open(node)) descend(node.children[0], path, found);
      break;
    case FieldClass::variant:
    case FieldClass::optional:
      if (Node* const option = metadata_.is_tsdl && !path.empty() ? child_named(node, path[0]) : nullptr) {
        descend(*option, path.subspan(1), found);
      } else if (is_open(node)) {
        descend(node.children.back(), path, found);
      } else {
        count_fields(node.children.size());
        for (Node& each : node.children) descend(each, path, found);
      }
      break;
    case FieldClass::integer:
    case FieldClass::boolean:
    case FieldClass::variable_integer:
      if (path.empty()) found.push_back(&node);
      break;
    default:
      break;
  }
}

std::vector<Node*> NodeCompiler::locate(const Location& location) const {
  std::vector<Node*> found;
  if (location.origin) {
    if (Node* const root = roots_[static_cast<size_t>(*location.origin)])
      descend(*root, location.path, found);
    return found;
  }
  // CTF 2 says which enclosing structure is meant. TSDL tries each in turn, and then the earlier scopes.
  unsigned level = 0;
  for (size_t index = open_.size(); index-- > 0 && found.empty();) {
    if (open_[index]->source->form != FieldClass::structure) continue;
    if (metadata_.is_tsdl || level++ == location.levels_up) descend(*open_[index], location.path, found);
  }
  for (auto scope = static_cast<size_t>(scope_); metadata_.is_tsdl && scope-- > 0 && found.empty();) {
    if (roots_[scope] != nullptr) descend(*roots_[scope], location.path, found);
  }
  return found;
}

std::vector<Node*> NodeCompiler::bind_input(Node& node) {
  const Location& location = *node.source->location;
  if (metadata_.is_tsdl && !location.origin && location.path.size() == 2 && location.path[0] == "env") {
    const std::string_view entry = metadata_.environment_entry(location.path[1]);
    if (std::from_chars(entry.begin(), entry.end(), node.length).ec == std::errc()) return {};
  }
  std::vector<Node*> source_nodes = locate(location);
  if (source_nodes.empty())
    refuse(fmt::format("'{}' does not name an earlier integer field", dotted(location)));

  // Each scope has its own registers, so that find_shortcut can tell whether only the header reads one.
  const auto [entry, is_new] =
      registers_[static_cast<size_t>(scope_)].try_emplace(source_nodes, register_count_);
  node.input_register = entry->second;
  if (!is_new) return source_nodes;
  ++register_count_;
  for (Node* const giver : source_nodes) {
    giver->output_registers.push_back(node.input_register);
    giver->has_effects = true;
  }
  return source_nodes;
}

}  // namespace weft::ctf
