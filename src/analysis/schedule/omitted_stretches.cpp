#include "analysis/schedule/omitted_stretches.hpp"

#include <algorithm>

namespace weft::analysis {

int64_t OmittedStretches::Stretch::since_ns(int64_t tid) const {
  const auto found = since_by_tid.find(tid);
  return found != since_by_tid.end() ? std::min(found->second, all_since_ns) : all_since_ns;
}

void OmittedStretches::set_detail(int64_t time_ns, model::Detail detail) {
  const bool is_open = !stretches_.empty() && stretches_.back().end_ns == INT64_MAX;
  if (detail == model::Detail::all) {
    if (is_open) stretches_.back().end_ns = time_ns;
    return;
  }
  Stretch& stretch = is_open ? stretches_.back() : stretches_.emplace_back(Stretch{time_ns});
  if (detail != model::Detail::none) return;
  stretch.all_since_ns = std::min(stretch.all_since_ns, time_ns);
  stretch.any_since_ns = std::min(stretch.any_since_ns, time_ns);
}

void OmittedStretches::omit_thread(int64_t time_ns, int64_t tid) {
  set_detail(time_ns, model::Detail::quiet_threads);
  Stretch& stretch = stretches_.back();
  stretch.since_by_tid.emplace(tid, time_ns);
  stretch.any_since_ns = std::min(stretch.any_since_ns, time_ns);
}

const OmittedStretches::Stretch* OmittedStretches::stretch_at(int64_t time_ns) const {
  const auto next = std::ranges::upper_bound(stretches_, time_ns, {}, &Stretch::begin_ns);
  return next != stretches_.begin() && time_ns < next[-1].end_ns ? &next[-1] : nullptr;
}

std::optional<int64_t> OmittedStretches::omitted_since_ns(int64_t tid, int64_t time_ns) const {
  const Stretch* const stretch = stretch_at(time_ns);
  if (stretch == nullptr || stretch->since_ns(tid) > time_ns) return std::nullopt;
  return stretch->since_ns(tid);
}

int64_t OmittedStretches::last_ns(int64_t begin_ns, int64_t end_ns, const auto& since_ns_in) const {
  auto next = std::ranges::upper_bound(stretches_, end_ns, {}, &Stretch::begin_ns);
  for (; next != stretches_.begin() && next[-1].end_ns > begin_ns; --next) {
    if (since_ns_in(next[-1]) < end_ns) return std::min(next[-1].end_ns, end_ns);
  }
  return begin_ns;
}

int64_t OmittedStretches::last_omitted_ns(int64_t tid, int64_t begin_ns, int64_t end_ns) const {
  return last_ns(begin_ns, end_ns, [&](const Stretch& stretch) { return stretch.since_ns(tid); });
}

int64_t OmittedStretches::last_with_all_omitted_ns(int64_t begin_ns, int64_t end_ns) const {
  return last_ns(begin_ns, end_ns, [](const Stretch& stretch) { return stretch.all_since_ns; });
}

int64_t OmittedStretches::last_with_any_omitted_ns(int64_t begin_ns, int64_t end_ns) const {
  return last_ns(begin_ns, end_ns, [](const Stretch& stretch) { return stretch.any_since_ns; });
}

}  // namespace weft::analysis
