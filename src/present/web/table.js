/** A cell that sorts by a number or a text, whatever it shows. */
const cell = (value, ...contents) => ({ value, contents });
const durationCell = (ns) => cell(ns, ns > 0 && formatDuration(ns));
const countCell = (count) => cell(count, formatCount(count));

/**
 * A table of cells. A click on a heading sorts by its column, and another reverses that. Columns are numbers, except
 * the one at `nameColumn`, which takes the width that is left. The rows come sorted by `sortedColumn`.
 */
function table(headings, rows, nameColumn, sortedColumn) {
  const kindOf = (column) => (column === nameColumn ? "name" : "number");
  const tableRow = (cells) =>
    html(
      "tr",
      {},
      cells.map(({ contents }, column) => html(`td.${kindOf(column)}`, {}, contents)),
    );
  const entries = rows.map((cells) => ({ cells, element: tableRow(cells) }));
  const body = html(
    "tbody",
    {},
    entries.map(({ element }) => element),
  );
  const byName = new Intl.Collator("en", { numeric: true }).compare;

  const sortBy = (column) => {
    const former = heads[column].getAttribute("aria-sort");
    const isAscending = former ? former === "descending" : column === nameColumn;
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[column].setAttribute("aria-sort", isAscending ? "ascending" : "descending");
    const compare = column === nameColumn ? byName : (left, right) => left - right;
    entries.sort(
      (left, right) => (isAscending ? 1 : -1) * compare(left.cells[column].value, right.cells[column].value),
    );
    body.append(...entries.map(({ element }) => element));
  };
  const heads = headings.map((heading, column) =>
    html(`th.${kindOf(column)}`, {}, heading && html("button", { onclick: () => sortBy(column) }, heading)),
  );
  heads[sortedColumn].setAttribute("aria-sort", "descending");
  return html("table", {}, html("thead", {}, html("tr", {}, heads)), body);
}
