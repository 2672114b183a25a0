// The row that is asked about: its texts, photos and signals large, and its other cells beside them.

import { byId, counted, element, fill } from "./elements.js";
import { plot } from "./plot.js";

// An image with fewer pixels across is enlarged as squares, and not as a blur.
const TINY = 100;
// In pixels: the card's padding, and the room that the cells beside a signal take.
const PADDING = 48;
const CELLS_WIDTH = 240;
const SIGNAL_HEIGHT = 300;

// The images of this row and the following one, by their paths. The browser caches none.
let images = new Map();

function imagePaths(row, number) {
  return row.exhibits.flatMap(({ shown }, place) => (shown?.kind === "image" ? [`image/${number}/${place}`] : []));
}

// The image, or else the reason why it cannot be shown.
async function load(path) {
  const image = element("img", { src: path, alt: "The image to label" });
  try {
    await image.decode();
    image.classList.toggle("tiny", image.naturalWidth < TINY);
    return image;
  } catch {
    const reply = await fetch(path).then((response) => response.json()).catch(() => ({}));
    return element("div", { class: "alert" }, reply.error ?? "The image cannot be shown.");
  }
}

function fetchImages(paths) {
  images = new Map(paths.map((path) => [path, images.get(path) ?? load(path)]));
}

// Starts on the following row's images, so that they are there when it comes.
export function lookAhead({ row, following }) {
  if (row && following) {
    fetchImages([...imagePaths(row, row.number), ...imagePaths(row, following)]);
  }
}

// The cells that stand beside the exhibits. A photo's file name is its caption instead.
function cellsBeside(row) {
  return row.cells.filter((cell) => row.exhibits.every((own) => own.name !== cell.name));
}

function signal(name, channels, hasCells) {
  const room = byId("row").clientWidth - PADDING;
  const width = hasCells && room > 2.5 * CELLS_WIDTH ? room - CELLS_WIDTH : room;
  return plot({ lines: channels, width, height: Math.min(SIGNAL_HEIGHT, 0.7 * width), title: name });
}

async function exhibit(row, place) {
  const { name, shown } = row.exhibits[place];
  let body = element("p", { class: "quiet" }, "Empty");
  if (shown?.kind === "text") {
    body = element("p", {}, shown.value);
  } else if (shown?.kind === "image") {
    body = await images.get(`image/${row.number}/${place}`);
  } else if (shown?.kind === "signal" && shown.value.flat().length > 0) {
    body = signal(name, shown.value, cellsBeside(row).length > 0);
  }
  const fileName = shown?.kind === "image" && row.cells.find((cell) => cell.name === name)?.text;
  return element("figure", {}, element("figcaption", {}, fileName || name), body);
}

function cell({ name, text, is_side }) {
  const tag = is_side && [" ", element("span", { class: "tag side" }, "side")];
  return element("div", { class: is_side ? "side" : "" }, element("dt", {}, name, tag), element("dd", {}, text || "–"));
}

function ending(state) {
  const isOverBudget = state.budget !== null && state.in_sheet >= state.budget;
  const heading = isOverBudget ? `That makes ${counted(state.in_sheet, "row")}` : "No row is left";
  const more = isOverBudget ? ", or go on" : state.skipped > 0 ? ", or go on to the rows that you skipped" : "";
  return [element("h2", {}, heading), element("p", {}, `Save the model${more}.`)];
}

// What the card is to hold, once all its images have come.
export async function rowContents(state) {
  const { row } = state;
  if (!row) {
    return ending(state);
  }
  fetchImages(imagePaths(row, row.number));
  const exhibits = await Promise.all(row.exhibits.map((_, place) => exhibit(row, place)));
  const cells = cellsBeside(row);
  const tag = state.is_reviewing && [" ", element("span", { class: "tag rows" }, "second look")];
  return [
    element("h2", {}, `Row ${row.number.toLocaleString("en")}`, tag),
    element(
      "div",
      { class: "contents" },
      exhibits.length > 0 && element("div", { class: "exhibits" }, exhibits),
      cells.length > 0 && element("dl", { class: "cells" }, cells.map(cell)),
    ),
    row.left_out > 0 && element("p", { class: "note" }, `There is no room for ${counted(row.left_out, "more column")}.`),
  ];
}

export function showRow(state, contents) {
  fill("row", contents);
  byId("row").dataset.row = state.row?.number ?? "";
  byId("hide-side").parentElement.hidden = !state.row?.cells.some((own) => own.is_side);
}
