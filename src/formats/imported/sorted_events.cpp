#include "formats/imported/sorted_events.hpp"

#include <weft/error.hpp>

namespace weft::imported {
namespace {

constexpr size_t block_bytes = size_t{16} << 10;

const Value* decode_values(const StoredType& stored, const char* from, model::Arena& arena) {
  Value* const values = arena.allocate<Value>(stored.slots.size());
  for (Value* next = values; const auto& [kind, type] : stored.slots) {
    if (kind < FieldKind::text) {
      new (next++) Value(Value::number(type->kind, take_varint(from), type));
      continue;
    }
    const std::string_view bytes = take_sized(from);
    new (next++) Value(kind == FieldKind::text
                           ? Value::string(bytes, type)
                           : Value::packed_array(type, reinterpret_cast<const std::byte*>(bytes.data()),
                                                 bytes.size() / sizeof(uint64_t)));
  }
  return values;
}

}  // namespace

void SortedTrace::set_threads(std::deque<Threads::Thread> finished) {
  threads = std::move(finished);
  if (event_types.empty()) return;
  const EventType::Roles& roles = event_types.front().roles;
  const auto id = [&](std::optional<int64_t> number) {
    return number ? Value::number(Kind::signed_integer, *number, roles.tid.type.get()) : Value();
  };
  for (const auto& [pid, tid, name] : threads)
    thread_values.push_back({id(pid), id(tid), Value::string(name.c_str(), roles.comm.type.get())});
}

void SortedEvents::add_header(int64_t time_ns, uint32_t kind, ThreadNumber thread, int32_t on_cpu,
                              size_t size) {
  if (last_block_.size() >= block_bytes) finish();
  if (last_block_.size() == 0) blocks_.push_back({.first_ns = time_ns, .offset = spool_.size()});
  blocks_.back().last_ns = time_ns;
  put_varints(last_block_, static_cast<uint64_t>(time_ns) - blocks_.back().first_ns, kind, thread, on_cpu + 1,
              size);
}

void SortedEvents::add_event(int64_t time_ns, uint32_t type, ThreadNumber thread, int32_t on_cpu,
                             uint64_t token, std::string_view values) {
  token_.clear();
  if (token != 0) put_varints(token_, token);
  add_header(time_ns, type + 1, thread, on_cpu, token_.size() + values.size());
  last_block_.append(token_.view());
  last_block_.append(values);
}

void SortedEvents::add_loss(int64_t end_ns, ThreadNumber thread, int32_t on_cpu, std::string_view values) {
  add_header(end_ns, 0, thread, on_cpu, values.size());
  last_block_.append(values);
  blocks_.back().has_loss = true;
}

void SortedEvents::finish() {
  if (last_block_.size() == 0) return;
  blocks_.back().size = static_cast<uint32_t>(last_block_.size());
  spool_.append(last_block_.view());
  last_block_.clear();
}

void SortedEvents::start(const model::Request& request) {
  request_ = request;
  passed_blocks_ = 0;
}

bool SortedEvents::read(model::Batch& batch) {
  while (passed_blocks_ < blocks_.size()) {
    const size_t passed = passed_blocks_++;
    const Block& block = blocks_[request_.reverse ? blocks_.size() - 1 - passed : passed];
    // A loss is stored at its end, and can begin in the range that is wanted.
    if (block.last_ns < request_.begin_ns || (block.first_ns > request_.end_ns && !block.has_loss)) continue;
    char* const bytes = batch.arena.allocate<char>(block.size);
    try {
      spool_.read(block.offset, block.size, bytes);
    } catch (const Error& error) {
      batch.warnings.push_back({path, {}, error.problem() + ": " + error.cause(), true});
      return false;
    }
    decode(block, bytes, batch);
    return true;
  }
  return false;
}

void SortedEvents::decode(const Block& block, const char* bytes, model::Batch& batch) const {
  for (const char* at = bytes; at != bytes + block.size;) {
    const uint64_t position = block.offset + (at - bytes);
    const auto time_ns = static_cast<int64_t>(block.first_ns + take_varint(at));
    const uint64_t kind = take_varint(at), thread = take_varint(at);
    const int32_t on_cpu = static_cast<int32_t>(take_varint(at)) - 1;
    const char* values = take_sized(at).data();
    if (kind == 0) [[unlikely]] {
      Loss loss = {.begin_ns = static_cast<int64_t>(time_ns - take_varint(values)),
                   .end_ns = time_ns,
                   .pid = owner_.threads[thread].pid,
                   .tid = owner_.threads[thread].tid};
      if (const uint64_t count = take_varint(values); count != 0) loss.events = count - 1;
      if (on_cpu >= 0) loss.cpu = on_cpu;
      batch.add_loss(time_ns, position, loss);
      continue;
    }
    const StoredType& stored = owner_.stored_types[kind - 1];
    if (!request_.wanted.empty() && request_.wanted[stored.type->index] == 0) continue;
    const Value* const decoded = decode_values(stored, values, batch.arena);
    // A copy of a temporary would wait for the stores of its parts.
    batch.records.emplace_back() = {.time_ns = time_ns,
                                    .type = stored.type,
                                    .values = decoded,
                                    .shared_values = owner_.thread_values[thread].data(),
                                    .position = position,
                                    .cpu = on_cpu};
  }
}

}  // namespace weft::imported
