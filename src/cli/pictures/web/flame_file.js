// The controls of a flame graph that is a file of its own.
{
  const graph = new FlameGraph(document.getElementById("flame"));
  const link = document.getElementById("search");
  const status = document.getElementById("status");
  const legend = status.textContent;
  const search = (text) => {
    const share = graph.search(text);
    link.textContent = text === "" ? "Search" : `${share.toFixed(1)}% matches "${text}"`;
  };
  const ask = () => search(prompt("Part of a function's or module's name") ?? "");

  document.documentElement.setAttribute("width", "100%");
  search("");
  link.addEventListener("click", ask);
  document.addEventListener("mouseover", (event) => {
    status.textContent = event.target.closest(".box")?.firstChild.textContent.replace("\n", ": ") ?? legend;
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/") ask();
    if (event.key !== "Escape") return;
    graph.zoom();
    search("");
  });
}
