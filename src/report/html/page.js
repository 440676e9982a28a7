// Search, the keyboard and copying a link. Links and panels work without it.
(() => {
  for (const link of document.querySelectorAll("a")) {
    // Where the clipboard is refused, the address bar still holds the link.
    if (link.title && link.matches(".link")) link.addEventListener("click", () => navigator.clipboard?.writeText(link.href).catch(() => {}));
  }

  const search = document.getElementById("search");
  const only = document.getElementById("only");
  const none = document.getElementById("none");
  if (!(search instanceof HTMLInputElement && only instanceof HTMLInputElement && none)) return;
  const links = [...document.querySelectorAll("a")].filter((link) => link.closest("#list"));

  const filter = () => {
    const wanted = search.value.trim().toLowerCase();
    for (const link of links) {
      const text = document.getElementById(link.hash.slice(1))?.textContent ?? "";
      link.hidden = (only.checked && link.classList.contains("same")) || !text.toLowerCase().includes(wanted);
      link.parentElement?.toggleAttribute("hidden", link.hidden);
    }
    none.hidden = links.some((link) => !link.hidden);
    // A match that is folded away would look like a false one.
    for (const fold of wanted ? (document.querySelector("article:target")?.querySelectorAll("details") ?? []) : []) {
      fold.open ||= fold.textContent?.toLowerCase().includes(wanted) ?? false;
    }
  };

  const current = () => links.find((link) => link.hash === location.hash) ?? links[0];

  const markCurrent = () => {
    const marked = current();
    for (const link of links) link.setAttribute("aria-current", String(link === marked));
    // `scrollIntoView` would also move the page, away from the panel that was just opened.
    const list = marked?.closest("#list");
    if (!list || marked.hidden) return;
    const row = marked.getBoundingClientRect();
    const box = list.getBoundingClientRect();
    if (row.top < box.top || row.bottom > box.bottom) list.scrollTop += row.top - box.top - box.height / 2;
  };

  /** @param {number} distance */
  const move = (distance) => {
    const shown = links.filter((link) => !link.hidden);
    const next = shown[shown.indexOf(current()) + distance];
    next?.click();
    next?.focus();
  };

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") {
      search.value = "";
      search.blur();
      filter();
    } else if (event.target === search) {
      if (event.key === "Enter") links.find((link) => !link.hidden)?.click();
    } else if (event.key === "/") {
      event.preventDefault();
      search.focus();
    } else if (event.key === "j" || event.key === "k") {
      move(event.key === "j" ? 1 : -1);
    }
  });
  search.addEventListener("input", filter);
  only.addEventListener("change", filter);
  // Going back can restore the box without an input event.
  for (const name of ["hashchange", "pageshow"]) {
    window.addEventListener(name, () => {
      markCurrent();
      filter();
    });
  }
})();
