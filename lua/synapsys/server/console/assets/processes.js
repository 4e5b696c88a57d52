// The sidebar: workers and their processes. A poll touches only the rows that changed.
import { byId, counted, drawState, fromTemplate, Listbox, setText } from "./common.js";

export class ProcessList {
  workers = new Map();
  processes = new Map();

  constructor(onChoose) {
    this.listbox = new Listbox(byId("processes"), (id, how) => {
      onChoose(this.processes.get(Number(id)), how);
    });
    byId("filter").addEventListener("input", () => this.filter());
    byId("filter").addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== "ArrowDown") return;
      event.preventDefault();
      const match = this.bestMatch();
      if (!match) return; // the focus stays, so the next key is more typing and not a command
      onChoose(match);
      this.listbox.element.focus();
    });
  }

  find(place) {
    const worker = [...this.workers.values()].find(({ name }) => name === place?.worker);
    return worker?.processes.find(({ name }) => name === place.process);
  }

  // Of those that the filter shows: the one with the very name, or a name that begins so, or any.
  bestMatch() {
    const typed = byId("filter").value.trim();
    const words = [typed.toLowerCase(), ...typed.toLowerCase().split(/\s+/)];
    const shown = this.listbox.options.map(({ dataset }) => this.processes.get(Number(dataset.id)));
    return (
      shown.find(({ name }) => name === typed) ??
      shown.find(({ name }) => words.includes(name.toLowerCase())) ??
      shown.find(({ name }) => name.toLowerCase().startsWith(words[0])) ??
      shown[0]
    );
  }

  clear() {
    this.workers.clear();
    this.processes.clear();
    this.listbox.element.replaceChildren();
    this.summarize();
  }

  update({ workers, processes }) {
    for (const worker of workers) this.updateWorker(worker);
    for (const process of processes) this.updateProcess(process);
    if (processes.length > 0) this.summarize();
  }

  // With the server silent, nothing is known. Its next full answer redraws every row.
  doubt() {
    for (const { element } of this.workers.values()) {
      drawState(element.firstElementChild, "unknown");
    }
    const doubtful = { state: "unknown", percent: undefined, canStart: false, canStop: false };
    for (const process of this.processes.values()) this.updateProcess({ ...process, ...doubtful });
    this.summarize();
  }

  updateWorker(news) {
    let worker = this.workers.get(news.id);
    if (!worker) {
      worker = { element: fromTemplate("worker"), processes: [] };
      worker.element.setAttribute("aria-label", news.name);
      this.workers.set(news.id, worker);
      this.listbox.element.append(worker.element);
    }
    Object.assign(worker, news);
    const heading = worker.element.firstElementChild;
    setText(heading.children[0], worker.name);
    setText(heading.children[1], worker.host);
    drawState(heading, worker.online ? "online" : "offline");
  }

  updateProcess(news) {
    let process = this.processes.get(news.id);
    if (!process) {
      process = { element: fromTemplate("option"), owner: this.workers.get(news.worker) };
      process.place = { worker: process.owner.name, process: news.name };
      process.element.id = `process-${news.id}`;
      process.element.dataset.id = news.id;
      process.element.title = news.name;
      setText(process.element.children[1], news.name);
      process.owner.processes.push(process);
      process.owner.element.append(process.element);
      this.processes.set(news.id, process);
    }
    const { element, state, percent } = Object.assign(process, { percent: undefined }, news);
    drawState(element, state, percent === undefined ? state : `${percent}%`);
  }

  summarize() {
    const states = [...this.processes.values()].map((process) => process.state);
    const parts = [counted(states.length, "process", "processes")];
    for (const state of ["running", "failed"]) {
      const count = states.filter((other) => other === state).length;
      if (count > 0) parts.push(counted(count, state, state));
    }
    setText(byId("totals"), parts.join(" · "));
    this.filter();
  }

  filter() {
    const words = byId("filter").value.toLowerCase().split(/\s+/);
    let matched = this.processes.size === 0;
    for (const worker of this.workers.values()) {
      let any = worker.processes.length === 0;
      for (const { element, name, type, state } of worker.processes) {
        const text = `${worker.name} ${name} ${type} ${state}`.toLowerCase();
        const matches = words.every((word) => text.includes(word));
        element.toggleAttribute("hidden", !matches);
        any ||= matches;
        matched ||= matches;
      }
      worker.element.hidden = !any;
    }
    byId("no-match").hidden = matched;
  }
}
