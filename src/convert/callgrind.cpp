// The profile of an instruction trace in Callgrind's format, with a cost for each instruction and each call
// site.

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "analysis/instructions/code_place.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "convert/calls.hpp"
#include "model/meaning.hpp"
#include "reader/batch_hook.hpp"

namespace weft::convert {
namespace {

using analysis::InstructionProfile;

/// Adds up the calls from each site to each function.
class ArcCounter final : public analysis::CallObserver {
 public:
  struct Arc {
    uint32_t caller;
    replay::BlockId site;
    uint32_t callee;
    auto operator<=>(const Arc&) const = default;
  };
  struct Cost {
    uint64_t calls = 0;
    uint64_t instructions = 0;
  };

  void enter(const InstructionProfile& profile, const Entry& entry) override {
    const uint32_t function = entry.function;
    // A function that a stub jumps to counts as called from the stub's own call site.
    const replay::BlockId site = left_at_ == profile.instructions ? left_site_ : entry.site;
    Cost* cost = nullptr;
    if (!stack_.empty()) {
      const Arc arc = {stack_.back().function, site, function};
      auto& [recent_arc, recent_cost] = recent_[site % recent_.size()];
      if (recent_cost == nullptr || recent_arc != arc) recent_cost = &arcs[recent_arc = arc];
      cost = recent_cost;
    }
    stack_.push_back({function, site, profile.instructions, cost});
    left_at_ = UINT64_MAX;
  }

  void leave(const InstructionProfile& profile) override {
    if (Cost* const cost = stack_.back().cost) {
      ++cost->calls;
      cost->instructions += profile.instructions - stack_.back().since;
    }
    left_at_ = profile.instructions;
    left_site_ = stack_.back().site;
    stack_.pop_back();
  }

  std::map<Arc, Cost> arcs;

 private:
  struct Activation {
    uint32_t function;
    replay::BlockId site;
    uint64_t since;
    Cost* cost;
  };

  std::vector<Activation> stack_;
  uint64_t left_at_ = UINT64_MAX;
  replay::BlockId left_site_ = 0;
  std::array<std::pair<Arc, Cost*>, 4096> recent_{};
};

/// Callgrind's name compression: a name is written once, and later only its number.
class Names {
 public:
  std::string operator()(std::string_view name) {
    const auto [place, is_new] =
        numbers_.try_emplace(name.empty() ? "???" : std::string(name), numbers_.size() + 1);
    std::string text = fmt::format("({}){}{}", place->second, is_new ? " " : "", is_new ? place->first : "");
    std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, '?');
    return text;
  }

 private:
  std::unordered_map<std::string, size_t> numbers_;
};

class CallgrindWriter final : public Writer {
 public:
  explicit CallgrindWriter(const Job& job) : job_(job), logs_(choose_calls(job)) {
    if (logs_.empty()) {
      throw Error(ENODATA, "there are no instructions to convert",
                  "Callgrind's format is for what 'weft itrace' records",
                  "convert stacks with --to folded, and events with --to perfetto");
    }
  }

  void add(const Event& event) override {
    event_count_ += model::meaning_of(event.type()).span.is_instruction_trace ? 0 : 1;
  }
  void add(const Loss&) override {}

  std::string finish() override {
    job_.omissions.count("event", "left out, as Callgrind's format has only instructions") += event_count_;
    job_.write("# callgrind format\nversion: 1\ncreator: weft\n");
    if (!logs_[0].calls.empty()) {
      const TracedCall& call = *logs_[0].calls[0];
      job_.write(
          fmt::format("pid: {}\ncmd: {}\n", call.pid, call.function.substr(0, call.function.find('\n'))));
    }
    job_.write("positions: instr line\nevents: Ir\n");
    for (const ChosenCalls& chosen : logs_) write(chosen);
    job_.write(fmt::format("\ntotals: {}\n", total_));
    return format_count_of(total_, "instruction");
  }

 private:
  struct Position {
    uint64_t address = 0;
    std::string file;
    uint32_t line = 0;
  };

  Position position_of(const replay::Code& code, const replay::Block& block, uint64_t address) {
    const analysis::CodePlace place = {&code, &block, address};
    symbols::SourceFrame source = sources_.line_at(place).value_or(symbols::SourceFrame());
    return {place.module_address(), std::move(source.file), source.line};
  }

  /// Inlined code is in another file than its function.
  void move_to(const Position& position) {
    if (position.file != file_) job_.write(fmt::format("fi={}\n", files_(file_ = position.file)));
  }

  void write_cost(const Position& position, uint64_t cost) {
    move_to(position);
    job_.write(fmt::format("{:#x} {} {}\n", position.address, position.line, cost));
  }

  void write(const ChosenCalls& chosen) {
    ArcCounter counter;
    const InstructionProfile profile = chosen.profile(&counter);
    const replay::Code& code = chosen.log->code();
    total_ += profile.instructions;
    job_.omissions.count("gap", "instructions ran there that the trace lacks") += profile.gaps;

    std::vector<std::vector<replay::BlockId>> blocks(profile.functions.size());
    for (replay::BlockId id = 0; id < profile.blocks.size(); ++id) {
      if (profile.blocks[id].executed != 0) blocks[profile.blocks[id].function].push_back(id);
    }
    // Blocks are numbered in the order in which they first ran, so a function's first block is its entry.
    std::vector<Position> entries(blocks.size());
    for (size_t function = 0; function < blocks.size(); ++function) {
      if (blocks[function].empty()) continue;
      const replay::Block& first = code.blocks[blocks[function][0]];
      entries[function] = position_of(code, first, first.address);
    }

    auto arc = counter.arcs.begin();
    for (uint32_t function = 0; function < blocks.size(); ++function) {
      reader::BatchHook::call();
      job_.write(fmt::format("\nob={}\n", modules_(profile.functions[function].module)));
      job_.write(fmt::format("fl={}\nfn={}\n", files_(file_ = entries[function].file),
                             functions_(profile.functions[function].name)));
      for (const replay::BlockId id : blocks[function]) {
        uint64_t address = code.blocks[id].address;
        for (const uint8_t length : code.blocks[id].lengths)
          write_cost(position_of(code, code.blocks[id], std::exchange(address, address + length)),
                     profile.blocks[id].executed);
      }
      for (; arc != counter.arcs.end() && arc->first.caller == function; ++arc) {
        const replay::Block& block = code.blocks[arc->first.site];
        const Position site =
            position_of(code, block, block.end() - (block.lengths.empty() ? 0 : block.lengths.back()));
        move_to(site);
        const Position& entry = entries[arc->first.callee];
        const InstructionProfile::Function& callee = profile.functions[arc->first.callee];
        job_.write(fmt::format("cob={}\ncfi={}\ncfn={}\ncalls={} {:#x} {}\n", modules_(callee.module),
                               files_(entry.file), functions_(callee.name), arc->second.calls, entry.address,
                               entry.line));
        write_cost(site, arc->second.instructions);
      }
    }
  }

  const Job& job_;
  std::vector<ChosenCalls> logs_;
  analysis::SourceFinder sources_;
  Names modules_, files_, functions_;
  std::string file_;
  uint64_t event_count_ = 0;
  uint64_t total_ = 0;
};

}  // namespace

std::unique_ptr<Writer> make_callgrind_writer(const Job& job) {
  return std::make_unique<CallgrindWriter>(job);
}

}  // namespace weft::convert
