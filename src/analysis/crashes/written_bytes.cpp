#include "analysis/crashes/written_bytes.hpp"

#include <algorithm>

namespace weft::analysis::crashes {
namespace {

/// How far from a store the rest of its loop or call is looked for.
constexpr size_t max_neighbour_steps = 50'000;
constexpr uint64_t max_neighbour_bytes = 1 << 20;

class NeighbourFinder {
 public:
  NeighbourFinder(Searcher& searcher, Places& places, const FoundStore& store)
      : history_(searcher.history),
        heap_(searcher.heap),
        places_(places),
        store_(store),
        own_ip_(history_.instruction_at(store.point).ip),
        level_(places.own_level(store.point)),
        depth_(history_.step_at(store.point).depth - static_cast<uint32_t>(level_ == 0 ? 0 : level_ - 1)) {}

  WrittenBytes find() {
    WrittenBytes result = {store_.access.address, store_.access.address + store_.access.size};
    if (is_push(history_.step_at(store_.point), store_.point.position)) return result;
    for (const bool goes_back : {true, false}) collect(goes_back);
    // A loop's counter can lie beside its array, and neither is part of the other.
    const auto own = writes_.find(store_.access.address);
    if (level_ == 0 && !is_loop_ && own != writes_.end() && own->second.count > 2) return result;
    const auto join = [&](uint64_t address, const Write& write) {
      const bool is_counter = level_ == 0 && write.count > 2 && address != store_.access.address;
      if (address > result.end || write.end < result.begin || is_counter) return;
      result = {std::min(result.begin, address), std::max(result.end, write.end),
                result.may_be_more || write.is_far};
    };
    for (auto write = writes_.rbegin(); write != writes_.rend(); ++write) join(write->first, write->second);
    for (const auto& [address, write] : writes_) join(address, write);
    result.is_single =
        !is_loop_ && store_.access.size == store_.size &&
        !is_system_library(history_.code().module_of(*history_.step_at(store_.point).block).path);
    result.may_be_more &= result.end - result.begin > store_.access.size;
    return result;
  }

 private:
  struct Write {
    uint64_t end = 0;
    int count = 0;
    bool is_far = false;  ///< It is among the last steps that were looked at.
  };

  bool is_push(const Window::Step& step, uint8_t position) {
    return step.kind != Window::Step::Kind::block ||
           (history_.written_by(*step.block, position) & x86::set_of(x86::rsp)) != 0;
  }

  /// Walks from the store until the call ends. Only the forward walk has the store's own step.
  void collect(bool goes_back) {
    Point point = store_.point;
    std::shared_ptr<const Window> window = history_.window_of(point);
    for (size_t count = 0; count < max_neighbour_steps; ++count) {
      while (goes_back ? point.step == 0 : point.step + 1 == window->steps.size()) {
        if (point.frame == (goes_back ? 0 : history_.beyond(point.thread).frame)) return;
        point.frame = goes_back ? point.frame - 1 : point.frame + 1;
        window = history_.window_of(point);
        point.step = goes_back ? static_cast<uint32_t>(window->steps.size() - 1) : 0;
      }
      if (goes_back) --point.step;
      if (window->steps[point.step].depth < depth_) return;
      add_step(*window, point, count > max_neighbour_steps / 100 * 99);
      if (!goes_back) ++point.step;
    }
  }

  void add_step(const Window& window, Point point, bool is_far) {
    const Window::Step& step = window.steps[point.step];
    for (size_t index = step.first_access; index < window.steps[point.step + 1].first_access; ++index) {
      const Window::Access& access = window.accesses[index];
      point.position = access.instruction;
      const bool is_near = access.address - store_.address + max_neighbour_bytes <= 2 * max_neighbour_bytes;
      if (!access.is_write || !is_near || is_push(step, point.position)) continue;
      if (level_ == 0 && (step.depth != depth_ || !is_of_line(step, point))) continue;
      // A container that fills a new block has not also written the block's header.
      if (level_ != 0 && is_in_allocator(step, point) && !is_of_allocator_) continue;
      is_loop_ = is_loop_ || (access.address != store_.access.address &&
                              x86::instruction_in(*step.block, point.position).ip == own_ip_);
      Write& write = writes_[access.address];
      write = {std::max(write.end, access.address + access.size), write.count + 1, write.is_far || is_far};
    }
  }

  bool is_in_allocator(const Window::Step& step, Point point) {
    const auto [place, is_new] = are_in_allocator_.try_emplace({point.frame, step.activation});
    if (is_new) place->second = heap_.call_around(point).exists();
    return place->second;
  }

  bool is_of_line(const Window::Step& step, Point point) {
    const auto [place, is_new] = are_of_line_.try_emplace({step.block, point.position});
    if (is_new) {
      const auto line = places_.line_at(point);
      place->second = line.second != 0
                          ? line == places_.line_at(store_.point)
                          : history_.instruction_at(point).ip == history_.instruction_at(store_.point).ip;
    }
    return place->second;
  }

  History& history_;
  Heap& heap_;
  Places& places_;
  const FoundStore& store_;
  bool is_of_allocator_ = heap_.call_around(store_.point).exists();
  uint64_t own_ip_;
  bool is_loop_ = false;  ///< The store's instruction also wrote elsewhere.
  size_t level_;
  uint32_t depth_;                    ///< Of the library's function, or of the program's own.
  std::map<uint64_t, Write> writes_;  ///< By address.
  std::map<std::pair<const replay::Block*, uint8_t>, bool> are_of_line_;
  std::map<std::pair<uint32_t, uint32_t>, bool> are_in_allocator_;  ///< By frame and activation.
};

}  // namespace

WrittenBytes find_written_bytes(Searcher& searcher, Places& places, const FoundStore& store) {
  return NeighbourFinder(searcher, places, store).find();
}

}  // namespace weft::analysis::crashes
