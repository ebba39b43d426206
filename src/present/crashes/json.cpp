#include "present/crashes/json.hpp"

#include "present/crashes/text.hpp"
#include "present/events/stacks.hpp"

namespace weft::present {
namespace {

template <class Enumeration>
std::string_view word_for(Enumeration value, std::initializer_list<std::string_view> words) {
  return words.begin()[static_cast<size_t>(value)];
}

void write_number(JsonWriter& json, std::optional<uint64_t> number) {
  number ? json.address(*number) : json.null();
}

void write_execution(JsonWriter& json, const Execution& execution) {
  if (execution.tid != 0) json.member("tid", execution.tid);
  if (!execution.instruction.empty()) {
    json.member("index", execution.index);
    json.member("asm", execution.instruction);
  }
  if (execution.stack.place) {
    const StackFrame& frame = execution.stack.user[*execution.stack.place];
    json.member("function", frame.function);
    if (!frame.file.empty()) {
      json.member("file", frame.file);
      json.member("line", frame.line);
    }
  }
  write_frames(json.key("stack"), execution.stack.user);
  if (execution.is_stack_cut) json.member("stack_cut", true);
}

void write_execution(JsonWriter& json, std::string_view name, const std::optional<Execution>& execution) {
  if (execution) json.key(name).object([&] { write_execution(json, *execution); });
}

void write_range(JsonWriter& json, const MemoryRange& range) {
  json.key("address").address(range.address);
  if (range.size != 0) json.member("size", range.size);
  if (!range.variable.empty()) json.member("variable", range.variable);
}

void write_store(JsonWriter& json, const Store& store) {
  write_range(json, store.range);
  write_number(json.key("value"), store.value);
  write_execution(json, store.at);
  json.key("written").object([&] {
    write_range(json, store.written);
    if (store.may_have_written_more) json.member("at_least", true);
  });
  if (store.overrun_allocation) {
    json.key("overrun").object([&] {
      write_range(json, store.overrun_block);
      write_execution(json, *store.overrun_allocation);
    });
  }
  if (!store.overwritten) return;
  json.key("overwritten").object([&] {
    json.key("value").address(store.overwritten_value);
    write_execution(json, *store.overwritten);
  });
}

void write_origin(JsonWriter& json, const Origin& origin) {
  const auto write_stores = [&](const std::vector<Store>& stores) {
    json.objects(stores, [&](const Store& store) { write_store(json, store); });
  };
  json.key("origin");
  write_stores(origin.stores);
  if (origin.omitted_stores != 0) json.member("omitted_stores", origin.omitted_stores);
  json.key("source").object([&] {
    json.member("kind", word_for(origin.end,
                                 {"constant", "computed", "allocated", "kernel", "no_store", "unseen_store",
                                  "unordered", "history_begins", "gap", "read_only", "freed"}));
    if (origin.range.address != 0) write_range(json, origin.range);
    if (origin.source) write_execution(json, *origin.source);
    if (origin.is_history_cut) json.member("history_cut", true);
    if (origin.is_initial) json.member("initial", true);
    if (origin.rivals.empty()) return;
    json.key("rivals");
    write_stores(origin.rivals);
  });
  if (origin.returning_call) {
    json.key("returned").object([&] {
      json.member("by", origin.returning_function);
      write_number(json.key("value"), origin.returned_value);
      write_execution(json, *origin.returning_call);
    });
  }
  if (const std::optional<StrayAccess>& stray = origin.stray) {
    json.key("stray").object([&] {
      json.member("kind",
                  word_for(stray->kind, {"outside_block", "unset_block", "unset_local", "after_return"}));
      json.member("use", stray->is_write ? "write" : "read");
      write_range(json, stray->range);
      write_execution(json, stray->used);
      if (!stray->made) return;
      json.key("object").object([&] {
        write_range(json, stray->object);
        write_execution(json, *stray->made);
      });
    });
  }
  if (!origin.freed) return;
  json.key("freed").object([&] {
    write_range(json, origin.freed->block);
    write_execution(json, origin.freed->freed);
    write_execution(json, "allocated", origin.freed->allocated);
    json.member("use", word_for(origin.freed->use, {"read", "write", "free", "call"}));
    write_execution(json, "used", origin.freed->used);
  });
}

}  // namespace

void write_crash(JsonWriter& json, const Crash& crash) {
  json.object([&] {
    json.member("signal", signal_name(crash.signal));
    json.member("kind", word_for(crash.kind, {"unknown", "bad_read", "bad_write", "bad_jump", "bad_return",
                                              "stack_overflow", "division", "illegal_instruction", "aborted",
                                              "stack_smashed", "heap_check", "sent", "buffer_check"}));
    write_number(json.key("address"), crash.address);
    if (crash.is_protected) json.member("protected", true);
    if (crash.is_misaligned) json.member("misaligned", true);
    if (crash.is_unbacked) json.member("unbacked", true);
    if (crash.kind == Crash::Kind::stack_overflow) json.member("depth", crash.depth);
    write_execution(json, "recursion", crash.recursion);
    json.member("time_ns", crash.time_ns);
    json.member("pid", crash.pid);
    write_execution(json, crash.at);
    if (!crash.origin) return json.key("origin").tuple();
    json.member("followed",
                word_for(crash.subject, {"pointer", "index", "target", "return_address", "divisor", "tested",
                                         "block_header", "length", "stack_pointer"}));
    write_number(json.key("value"), crash.value);
    write_execution(json, "test", crash.test);
    write_execution(json, "detour", crash.detour);
    write_origin(json, *crash.origin);
  });
}

void put_json_origin(Output& output, const ValueOrigin& origin) {
  JsonWriter json(output);
  json.object([&] {
    origin.asked.size != 0 ? write_range(json, origin.asked) : json.member("variable", origin.asked.variable);
    write_number(json.key("value"), origin.value);
    write_origin(json, origin);
  });
  output.end_line();
}

}  // namespace weft::present
