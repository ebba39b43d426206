#include "cli/recorder/recording_loop.hpp"

#include "cli/messages.hpp"

namespace weft::cli {

RecordingLoop::RecordingLoop(const capture::RecordingOptions& options)
    : recording_(options, [this](const std::string& text) { warn(text); }) {}

void RecordingLoop::run(const Hooks& hooks) {
  while (hooks.should_continue()) {
    const uint64_t now_ns = monotonic_ns();
    if (now_ns >= deadline_ns_) return;
    progress_.update(recording_);
    const uint64_t wait_ns = recording_.drain();
    hooks.after_drain();
    if (recording_.must_stop()) return;
    recording_.wait(hooks.descriptors(), std::min(wait_ns, deadline_ns_ - now_ns));
  }
}

void RecordingLoop::note(const std::string& text) {
  progress_.clear();
  print_note(text);
}

void RecordingLoop::warn(const std::string& text) {
  progress_.clear();
  print_warning(text);
  warnings_.push_back(text);
}

}  // namespace weft::cli
