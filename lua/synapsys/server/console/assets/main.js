// Polls the local Core, and joins the address, the sidebar, the buttons and the run view.
import { byId, drawState, notify, Refusal, request, send, setText } from "./common.js";
import { currentPlace, goTo } from "./place.js";
import { ProcessList } from "./processes.js";
import { RunView } from "./runs.js";

const POLL_MS = 250;

let epoch = ""; // changes when the server restarts
let version = 0;
let selected; // the process that the address names, if the server knows it
let hurried = false;
let wake = () => {};

const list = new ProcessList((process, how) => goTo(process.place, how));
const runView = new RunView((run, how) => goTo({ ...selected.place, run }, how));

function pollNow() {
  hurried = true;
  wake();
}

function drawProcess() {
  const place = currentPlace();
  const process = list.find(place);
  if (process !== selected) runView.hide({ keepList: false });
  selected = process;
  list.listbox.select(process?.element);
  document.title = place ? `${place.process} · Synapsys` : "Synapsys";
  byId("welcome").hidden = Boolean(place);
  byId("absent").hidden = !place || Boolean(process);
  byId("process").hidden = !process;
  if (!process) {
    setText(byId("absent-process"), place?.process ?? "");
    setText(byId("absent-worker"), place?.worker ?? "");
    return;
  }
  const { name, type, state, owner } = process;
  setText(byId("process-name"), name);
  drawState(byId("process-state"), state);
  setText(byId("process-facts"), `${type} · ${owner.name} on ${owner.host}`);
  // Not `disabled`, which would take the focus away from a keyboard user.
  byId("start").ariaDisabled = String(!process.canStart);
  byId("stop").ariaDisabled = String(!process.canStop);
}

async function refresh() {
  const state = await request(`/console/state?epoch=${epoch}&since=${version}`);
  if (state.epoch !== epoch) list.clear();
  ({ epoch, version } = state);
  list.update(state);
  if (!currentPlace() && list.processes.size > 0) {
    goTo(list.processes.get(1).place, { inPassing: true });
  }
  drawProcess();
  if (!selected) return;

  const [address, place] = [location.hash, currentPlace()];
  const { runs } = await request(`/console/processes/${selected.id}/runs`);
  const chosen = place.run ? runs.find(({ id }) => id === place.run) : runs[0];
  const run = chosen && (await request(`/console/runs/${chosen.id}`));
  if (address === location.hash) runView.show(place, runs, run);
}

function drawSilence(silent) {
  byId("alert").hidden = !silent;
  if (!silent) return;
  version = 0;
  list.doubt();
  drawProcess();
  runView.doubt();
}

async function command(button, verb, act) {
  const process = selected;
  if (!process || button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  try {
    await act(process);
    notify(undefined);
  } catch (error) {
    notify(
      error instanceof Refusal
        ? `Could not ${verb} ${process.name}: ${error.message}.`
        : `The local Core did not answer, so ${process.name} may not ${verb}.`,
    );
  }
  pollNow();
}

byId("start").addEventListener("click", () =>
  command(byId("start"), "start", async (process) => {
    await send(`/console/processes/${process.id}/start`, { method: "POST" });
    if (process === selected) goTo(process.place);
  }),
);

byId("stop").addEventListener("click", () =>
  command(byId("stop"), "stop", ({ id }) => {
    const body = JSON.stringify({ desiredState: "stopping" });
    return send(`/api/processes/${id}/desired-state`, { method: "PUT", body });
  }),
);

byId("notice-close").addEventListener("click", () => notify(undefined));

addEventListener("hashchange", () => {
  drawProcess();
  if (runView.run?.id !== (currentPlace()?.run ?? runView.runs?.[0]?.id)) {
    runView.hide({ keepList: true });
  }
  pollNow();
});

document.addEventListener("keydown", (event) => {
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  const id = { "/": "filter", f: "search", s: "start", x: "stop" }[event.key];
  if (!id || modified || event.repeat || event.target.type === "search") return;
  event.preventDefault();
  if (byId(id).type === "search") byId(id).select();
  // A key never reaches a process that the filter has hidden.
  else if (!selected?.element.hidden) byId(id).click();
});

for (;;) {
  hurried = false;
  try {
    await refresh();
    drawSilence(false);
  } catch (error) {
    // A refusal means that what was asked for has just gone, which the next poll will show.
    drawSilence(!(error instanceof Refusal));
  }
  if (hurried) continue;
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, POLL_MS);
  });
}
