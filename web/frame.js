// Runs inside the report's frame. The page cannot see a file that is dragged straight onto the
// frame, so it is told, and then takes the drag over.
addEventListener("dragenter", () => parent.postMessage("dragging", "*"));
