// Runs one job at a time in a worker, and shows its progress or its error.

import { element, embedded, show, showStatus, showText } from "./elements.js";

const program = new Response(embedded("#program").stream().pipeThrough(new DecompressionStream("gzip")))
  .arrayBuffer()
  .then((bytes) => WebAssembly.compile(bytes));
const workerAddress = URL.createObjectURL(new Blob([embedded("#worker")], { type: "text/javascript" }));

/** How many copies of the example make a log that is long enough for `warmUp`. */
const WARM_UP_COPIES = 30;

/**
 * Compares two long logs and drops the answer. A browser optimizes WebAssembly only after it has run
 * for a while, and this way that happens while the user is still looking for their logs.
 */
async function warmUp() {
  const files = ["#example-good", "#example-bad"].map((id) => new File(Array(WARM_UP_COPIES).fill(embedded(id)), id));
  const worker = new Worker(workerAddress);
  worker.addEventListener("message", ({ data }) => data.kind === "progress" || worker.terminate());
  worker.postMessage(/** @satisfies {ToWorker} */ ({ kind: "analyse", files, program: await program }));
}
// If the browser cannot run the program, the first real job says so.
warmUp().catch(() => {});

/** Ends the job that is running, if any. */
export let cancelJob = () => {};

/**
 * Cancels any other job and runs this one.
 * @template {Job} J
 * @param {J} job
 * @param {string} status What to show meanwhile.
 * @returns {Promise<Answers[J["kind"]] | undefined>} Nothing if the job failed or was cancelled.
 */
export function runJob(job, status) {
  cancelJob();
  const progress = element("progress", HTMLProgressElement);
  progress.value = 0;
  show("#working", true);
  showStatus(status);
  showText("#error", "");

  return new Promise((resolve) => {
    const worker = new Worker(workerAddress);
    const ended = new AbortController();
    /** @param {Answers[J["kind"]]} [answer] */
    const end = (answer) => {
      ended.abort();
      worker.terminate();
      cancelJob = () => {};
      show("#working", false);
      showStatus("");
      resolve(answer);
    };
    /** @param {string} message */
    const fail = (message) => {
      if (ended.signal.aborted) return;
      end();
      showText("#error", `tflogdiff: ${message}`);
    };
    /** @param {MessageEvent<FromWorker>} event */
    const onMessage = ({ data }) => {
      if (data.kind === "progress") progress.value = data.fraction;
      else if (data.kind === "failed") fail(data.message);
      else end(/** @type {Answers[J["kind"]]} */ (data.answer));
    };
    cancelJob = end;
    worker.addEventListener("message", onMessage, { signal: ended.signal });
    worker.addEventListener("error", () => fail("this browser cannot run the page's worker"));
    program
      .then((program) => worker.postMessage(/** @satisfies {ToWorker} */ ({ ...job, program })))
      .catch((error) => fail(`this browser cannot run the page's WebAssembly: ${error}`));
  });
}
