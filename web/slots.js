// The two boxes that hold the good and the bad log, and the ways to fill them: dropping, choosing
// and pasting. Each change is announced by a `logschange` event on the document.

import { element, embedded, onClick, show, showStatus, showText } from "./elements.js";

/** @typedef {"good" | "bad"} Side */

/** @type {Side[]} */
export const SIDES = ["good", "bad"];
/** Words in a file's name that say which run it is. */
const NAME_HINTS = {
  good: /(?<![a-z])(good|ok|pass\w*|success\w*|before|old|base\w*)(?![a-z])/i,
  bad: /(?<![a-z])(bad|fail\w*|error|crash\w*|broken|after|new)(?![a-z])/i,
};

/** @type {Partial<Record<Side, File>>} */
let logs = {};

/** The logs that have been given, with the good one first. */
export function chosenFiles() {
  return SIDES.flatMap((side) => logs[side] ?? []);
}

/** @param {File} file */
function fileSize({ size }) {
  return size < 1e6 ? `${Math.ceil(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** @param {Partial<Record<Side, File>>} changed */
function setLogs(changed) {
  logs = changed;
  for (const side of SIDES) {
    const file = logs[side];
    element(`#${side}`, HTMLElement).classList.toggle("filled", file !== undefined);
    show(`#${side} .chosen`, file !== undefined);
    show(`#${side} .remove`, file !== undefined);
    showText(`#${side} .chosen code`, file?.name ?? "");
    showText(`#${side} .chosen span`, file ? fileSize(file) : "");
  }
  element("#swap", HTMLButtonElement).disabled = chosenFiles().length === 0;
  document.dispatchEvent(new Event("logschange"));
}

/**
 * 1 if the file's name suggests the bad run, -1 for the good run, and 0 for neither.
 * @param {File} file
 */
function badness(file) {
  return Number(NAME_HINTS.bad.test(file.name)) - Number(NAME_HINTS.good.test(file.name));
}

/** Where a log goes if the user does not say: a first log is the one to explain. */
function freeSide() {
  return logs.bad && !logs.good ? "good" : "bad";
}

/**
 * @param {File[]} files
 * @param {Side} [side] The box that they were given to, if any.
 */
function addFiles(files, side) {
  if (files.length > 2) {
    showText("#error", `tflogdiff: a comparison takes two logs, and these are ${files.length}`);
  } else if (files.length === 2) {
    // If the names do not tell, the older log is taken for the good one.
    const [good, bad] = files.toSorted((a, b) => badness(a) - badness(b) || a.lastModified - b.lastModified);
    setLogs({ good, bad });
  } else if (files.length === 1) {
    const named = SIDES.find((side) => !logs[side] && NAME_HINTS[side].test(files[0].name));
    setLogs({ ...logs, [side ?? named ?? freeSide()]: files[0] });
  }
}

/**
 * Takes what was dropped or pasted, which is files or text.
 * @param {Event} event
 * @param {DataTransfer | null} data
 */
function addTransferred(event, data) {
  if (!data) return;
  event.preventDefault();
  const side = SIDES.find((side) => event.target instanceof Element && event.target.closest(`#${side}`));
  if (data.files.length > 0) addFiles([...data.files], side);
  // Text is easily pasted by mistake, and the log that it replaced may exist nowhere else.
  else if (logs[side ?? freeSide()]) showStatus("Remove a log first, to paste another in its place.");
  else addText(data.getData("text/plain"), side ?? freeSide());
}

/**
 * @param {string} text
 * @param {Side} side
 */
function addText(text, side) {
  if (text === "") return;
  const hadFocus = element(`#${side}`, HTMLElement).contains(document.activeElement);
  addFiles([new File([text], `pasted-${side}.log`)], side);
  // The box for pasting is hidden now, and a keyboard would lose its place.
  if (hadFocus) element(`#${side} .remove`, HTMLButtonElement).focus();
}

for (const side of SIDES) {
  const chooser = element(`#${side} input`, HTMLInputElement);
  const pasteBox = element(`#${side} textarea`, HTMLTextAreaElement);
  onClick(`#${side} .choose`, () => chooser.click());
  chooser.addEventListener("change", () => {
    addFiles([...(chooser.files ?? [])], side);
    // Choosing the same file again must count as a change.
    chooser.value = "";
  });
  onClick(`#${side} .remove`, () => {
    setLogs({ ...logs, [side]: undefined });
    pasteBox.focus();
  });
  // A phone's keyboard can insert the clipboard without a `paste` event.
  pasteBox.addEventListener("input", () => {
    if (!pasteBox.value.trim().includes("\n")) return;
    addText(pasteBox.value, side);
    pasteBox.value = "";
  });
}

onClick("#swap", () => setLogs({ good: logs.bad, bad: logs.good }));
onClick("#example", () => {
  const [good, bad] = SIDES.map((side) => new File([embedded(`#example-${side}`)], `example-${side}.log.gz`));
  setLogs({ good, bad });
  element("#swap", HTMLButtonElement).focus();
});

document.addEventListener("paste", (event) => {
  if (event.target !== element("#names", HTMLInputElement)) addTransferred(event, event.clipboardData);
});
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
// frame.js passes on the files that are dropped on the report.
addEventListener("message", ({ source, data }) => {
  if (source !== document.querySelector("iframe")?.contentWindow) return;
  document.body.classList.remove("dragging");
  addFiles(data);
});
document.addEventListener("dragleave", (event) => {
  if (!event.relatedTarget) document.body.classList.remove("dragging");
});
document.addEventListener("drop", (event) => {
  document.body.classList.remove("dragging");
  addTransferred(event, event.dataTransfer);
});
