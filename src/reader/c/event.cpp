#include "reader/c/bridge.hpp"

using namespace weft;
using namespace weft::reader;

namespace {

static_assert(sizeof(Value) <= sizeof(weft_value));
static_assert(WEFT_KIND_STRUCTURE == static_cast<int>(Kind::structure));

weft_value to_c(Value value) {
  while (value.kind() == Kind::variant) value = value.selected();
  weft_value result{};
  std::memcpy(&result, &value, sizeof value);
  return result;
}

Value from_c(const weft_value& value) {
  Value result;
  std::memcpy(static_cast<void*>(&result), &value, sizeof result);
  return result;
}

}  // namespace

const char* weft_event_name(const weft_event* event) { return unwrap(event).name().c_str(); }
bool weft_event_has_time(const weft_event* event) { return unwrap(event).type().has_time; }
int64_t weft_event_time_ns(const weft_event* event) { return unwrap(event).time_ns(); }
size_t weft_event_trace(const weft_event* event) { return unwrap(event).trace(); }
int32_t weft_event_cpu(const weft_event* event) { return unwrap(event).cpu().value_or(-1); }
int64_t weft_event_pid(const weft_event* event) { return unwrap(event).pid().value_or(-1); }
int64_t weft_event_tid(const weft_event* event) { return unwrap(event).tid().value_or(-1); }
weft_text weft_event_comm(const weft_event* event) { return to_text(unwrap(event).comm()); }
weft_text weft_event_instance(const weft_event* event) { return to_text(unwrap(event).instance()); }
weft_value weft_event_kernel_stack(const weft_event* event) { return to_c(unwrap(event).kernel_stack()); }
weft_value weft_event_user_stack(const weft_event* event) { return to_c(unwrap(event).user_stack()); }

const char* weft_event_message(const weft_event* event) {
  thread_local std::string message;
  message.clear();
  return guarded<const char*>(
      nullptr, [&] { return unwrap(event).append_message(message) ? message.c_str() : nullptr; });
}

weft_value weft_event_value(const weft_event* event, const weft_field* field) {
  return to_c(field != nullptr ? unwrap(event).value(field->handle) : Value());
}

int weft_event_integer(const weft_event* event, const weft_field* field, int64_t* result) {
  return guarded(-1, [&] {
    if (field == nullptr) throw Error(EINVAL, "the field is NULL");
    *result = unwrap(event).get<int64_t>(field->handle);
    return 0;
  });
}

size_t weft_event_field_count(const weft_event* event) { return unwrap(event).type().fields.size(); }
size_t weft_event_context_count(const weft_event* event) { return unwrap(event).type().context.size(); }

weft_value weft_event_field_at(const weft_event* event, size_t index, const char** name) {
  const EventType& type = unwrap(event).type();
  const Field* field = nullptr;
  if (index < type.fields.size()) {
    field = &type.fields[index];
  } else if (index - type.fields.size() < type.context.size()) {
    field = &type.context[index - type.fields.size()];
  }
  if (name != nullptr) *name = field != nullptr ? field->name.c_str() : nullptr;
  return to_c(field != nullptr ? unwrap(event).value(*field) : Value());
}

weft_kind weft_value_kind(weft_value value) { return static_cast<weft_kind>(from_c(value).kind()); }
int64_t weft_value_signed(weft_value value) { return static_cast<int64_t>(weft_value_unsigned(value)); }
uint64_t weft_value_unsigned(weft_value value) {
  return from_c(value).is_integer() ? from_c(value).bits() : 0;
}
size_t weft_value_size(weft_value value) { return from_c(value).size(); }

double weft_value_real(weft_value value) {
  const Value number = from_c(value);
  return number.is_integer() || number.kind() == Kind::real ? number.as<double>() : 0;
}

weft_text weft_value_text(weft_value value) {
  return to_text(from_c(value).kind() == Kind::string ? from_c(value).text() : std::string_view());
}

const char* weft_value_label(weft_value value) {
  const Value number = from_c(value);
  if (number.type() == nullptr) return nullptr;
  for (const Label& label : number.type()->labels) {
    if (number.has(label)) return label.name.c_str();
  }
  return nullptr;
}

weft_value weft_value_at(weft_value value, size_t index, const char** name) {
  const Value parent = from_c(value);
  const bool is_member = parent.kind() == Kind::structure && index < parent.size();
  if (name != nullptr) *name = is_member ? parent.type()->members[index].name.c_str() : nullptr;
  return to_c(parent[index]);
}

int64_t weft_loss_begin_ns(const weft_loss* loss) { return unwrap(loss).begin_ns; }
int64_t weft_loss_end_ns(const weft_loss* loss) { return unwrap(loss).end_ns; }
size_t weft_loss_trace(const weft_loss* loss) { return unwrap(loss).trace; }
uint64_t weft_loss_packets(const weft_loss* loss) { return unwrap(loss).packets; }
int64_t weft_loss_events(const weft_loss* loss) {
  return static_cast<int64_t>(unwrap(loss).events.value_or(UINT64_MAX));
}
int32_t weft_loss_cpu(const weft_loss* loss) { return unwrap(loss).cpu.value_or(-1); }
int64_t weft_loss_pid(const weft_loss* loss) { return unwrap(loss).pid.value_or(-1); }
int64_t weft_loss_tid(const weft_loss* loss) { return unwrap(loss).tid.value_or(-1); }
