// Copying text that may have to be fetched first.
import { notify, send, setText } from "./common.js";
import { positionOf } from "./log.js";

const CONFIRM_MS = 1500;

export async function fetchText(runId, range = {}) {
  const path = `/console/runs/${runId}/log.txt?${new URLSearchParams(range)}`;
  return (await send(path, { signal: undefined })).text();
}

// The clipboard is claimed at once, while the click or key still counts, and filled later.
async function copy(promisedText) {
  const blob = promisedText.then((text) => new Blob([text], { type: "text/plain" }));
  try {
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": blob })]);
    return true;
  } catch (error) {
    notify(`Nothing was copied: ${error.message}`);
    return false;
  }
}

export function offerCopy(button, getText) {
  button.addEventListener("click", async () => {
    if (!(await copy(getText()))) return;
    setText(button, "Copied");
    setTimeout(() => setText(button, "Copy"), CONFIRM_MS);
  });
}

function selectedPart(row) {
  const [selection, part] = [getSelection().getRangeAt(0), new Range()];
  part.selectNodeContents(row);
  if (row.contains(selection.startContainer)) {
    part.setStart(selection.startContainer, selection.startOffset);
  }
  if (row.contains(selection.endContainer)) {
    part.setEnd(selection.endContainer, selection.endOffset);
  }
  return part.toString();
}

// The browser would copy only the rows that are drawn, so those between a selection's ends are
// fetched when it reaches beyond the window.
export function copyWholeSelections(log) {
  log.scroller.addEventListener("keydown", (event) => {
    if (event.key !== "a" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    getSelection().selectAllChildren(log.scroller);
  });
  document.addEventListener("copy", (event) => {
    const { anchorNode, focusNode, isCollapsed } = getSelection();
    if (anchorNode === log.scroller && focusNode === log.scroller && !isCollapsed) {
      event.preventDefault();
      copy(fetchText(log.id));
      return;
    }
    const rows = log.selectedRows();
    if (rows.length < 2 || !rows.some((row) => row.classList.contains("folded"))) return;
    event.preventDefault();
    const [head, tail] = [selectedPart(rows[0]), selectedPart(rows.at(-1))];
    const from = positionOf(rows[0]) + 1;
    const middle = fetchText(log.id, { from, count: positionOf(rows.at(-1)) - from });
    copy(middle.then((text) => `${head}\n${text}${tail}`));
  });
}
