#include "analysis/read_through.hpp"

namespace weft::analysis {

void read_through(Reader& reader, const Callback<Event>& on_event, Callback<Loss> on_loss) {
  const auto follower = std::make_shared<Callback<Loss>>(std::move(on_loss));
  reader.follow_losses([weak = std::weak_ptr(follower)](const Loss& loss) {
    const auto current = weak.lock();
    return current && *current ? (*current)(loss) : Flow::proceed;
  });
  reader.rewind();
  reader.iterate(on_event);
}

}  // namespace weft::analysis
