// Search in a run's whole output. The server finds the lines; the rows on show are marked here.
import { byId, request, setText } from "./common.js";
import { positionOf } from "./log.js";

// Each capital beyond ASCII that the text may stand for, followed by its small letter.
function casesOf(text) {
  const pairs = [...text].map((letter) => letter.toUpperCase() + letter.toLowerCase());
  return pairs.filter((pair) => [...pair].length === 2 && pair > "\x7f").join("");
}

// A match may run across pieces of different colours.
function* rangesOf(pattern, element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  let passed = 0;
  walker.nextNode();
  const pointAt = (index) => {
    while (index > passed + walker.currentNode.length) {
      passed += walker.currentNode.length;
      walker.nextNode();
    }
    return [walker.currentNode, index - passed];
  };
  for (const { index, 0: found } of element.textContent.matchAll(pattern)) {
    const range = new Range();
    range.setStart(...pointAt(index));
    range.setEnd(...pointAt(index + found.length));
    yield range;
  }
}

export class Search {
  input = byId("search");
  query = { text: "", positions: [] };

  constructor(log) {
    this.log = log;
    this.input.addEventListener("input", () => this.update());
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.step(event.shiftKey ? -1 : 1);
    });
    byId("search-previous").addEventListener("click", () => this.step(-1));
    byId("search-next").addEventListener("click", () => this.step(1));
  }

  seek(text) {
    this.input.value = text;
    this.update();
  }

  // Searches what has not been searched yet, which is everything if the text or the run is new.
  async update() {
    const text = this.input.value;
    if (text !== this.query.text || this.log.id !== this.query.id) {
      this.query = { id: this.log.id, text, positions: [], next: 0 };
      this.mark();
    }
    const query = this.query;
    if (query.positions[0] < this.log.first) {
      query.positions = query.positions.filter((position) => position >= this.log.first);
    }
    while (text && query === this.query && !query.busy && query.next < this.log.end) {
      const from = Math.max(query.next, this.log.first);
      const parameters = new URLSearchParams({ text, cases: casesOf(text), from });
      query.busy = true;
      const found = await request(`/console/runs/${query.id}/matches?${parameters}`).catch(
        () => {},
      );
      query.busy = false;
      if (!found || query !== this.query) return; // after a failure, the next poll goes on
      query.positions.push(...found.positions);
      query.next = found.next;
      if (query.current === undefined) this.step(1);
      this.drawCount();
    }
    this.drawCount();
  }

  step(by) {
    const { positions, current } = this.query;
    if (positions.length === 0) return;
    this.query.current = positions.at((positions.indexOf(current) + by) % positions.length);
    this.log.reveal(this.query.current);
    this.drawCount();
    this.mark();
  }

  drawCount() {
    const { text, positions, current, next } = this.query;
    const count = [positions.indexOf(current) + 1, positions.length]
      .map((number) => number.toLocaleString("en"))
      .join(" of ");
    const none = next < this.log.end && !this.query.searched ? "Searching…" : "No match";
    this.query.searched ||= next >= this.log.end;
    byId("search-steps").hidden = !text;
    setText(byId("search-count"), positions.length > 0 ? count : none);
  }

  mark() {
    const { text, current } = this.query;
    const pattern = new RegExp(text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");
    const highlight = new Highlight();
    for (const row of this.log.rows) {
      row.classList.toggle("current", positionOf(row) === current);
      for (const range of text ? rangesOf(pattern, row.lastElementChild) : []) highlight.add(range);
    }
    CSS.highlights.set("match", highlight);
  }
}
