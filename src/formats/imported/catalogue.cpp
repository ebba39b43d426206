#include "formats/imported/catalogue.hpp"

#include <set>

#include "model/meaning.hpp"
#include "model/types.hpp"

namespace weft::imported {
namespace {

constexpr std::string_view other_text = "trace:other";

std::vector<TypePointer> make_field_types() {
  const TypePointer address = model::integer_type(64, false, false, 16);
  const TypePointer addresses = model::array_type(address);
  return {model::integer_type(64, true),
          model::integer_type(64, false),
          address,
          std::make_shared<Type>(Type{.kind = Kind::real, .bits = 64}),
          std::make_shared<Type>(Type{.kind = Kind::boolean, .bits = 8}),
          model::integer_type(8, false),
          model::string_type(),
          addresses,
          addresses,
          addresses};
}

}  // namespace

Catalogue::Catalogue(std::deque<EventType>& types) : types_(types), field_types_(make_field_types()) {
  find_or_add_name(Author::program, other_text);
  shape_numbers_[""] = no_fields;
}

uint32_t Catalogue::name(Author author, std::string_view text) {
  // Names with one system or category mostly differ in their last letters.
  const uint64_t tail = text.size() >= sizeof(uint64_t) ? load<uint64_t>(text.end() - sizeof(uint64_t)) : 0;
  uint32_t& recent = recent_names_[((tail + text.size()) * 0x9e3779b97f4a7c15 >> 48) % recent_names_.size()];
  if (names_[recent].author != author || names_[recent].text != text) recent = find_or_add_name(author, text);
  return recent;
}

uint32_t Catalogue::find_or_add_name(Author author, std::string_view text) {
  TextMap<uint32_t>& numbers = name_numbers_[static_cast<size_t>(author)];
  if (const auto known = numbers.find(text); known != numbers.end()) return known->second;
  if (numbers.size() > max_names || text.size() > max_name_bytes || text.find('\0') != std::string_view::npos)
    return other_name;
  const auto added = numbers.emplace(text, static_cast<uint32_t>(names_.size())).first;
  names_.push_back({added->first, author});
  const auto& [programs, kernels] = name_numbers_;
  if (const auto own = programs.find(text); own != programs.end() && kernels.contains(text))
    mark_as_copy(own->second);
  return added->second;
}

uint32_t Catalogue::shape(uint32_t name, std::string_view bytes) {
  uint32_t& latest = names_[name].latest_shape;
  if (bytes.empty()) return no_fields;
  if (shapes_[latest] == bytes) [[likely]]
    return latest;
  if (const auto known = shape_numbers_.find(bytes); known != shape_numbers_.end())
    return latest = known->second;
  if (shapes_.size() > max_types_with_fields) return no_fields;
  latest = static_cast<uint32_t>(shapes_.size());
  shapes_.push_back(shape_numbers_.emplace(bytes, latest).first->first);
  return latest;
}

std::optional<uint32_t> Catalogue::type(uint32_t name, Purpose purpose, uint32_t shape) {
  std::vector<Variant>& variants = names_[name].variants;
  const auto place = std::partition_point(variants.begin(), variants.end(), [&](const Variant& variant) {
    return variant.purpose != purpose ? variant.purpose < purpose : variant.shape < shape;
  });
  if (place != variants.end() && place->purpose == purpose && place->shape == shape) [[likely]]
    return place->type;
  if (shape != no_fields && stored_.size() >= max_types_with_fields) return {};
  const auto number = static_cast<uint32_t>(stored_.size());
  variants.insert(place, {purpose, shape, number});
  add_type(names_[name], purpose, shapes_[shape]);
  return number;
}

void Catalogue::add_type(const Name& name, Purpose purpose, std::string_view shape) {
  using detail::Place;
  EventType& type = types_.emplace_back(EventType{.name = std::string(name.text), .purpose = purpose});
  StoredType& stored = stored_.emplace_back(StoredType{&type, name.author});
  const auto type_of = [&](FieldKind kind) { return field_types_[static_cast<size_t>(kind)]; };
  type.roles.pid = {"pid", type_of(FieldKind::signed_integer), {Place::shared, 0}};
  type.roles.tid = {"tid", type_of(FieldKind::signed_integer), {Place::shared, 1}};
  type.roles.comm = {"procname", type_of(FieldKind::text), {Place::shared, 2}};

  std::set<std::string> taken;
  const auto add = [&](FieldKind kind, std::string field_name, bool is_context) {
    std::ranges::replace(field_name, '\0', '_');
    while (field_name.empty() || !taken.insert(field_name).second) field_name += '_';
    const Field& field =
        (is_context ? type.context : type.fields)
            .emplace_back(Field{std::move(field_name),
                                type_of(kind),
                                {Place::decoded, static_cast<uint32_t>(stored.slots.size())}});
    stored.slots.push_back({kind, field.type.get()});
    if (kind == FieldKind::user_stack) type.roles.user_stack = field;
    if (kind == FieldKind::kernel_stack) type.roles.kernel_stack = field;
  };
  const bool is_scope = purpose == Purpose::span_begin || purpose == Purpose::span_end;
  if (is_scope || purpose == Purpose::keyed_begin || purpose == Purpose::keyed_end) {
    type.name += purpose == Purpose::span_begin || purpose == Purpose::keyed_begin ? "_begin" : "_end";
    add(FieldKind::unsigned_integer, is_scope ? "span_token" : "key", is_scope);
  }
  while (!shape.empty()) {
    const auto kind = static_cast<FieldKind>(shape[0]);
    const size_t size = static_cast<uint8_t>(shape[1]);
    add(kind, std::string(shape.substr(2, size)),
        kind == FieldKind::interrupt_flags || kind >= FieldKind::user_stack);
    shape.remove_prefix(2 + size);
  }
}

void Catalogue::correct_meanings() {
  for (const StoredType& stored : stored_) {
    EventType& type = *stored.type;
    model::Meaning& meaning = model::declare_meaning(type);
    meaning.is_kernel = stored.author == Author::kernel;
    if (meaning.role == model::Role::sample ? meaning.weight == nullptr
                                            : !meaning.is_kernel && type.purpose == Purpose::instant)
      meaning = {};
    if (meaning.role == model::Role::span_begin && meaning.span.name == other_text)
      meaning.span.name_field = type.find(real_name_field);
  }
}

}  // namespace weft::imported
