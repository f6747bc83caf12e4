// Each cell's log of decisions: the page's own, merged with what the browser has kept. A change emits "decisionchange".
const STORAGE_PREFIX = "otio-vfa ", AUTHOR_KEY = `${STORAGE_PREFIX}author`;
const UNKNOWN_TIME = "1970-01-01T00:00:00.000Z";  // an empty time in a sheet would count as the latest
const allCells = rows.flatMap(row => getCells(row));

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    showMessage("This browser is not keeping your decisions. Download them before you leave.");
  }
}

function mergeIntoCell(cell, entries) {
  cell.log = mergeEntries(cell.log, entries);
  cell.decision = resolveDecision(cell.log);
}

// An earlier release stored one object of fields, with no author or time.
function parseStoredLog(text) {
  const stored = JSON.parse(text) ?? [];
  return Array.isArray(stored) ? stored : Object.entries(stored).map(([field, value]) => ({ author: "", time: "", field, value: value || null }));
}

function loadStoredDecisions() {
  const stored = withStorage(storage => ({ ...storage })) ?? {};
  getElement("author").value ||= stored[AUTHOR_KEY] ?? "";
  for (const cell of allCells) {
    const own = cell.log;
    cell.log = parseStoredLog(stored[STORAGE_PREFIX + cell.key] ?? "[]");
    mergeIntoCell(cell, own);
  }
}

function addEntries(cell, entries) {
  mergeIntoCell(cell, entries);
  withStorage(storage => storage.setItem(STORAGE_PREFIX + cell.key, JSON.stringify(cell.log)));
}

// Two people without names would replace each other's notes, so each gets a name of their own.
function requireAuthor() {
  const input = getElement("author");
  input.value = input.value.trim() || `Reviewer ${1000 + Math.floor(9000 * Math.random())}`;
  withStorage(storage => storage.setItem(AUTHOR_KEY, input.value));
  return input.value;
}

// The entry is dated after all that the user can see, even if a colleague's clock is fast.
function setDecisionField(cell, field, value) {
  const time = new Date(Math.max(Date.now(), ...cell.log.map(entry => (Date.parse(entry.time) || 0) + 1))).toISOString();
  addEntries(cell, [{ author: requireAuthor(), time, field, value }]);
  emit("decisionchange");
}

const toggleAction = (cell, action) => setDecisionField(cell, "action", cell.decision.action == action ? null : action);
const isOwnEntry = entry => entry.author != "" && entry.author == getElement("author").value.trim();

function createActionButtons(cell) {
  return [["accept", "Accept"], ["retake", "Retake"]].map(([value, text]) =>
    button({ value, "aria-pressed": cell.decision.action == value, onclick: () => toggleAction(cell, value) }, text));
}

// What each author has entered, such as "Ana: retake, rated 2, Too long."
function describeLog(log) {
  const describeEntry = ({ field, value }) => field == "rating" ? `rated ${value}` : value;
  const entries = [...listStandingActions(log), ...log.filter(entry => entry.field != "action" && entry.value != null)];
  return [...Map.groupBy(entries, entry => entry.author)].map(([author, entries]) =>
    html("li", { class: isOwnEntry(entries[0]) ? "own" : "", dir: "auto", title: entries.at(-1).time },
      author && html("b", {}, `${author}: `),
      ["action", "rating", "note"].flatMap(field => entries.filter(entry => entry.field == field)).map(describeEntry).join(", ")));
}

// Its `refresh` method shows the cell's present log.
function createDecisionControls(cell, label) {
  const actions = createActionButtons(cell), history = html("ul", { class: "history" });
  const rating = html("select", { "aria-label": "Rating", onchange: () => setDecisionField(cell, "rating", +rating.value || null) },
    ["Rate", "1 bad", "2 poor", "3 fair", "4 good", "5 excellent"].map((text, value) => html("option", { value }, text)));
  const note = html("textarea", {
    placeholder: "Note", "aria-label": "Note", maxlength: 2000, rows: 1, dir: "auto",
    oninput: () => setDecisionField(cell, "note", note.value.trim() || null),
  });
  const group = html("div", { class: "decision", role: "group", "aria-label": `Decision on ${label}` }, history, actions, rating, note);
  group.refresh = () => {
    const getOwnValue = field => cell.log.find(entry => entry.field == field && isOwnEntry(entry))?.value;
    for (const element of actions) element.setAttribute("aria-pressed", cell.decision.action == element.value);
    rating.value = Math.round(getOwnValue("rating") ?? 0);
    if (note.value.trim() != (getOwnValue("note") ?? "")) note.value = getOwnValue("note") ?? "";
    group.classList.toggle("conflict", cell.decision.hasConflict);
    history.replaceChildren(...describeLog(cell.log));
    if (cell.decision.hasConflict) history.prepend(html("li", {}, html("b", {}, `Conflict. The later decision stands: ${cell.decision.action}.`)));
  };
  group.refresh();
  return group;
}

loadStoredDecisions();
document.addEventListener("decisionchange", () => document.querySelectorAll("main .decision").forEach(group => group.refresh()));
getElement("author").onchange = () => {
  requireAuthor();
  emit("decisionchange");
};
addEventListener("storage", () => {  // the page is open in another tab too
  loadStoredDecisions();
  emit("decisionchange");
});
