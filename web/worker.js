// Does one job with the library, away from the page's own thread. The page starts a worker for each
// job, and ends it afterwards or to cancel, which also frees all the memory that the job took.

/** Each read of a file is a slow call to the browser, so this much is read at once. */
const CHUNK_BYTES = 128 << 20;
/** `scrub` reads each log once to learn what is private, and once more to copy it. */
const SCRUB_PASSES = 2;
const OUT_OF_MEMORY =
  "the work stopped, most likely because the logs need more memory than the browser gives a page; use the tflogdiff command";

/** @param {FromWorker} message */
const tell = (message) => postMessage(message);

/** A file as src/commands/web/file.rs reads it. */
class LogFile {
  #file;
  #onRead;
  #chunk = new Uint8Array();
  #chunkStart = 0;

  /**
   * @param {File} file
   * @param {(bytes: number) => void} onRead
   */
  constructor(file, onRead) {
    this.#file = file;
    this.#onRead = onRead;
    this.name = file.name;
    this.size = file.size;
  }

  /** Reads the start ahead of time, which several files can do at once. `readAt` reports a failure. */
  async readAhead() {
    const start = await this.#file.slice(0, CHUNK_BYTES).arrayBuffer().catch(() => new ArrayBuffer(0));
    this.#chunk = new Uint8Array(start);
  }

  /**
   * @param {number} offset
   * @param {Uint8Array} buffer
   * @returns {number | undefined} How many bytes were read, or nothing if the file is unreadable.
   */
  readAt(offset, buffer) {
    if (offset < this.#chunkStart || offset >= this.#chunkStart + this.#chunk.length) {
      try {
        const slice = this.#file.slice(offset, offset + CHUNK_BYTES);
        this.#chunk = new Uint8Array(new FileReaderSync().readAsArrayBuffer(slice));
      } catch {
        return undefined;
      }
      this.#chunkStart = offset;
    }
    const start = offset - this.#chunkStart;
    const bytes = this.#chunk.subarray(start, start + buffer.length);
    buffer.set(bytes);
    this.#onRead(bytes.length);
    return bytes.length;
  }
}

/**
 * Opens the files so that reading them reports progress.
 * @param {File[]} files
 * @param {number} passes How often each file will be read.
 */
async function openAll(files, passes) {
  const total = passes * files.reduce((sum, file) => sum + file.size, 0);
  let done = 0;
  const percent = () => Math.floor((100 * done) / Math.max(total, done, 1));
  /** @param {number} bytes */
  const onRead = (bytes) => {
    const before = percent();
    done += bytes;
    if (percent() > before) tell({ kind: "progress", fraction: percent() / 100 });
  };
  const opened = files.map((file) => new LogFile(file, onRead));
  await Promise.all(opened.map((file) => file.readAhead()));
  return opened;
}

/**
 * @param {Job} job
 * @returns {Promise<Answers[keyof Answers]>}
 */
async function answer(job) {
  if (job.kind === "scrub") {
    const key = crypto.getRandomValues(new Uint8Array(32));
    const scrubbed = new wasm_bindgen.ScrubbedLogs(await openAll(job.files, SCRUB_PASSES), job.names, key);
    const copies = job.files.map((_, index) => new Blob([scrubbed.takeCopy(index)]));
    return { report: scrubbed.report(), copies };
  }
  const analysis = new wasm_bindgen.Analysis(await openAll(job.files, 1));
  // The JSON lists every finding and can be larger than the logs, so it is a job of its own.
  if (job.kind === "json") return { report: new Blob([analysis.render("json")]) };
  return { html: analysis.render("html"), markdown: analysis.render("markdown") };
}

addEventListener("message", async (/** @type {MessageEvent<ToWorker>} */ { data }) => {
  try {
    await wasm_bindgen({ module_or_path: data.program });
    tell({ kind: "done", answer: await answer(data) });
  } catch (error) {
    // Rust stops WebAssembly with a trap when it cannot allocate.
    const isTrap = error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
    tell({ kind: "failed", message: error instanceof Error && !isTrap ? error.message : OUT_OF_MEMORY });
  }
});
