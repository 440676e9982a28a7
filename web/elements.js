// Small helpers for the page's elements.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 */
export function element(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new TypeError(`the page has no ${selector}`);
  return found;
}

/**
 * @param {string} selector
 * @param {boolean} isShown
 */
export function show(selector, isShown) {
  element(selector, HTMLElement).hidden = !isShown;
}

/**
 * Puts text in an element, which is hidden while it has none.
 * @param {string} selector
 * @param {string} text
 */
export function showText(selector, text) {
  element(selector, HTMLElement).textContent = text;
  show(selector, text !== "");
}

/**
 * Says what is going on. The element is never hidden, since a screen reader would then miss its text.
 * @param {string} text
 */
export function showStatus(text) {
  element("#status", HTMLElement).textContent = text;
}

/**
 * @param {string} selector
 * @param {() => unknown} action
 */
export function onClick(selector, action) {
  element(selector, HTMLButtonElement).addEventListener("click", action);
}

/**
 * The bytes that `web/build` put in an element as Base64.
 * @param {string} selector
 */
export function embedded(selector) {
  const text = atob(element(selector, HTMLScriptElement).text);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Blob([bytes]);
}

/**
 * Saves as a download.
 * @param {Blob} content
 * @param {string} name
 */
export function save(content, name) {
  /** The browser reads the address some time after the click. */
  const KEEP_MS = 60_000;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_MS);
}
