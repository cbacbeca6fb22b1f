// Keeps the page current: fetches it again, and changes only the nodes that differ, so that the
// scroll position, the focus and selected text stay as they are.
"use strict";

const interval = 2000;
const staleAfter = 5000;
const timeout = 30000;
const pulse = document.getElementById("pulse");
let lastAnswer = new Date();
let timer; // undefined while a request is under way, and null while the tab is hidden

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const olds = [...old.childNodes], freshes = [...fresh.childNodes];
  freshes.forEach((child, i) => i < olds.length ? patch(olds[i], child) : old.append(child));
  olds.slice(freshes.length).forEach(child => child.remove());
}

function report(problem) {
  document.body.classList.toggle("stale", Boolean(problem));
  const text = problem ? `${problem}; as of ${lastAnswer.toLocaleTimeString()}` : "Live";
  if (pulse.textContent !== text) pulse.textContent = text;
}

// A narrow screen shows each cell under the name of its column.
function label(main) {
  for (const table of main.querySelectorAll("table:has(thead)")) {
    const names = [...table.tHead.rows[0].cells].flatMap(cell => Array(cell.colSpan).fill(cell.textContent));
    for (const row of table.tBodies[0].rows) {
      let column = 0;
      for (const cell of row.cells) {
        if (cell.colSpan === 1 && cell.textContent.trim() && row.className !== "stage") cell.dataset.label = names[column];
        column += cell.colSpan;
      }
    }
  }
  return main;
}

// A frozen node neither answers nor refuses, so only the time since its last answer can tell.
function checkAge() {
  if (new Date() - lastAnswer > staleAfter && !document.body.classList.contains("stale")) report("Stale: this node does not answer");
}

// XMLHttpRequest parses into an inert document, so no string is ever handed to the DOM as HTML.
function refresh() {
  timer = document.hidden ? null : undefined;
  if (document.hidden) return;
  const request = new XMLHttpRequest();
  request.open("GET", location.pathname + location.search);
  request.responseType = "document";
  request.timeout = timeout;
  request.onloadend = () => {
    timer = setTimeout(refresh, interval);
    const main = request.status === 200 && request.response?.querySelector("main");
    if (main) {
      patch(document.querySelector("main"), label(main));
      document.title = request.response.title;
      lastAnswer = new Date();
      report("");
    } else if (request.status === 401 || request.status === 403) {
      clearTimeout(timer); // each further try would ask for a password again
      report("Your credentials are refused: reload to sign in");
    } else {
      report(request.status ? `The node answers ${request.status}` : "Stale: this node does not answer");
    }
  };
  request.send();
}

document.addEventListener("visibilitychange", () => {
  checkAge();
  if (timer === null) refresh();
});

// The cells of a large grid are bare, to keep the page small. A cell's rank is its position.
function cellOf(event) {
  const cell = event.target, grid = cell.parentElement;
  if (!cell.matches?.(".grid[data-link] > i")) return null;
  return {cell, rank: Array.prototype.indexOf.call(grid.children, cell), link: grid.dataset.link};
}

document.addEventListener("mouseover", event => {
  const found = cellOf(event);
  if (found && !found.cell.title) found.cell.title = `rank ${found.rank}: ${found.cell.className}`;
});

document.addEventListener("click", event => {
  const found = cellOf(event);
  if (found) location.assign(`${found.link}&rank=${found.rank}#tasks`);
});

label(document.querySelector("main"));
report("");
setInterval(checkAge, 500);
timer = setTimeout(refresh, interval);
