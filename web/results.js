// Shows the report whenever the logs change, and makes the copies to share.

import { element, onClick, save, show, showStatus, showText } from "./elements.js";
import { cancelJob, runJob } from "./jobs.js";
import { SIDES, chosenFiles } from "./slots.js";

const NAMES_REMAIN = "Secrets are redacted in it, but names are not. For a report without them, drop the scrubbed copies here.";

/** @type {Answers["analyse"] | undefined} */
let report;

/** @param {Answers["analyse"]} [shown] */
function showReport(shown) {
  report = shown;
  for (const button of document.querySelectorAll(".needs-report")) button.toggleAttribute("disabled", !shown);
  show("#markdown", false);
  const holder = element("#report", HTMLElement);
  holder.replaceChildren();
  if (!shown) return;
  // The report is a page of its own. The sandbox keeps it from reaching this page and its files.
  const frame = document.createElement("iframe");
  frame.title = "Report";
  frame.sandbox.add("allow-scripts");
  frame.srcdoc = shown.html.replace("<head>", `<head>${element("#for-frame", HTMLTemplateElement).innerHTML}`);
  holder.append(frame);
}

/**
 * Offers the copies for saving. With no arguments, withdraws them.
 * @param {string} description
 * @param {File[]} copies
 */
function showCopies(description = "", copies = []) {
  showText("#scrub-report", description);
  const buttons = copies.map((copy) => {
    const button = document.createElement("button");
    button.textContent = `Save ${copy.name}`;
    button.addEventListener("click", () => save(copy, copy.name));
    return button;
  });
  element("#copies", HTMLElement).replaceChildren(...buttons);
}

/** @param {boolean} isOpen */
function openScrub(isOpen) {
  show("#scrub", isOpen);
  element("#open-scrub", HTMLButtonElement).setAttribute("aria-expanded", String(isOpen));
  if (isOpen) element("#names", HTMLInputElement).focus();
}

/**
 * @param {File[]} left
 * @param {File[]} right
 */
function isSameList(left, right) {
  return left.length === right.length && left.every((file, index) => file === right[index]);
}

/**
 * Moves the focus to a button if the element that had it is gone, so that a keyboard keeps its place.
 * @param {string} selector
 */
function keepFocus(selector) {
  const focused = document.activeElement;
  if (focused === document.body || focused?.closest("[hidden]")) element(selector, HTMLButtonElement).focus();
}

async function analyse() {
  const files = chosenFiles();
  cancelJob();
  showReport();
  showCopies();
  showText("#error", "");
  show("#start", files.length === 0);
  show("#actions", files.length > 0);
  show("#retry", false);
  if (files.length === 0) return openScrub(false);
  const answer = await runJob({ kind: "analyse", files }, "Reading…");
  // Reading can be cancelled by the button, by making a copy, or by other logs, which are then read.
  if (!answer) {
    show("#retry", isSameList(files, chosenFiles()));
    return keepFocus("#retry");
  }
  show("#retry", false);
  showReport(answer);
  showStatus("The report is below.");
  keepFocus("#save-html");
}

/**
 * `acme-prod.log` becomes `x-prod.log` if `acme` is among the names to hide.
 * @param {string} fileName
 * @param {string[]} names
 */
function withoutNames(fileName, names) {
  return names.reduce((left, name) => left.replaceAll(name.toLowerCase(), "x"), fileName.toLowerCase());
}

function saveReport() {
  if (!report) return;
  save(new Blob([report.html], { type: "text/html" }), "report.html");
  showStatus(`Saved. ${NAMES_REMAIN}`);
}

async function saveJson() {
  const answer = await runJob({ kind: "json", files: chosenFiles() }, "Writing the JSON…");
  if (!answer) return;
  save(answer.report, "report.json");
  showStatus(`Saved. ${NAMES_REMAIN}`);
}

async function scrub() {
  const files = chosenFiles();
  const field = element("#names", HTMLInputElement);
  const typed = field.value;
  const names = typed.split(/[,;]/).map((name) => name.trim()).filter(Boolean);
  showCopies();
  const answer = await runJob({ kind: "scrub", files, names }, "Making the copy…");
  // A name that was typed meanwhile is not hidden in these copies.
  if (!answer || field.value !== typed) return;
  // The file's ending stays, since a copy is packed as its log is.
  const fileNames = files.map((file) => withoutNames(file.name, names));
  // Two jobs' logs often have one name.
  const isOneName = fileNames[0] === fileNames[1];
  const name = (/** @type {number} */ index) => `scrubbed-${isOneName ? `${SIDES[index]}-` : ""}${fileNames[index]}`;
  showCopies(answer.report, answer.copies.map((copy, index) => new File([copy], name(index))));
  showStatus("The copy is ready to save.");
}

async function copyMarkdown() {
  if (!report) return;
  try {
    await navigator.clipboard.writeText(report.markdown);
    showStatus(`Copied. ${NAMES_REMAIN}`);
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    const box = element("#markdown", HTMLTextAreaElement);
    box.value = report.markdown;
    box.hidden = false;
    box.select();
    showStatus("The browser keeps this page from the clipboard. Copy the text below.");
  }
}

document.addEventListener("logschange", analyse);
onClick("#retry", analyse);
onClick("#cancel", () => {
  cancelJob();
  showStatus("Cancelled.");
});
onClick("#save-html", saveReport);
onClick("#copy-markdown", copyMarkdown);
onClick("#save-json", saveJson);
onClick("#open-scrub", () => openScrub(element("#scrub", HTMLElement).hidden !== false));
onClick("#run-scrub", scrub);
element("#names", HTMLInputElement).addEventListener("input", () => showCopies());
element("#names", HTMLInputElement).addEventListener("keydown", (event) => event.key === "Enter" && scrub());
