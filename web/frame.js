// Runs inside the report's frame. The page cannot see files that are dropped on the frame, and the
// browser would open them in another tab, so they are passed on.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  parent.postMessage([...(event.dataTransfer?.files ?? [])], "*");
});
