// Start-up, the API key, the choice of model, and dropped files.

import { describeModel, hasKey, listModels, setKey } from "./api.js";
import { abandon, retry } from "./connection.js";
import { byId, setOptions } from "./dom.js";
import { counted } from "./format.js";
import { Workbench } from "./workbench.js";

let workbench = null;
let choices = 0;

function report(error) {
  if (error?.name === "AbortError") return;
  const needsKey = error?.status === 401;
  const message = needsKey ? (hasKey() ? "The server did not accept that key." : "") : (error?.message ?? "");
  Object.assign(byId("problem"), { textContent: message, hidden: !message });
  if (!needsKey) return;
  close();
  byId("model").hidden = true;
  byId("unlock").hidden = false;
  byId("key").select();
}

function close() {
  abandon();
  workbench?.close();
  workbench = null;
  byId("work").hidden = true;
  byId("about").textContent = "";
}

async function start() {
  const models = await listModels();
  byId("unlock").hidden = true;
  if (!models.length) throw new Error("This server has no model yet. Train one into its folder, then reload.");
  setOptions(byId("model"), models.map(({ name, ready }) => new Option(ready ? name : `${name} (not loaded)`, name)));
  const named = new URLSearchParams(location.hash.slice(1)).get("model");
  const first = models.find((model) => model.default) ?? models.find((model) => model.ready) ?? models[0];
  if (named !== null && !models.some(({ name }) => name === named)) {
    Object.assign(byId("model"), { selectedIndex: -1, hidden: false });
    close();
    throw new Error(`This server has no model named “${named}”. Choose another.`);
  }
  Object.assign(byId("model"), { value: named ?? first.name, hidden: false });
  await choose(byId("model").value);
}

async function choose(name) {
  const turn = ++choices;
  close();
  report(null);
  const model = await describeModel(name).catch((error) => turn === choices && report(error));
  if (turn !== choices || !model) return;
  const shape = model.parts.length > 1 ? `a blend of ${model.parts.length} models` : model.parts[0].summary.split(", with")[0];
  Object.assign(byId("about"), {
    textContent: `Version ${model.version} · ${shape} · trained on ${counted(model.rows, "row")}`,
    title: model.parts.map(({ summary }) => summary).join("\n"),
  });
  document.title = `${model.name} · Glasswood`;
  byId("work").hidden = false;
  workbench = new Workbench(model, report);
}

byId("model").onchange = ({ target }) => {
  history.replaceState(null, "", `#${new URLSearchParams({ model: target.value })}`);
  choose(target.value);
};
byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  setKey(byId("key").value);
  start().catch(report);
};
addEventListener("hashchange", () => start().catch(report));
byId("retry").onclick = () => retry(true);
new ResizeObserver(() => workbench?.resized()).observe(byId("how"));

byId("open").onclick = () => byId("file").click();
byId("file").onchange = ({ target }) => {
  if (target.files.length) workbench?.open(target.files[0]);
  target.value = ""; // so that the same file can be opened again
};
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  workbench?.open(event.dataTransfer.files[0]);
});

start().catch(report);
