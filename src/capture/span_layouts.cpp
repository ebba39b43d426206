#include "capture/span_layouts.hpp"

namespace weft::capture {

SpanLayout::SpanLayout(const ctf_writer::EventLayout& layout, uint32_t family)
    : shape_(layout), family_(family), is_begin_(layout.role.ends_with("-begin")) {
  using Form = spans::ScopeId::Form;
  if (layout.role.starts_with("keyed")) {
    pairing_ = model::Pairing::key;
    key_ = shape_.field(layout.fields[0].name);
    if (!layout.name.starts_with("request:")) return;
    is_cut_ = shape_.field("is_cut");
    if (shape_.field("link")) request_ = shape_.text_field("request");
    return;
  }
  const EventShape::Place call_frame = shape_.context("call_frame");
  scope_ = call_frame ? call_frame : shape_.context("span_token");
  form_ = call_frame ? Form::call_frame : scope_ ? Form::token : Form::none;
  key_ = shape_.context("goroutine");
  if (call_frame || key_) pairing_ = model::Pairing::call;
  if (layout.name.starts_with("probe:")) tail_call_ = shape_.field("tail_call");
}

void SpanLayouts::catch_up() {
  while (by_id_.size() < trace_.layouts().size()) {
    const ctf_writer::EventLayout& layout = trace_.layouts()[by_id_.size()];
    by_id_.push_back(nullptr);
    if (!layout.role.starts_with("span-") && (!layout.role.starts_with("keyed-") || layout.fields.empty()))
      continue;
    const auto [place, is_new] =
        families_.try_emplace(layout.name.substr(0, layout.name.rfind('_')), names_.size());
    if (is_new) names_.push_back(place->first);
    by_id_.back() = &layouts_.emplace_back(layout, place->second);
  }
}

}  // namespace weft::capture
