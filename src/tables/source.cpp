#include "tables/source.hpp"

#include "base/error.hpp"
#include "model/meaning.hpp"
#include "reader/clocks.hpp"

namespace weft::tables {
namespace {

bool may_be_equal(std::string_view one, std::string_view other) {
  return one.empty() || other.empty() || one == other;
}

bool may_share_machine(const TraceInfo& one, const TraceInfo& other) {
  return may_be_equal(reader::hostname_of(one), reader::hostname_of(other)) &&
         may_be_equal(one.clock.identity, other.clock.identity);
}

}  // namespace

Source::Source(Reader& reader, Options options)
    : reader_(reader), options_(std::move(options)), selection_(reader::selection_of(reader)) {
  options_.symbols.wants_lines = true;
  if (!options_.symbols.on_warning)
    options_.symbols.on_warning = [this](const Warning& warning) {
      reader::add_warning(reader_, warning, 0);
    };
  for (const TraceInfo& trace : reader.traces()) hosts_.push_back(reader::hostname_of(trace));
  readers_.push_back(std::make_shared<LentReader>(LentReader{{&reader, [](Reader*) {}}, &options_.symbols}));
}

bool Source::selects(const EventType& type) const {
  return selection_.has_type(type) && (!options_.selects || options_.selects(type));
}

std::vector<Source::Group> Source::groups() const {
  const std::span<const TraceInfo> traces = reader_.traces();
  std::vector<bool> has_switches(traces.size());
  bool is_whole = !selection_.picks_events() && selection_.pids.empty();
  for (const EventType* type : reader_.event_types()) {
    if (model::meaning_of(*type).is_switch()) has_switches[type->trace] = true;
    is_whole = is_whole && selects(*type);
  }
  if (!is_whole) {
    throw Error(EINVAL, "this table cannot be made from a selection of events",
                "it needs every event of every thread", "select by time alone");
  }
  std::vector<Group> groups(traces.size());
  for (size_t trace = 0; trace < traces.size(); ++trace) {
    std::vector<size_t> leaders;
    for (size_t other = 0; other < traces.size() && !has_switches[trace]; ++other) {
      if (has_switches[other] && may_share_machine(traces[trace], traces[other])) leaders.push_back(other);
    }
    groups[leaders.size() == 1 ? leaders[0] : trace].push_back(trace);
  }
  std::erase(groups, Group());
  return groups;
}

std::shared_ptr<LentReader> Source::adopt(Reader copy) const {
  return std::make_shared<LentReader>(
      LentReader{std::make_shared<Reader>(std::move(copy)), &options_.symbols});
}

void Source::prepare(Reader& lent, const reader::Selection& selection) const {
  reader::reset(lent, selection);
  if (options_.on_loss) lent.follow_losses(options_.on_loss);
}

std::shared_ptr<LentReader> Source::lend(const reader::Selection& selection) {
  auto idle = std::ranges::find(readers_, 1, &std::shared_ptr<LentReader>::use_count);
  if (idle == readers_.end()) {
    Reader copy = reader::reopen(reader_);
    // A table finds a kind of event by its number.
    if (copy.event_types().size() != reader_.event_types().size())
      throw Error(ESTALE, "the traces have changed since they were opened", {},
                  "wait until the recording ends");
    reader::forward_warnings(copy, reader_);
    idle = readers_.insert(idle, adopt(std::move(copy)));
  }
  prepare(*(*idle)->reader, selection);
  return *idle;
}

std::shared_ptr<LentReader> Source::lend(const Group& group) {
  if (group.size() == reader_.traces().size()) return lend(selection_);
  std::shared_ptr<LentReader> lent = adopt(reader::reopen_some(reader_, group));
  lent->reader->on_warning([this, group](const Warning& warning) {
    const auto holds = [&](size_t trace) { return warning.path.starts_with(reader_.traces()[trace].path); };
    const auto trace = std::ranges::find_if(group, holds);
    reader::add_warning(reader_, warning, trace != group.end() ? *trace : group[0]);
  });
  prepare(*lent->reader, selection_);
  return lent;
}

void Source::report(const Loss& loss) const {
  if (options_.on_loss) options_.on_loss(loss);
}

void Source::warn(size_t trace, std::string message) {
  reader::add_warning(reader_, {reader_.traces()[trace].path, {}, std::move(message)}, trace);
}

}  // namespace weft::tables
