#include "base/write_behind.hpp"

#include <vector>

#include "base/byte_buffer.hpp"
#include "base/double_buffer.hpp"

namespace weft {

struct WriteBehind::State {
  static constexpr size_t batch_bytes = size_t{4} << 20;

  struct Batch {
    ByteBuffer bytes;
    std::vector<std::pair<const Descriptor*, size_t>> pieces;
  };

  void hand_over() {
    batches.hand_over([this](Batch& batch) {
      size_t offset = 0;
      for (const auto& [file, size] : batch.pieces) {
        write(*file, batch.bytes.view().substr(offset, size));
        offset += size;
      }
    });
    batches.filling().bytes.clear();
    batches.filling().pieces.clear();
  }

  Write write;
  DoubleBuffer<Batch> batches;
};

WriteBehind::WriteBehind(Write write) : state_(std::make_unique<State>(std::move(write))) {}
WriteBehind::~WriteBehind() = default;

void WriteBehind::add(const Descriptor& file, std::string_view bytes) {
  State::Batch& batch = state_->batches.filling();
  if (batch.bytes.size() + bytes.size() >= State::batch_bytes) state_->hand_over();
  batch.bytes.append(bytes);
  if (batch.pieces.empty() || batch.pieces.back().first != &file) batch.pieces.emplace_back(&file, 0);
  batch.pieces.back().second += bytes.size();
}

void WriteBehind::finish() {
  state_->hand_over();
  state_->batches.wait();
}

}  // namespace weft
