#include "analysis/crashes/history.hpp"

#include <algorithm>

#include "reader/batch_hook.hpp"

namespace weft::analysis::crashes {
namespace {

using StepKind = Window::Step::Kind;

/// A window of two million instructions takes about 50 MB.
constexpr size_t max_open_steps = 2'000'000;
constexpr size_t max_open_windows = 64;
/// Each takes another pass over the log.
constexpr size_t max_generations = 4;

/// From the exec before the call to the one after it, each of which gives the process new memory.
TimeBounds life_of_memory(std::span<const TracedCall> calls, const TracedCall& member) {
  TimeBounds life = {.begin_ns = INT64_MIN};
  for (const TracedCall& call : calls) {
    if (call.pid != member.pid || call.end != TracedCall::End::replaced) continue;
    if (call.end_ns <= member.begin_ns && &call != &member) {
      life.begin_ns = std::max(life.begin_ns, call.end_ns);
    } else {
      life.end_ns = std::min(life.end_ns, call.end_ns);
    }
  }
  return life;
}

}  // namespace

History::History(replay::Log& log, const TracedCall& member)
    : log_(log), code_(log.code()), written_(code_.blocks.size()) {
  for (const TracedCall* one = &member; one != nullptr;) {
    const TimeBounds life = life_of_memory(log.calls(), *one);
    const size_t first = threads_.size();
    for (const TracedCall& call : log.calls()) {
      const bool is_of_memory =
          call.pid == one->pid && call.begin_ns >= life.begin_ns && call.begin_ns < life.end_ns;
      if ((is_of_memory || &call == one) && !log.path_of(call).empty()) threads_.push_back(&call);
    }
    generations_.resize(threads_.size(), static_cast<uint32_t>(forks_.size()));
    const bool may_go_on = one->has_memory && first < threads_.size() && forks_.size() + 1 < max_generations;
    const std::optional<Fork> fork = may_go_on ? find_fork(log, *threads_[first]) : std::nullopt;
    if (fork) forks_.push_back(*fork);
    one = fork ? fork->call : nullptr;
  }
}

std::optional<Point> History::fork_of(uint32_t generation) {
  if (generation >= forks_.size()) return std::nullopt;
  const Fork& fork = forks_[generation];
  return point_at(static_cast<uint32_t>(std::ranges::find(threads_, fork.call) - threads_.begin()),
                  fork.index);
}

bool History::is_inherited(uint32_t thread, uint64_t index) const {
  if (generations_[thread] == 0) return true;
  const Fork& fork = forks_[generations_[thread] - 1];
  return threads_[thread] == fork.call && index < fork.index;
}

Point History::beyond(uint32_t thread) const {
  return {thread, static_cast<uint32_t>(log_.path_of(*threads_[thread]).size() - 1), Window::none};
}

Point History::end_of(const TracedCall& call) {
  Point point = beyond(static_cast<uint32_t>(std::ranges::find(threads_, &call) - threads_.begin()));
  point.step = static_cast<uint32_t>(window_of(point)->steps.size() - 1);
  return point;
}

Point History::point_at(uint32_t thread, uint64_t index) {
  const auto frames = log_.path_of(*threads_[thread]);
  Point point = {thread};
  index -= threads_[thread]->first_index;
  for (; point.frame + 1 < frames.size() && index >= frames[point.frame].header.instructions; ++point.frame)
    index -= frames[point.frame].header.instructions;
  const auto window = window_of(point);
  const auto after = std::ranges::upper_bound(window->steps, index, {}, &Window::Step::index);
  if (after == window->steps.begin()) return point;
  point.step = static_cast<uint32_t>(after - 1 - window->steps.begin());
  // A damaged frame has fewer instructions than it should.
  if (after[-1].kind == StepKind::block)
    point.position =
        static_cast<uint8_t>(std::min(index - after[-1].index, after[-1].block->lengths.size() - 1));
  return point;
}

std::shared_ptr<Window> History::open_window(FrameKey key) const {
  const auto found = std::ranges::find_if(windows_, [&](const auto& entry) { return entry.first == key; });
  return found != windows_.end() ? found->second : nullptr;
}

std::shared_ptr<const Window> History::window_of(Point point) {
  const FrameKey key = {point.thread, point.frame};
  if (!windows_.empty() && windows_.front().first == key) return windows_.front().second;
  std::shared_ptr<Window> window = open_window(key);
  if (!window) {
    reader::BatchHook::call();
    window = std::make_shared<Window>(log_, call_of(point), point.frame,
                                      std::exchange(spare_window_, nullptr).get());
  }
  size_t steps = window->steps.size(), count = 0;
  windows_.remove_if([&](const auto& entry) {
    if (entry.first == key) return true;
    steps += entry.second->steps.size() + entry.second->values.size() / 64;
    ++count;
    const bool is_closed = count > 1 && (steps > max_open_steps || count == max_open_windows);
    if (is_closed && entry.second.use_count() == 1) spare_window_ = entry.second;
    return is_closed;
  });
  windows_.emplace_front(key, window);
  return window;
}

uint64_t History::index_of(Point point) {
  return window_of(point)->first_index + step_at(point).index + point.position;
}

x86::Instruction History::instruction_at(Point point) {
  const Window::Step step = step_at(point);
  if (step.kind == StepKind::block) return x86::instruction_in(*step.block, point.position);
  return step.block != nullptr ? x86::Instruction{{}, step.block->address, step.block->is_32_bit}
                               : x86::Instruction();
}

std::vector<Window::Access> History::accesses_at(Point point) {
  const auto window = window_of(point);
  std::vector<Window::Access> found;
  if (point.step + 1 == window->steps.size()) return found;
  for (size_t index = window->steps[point.step].first_access;
       index < window->steps[point.step + 1].first_access; ++index) {
    if (window->accesses[index].instruction == point.position) found.push_back(window->accesses[index]);
  }
  return found;
}

std::vector<Level> History::levels_at(Point point, size_t limit) {
  const auto window = window_of(point);
  const Window::Step& step = window->steps[point.step];
  std::vector<Level> levels;
  if (step.block == nullptr) return levels;
  Level level = {.address = instruction_at(point).ip, .function = step.block->function};
  for (uint32_t id = step.activation; id != Window::none && levels.size() < limit;) {
    const Window::Activation& activation = window->activations[id];
    level.entry = activation.entry != Window::none ? activation.entry : code_.functions[level.function].whole;
    level.hash = activation.hash;
    for (const replay::Block*& jump : level.jumps) {
      if (id == Window::none) break;
      jump = window->activations[id].jump;
      id = window->activations[id].jumper;
    }
    levels.push_back(level);
    level = {.address = activation.site.return_address,
             .function = activation.site.caller,
             .is_return_address = !activation.site.is_signal};
    id = activation.parent;
  }
  return levels;
}

int64_t History::first_reading_after(Point point) {
  const TracedCall& call = call_of(point);
  const auto [place, is_new] = readings_after_.try_emplace({point.thread, point.frame});
  if (!is_new) return place->second;
  for (size_t frame = point.frame + 1; frame < log_.path_of(call).size(); ++frame) {
    replay::Cursor cursor(log_, call, replay::Cursor::OneFrame{frame});
    while (cursor.next_marker([](replay::RunId, uint32_t) { return replay::max_depth; })) {
      if (cursor.marker() == replay::Marker::time) return place->second = cursor.time_ns();
    }
  }
  return place->second = call.end == TracedCall::End::cut_short ? INT64_MAX : call.end_ns;
}

TimeBounds History::time_of(Point point) {
  const auto window = window_of(point);
  const size_t reading = window->steps[point.step].reading;
  return {window->times_ns[reading],
          reading + 1 < window->times_ns.size() ? window->times_ns[reading + 1] : first_reading_after(point)};
}

bool History::is_before(Point first, Point second) {
  return first.thread == second.thread ? first < second : time_of(first).end_ns <= time_of(second).begin_ns;
}

x86::RegisterSet History::written_by(const replay::Block& block, size_t position) {
  std::vector<x86::RegisterSet>& sets = written_[&block - code_.blocks.data()];
  if (sets.empty()) [[unlikely]] {
    sets.resize(block.lengths.size() + 1);
    for (size_t index = 0; index < block.lengths.size(); ++index)
      sets.back() |= sets[index] = x86::written_registers(x86::instruction_in(block, index));
  }
  return sets[position];
}

std::optional<Point> History::find_step(Point before, const StepTest& is_wanted) {
  const auto has_wanted = [&](size_t frame) {
    reader::BatchHook::call();
    for (replay::Cursor cursor(log_, call_of(before), replay::Cursor::OneFrame{frame}); cursor.next();) {
      const std::optional<StepKind> kind = Window::kind_at(cursor);
      if (kind && is_wanted(*kind, cursor.block(), cursor.depth())) return true;
    }
    return false;
  };
  for (Point point = before;; point = {point.thread, point.frame - 1, Window::none}) {
    if (point.frame == before.frame || open_window({point.thread, point.frame}) || has_wanted(point.frame)) {
      const auto window = window_of(point);
      for (point.step = std::min(point.step, static_cast<uint32_t>(window->steps.size() - 1));
           point.step-- > 0;) {
        const Window::Step& step = window->steps[point.step];
        if (!is_wanted(step.kind, step.block, step.depth)) continue;
        point.position =
            step.kind == StepKind::block ? static_cast<uint8_t>(step.block->lengths.size() - 1) : 0;
        return point;
      }
    }
    if (point.frame == 0) return std::nullopt;
  }
}

std::optional<Point> History::previous_instruction(Point point) {
  if (point.position-- != 0) return point;
  return find_step(point,
                   [](StepKind kind, const replay::Block*, uint32_t) { return kind == StepKind::block; });
}

std::optional<Point> History::find_call(Point point, size_t level) {
  const uint32_t depth = step_at(point).depth;
  if (level >= depth) return std::nullopt;
  const std::optional<Point> call =
      find_step(point, [&](StepKind, const replay::Block*, uint32_t other) { return other < depth - level; });
  if (!call) return std::nullopt;
  // A handler or a coroutine is entered in other ways.
  const Window::Step step = step_at(*call);
  const bool is_call = step.kind == StepKind::block && step.block->ending == replay::Ending::call &&
                       step.depth + 1 == depth - level;
  return is_call ? call : std::nullopt;
}

std::optional<uint64_t> History::find_return_slot(Point point) {
  const std::optional<Point> call = find_call(point, 0);
  const std::vector<Window::Access> accesses = call ? accesses_at(*call) : std::vector<Window::Access>();
  return accesses.empty() ? std::nullopt : std::optional(accesses.back().address);
}

bool History::may_write(Point frame, uint64_t address, uint64_t size) {
  const auto [place, is_new] = writes_.try_emplace({{frame.thread, frame.frame}, address, size});
  if (!is_new) return place->second;
  reader::BatchHook::call();
  replay::Cursor cursor(log_, call_of(frame), replay::Cursor::OneFrame{frame.frame});
  return place->second = cursor.writes_to(address, address + size);
}

void History::visit_stores(Point before, uint64_t address, uint64_t size, TimeBounds times,
                           const std::function<bool(const FoundStore&)>& visit) {
  const auto frames = log_.path_of(call_of(before));
  // A frame's time is a reading that was taken before it.
  const auto time_of_frame = [&](size_t frame) { return static_cast<int64_t>(frames[frame].header.time_ns); };
  for (Point point = before;; point = {point.thread, point.frame - 1, Window::none}) {
    if (point.step != Window::none ||
        (time_of_frame(point.frame) < times.end_ns && may_write(point, address, size))) {
      const auto window = window_of(point);
      const auto& steps = window->steps;
      for (size_t index = steps[std::min<size_t>(size_t{point.step} + 1, steps.size() - 1)].first_access;
           index-- > 0;) {
        const Window::Access& access = window->accesses[index];
        if (access.address >= address + size || access.address + access.size <= address || !access.is_write)
          continue;
        const auto step = std::ranges::upper_bound(steps, index, {}, &Window::Step::first_access) - 1;
        const Point at = {point.thread, point.frame, static_cast<uint32_t>(step - steps.begin()),
                          access.instruction};
        if (at >= point) continue;
        const uint64_t begin = std::max(address, access.address);
        const auto common =
            static_cast<uint8_t>(std::min({address + size, access.address + access.size, begin + 8}) - begin);
        if (!visit({at, access, begin, common, window->value_of(access, begin, common)})) return;
      }
    }
    if (point.frame == 0) return;
    if (time_of_frame(point.frame) < times.begin_ns &&
        first_reading_after({point.thread, point.frame - 1}) <= times.begin_ns)
      return;
  }
}

}  // namespace weft::analysis::crashes
