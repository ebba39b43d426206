// The controls of a flame graph that is a file of its own.
{
  const graph = new FlameGraph(document.getElementById("flame"));
  const link = document.getElementById("search");
  const status = document.getElementById("status");
  const legend = `${status.textContent} ${FlameGraph.keys}`;
  const search = (text) => {
    const share = graph.search(text);
    link.textContent = text === "" ? "Search" : `${share.toFixed(1)}% matches "${text}"`;
  };
  const ask = () => {
    const text = prompt("Part of a label");
    if (text === null) return;
    search(text);
    graph.goToMatch();
  };
  const describe = (event) => {
    status.textContent = event.target.closest(".box")?.firstChild.textContent.replace("\n", ": ") ?? legend;
  };

  document.documentElement.setAttribute("width", "100%");
  status.textContent = legend;
  search("");
  link.addEventListener("click", ask);
  for (const kind of ["mouseover", "focusin"]) document.addEventListener(kind, describe);
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      graph.zoom();
      search("");
    } else if (event.key === "/") {
      event.preventDefault();
      ask();
    }
  });
}
