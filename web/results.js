// Shows the report whenever the logs change, and makes the copies to share.

import { element, onClick, save, show, showStatus, showText } from "./elements.js";
import { cancelJob, runJob } from "./jobs.js";
import { SIDES, chosenFiles } from "./slots.js";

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
  if (!answer) return show("#retry", isSameList(files, chosenFiles()));
  show("#retry", false);
  showReport(answer);
  showStatus("The report is below.");
}

async function scrub() {
  const files = chosenFiles();
  const field = element("#names", HTMLInputElement);
  const typed = field.value;
  const names = typed.split(",").map((name) => name.trim()).filter(Boolean);
  showCopies();
  const answer = await runJob({ kind: "scrub", files, names }, "Making the copy…");
  // A name that was typed meanwhile is not hidden in these copies.
  if (!answer || field.value !== typed) return;
  // Two jobs' logs often have one name. The ending stays, since a copy is packed as its log is.
  const isOneName = files.length === 2 && files[0].name === files[1].name;
  const name = (/** @type {number} */ index) => `scrubbed-${isOneName ? `${SIDES[index]}-` : ""}${files[index].name}`;
  showCopies(answer.report, answer.copies.map((copy, index) => new File([copy], name(index))));
  showStatus("The copy is ready to save.");
}

async function copyMarkdown() {
  if (!report) return;
  try {
    await navigator.clipboard.writeText(report.markdown);
    showStatus("Copied. Secrets are redacted, but names are not, so read it before you post it.");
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
onClick("#save-html", () => report && save(new Blob([report.html], { type: "text/html" }), "report.html"));
onClick("#copy-markdown", copyMarkdown);
onClick("#save-json", async () => {
  const answer = await runJob({ kind: "json", files: chosenFiles() }, "Writing the JSON…");
  if (answer) save(answer.report, "report.json");
});
onClick("#open-scrub", () => openScrub(element("#scrub", HTMLElement).hidden !== false));
onClick("#run-scrub", scrub);
element("#names", HTMLInputElement).addEventListener("input", () => showCopies());
element("#names", HTMLInputElement).addEventListener("keydown", (event) => event.key === "Enter" && scrub());
