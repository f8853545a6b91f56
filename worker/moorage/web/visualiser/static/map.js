// The map: choose a whole group, count what is chosen, and name the host under the pointer.

const form = document.getElementById("map");
const pointed = document.getElementById("pointed");
const cellsIn = (part) => [...part.querySelectorAll(".cells input")];
const STEPS = { ArrowLeft: "previousElementSibling", ArrowRight: "nextElementSibling" };

function count() {
  const chosen = form.querySelectorAll(".cells input:checked").length;
  document.getElementById("chosen").textContent = `${chosen.toLocaleString("en")} chosen`;
  for (const button of form.querySelectorAll("button[name=lost]")) button.disabled = !chosen;
}

// Away from the cells, it is the host that was clicked last, so that its link can be reached.
function describe(event) {
  const target = [event.target, document.activeElement].find((one) => one.matches(".cells input"));
  if (!target || pointed.firstElementChild?.textContent === target.value) return;
  const link = document.createElement("a");
  link.href = `${form.dataset.hosts}${encodeURIComponent(target.value)}`;
  link.textContent = target.value;
  pointed.replaceChildren(link, target.title.slice(target.value.length));
}

if (form) {
  for (const whole of form.querySelectorAll("legend input")) whole.hidden = false;
  // Tab goes from group to group, and the arrow keys from host to host.
  for (const cell of form.querySelectorAll(".cells input:not(:first-child)")) cell.tabIndex = -1;
  form.addEventListener("keydown", (event) => {
    if (event.key in STEPS && event.target.matches(".cells input")) event.target[STEPS[event.key]]?.focus();
  });
  form.addEventListener("change", ({ target }) => {
    if (target.matches("legend input")) {
      for (const cell of cellsIn(target.closest("fieldset"))) cell.checked = target.checked;
    }
    count();
  });
  form.addEventListener("reset", () => setTimeout(count));
  form.addEventListener("pointerover", describe);
  form.addEventListener("focusin", describe);
  addEventListener("pageshow", () => setTimeout(count));
}
