#include "tables/stack_ids.hpp"

#include "tables/lasting_hash.hpp"

namespace weft::tables {
namespace {

constexpr size_t max_numbered_stacks = 1 << 14;

}  // namespace

int64_t frame_id(const Frame& frame) {
  LastingHash hash;
  for (const std::string_view text : {frame.symbol, frame.module, frame.file}) hash.add(text);
  hash.add(lasting_address(frame));
  hash.add(uint64_t{frame.line} << 1 | (frame.is_inlined ? 1 : 0));
  return hash.id();
}

Value stack_id(std::span<const Frame> frames) {
  LastingHash hash;
  for (const Frame& frame : frames) hash.add(static_cast<uint64_t>(frame_id(frame)));
  return integer_if(!frames.empty(), hash.id());
}

StackId StackIds::add(const analysis::RawStack* stack) {
  if (ids_.size() > 2 * max_numbered_stacks) {
    table_.emplace(symbolizer_);
    ids_.clear();
  }
  const StackId number = table_->add(stack);
  if (ids_.size() <= 2 * size_t{number}) ids_.resize(2 * size_t{number} + 2);
  return number;
}

StackId StackIds::add(const Event& event) {
  raw_.assign(event);
  return add(&raw_);
}

std::span<const Frame> StackIds::frames(StackId number, Side side) {
  const analysis::NamedStack& named = table_->named(number);
  return side == Side::user ? named.user : named.kernel;
}

Value StackIds::id(StackId number, Side side) {
  std::optional<Value>& known = ids_[2 * size_t{number} + static_cast<size_t>(side)];
  return known ? *known : known.emplace(stack_id(frames(number, side)));
}

}  // namespace weft::tables
