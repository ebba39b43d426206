// Decides where each field of an event is found, and which fields say where the event happened.

#include <algorithm>
#include <utility>

#include "formats/ctf/decode/program.hpp"
#include "formats/ctf/limits.hpp"
#include "formats/ctf/origin_names.hpp"
#include "model/types.hpp"

namespace weft::ctf {
namespace {

using detail::Place;

/// The size of a field that can be read where it lies, without the decoder.
std::optional<uint64_t> size_in_place_bytes(const Node& node) {
  if (node.has_effects || node.input_register != Node::no_register || node.length > max_event_bytes)
    return {};
  if (node.is_loadable()) return node.bits / 8;
  if (node.code == Node::packed_array) return node.length * (node.children[0].bits / 8);
  if (node.code == Node::sized_string && node.source->code_unit_bytes == 1) return node.length;
  return {};
}

Field first_of(const std::vector<Field>& fields, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const Field& field : fields) {
      if (field.name == name) return field;
    }
  }
  return {};
}

/// weft declares stacks, and other contexts with a length or a tag, ahead of an event's own fields, for
/// babeltrace2's sake.
void move_to_context(EventType& type) {
  constexpr std::string_view prefix = "weft_context_";
  std::vector<Field>& fields = type.fields;
  auto own = fields.begin();
  for (const std::string name : {"callstack_kernel", "callstack_user"}) {
    if (own == fields.end() || own->name != name || own->type->kind != Kind::array) continue;
    ++own;
    if (own != fields.end() && own->name == name + "_flags") ++own;
  }
  for (; own != fields.end() && own->name.starts_with(prefix); ++own) own->name.erase(0, prefix.size());
  type.context.insert(type.context.end(), fields.begin(), own);
  fields.erase(fields.begin(), own);
}

void assign_roles(EventType& type, EventPlan& plan) {
  type.roles = {.pid = first_of(type.context, pid_names.contexts),
                .tid = first_of(type.context, tid_names.contexts),
                .comm = first_of(type.context, comm_names.contexts),
                .kernel_stack = first_of(type.context, {"callstack_kernel"}),
                .user_stack = first_of(type.context, {"callstack_user"})};
  plan.cpu = first_of(type.context, cpu_names.contexts);
  if (plan.cpu.place.how == Place::shared) plan.cpu = {};
  if (!type.roles.pid.type) type.roles.pid = first_of(type.fields, {pid_names.perf_field});
  if (!type.roles.tid.type) type.roles.tid = first_of(type.fields, {tid_names.perf_field});
  if (!plan.cpu.type) plan.cpu = first_of(type.fields, {cpu_names.perf_field});

  std::erase_if(type.context, [](const Field& field) {
    return field.place.how == Place::shared &&
           (field.name == "cpu_id" || field.name == "pid" || field.name == "tid" || field.name == "procname");
  });
}

}  // namespace

void plan_event(std::span<Node, 3> scopes, const StreamPlan& stream, bool is_weft, EventType& type,
                EventPlan& plan) {
  plan.type = &type;
  bool is_first = true;
  uint32_t pending_mask = 0;  // A scope's alignment passes to the next field.
  for (Node& scope : scopes) {
    pending_mask |= scope.alignment_mask;
    for (size_t index = 0; index < scope.children.size(); ++index) {
      Node& node = scope.children[index];
      node.alignment_mask |= std::exchange(pending_mask, 0);
      if (std::exchange(is_first, false)) plan.alignment_mask = node.alignment_mask;

      const std::string& name = scope.type->members[index].name;
      const bool is_hidden = is_weft && name.starts_with('_') && !node.output_registers.empty();
      const uint64_t offset_bits = align_up(plan.fixed_bits, node.alignment_mask);
      const std::optional<uint64_t> size = size_in_place_bytes(node);
      Field field;
      if (plan.rest.empty() && size && node.alignment_mask <= plan.alignment_mask &&
          offset_bits / 8 + *size <= max_event_bytes) {
        field = model::fixed_field(name, node.type, static_cast<uint32_t>(offset_bits / 8),
                                   static_cast<uint32_t>(*size));
        plan.fixed_bits = static_cast<uint32_t>(offset_bits + *size * 8);
      } else {
        field = {name, node.type, {Place::decoded, static_cast<uint32_t>(plan.rest.size())}};
        plan.rest.push_back(std::move(node));
      }
      if (!is_hidden) (&scope == &scopes.back() ? type.fields : type.context).push_back(std::move(field));
    }
  }
  // An empty structure is still aligned.
  if (is_first) {
    plan.alignment_mask = pending_mask;
  } else if (pending_mask > (plan.rest.empty() ? 7 : 0)) {
    plan.rest.push_back(
        {.code = Node::structure, .alignment_mask = pending_mask, .type = scopes.back().type});
  }

  for (uint32_t index = 0; index < stream.packet_context.children.size(); ++index) {
    const Member& member = stream.packet_context.type->members[index];
    if (stream.packet_context.children[index].roles == 0 &&
        first_of(type.context, {member.name}).name.empty()) {
      type.context.push_back({member.name, member.type, {Place::shared, index}});
    }
  }
  if (is_weft) move_to_context(type);
  assign_roles(type, plan);
}

}  // namespace weft::ctf
