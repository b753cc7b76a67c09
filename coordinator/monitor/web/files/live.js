// The monitor draws the whole page. This fetches it again, and swaps in the parts that changed.
"use strict";

const EVERY_MS = 1000;
const PATIENCE_MS = 5000;

let pressed = null; // Where a selection may be about to start.

addEventListener("pointerdown", (event) => (pressed = event.button ? null : event.target));
for (const name of ["pointerup", "pointercancel", "blur"]) {
  addEventListener(name, () => (pressed = null));
}

function isSelected(part) {
  return !getSelection().isCollapsed && getSelection().containsNode(part, true);
}

// No selection may keep an old stage or an old verdict in view.
function state(page) {
  return page.getElementById("heading").textContent + page.getElementById("verdict").classList[0];
}

async function refresh() {
  try {
    const reply = await fetch(location.pathname, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!reply.ok) throw new Error(reply.statusText);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    document.title = fresh.title;
    if (state(fresh) !== state(document)) getSelection().removeAllRanges();
    for (const part of fresh.querySelectorAll("[data-live]")) {
      const shown = document.getElementById(part.id);
      const differs = shown.innerHTML !== part.innerHTML;
      shown.className = part.className;
      if (differs && isSelected(shown)) shown.classList.add("held");
      else if (differs && !shown.contains(pressed)) shown.replaceChildren(...part.childNodes);
    }
    document.body.classList.remove("cut-off");
  } catch {
    document.body.classList.add("cut-off");
  }
  setTimeout(refresh, EVERY_MS);
}

setTimeout(refresh, EVERY_MS);
