// The lines of a run. Only a window around the view is fetched and drawn, so length costs nothing.
// Its rows may wrap to any height; two spacers stand in for the lines above and below it.
import { byId, clock, fromTemplate, request, setChildren, setSpans } from "./common.js";

const ROW = 20; // pixels of a line that does not wrap
const SPARE = 100; // lines held on either side of the view
const TALLEST = 8e6; // browsers cap an element's height: past this a spacer's lines are thinner

export const positionOf = (row) => Number(row.dataset.position);

function newRow(line) {
  const row = fromTemplate("line");
  const [number, time, text] = row.children;
  // Drawn by the style sheet, so that they are never selected or copied.
  number.dataset.text = line.sequence;
  time.dataset.text = clock(line.timestamp);
  time.title = `${line.timestamp} ${line.source}`;
  setSpans(text, line.spans);
  row.dataset.sequence = line.sequence;
  row.classList.toggle("error", line.level === "error");
  return row;
}

export class LogView {
  scroller = byId("log");
  lines = byId("log-lines");
  follow = byId("follow");
  first = 0; // the positions that the server has, the last not included
  end = 0;
  from = 0; // the position of the window's first row
  rows = [];
  anchor = { position: 0, offset: 0 }; // the line that holds still, and its pixels below the top

  constructor(onDraw) {
    this.onDraw = onDraw;
    this.scroller.addEventListener("scroll", () => this.onScroll());
    this.follow.addEventListener("change", () => this.draw());
    const observer = new ResizeObserver(() => this.draw());
    for (const element of [this.scroller, this.lines]) observer.observe(element);
    document.addEventListener("selectionchange", () => {
      if (this.selectedRows().length > 0) this.follow.checked = false;
    });
  }

  show(id, { first, count, undelivered }) {
    if (id !== this.id) {
      Object.assign(this, { id, from: first, rows: [] });
      this.lines.replaceChildren();
      this.follow.checked = true;
    }
    Object.assign(this, { first, end: first + count });
    this.scroller.style.setProperty("--digits", String(this.end + undelivered).length);
    this.draw();
  }

  reveal(position) {
    this.follow.checked = false;
    this.anchor = { position, offset: Math.floor(this.scroller.clientHeight / 3) };
    this.scrolledTo = this.scroller.scrollTop;
    this.draw();
  }

  selectedRows() {
    const selection = getSelection();
    if (selection.isCollapsed) return [];
    return [...this.lines.children].filter((row) => selection.containsNode(row, true));
  }

  get to() {
    return this.from + this.rows.length;
  }

  get spacerRow() {
    return Math.min(ROW, TALLEST / (this.end - this.first));
  }

  // Pixels from the top of everything to a line.
  topOf(position) {
    const row = this.rows[position - this.from];
    if (row) return row.offsetTop;
    if (position < this.from) return (position - this.first) * this.spacerRow;
    return byId("log-below").offsetTop + (position - this.to) * this.spacerRow;
  }

  // Notes where the user has scrolled to. The page's own scrolling leaves the anchor as it is.
  readScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    if (scrollTop === this.scrolledTo) return;
    this.scrolledTo = scrollTop;
    // Content that shrinks also moves the view to the end, and must not start following.
    const atEnd = scrollHeight - clientHeight - scrollTop < ROW / 2;
    if (this.extent === `${scrollHeight} ${clientHeight}` || !atEnd) {
      this.follow.checked = atEnd && this.selectedRows().length === 0;
    }
    this.dropAnchor();
  }

  dropAnchor() {
    const { scrollTop, clientHeight } = this.scroller;
    const row = this.rows.find((one) => one.offsetTop + one.offsetHeight > scrollTop);
    const past = row ? this.first : this.to;
    const position =
      row && row.offsetTop < scrollTop + clientHeight
        ? positionOf(row)
        : past + Math.floor((scrollTop - (row ? 0 : this.topOf(past))) / this.spacerRow);
    this.anchor = { position, offset: this.topOf(position) - scrollTop };
  }

  onScroll() {
    if (this.scroller.scrollTop !== this.scrolledTo) this.draw();
  }

  // Applies a change to the rows, if any, and then puts the anchor or the end back in its place.
  draw(change) {
    const scroller = this.scroller;
    if (scroller.clientHeight > 0) this.readScroll();
    change?.();
    if (scroller.clientHeight === 0) return;
    const height = (count) => `${Math.round(Math.max(0, count) * this.spacerRow)}px`;
    byId("log-above").style.height = height(this.from - this.first);
    // While following, new lines get their room when they arrive, so that nothing flashes.
    byId("log-below").style.height = height(this.follow.checked ? 0 : this.end - this.to);
    const top = this.follow.checked
      ? scroller.scrollHeight
      : this.topOf(this.anchor.position) - this.anchor.offset;
    if (Math.abs(top - scroller.scrollTop) >= 1) scroller.scrollTop = top;
    this.scrolledTo = scroller.scrollTop;
    this.extent = `${scroller.scrollHeight} ${scroller.clientHeight}`;
    if (this.follow.checked && this.rows.length > 0) this.dropAnchor();
    this.load();
  }

  // The window that the view needs, unless the present one will do.
  wanted() {
    const inView = Math.ceil(this.scroller.clientHeight / ROW);
    const top = this.follow.checked ? this.end - inView : this.anchor.position;
    const margin = this.follow.checked ? 0 : SPARE / 2;
    const lacksAbove = this.from > Math.max(this.first, top - margin);
    const lacksBelow = this.to < Math.min(this.end, top + inView + margin);
    // Lines that the server has trimmed stay on show until the user scrolls past them.
    const { scrollTop, clientHeight } = this.scroller;
    const reading = top >= this.from && this.topOf(this.to) > scrollTop + clientHeight - ROW;
    if (!(lacksAbove || lacksBelow) || (top < this.first && reading && !this.follow.checked))
      return;
    const from = Math.max(this.first, top - SPARE);
    return { from, count: inView + 2 * SPARE };
  }

  async load() {
    const [id, wanted] = [this.id, this.wanted()];
    if (this.loading || !id || !wanted) return;
    this.loading = true;
    const path = `/console/runs/${id}/lines?${new URLSearchParams(wanted)}`;
    const page = await request(path).catch(() => undefined); // the next poll tries again
    this.loading = false;
    if (id !== this.id) this.load();
    // A page that begins elsewhere was trimmed meanwhile, which the next poll will tell.
    else if (page?.from === wanted.from && page.lines.length > 0) this.draw(() => this.hold(page));
  }

  // Makes a page the window. The rows in which a selection begins and ends stay, folded away.
  hold({ from, lines }) {
    const selected = this.selectedRows();
    const drawn = new Map([...this.lines.children].map((row) => [row.dataset.sequence, row]));
    this.from = from;
    this.rows = lines.map((line) => drawn.get(String(line.sequence)) ?? newRow(line));
    const caret = getSelection().anchorNode?.parentElement?.closest(".line");
    const ends = [caret, selected[0], selected.at(-1)].filter(Boolean);
    const all = [...new Set([...ends, ...this.rows])];
    for (const row of ends) row.classList.add("folded");
    for (const [index, row] of this.rows.entries()) {
      row.dataset.position = from + index;
      row.classList.remove("folded");
    }
    all.sort((a, b) => a.dataset.sequence - b.dataset.sequence);
    setChildren(this.lines, all);
    this.onDraw();
  }
}
