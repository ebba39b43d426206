#pragma once

struct sqlite3;

namespace weft::sql {

/// Adds the aggregates median(X), percentile(X, 0..100), percentile_cont(X, 0..1) and percentile_disc(X,
/// 0..1). They are exact, and a large group's values wait in a temporary file.
void add_percentiles(sqlite3* connection);

}  // namespace weft::sql
