// What the labels have bought: each target's score on the rows that were drawn at random.

import { byId, counted, element, fill } from "./elements.js";
import { figure, plot } from "./plot.js";

const PAYOFF = {
  unknown: "It is too early to say whether more labels pay.",
  paying: "More labels are paying: the later half of them clearly helped.",
  stopped: "More labels have stopped paying: the later half of them helped little, if at all.",
};
const AS_CLASSES = "These few whole numbers are taken as classes. If they are quantities, run the command again with --regression.";
const CURVE = { width: 320, height: 170 };

function percent(share) {
  return `${Math.round(100 * share)}%`;
}

function curveOf({ measure, points, test_rows, payoff }) {
  const format = measure === "accuracy" ? percent : figure;
  const last = points.at(-1);
  const edge = (end) => points.filter((point) => point.interval).map((point) => [point.labels, point.interval[end]]);
  const interval = last.interval ? `, from ${format(last.interval[0])} to ${format(last.interval[1])}` : "";
  return [
    element("p", { class: "score" }, element("strong", {}, format(last.value)), ` ${measure}${interval}`),
    points.length > 1 &&
      plot({
        ...CURVE,
        lines: [points.map((point) => [point.labels, point.value])],
        band: [...edge(0), ...edge(1).reverse()],
        title: `The ${measure} against the labels`,
        caption: "labels learned from",
        hasDots: true,
        format,
      }),
    element("p", { class: `payoff ${payoff}` }, PAYOFF[payoff]),
    element("p", { class: "note" }, `Tested on ${counted(test_rows, "row")} drawn at random, which the model has not seen. The interval is for 90%.`),
  ];
}

function scoreOf(target, _, targets) {
  const waiting = "A score comes with the first row that is drawn at random, usually the 25th, if the labels are not all alike.";
  return [
    element("h2", {}, targets.length > 1 ? `Score for ${target.name}` : "Score so far"),
    target.kind === "numbers" && target.curve?.measure === "accuracy" && element("p", { class: "payoff stopped" }, AS_CLASSES),
    target.curve?.points.length > 0 ? curveOf(target.curve) : element("p", { class: "note" }, waiting),
    target.agreement !== null && element("p", { class: "note" }, `${target.agreement}.`),
  ];
}

function savedWords(saving) {
  switch (saving?.status) {
    case "fitting":
      return "Fitting a model to all the labels…";
    case "done":
      return [`${saving.words} `, element("a", { href: "report", target: "_blank" }, "Open the report")];
    case "failed":
      return element("div", { class: "alert" }, `Not saved: ${saving.words}.`);
    default:
      return [];
  }
}

// What each part of the page was last drawn from. Drawing it again would take the focus from a link, or end a selection.
const drawn = new Map();

function fillIfChanged(id, facts, contents) {
  if (drawn.get(id) !== JSON.stringify(facts)) {
    drawn.set(id, JSON.stringify(facts));
    fill(id, contents());
  }
}

export function showProgress(state) {
  const count = state.budget === null ? counted(state.in_sheet, "row") : `${state.in_sheet} of ${counted(state.budget, "row")}`;
  const others = state.answered > state.in_sheet ? `, beside ${state.answered - state.in_sheet} from elsewhere` : "";
  const files = `${state.table} has ${counted(state.rows, "row")}. Answers go to ${state.sheet}${others}.`;
  const scores = state.targets.map(({ curve, agreement }) => [curve, agreement]);
  fillIfChanged("count", count, () => `${count} answered`);
  fillIfChanged("files", files, () => files);
  fillIfChanged("saved", state.saving, () => savedWords(state.saving));
  fillIfChanged("progress", [scores, state.problem], () => [
    state.problem !== null && element("p", { class: "alert" }, `The model could not be updated: ${state.problem}`),
    state.targets.map(scoreOf),
  ]);
  byId("progress").setAttribute("aria-busy", state.is_learning);
}
