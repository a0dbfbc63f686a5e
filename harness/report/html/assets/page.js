
// The overview's filters and sorting, moving between pages, and the theme.

const root = document.documentElement, byId = id => document.getElementById(id);
const body = byId("cases").tBodies[0], headers = [...byId("cases").tHead.rows[0].cells];
const chips = [...document.querySelectorAll(".chips .chip")];
const shownLinks = () => [...body.querySelectorAll("tr:not([hidden]) a")];
const reportTitle = document.title;
let openCase = null, drawnWidth = 0;

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/), platform = byId("platform").value;
  const verdicts = chips.filter(chip => chip.ariaPressed === "true").map(chip => chip.value);
  for (const row of body.rows) {
    const text = row.dataset.words.toLowerCase();
    row.hidden = !words.every(word => text.includes(word)) || (platform !== "" && row.dataset.platform !== platform) ||
      (verdicts.length > 0 && !verdicts.includes(row.dataset.verdict));
  }
  const shown = shownLinks().length;
  byId("nothing").hidden = shown > 0;
  byId("shown").textContent = `Showing ${shown} of ${body.rows.length}`;
}

function sortBy(header) {
  const sign = header.ariaSort === "ascending" ? -1 : 1, collator = new Intl.Collator("en", {numeric: true});
  for (const other of headers) other.removeAttribute("aria-sort");
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...body.rows].map(row => {
    const cell = row.cells[header.cellIndex];
    return {row, key: cell.dataset.sort ?? cell.textContent};
  });
  // What was not measured goes last either way.
  keyed.sort(({key: a}, {key: b}) => (a === "") - (b === "") || sign * (isNaN(a - b) ? collator.compare(a, b) : a - b));
  body.append(...keyed.map(({row}) => row));
}

// neighbour is the link of the case before or after the open or focused one, among those shown.
function neighbour(step) {
  const links = shownLinks();
  const at = links.findIndex(link => openCase ? link.hash === location.hash : link === document.activeElement);
  return links[at < 0 ? (step > 0 ? 0 : -1) : at + step];
}

function go(step) {
  const link = neighbour(step);
  if (link && openCase) location.hash = link.hash;
  else link?.focus();
}

function route() {
  const closed = openCase, target = byId(location.hash.slice(1));
  openCase = target?.matches(".case") ? target : null;
  document.title = openCase ? openCase.querySelector("h1").textContent : reportTitle;
  if (!openCase) {
    if (closed) shownLinks().find(link => link.hash === "#" + closed.id)?.focus();
    return;
  }
  // A link that is opened afresh has no :target until the page has loaded.
  if (!openCase.matches(":target")) return;
  drawnWidth = innerWidth;
  drawCase(openCase);
  for (const button of openCase.querySelectorAll("[data-step]")) {
    button.disabled = !neighbour(Number(button.dataset.step));
    button.onclick = () => go(Number(button.dataset.step));
  }
  openCase.querySelector("h1").focus({preventScroll: true});
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => root.dataset.theme ? root.dataset.theme === "dark" : systemDark.matches;
const nameOtherTheme = () => byId("theme").textContent = isDark() ? "Light" : "Dark";

function switchTheme() {
  root.dataset.theme = isDark() ? "light" : "dark";
  nameOtherTheme();
}

const shortcuts = {
  j: () => go(1),
  k: () => go(-1),
  t: switchTheme,
  "/": () => {
    if (!openCase) return byId("search").focus();
    addEventListener("hashchange", () => byId("search").focus(), {once: true});
    location.hash = "overview";
  },
  Escape: () => {
    if (openCase) location.hash = "overview";
  },
};

addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = event.target.matches("input, select");
  const action = typing ? event.target.id === "search" && ["Enter", "ArrowDown"].includes(event.key) && shortcuts.j : shortcuts[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("hashchange", route);
addEventListener("load", () => {
  filter();
  route();
});
addEventListener("resize", () => {
  if (!openCase || innerWidth === drawnWidth) return;
  drawnWidth = innerWidth;
  drawCase(openCase);
});
byId("search").oninput = byId("platform").onchange = filter;
byId("theme").onclick = switchTheme;
systemDark.onchange = nameOtherTheme;
for (const header of headers) header.firstElementChild.onclick = () => sortBy(header);
for (const chip of chips) {
  chip.onclick = () => {
    chip.ariaPressed = chip.ariaPressed !== "true";
    filter();
  };
}
for (const share of document.querySelectorAll(".shares i")) share.style.flexGrow = share.dataset.count;
root.classList.add("live");
nameOtherTheme();
