// Where the reader is: the browser's history, the scroll position and the keyboard's focus.
"use strict";

// The history entry holds every control's value, so Back and Reload restore controls and results together.
let entry = history.state?.run === data.run ? history.state : { run: data.run };
history.replaceState(entry, "");
const controls = [];
let clickMadeStep = false; // the first click of what may become a double click

class Remembered {
  /** `show(value)` sets the controls and draws what follows from them. Nothing else may. Back keeps a `lasting` value. */
  constructor(key, initial, show, { lasting = false } = {}) {
    Object.assign(this, { key, initial, show, lasting });
    controls.push(this);
  }

  get value() {
    return entry[this.key] ?? this.initial;
  }

  /** With `step`, Back undoes the change. */
  set(value, { step = false } = {}) {
    const isNew = JSON.stringify(value) !== JSON.stringify(this.value);
    entry = { ...entry, [this.key]: value };
    clickMadeStep ||= step && isNew;
    history[step && isNew ? "pushState" : "replaceState"](entry, "");
    return this.show(value);
  }

  /** Changes some fields of a value that is an object. */
  update(fields) {
    return this.set({ ...this.value, ...fields });
  }

  restore() {
    return this.show(this.value);
  }
}

addEventListener("popstate", ({ state }) => {
  if (state?.run !== data.run) return history.replaceState(entry, ""); // a link within the page changes no control
  const before = controls.map((control) => JSON.stringify(control.value));
  const lasting = controls.filter((control) => control.lasting).map(({ key, value }) => [key, value]);
  entry = { ...state, ...Object.fromEntries(lasting) };
  history.replaceState(entry, "");
  controls.forEach((control, i) => JSON.stringify(control.value) === before[i] || control.restore());
});

// A choice redraws what is under the pointer, so the second click of a double click would choose something else.
for (const type of ["mousedown", "mouseup", "click"]) {
  const guard = (event) => {
    if (type === "mousedown" && event.detail === 1) clickMadeStep = false;
    if (event.detail < 2 || !(clickMadeStep || event.target.closest?.(".plot"))) return;
    event.stopPropagation();
    event.preventDefault();
  };
  addEventListener(type, guard, { capture: true });
}

/** Scrolls to the top of a part, unless the window already shows its top and a good deal more. */
function reveal(part) {
  const { top, bottom } = part.getBoundingClientRect();
  if (top < 0 || (bottom > innerHeight && top > innerHeight / 2)) part.scrollIntoView();
}

/** Runs `redraw`. If that removes the element with the focus, the one that `heir()` gives gets it. */
function keepingFocus(redraw, heir) {
  const focused = document.activeElement;
  const result = redraw();
  if (!focused.isConnected || focused.hidden) heir().focus({ preventScroll: true });
  return result;
}
