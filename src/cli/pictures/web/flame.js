"use strict";

/**
 * Makes a flame graph zoom and search. Its boxes are nested svg elements, each before its children and placed by
 * percentages. It serves both the page and the SVG file.
 */
class FlameGraph {
  constructor(root) {
    this.root = root;
    this.boxes = Array.from(root.querySelectorAll(".box"), (element) => ({
      element,
      start: parseFloat(element.getAttribute("x")),
      share: parseFloat(element.getAttribute("width")),
      y: parseFloat(element.getAttribute("y")),
      name: element.firstChild.textContent.split("\n")[0].toLowerCase(),
    }));
    const path = [];
    for (const box of this.boxes) {
      while (path.length > 0 && path.at(-1).y >= box.y) path.pop();
      box.parent = path.at(-1);
      path.push(box);
    }
    root.addEventListener("click", (event) => {
      const element = event.target.closest(".box");
      if (element) this.zoom(this.boxes.find((box) => box.element === element));
    });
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

  /** Marks the boxes whose names hold the text, and returns their share in percent. A recursion counts once. */
  search(text) {
    const wanted = text.toLowerCase();
    const counted = new Set();
    let share = 0;
    for (const box of this.boxes.slice(1)) {
      const isFound = box.element.classList.toggle("found", wanted !== "" && box.name.includes(wanted));
      if (isFound && !counted.has(box.parent)) share += box.share;
      if (isFound || counted.has(box.parent)) counted.add(box);
    }
    return share;
  }
}
