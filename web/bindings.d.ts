// What wasm-bindgen makes of src/commands/web/. `web/build` puts its code in front of worker.js.

declare const wasm_bindgen: {
  (options: { module_or_path: WebAssembly.Module }): Promise<unknown>;
  Analysis: new (files: LogFile[]) => { render(format: "html" | "markdown" | "json"): string };
  ScrubbedLogs: new (
    files: LogFile[],
    names: string[],
    key: Uint8Array,
  ) => { report(): string; takeCopy(index: number): Uint8Array<ArrayBuffer> };
};
