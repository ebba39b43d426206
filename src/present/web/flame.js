"use strict";

/**
 * Makes a flame graph zoom and search, by mouse or keyboard. Its boxes are nested svg elements, each before its
 * children and placed by percentages. It serves both the page and the SVG file.
 */
class FlameGraph {
  static keys = "Click or Enter zooms, Escape zooms out, arrows move and / searches.";

  constructor(root) {
    this.boxes = Array.from(root.querySelectorAll(".box"), (element) => ({
      element,
      start: parseFloat(element.getAttribute("x")),
      share: parseFloat(element.getAttribute("width")),
      y: parseFloat(element.getAttribute("y")),
      label: element.lastChild.textContent.toLowerCase(),
    }));
    const path = [];
    for (const box of this.boxes) {
      while (path.length > 0 && path.at(-1).y >= box.y) path.pop();
      box.parent = path.at(-1);
      path.push(box);
    }
    this.setCursor(this.boxes[0]);
    root.addEventListener("click", (event) => {
      const element = event.target.closest(".box");
      if (!element) return;
      this.moveTo(this.boxes.find((box) => box.element === element));
      this.zoom(this.cursor);
    });
    root.addEventListener("keydown", (event) => this.onKey(event));
  }

  /** The cursor is the one box that Tab stops at. */
  setCursor(box) {
    for (const name of ["tabindex", "role"]) this.cursor?.element.removeAttribute(name);
    this.cursor = box;
    box.element.setAttribute("tabindex", 0);
    box.element.setAttribute("role", "button");
  }
  moveTo(box) {
    this.setCursor(box);
    box.element.focus();
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { cursor } = this;
    const shown = this.boxes.filter(({ element }) => !element.classList.contains("hidden"));
    const row = shown.filter(({ y }) => y === cursor.y);
    const targets = {
      ArrowUp: cursor.parent,
      ArrowDown: shown.find(({ parent }) => parent === cursor),
      ArrowLeft: row[row.indexOf(cursor) - 1],
      ArrowRight: row[row.indexOf(cursor) + 1],
    };
    if (event.key in targets) this.moveTo(targets[event.key] ?? cursor);
    else if (event.key === "Enter" || event.key === " ") this.zoom(cursor);
    else return;
    event.preventDefault();
  }

  zoom(focus = this.boxes[0]) {
    const narrowestLabelledPercent = 2;
    const ancestors = new Set();
    for (let box = focus.parent; box; box = box.parent) ancestors.add(box);
    const inside = new Set([focus]);
    for (const box of this.boxes) {
      if (inside.has(box.parent)) inside.add(box);
      const isAncestor = ancestors.has(box);
      const { classList } = box.element;
      classList.toggle("ancestor", isAncestor);
      if (classList.toggle("hidden", !isAncestor && !inside.has(box))) continue;
      const share = isAncestor ? 100 : (100 * box.share) / focus.share;
      classList.toggle("narrow", share < narrowestLabelledPercent);
      box.element.setAttribute("x", `${isAncestor ? 0 : (100 * (box.start - focus.start)) / focus.share}%`);
      box.element.setAttribute("width", `${share}%`);
    }
  }

  /** Marks the boxes whose labels hold the text, and returns their share in percent. A recursion counts once. */
  search(text) {
    const wanted = text.toLowerCase();
    const counted = new Set();
    let share = 0;
    for (const box of this.boxes.slice(1)) {
      const isFound = box.element.classList.toggle("found", wanted !== "" && box.label.includes(wanted));
      if (isFound && !counted.has(box.parent)) share += box.share;
      if (isFound || counted.has(box.parent)) counted.add(box);
    }
    return share;
  }

  /** Puts the cursor on the widest box that the search has marked. */
  goToMatch() {
    const found = this.boxes.filter(({ element }) => element.classList.contains("found"));
    if (found.length === 0) return;
    const widest = found.reduce((best, box) => (box.share > best.share ? box : best));
    if (widest.element.classList.contains("hidden")) this.zoom();
    this.moveTo(widest);
  }
}
