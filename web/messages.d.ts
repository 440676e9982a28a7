// What the page and its worker say to each other.

/** Each job's answer. */
interface Answers {
  analyse: { html: string; markdown: string };
  json: { report: Blob };
  scrub: { report: string; copies: Blob[] };
}

type Job =
  | { kind: "analyse"; files: File[] }
  | { kind: "json"; files: File[] }
  | { kind: "scrub"; files: File[]; names: string[] };

type ToWorker = Job & { program: WebAssembly.Module };

type FromWorker =
  | { kind: "progress"; fraction: number }
  | { kind: "done"; answer: Answers[keyof Answers] }
  | { kind: "failed"; message: string };
