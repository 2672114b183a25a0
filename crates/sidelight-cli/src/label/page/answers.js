// The answer to each target for one row. It is sent when all targets have one.

import { element, fill } from "./elements.js";

const KEYS = "1234567890abcdefghijklmnopqrstuvwxyz";

// A class of one letter or digit has that as its key. The others have the rest in turn, as far as they go.
function keysOf(classes) {
  const names = classes.map((name) => name.toLowerCase());
  const own = names.map((name, place) => name.length === 1 && KEYS.includes(name) && names.indexOf(name) === place);
  const free = [...KEYS].filter((key) => !names.includes(key));
  return names.map((name, place) => (own[place] ? name : free.shift()));
}

function prompt(target) {
  if (target.kind === "numbers") {
    return "A number, then Enter";
  }
  if (target.classes.length === 0) {
    return target.kind === "open" ? "A class or a number, then Enter" : "A class, then Enter";
  }
  return target.is_closed ? "Press + to type a class" : "Press + to type a new class";
}

export class Answers {
  // `send` takes a label, or null for "cannot tell", for each target.
  constructor(targets, send) {
    this.targets = targets;
    this.send = send;
    this.labels = targets.map(() => undefined);
    this.parts = targets.map((target, position) => this.draw(target, position));
    fill("targets", this.parts.map((part) => part.box));
    this.showGuesses(targets);
    this.turnTo(0);
  }

  draw(target, position) {
    const keys = keysOf(target.classes);
    const buttons = target.classes.map((name, place) => {
      const button = element("button", {}, keys[place] && element("kbd", {}, keys[place]), element("bdi", {}, name));
      button.addEventListener("click", () => this.give(name, position));
      return button;
    });
    const field = element("input", {
      placeholder: prompt(target),
      "aria-label": `${target.name}: ${prompt(target)}`,
      autocomplete: "off",
      list: `classes-${position}`,
    });
    field.hidden = target.is_closed && keys.every(Boolean);
    const guess = element("p", { class: "note guess" });
    const box = element(
      "div",
      { class: "target", tabindex: -1, role: "group", "aria-label": target.name },
      element("h2", {}, target.name),
      target.label !== null && element("p", { class: "note" }, doubt(target)),
      buttons.length > 0 && element("div", { class: "buttons" }, buttons),
      field,
      // Classes that have no key are found by typing.
      element("datalist", { id: `classes-${position}` }, !keys.every(Boolean) && target.classes.map((value) => element("option", { value }))),
      guess,
    );
    box.addEventListener("focusin", () => this.mark(position));
    return { box, keys, buttons, field, guess };
  }

  showGuesses(targets) {
    this.parts.forEach((part, position) => {
      const { guess } = targets[position];
      part.guess.textContent = guess === null ? "No guess for this row." : `The model's guess: ${guess}`;
    });
  }

  mark(position) {
    this.active = position;
    this.parts.forEach((part, other) => part.box.classList.toggle("active", other === position));
  }

  turnTo(position) {
    const part = this.parts[position];
    if (part) {
      (part.buttons.length > 0 ? part.box : part.field).focus({ preventScroll: position === 0 });
      this.mark(position);
    }
  }

  // Goes up or down among the targets.
  move(step) {
    this.turnTo(this.active + step);
  }

  give(label, position = this.active) {
    const { buttons, field } = this.parts[position];
    const { classes } = this.targets[position];
    this.labels[position] = label;
    buttons.forEach((button, place) => button.setAttribute("aria-pressed", classes[place] === label));
    field.value = label === null ? "cannot tell" : classes.includes(label) ? "" : label;
    field.select();
    const open = this.labels.indexOf(undefined);
    if (open >= 0) {
      this.turnTo(open);
    } else {
      this.send(this.labels);
    }
  }

  // The active target's class that has this key, if any.
  classOf(key) {
    return this.targets[this.active].classes[this.parts[this.active].keys.indexOf(key.toLowerCase())];
  }

  // Gives what was typed, or else keeps the label that is having a second look.
  enter() {
    const label = this.parts[this.active].field.value.trim() || this.targets[this.active].label;
    if (label !== null) {
      this.give(label);
    }
  }

  startTyping() {
    this.parts[this.active].field.focus();
  }

  stopTyping() {
    this.parts[this.active].field.value = "";
    this.turnTo(this.active);
  }

  // Takes back the last of the answers that are not sent yet, and returns whether there was one.
  takeBack() {
    const position = this.labels.findLastIndex((label) => label !== undefined);
    if (position < 0 || this.targets.length === 1) {
      return false;
    }
    this.labels[position] = undefined;
    this.parts[position].buttons.forEach((button) => button.removeAttribute("aria-pressed"));
    this.mark(position);
    this.stopTyping();
    return true;
  }
}

function doubt({ label, likelier }) {
  const model = likelier === null ? "" : ` The model finds ${likelier} likelier.`;
  return `It was labelled ${label}.${model} Enter keeps the label.`;
}
