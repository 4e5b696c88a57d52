// The selected process's runs, and the progress, outcome and output of one of them.
import { offerCopy } from "./clipboard.js";
import {
  byId,
  clock,
  drawState,
  fromTemplate,
  Listbox,
  setChildren,
  setSpans,
  setText,
} from "./common.js";
import { OutputView } from "./output.js";
import { addressOf } from "./place.js";

const UNDER_WAY = new Set(["starting", "running", "stopping"]);

function duration(milliseconds) {
  if (milliseconds === undefined) return "";
  const seconds = Math.floor(milliseconds / 1000);
  if (seconds < 60) return `${(Math.floor(milliseconds / 100) / 10).toFixed(1)}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
}

function drawProgress({ progress }) {
  byId("progress").hidden = !progress;
  if (!progress) return;
  const { message, done, total, percent, atLeast } = progress;
  const count = done && total ? `${done} of ${total}` : (done ?? "");
  setSpans(byId("progress-message"), message ?? [{ text: "Progress" }]);
  setText(byId("progress-count"), atLeast && (done || percent) ? `at least ${count}` : count);
  setText(byId("progress-percent"), percent === undefined ? "" : `${percent}%`);
  byId("progress-bar").hidden = percent === undefined;
  byId("progress-bar").value = percent ?? 0;
}

function drawOutcome({ result, error }) {
  byId("outcome").hidden = !(result || error);
  byId("outcome").classList.toggle("error", Boolean(error));
  setText(byId("outcome-title"), error ? "Error" : "Result");
  setText(byId("outcome-code"), error?.code === "failed" ? "" : (error?.code ?? ""));
  setSpans(byId("outcome-text"), error?.text ?? [{ text: result ?? "" }]);
  setSpans(byId("outcome-trace"), error?.traceback ?? []);
}

export class RunView {
  rows = new Map();
  output = new OutputView();

  constructor(onChoose) {
    this.listbox = new Listbox(byId("runs"), (id, how) => {
      onChoose(id === this.runs[0].id ? undefined : id, how);
    });
    offerCopy(byId("outcome-copy"), async () =>
      [byId("outcome-text"), byId("outcome-trace")]
        .map((part) => part.textContent)
        .filter(Boolean)
        .join("\n"),
    );
  }

  // Until the next `show`, so that no run stands under another's name.
  hide({ keepList }) {
    this.run = undefined;
    this.output.forget();
    byId("run").hidden = byId("no-run").hidden = true;
    if (!keepList) byId("history").hidden = true;
  }

  // With the server silent, a run that was under way may be so no longer.
  doubt() {
    const doubted = (run) =>
      UNDER_WAY.has(run.state) ? { ...run, state: "unknown", reason: undefined } : run;
    if (this.run) this.show(this.place, this.runs.map(doubted), doubted(this.run));
  }

  show(place, runs, run) {
    Object.assign(this, { place, runs, run });
    byId("history").hidden = false;
    byId("run-list").hidden = runs.length === 0;
    this.rows = new Map(runs.map((one) => [one.id, this.rowFor(one)]));
    setChildren(this.listbox.element, [...this.rows.values()]);
    this.listbox.select(this.rows.get(run?.id));

    byId("no-run").hidden = Boolean(run);
    byId("run").hidden = !run;
    if (!run) {
      const [title, hint] = byId("no-run").children;
      setText(title, place.run ? "That run is no longer kept" : "No runs yet");
      setText(hint, runs.length > 0 ? "Choose another." : "Press Start to watch a run here.");
      return;
    }
    setText(byId("run-id"), run.id);
    byId("run-id").href = addressOf({ ...place, run: run.id });
    drawState(byId("run"), run.state);
    setText(byId("run-facts"), duration(run.elapsed));
    setText(byId("run-note"), run.reason ?? "");
    drawProgress(run);
    drawOutcome(run);
    this.output.show(place, run);
  }

  rowFor(run) {
    const row = this.rows.get(run.id) ?? fromTemplate("option");
    row.id = `run-${run.id}`;
    row.dataset.id = run.id;
    setText(row.children[1], clock(run.asked));
    drawState(row, run.state);
    return row;
  }
}
