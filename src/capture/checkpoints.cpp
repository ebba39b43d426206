#include "capture/checkpoints.hpp"

#include "base/clock.hpp"

namespace weft::capture {
namespace {

/// Sources hold their newest events back for up to this long to sort them, so a snapshot can lack those.
constexpr uint64_t held_back_ns = 20'000'000;

class CheckpointSource final : public Source {
 public:
  explicit CheckpointSource(ChannelSettings channel) : channel_(std::move(channel)) {}

  void start(Output& output, const Target&) override {
    sink_ = &output.open_sink("checkpoints", channel_);
    id_ = sink_->declare({.name = "weft:checkpoint"});
  }
  uint64_t drain() override {
    if (!is_paused_) running_ns_ = monotonic_ns();
    return UINT64_MAX;
  }
  void set_paused(bool is_paused) override {
    is_paused_ = is_paused;
    if (is_paused) mark(0);
  }
  void write_side_files() override { mark(held_back_ns); }
  void finish() override { mark(0); }
  std::string explain_silence() const override { return {}; }

 private:
  void mark(uint64_t margin_ns) {
    if (running_ns_ > marked_ns_ + margin_ns)
      sink_->add_event({}, marked_ns_ = running_ns_ - margin_ns, id_, 0);
  }

  ChannelSettings channel_;
  ctf_writer::EventSink* sink_ = nullptr;
  ctf_writer::EventId id_{};
  bool is_paused_ = false;
  uint64_t running_ns_ = 0;  ///< The latest time at which every source is known to have been running.
  uint64_t marked_ns_ = 0;
};

}  // namespace

std::unique_ptr<Source> open_checkpoint_source(const ChannelSettings& channel) {
  return std::make_unique<CheckpointSource>(channel);
}

}  // namespace weft::capture
