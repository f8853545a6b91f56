// The theme switch, the search key, forms after Back, and tables on a phone.
// Every page works without scripts.

const root = document.documentElement;
const THEMES = ["auto", "light", "dark"];

// Storage throws when the browser blocks it; the theme then lasts for one page.
function remembered(theme) {
  try {
    if (theme) localStorage.setItem("theme", theme);
    return localStorage.getItem("theme");
  } catch {
    return theme;
  }
}

root.dataset.theme = remembered() ?? "auto";

// On a phone, a table of class `stacks` shows each row as a block, and its cells need their headings.
function labelCells(within) {
  for (const table of within.querySelectorAll("table.stacks")) {
    const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.trim());
    for (const row of table.tBodies[0].rows) {
      // A row is short where the first cell of an earlier row spans it.
      const missing = [...row.cells].reduce((left, cell) => left - cell.colSpan, headings.length);
      for (const cell of row.cells) {
        cell.dataset.label = headings[missing + cell.cellIndex];
        cell.classList.toggle("blank", !cell.textContent.trim());
      }
    }
  }
}

document.addEventListener("DOMContentLoaded", () => {
  labelCells(document);
  const button = document.getElementById("theme");
  const show = () => { button.textContent = `Theme: ${root.dataset.theme}`; };
  button.addEventListener("click", () => {
    const next = THEMES[(THEMES.indexOf(root.dataset.theme) + 1) % THEMES.length];
    root.dataset.theme = remembered(next);
    show();
  });
  button.hidden = false;
  show();
});

// After Back, a browser restores what was typed last, and that is not what the page shows.
addEventListener("pageshow", (event) => {
  if (!event.persisted && performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
  setTimeout(() => { for (const form of document.forms) if (form.method === "get") form.reset(); });
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.select();
  }
});
