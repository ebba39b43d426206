#include "formats/perfdata/decoder.hpp"

#include <algorithm>
#include <memory>

namespace weft::perfdata {
namespace {

/// kernel.perf_event_max_stack, unless it has been changed.
constexpr size_t usual_max_stack = 127;

Value value_of(const TypePointer& type, uint64_t bits) { return Value::number(type->kind, bits, type.get()); }

}  // namespace

void Decoder::start(const model::Request& request) {
  request_ = request;
  if (unwinder_ && unwinder_->folders() != recording_.symbol_folders()) unwinder_.reset();
}

void Decoder::decode(const Chunk& chunk, model::Batch& batch) {
  chunk_ = &chunk;
  batch_ = &batch;
  totals_.clear();
  for (const Counter& counter : chunk.counters) totals_[counter.key()] = counter.total;
  const File& file = recording_.files[chunk.file];
  auto* const room = batch.arena.allocate<std::byte>(chunk.size);
  Bytes rest(room, file.read(chunk.offset, room, chunk.size));
  position_ = chunk.position();
  for (uint64_t left = chunk.size; left != 0;) {
    const RawRecord record = RawRecord::at(rest, attributes_.machine);
    if (!record.is_whole()) {
      batch.warnings.push_back(file.damage(chunk.offset, "it has changed since it was opened"));
      break;
    }
    if (record.type == PERF_RECORD_SAMPLE) add_sample(record);
    if (record.is_switch() || record.type == PERF_RECORD_EXIT) add_switch(record);
    rest = rest.subspan(record.size);
    position_ += record.size;
    left -= record.size;
  }
  if (!std::ranges::is_sorted(batch.records, {}, &model::Record::time_ns))
    std::ranges::sort(batch.records, {},
                      [](const model::Record& record) { return std::pair(record.time_ns, record.position); });
}

Value* Decoder::add_record(const EventType* type, const Origin& origin, size_t value_count) {
  const auto time_ns = static_cast<int64_t>(origin.time_ns);
  if (type == nullptr || (type->index < request_.wanted.size() && request_.wanted[type->index] == 0) ||
      time_ns < std::max(request_.begin_ns, chunk_->first_ns) ||
      time_ns > std::min(request_.end_ns, chunk_->last_ns))
    return nullptr;
  auto* const values = batch_->arena.allocate<Value>(value_count);
  std::uninitialized_default_construct_n(values, value_count);
  // A thread that has almost gone has no ids any more.
  if (origin.pid <= INT32_MAX) values[pid_slot] = value_of(schema_.thread_id, origin.pid);
  if (origin.tid <= INT32_MAX) values[tid_slot] = value_of(schema_.thread_id, origin.tid);
  batch_->records.push_back({.time_ns = time_ns,
                             .type = type,
                             .values = values,
                             .position = position_,
                             .cpu = static_cast<int32_t>(origin.cpu)});
  return values;
}

void Decoder::add_switch(RawRecord record) {
  const std::optional<Origin> origin = attributes_.take_origin(record);
  if (!origin) return;
  const bool has_ended = !record.is_switch();
  const bool is_own = schema_.own_switch != nullptr && origin->tid != 0 && origin->tid <= INT32_MAX;
  if (has_ended && !(is_own && attributes_.all[origin->attribute].has_switches)) return;
  Value* const values =
      add_record(is_own ? schema_.own_switch : schema_.bare_switch, *origin, switch_slot_count);
  if (values == nullptr) return;
  const auto flag = [&](bool is_set) { return value_of(schema_.flag, is_set ? 1 : 0); };
  values[is_out_slot] = flag(has_ended || (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0);
  values[is_preempted_slot] = flag(!has_ended && (record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0);
  values[has_ended_slot] = flag(has_ended);
}

void Decoder::count(const Sample& sample) {
  counted_.clear();
  for (size_t index = 0; index < sample.counters.size() / sample.counter_bytes; ++index) {
    const Counter counter = attributes_.counter_of(sample, index);
    const uint64_t before = std::exchange(totals_[counter.key()], counter.total);
    counted_.push_back(counter.total >= before ? value_of(schema_.counter, counter.total - before) : Value());
  }
}

void Decoder::add_sample(const RawRecord& record) {
  const std::optional<Sample> sample = attributes_.sample_of(record);
  if (!sample) return;
  count(*sample);
  const SampleKind& kind = schema_.samples[sample->attribute];
  Value* const values =
      add_record(kind.type, *sample, first_extra_slot + kind.extras.size() + kind.counter_count);
  if (values == nullptr) return;
  batch_->records.back().data = sample->raw.data();
  batch_->records.back().size = static_cast<uint32_t>(sample->raw.size());
  if (const size_t own = kind.own_counter; own < counted_.size())
    std::rotate(counted_.data(), counted_.data() + own, counted_.data() + own + 1);
  const bool has_count = !counted_.empty() && counted_[0].has_value();
  values[ip_slot] = value_of(schema_.address, sample->ip);
  values[period_slot] = value_of(schema_.number, has_count ? counted_[0].bits() : sample->period);
  const bool is_in_kernel =
      record.mode() == PERF_RECORD_MISC_KERNEL || record.mode() == PERF_RECORD_MISC_GUEST_KERNEL;
  values[in_kernel_slot] = value_of(schema_.flag, is_in_kernel ? 1 : 0);
  Value* next = values + first_extra_slot;
  for (const size_t extra : kind.extras)
    *next++ = value_of(extra_fields[extra].is_hexadecimal ? schema_.address : schema_.number,
                       sample->extras[extra]);
  for (size_t index = 1; index < std::min(kind.counter_count, counted_.size()); ++index)
    *next++ = counted_[index];
  if (kind.has_stacks) add_stacks(record, *sample, values);
}

Value Decoder::keep_stack(std::span<const uint64_t> frames) {
  auto* const kept = batch_->arena.allocate<uint64_t>(frames.size());
  std::ranges::copy(frames, kept);
  return Value::packed_array(schema_.stack.get(), reinterpret_cast<const std::byte*>(kept), frames.size());
}

void Decoder::add_stacks(const RawRecord& record, const Sample& sample, Value* values) {
  kernel_frames_.clear();
  user_frames_.clear();
  // A guest's and a hypervisor's addresses are of no code that the file describes.
  std::vector<uint64_t>* const own = record.mode() == PERF_RECORD_MISC_KERNEL ? &kernel_frames_
                                     : record.mode() == PERF_RECORD_MISC_USER ? &user_frames_
                                                                              : nullptr;
  std::vector<uint64_t>* frames = own;
  for (Cursor chain(sample.chain, attributes_.machine); !chain.rest().empty();) {
    const uint64_t address = chain.u64();
    if (address >= PERF_CONTEXT_MAX) {
      frames = address == PERF_CONTEXT_KERNEL ? &kernel_frames_
               : address == PERF_CONTEXT_USER ? &user_frames_
                                              : nullptr;
    } else if (frames != nullptr) {
      frames->push_back(address);
    }
  }
  const Attribute& attribute = attributes_.all[sample.attribute];
  const size_t depth = kernel_frames_.size() + user_frames_.size();
  const uint8_t cut =
      depth == (attribute.max_stack != 0 ? attribute.max_stack : usual_max_stack) ? unwind::stack_cut : 0;
  const uint8_t kernel_flags = user_frames_.empty() ? cut : 0;
  Unwinder::Result user = {.flags = user_frames_.empty() ? uint8_t{0} : cut};
  if (own != nullptr && own->empty() && attribute.has(PERF_SAMPLE_IP)) own->push_back(sample.ip);
  user.frames = user_frames_;
  if (can_unwind(recording_.description, sample) && attribute.has(PERF_SAMPLE_STACK_USER)) {
    if (!unwinder_) unwinder_ = std::make_unique<Unwinder>(recording_);
    user = unwinder_->unwind(sample);
  } else if (!sample.stack.empty() && user_frames_.size() == 1) {
    user.flags = unwind::stack_cut;
  }
  values[kernel_stack_slot] = keep_stack(kernel_frames_);
  values[kernel_flags_slot] = value_of(schema_.stack_flags, kernel_flags);
  values[user_stack_slot] = keep_stack(user.frames);
  values[user_flags_slot] = value_of(schema_.stack_flags, user.flags);
}

}  // namespace weft::perfdata
