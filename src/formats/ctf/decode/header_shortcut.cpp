#include <algorithm>
#include <utility>

#include "formats/ctf/decode/program.hpp"

namespace weft::ctf {
namespace {

/// Walks a header, taking the first choice of a variant that the id selects, as in LTTng's compact forms.
class ShortcutFinder {
 public:
  explicit ShortcutFinder(const Node& header) { shortcut_.alignment_mask = header.alignment_mask; }

  bool add(const Node& node) {
    if (node.alignment_mask > shortcut_.alignment_mask || shortcut_.size_bits > 4096) return false;
    shortcut_.size_bits = static_cast<uint32_t>(align_up(shortcut_.size_bits, node.alignment_mask));
    if (node.code == Node::structure) {
      return std::all_of(node.children.begin(), node.children.end(),
                         [&](const Node& child) { return add(child); });
    }
    if (node.code == Node::variant) {
      if (node.input_register != std::exchange(id_register_, Node::no_register)) return false;
      shortcut_.usual_ids = node.choices[0].range;
      return add(node.children[node.choices[0].option]);
    }
    return node.code <= Node::number && add_number(node);
  }

  /// Empty if an event needs a register that the header sets, since the shortcut sets no registers.
  std::optional<HeaderShortcut> result() const {
    return id_register_ == Node::no_register ? std::optional(shortcut_) : std::nullopt;
  }

 private:
  bool add_number(const Node& node) {
    const uint32_t offset = shortcut_.size_bits;
    shortcut_.size_bits += node.bits;
    if (!node.has_effects) return true;
    const bool is_id = node.roles == bit_of(Role::event_class_id);
    HeaderShortcut::Bits& bits = is_id ? shortcut_.id : shortcut_.time;
    if ((!is_id && node.roles != bit_of(Role::clock)) || bits.mask != 0 || node.big_endian ||
        node.source->reversed || node.source->is_signed || offset % 8 + node.bits > 64 ||
        node.output_registers.size() > (is_id ? 1U : 0U)) {
      return false;
    }
    bits = {offset, UINT64_MAX >> (64 - node.bits)};
    if (!node.output_registers.empty()) id_register_ = node.output_registers[0];
    return true;
  }

  HeaderShortcut shortcut_;
  uint32_t id_register_ = Node::no_register;
};

}  // namespace

std::optional<HeaderShortcut> find_shortcut(const Node& header) {
  ShortcutFinder finder(header);
  return header.alignment_mask >= 7 && finder.add(header) ? finder.result() : std::nullopt;
}

}  // namespace weft::ctf
