// The Output card: its header's counts and tools, around the lines.
import { copyWholeSelections, fetchText, offerCopy } from "./clipboard.js";
import { byId, counted, setText } from "./common.js";
import { LogView } from "./log.js";
import { Search } from "./search.js";

export class OutputView {
  log = new LogView(() => this.search.mark());
  search = new Search(this.log);

  constructor() {
    const wrap = byId("wrap");
    wrap.checked = localStorage.getItem("wrap") !== "false";
    wrap.addEventListener("change", () => localStorage.setItem("wrap", wrap.checked));
    byId("log-dropped").addEventListener("click", () => this.search.seek("[Synapsys] dropped"));
    offerCopy(byId("copy"), () => fetchText(this.log.id));
    copyWholeSelections(this.log);
  }

  // A restarted server may show the same run, but with other lines at each position.
  forget() {
    this.log.id = undefined;
  }

  show(place, { id, output }) {
    const { first, count, undelivered, notices } = output;
    if (id !== this.log.id) this.search.input.value = "";
    const trimmed = first > 0 ? `, the first ${first.toLocaleString("en")} no longer kept` : "";
    setText(byId("log-count"), counted(first + count - notices, "line") + trimmed);
    byId("log-dropped").hidden = undelivered === 0;
    setText(byId("log-dropped"), `${undelivered.toLocaleString("en")} more dropped by the worker`);
    byId("download").href = `/console/runs/${id}/log.txt?stamped=yes`;
    byId("download").download = `${place.process}-${id}.log`;
    this.log.show(id, output);
    this.search.update();
  }
}
