// What the views share. Text from workers only ever reaches the page through setText and setSpans.

const PATIENCE_MS = 3000;

export const byId = (id) => document.getElementById(id);

export const fromTemplate = (name) =>
  byId(`${name}-template`).content.firstElementChild.cloneNode(true);

// Leaves equal text alone, so that a poll does not undo the user's selection.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function styledSpan({ text, style: { colour, background, ...flags } }) {
  const span = document.createElement("span");
  const css = (value) => (typeof value === "number" ? `var(--ansi-${value % 8})` : value);
  span.textContent = text;
  span.classList.add("ansi", ...Object.keys(flags));
  if (colour !== undefined) span.style.setProperty("--ink", css(colour));
  if (background !== undefined) span.style.setProperty("--paper", css(background));
  return span;
}

const drawnSpans = new WeakMap();

// Draws text in a terminal's colours, which the server has parsed into spans.
export function setSpans(element, spans) {
  const key = JSON.stringify(spans);
  if (drawnSpans.get(element) === key) return;
  drawnSpans.set(element, key);
  element.replaceChildren(...spans.map((span) => (span.style ? styledSpan(span) : span.text)));
}

// Makes these the children, without moving those that are already in place.
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

// Every state on the page is drawn here. The server decides it, and the style sheet colours it.
export function drawState(element, state, label = state) {
  if (element.dataset.state !== state) element.dataset.state = state;
  setText(element.querySelector(".detail") ?? element, label);
}

// A refusal, as opposed to no answer at all.
export class Refusal extends Error {}

export async function send(path, options) {
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  if (!response.ok) throw new Refusal((await response.text()).trim());
  return response;
}

export const request = async (path, options) => (await send(path, options)).json();

// Shows a message until the user dismisses it or a later action succeeds.
export function notify(message) {
  byId("notice").hidden = !message;
  setText(byId("notice-text"), message ?? "");
}

export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

export function clock(time) {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? "" : CLOCK.format(date);
}

// A list with one selected option, chosen by pointer or by the arrow, Home and End keys.
export class Listbox {
  constructor(element, onChoose) {
    this.element = element;
    this.onChoose = onChoose;
    element.addEventListener("click", (event) => {
      this.choose(event.target.closest("[role=option]"));
    });
    element.addEventListener("keydown", (event) => this.move(event));
  }

  get options() {
    return [...this.element.querySelectorAll("[role=option]:not([hidden])")];
  }

  move(event) {
    const options = this.options;
    const at = options.indexOf(this.selected);
    const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: options.length - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    this.choose(options[to], { inPassing: true });
  }

  choose(option, how) {
    if (option) this.onChoose(option.dataset.id, how);
  }

  select(option) {
    if (option === this.selected) return;
    this.selected?.setAttribute("aria-selected", "false");
    this.selected = option;
    option?.setAttribute("aria-selected", "true");
    this.element.setAttribute("aria-activedescendant", option?.id ?? "");
    option?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}
