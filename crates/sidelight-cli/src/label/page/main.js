// Joins the keys and the buttons to the command, which alone knows what has been answered.

import { Answers } from "./answers.js";
import { byId, counted, fill } from "./elements.js";
import { showProgress } from "./progress.js";
import { lookAhead, rowContents, showRow } from "./row.js";

// In milliseconds: how often the page asks what the model, or another tab, has done.
const POLL = 700;
const STOPPED = "The command has stopped. Your answers are saved: run it again, and open the address that it prints.";

let state = null;
let answers = null;
// While a request or an image is on its way, keys do nothing, so no label goes to a row that the person has not seen.
let isBusy = true;
// The number of actions so far. A poll that one has overtaken is out of date.
let actions = 0;

function tell(problem) {
  fill("alert", problem);
}

function setBusy(value) {
  isBusy = value;
  byId("row").setAttribute("aria-busy", value);
}

async function request(path, body) {
  const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) }).catch(() => null);
  const reply = await response?.json().catch(() => null);
  // Another run of the command may have the port by now, and has another token.
  return !reply || response.status === 403 ? { error: STOPPED } : { ...reply, status: response.status };
}

async function show(next) {
  if (next.turn !== state?.turn) {
    setBusy(true);
    showRow(next, await rowContents(next));
    answers = new Answers(next.row ? next.targets : [], (labels) => act("answer", { labels }));
  }
  state = next;
  answers.showGuesses(state.targets);
  showButtons();
  showProgress(state);
  lookAhead(state);
  setBusy(false);
}

function showButtons() {
  byId("undo").disabled = !state.can_undo;
  byId("unsure").hidden = !state.row;
  byId("skip").hidden = !state.row;
  byId("go-on").hidden = Boolean(state.row) || state.answered === state.rows;
  byId("save").disabled = state.answered === 0 || state.saving?.status === "fitting";
  byId("review").hidden = state.suspects === 0 && !state.is_reviewing;
  byId("review").firstChild.textContent = state.is_reviewing
    ? "Back to new rows"
    : `Look again at ${counted(state.suspects, "label")}`;
}

async function act(path, details = {}) {
  if (isBusy) {
    return;
  }
  setBusy(true);
  actions += 1;
  const reply = await request(path, { turn: state.turn, ...details });
  tell(reply.error && reply.status ? `Not done: ${reply.error}.` : reply.error);
  const next = reply.status === 409 ? await request("state") : reply;
  await (next.error ? setBusy(false) : show(next));
}

async function poll() {
  const before = actions;
  const reply = await request("state");
  if (reply.error) {
    tell(reply.error);
  } else if (!state || (before === actions && !isBusy && reply.turn >= state.turn)) {
    await show(reply);
  }
  setTimeout(poll, POLL);
}

function undo() {
  return answers.takeBack() || act("undo");
}

function cannotTell() {
  return state.row && answers.give(null);
}

const WITH_CONTROL = { z: undo, s: () => act("save") };
// By the key's place, since on a Mac Alt changes its letter.
const WITH_ALT = {
  KeyG: () => byId("guesses").click(),
  KeyH: () => byId("hide-side").click(),
  KeyR: () => act("review"),
};
// These work in a field too, while it is empty.
const ALONE = {
  ArrowLeft: undo,
  ArrowRight: () => act("skip"),
  "?": cannotTell,
};

// What a key does, if anything.
function actionOf(event) {
  const { key, target } = event;
  const isInField = target.matches(".target input");
  const isTyping = isInField && target.value !== "";
  // AltGr, which some keyboards need for a mark, counts as both Ctrl and Alt.
  if ((event.ctrlKey || event.metaKey) && !event.altKey) {
    return isTyping && key === "z" ? undefined : WITH_CONTROL[key.toLowerCase()];
  }
  if (event.altKey && !event.ctrlKey) {
    return WITH_ALT[event.code];
  }
  if (key in ALONE && !isTyping) {
    return ALONE[key];
  }
  if (!state.row) {
    return undefined;
  }
  if (key === "Enter" && (isInField || !target.matches("button, a"))) {
    return () => answers.enter();
  }
  if ((key === "ArrowUp" || key === "ArrowDown") && state.targets.length > 1 && !isTyping) {
    return () => answers.move(key === "ArrowUp" ? -1 : 1);
  }
  if (isInField) {
    return key === "Escape" ? () => answers.stopTyping() : undefined;
  }
  if (key === "+") {
    return () => answers.startTyping();
  }
  return answers.classOf(key) === undefined ? undefined : () => answers.give(answers.classOf(key));
}

document.addEventListener("keydown", (event) => {
  const action = state && !event.isComposing && actionOf(event);
  if (action) {
    event.preventDefault();
    // A key that is held down would label rows unseen.
    if (!event.repeat && !isBusy) {
      action();
    }
  }
});

for (const path of ["skip", "review", "go-on", "save"]) {
  byId(path).addEventListener("click", () => act(path));
}
byId("undo").addEventListener("click", undo);
byId("unsure").addEventListener("click", cannotTell);
for (const [id, name] of [["guesses", "shows-guesses"], ["hide-side", "hides-side"]]) {
  const apply = () => document.body.classList.toggle(name, byId(id).checked);
  byId(id).addEventListener("change", apply);
  apply();
}
poll();
