// Filters work on the results, and only the rows that are scrolled to are drawn.
const form = getElement("filters"), list = document.querySelector("main");
const DEFAULT_CHOICES = { words: "", track: "", show: "all", order: "worst" }, ROWS_PER_BATCH = 4;
let filteredRows = [], firstRenderedIndex = 0;
let isListUnplayed = true;  // nothing has played since the filters changed

const isDoubtful = row => row.lips[0]?.[2] < limits.doubtful;
const getVisibleDubs = () => dubs.filter(({ name }) => ["", name].includes(form.track.value));

// Each takes a row and the chosen track, if any. The counts in the conclusion come from these too.
const FILTERS = {
  all: (row, track) => !track || track in row.cells,
  review: (row, track) => getCells(row, track).some(cell => cell.review) || (!track && isDoubtful(row)),
  undecided: (row, track) => getCells(row, track).some(cell => cell.review && !cell.decision.action),
  suggested: (row, track) => dubs.some(({ name }) => ["", name].includes(track) && row.cells[name]?.isPoor && !row.cells[name].decision.action),
  retake: (row, track) => getCells(row, track).some(cell => cell.decision.action == "retake"),
  accept: (row, track) => getCells(row, track).some(cell => cell.decision.action == "accept"),
  conflict: (row, track) => getCells(row, track).some(cell => cell.decision.hasConflict),
  changed: (row, track) => getCells(row, track).some(cell => cell.round),
  unjudged: (row, track) => getCells(row, track).some(cell => cell.hasSpeech) && getCells(row, track).every(cell => cell.score == null),
  lips: row => row.lips.length > 0,
};

// Spaces and punctuation are ignored, except within a timecode.
const LIGATURES = { ß: "ss", œ: "oe", æ: "ae" };
const normalizeText = text => text.normalize("NFKD").toLowerCase().replace(/[ßœæ]/g, letter => LIGATURES[letter])
  .replace(/(?<=\d)[:;.](?=\d)/g, "\0").replace(/[^\p{L}\p{N}\0]/gu, "");
const buildSearchText = parts => parts.filter(Boolean).map(normalizeText).join("|");

function matchesSearch(row, words, visibleColumns) {
  row.searchText ??= buildSearchText([formatCueNumber(row), row.timecode, row.speaker, describeLocation(row), row.visibility, hasSeparateWords(row) && row.text]);
  return row.searchText.includes(words) || visibleColumns.map(({ name }) => row.cells[name]).filter(Boolean).some(cell => {
    cell.searchText ??= buildSearchText([cell.text, cell.in, cell.out, ...cell.notes.map(([, text]) => text)]);
    return cell.searchText.includes(words) || normalizeText(cell.decision.note).includes(words);
  });
}

function selectRows() {
  const track = form.track.value, words = normalizeText(form.words.value), visibleColumns = [...originals, ...getVisibleDubs()];
  return rows.filter(row => FILTERS[form.show.value](row, track) && (!words || matchesSearch(row, words, visibleColumns)));
}

// A line that has just been decided stays listed, so that its note can be written, but is no longer counted.
function updateCount() {
  const lineCount = rows.filter(row => FILTERS.all(row, form.track.value)).length;
  form.count.value = `${selectRows().length} of ${formatCount(lineCount, "line")}`;
}

function applyFilters() {
  const track = form.track.value;
  const getUrgency = row => form.show.value == "lips" ? row.lips[0][2] : track ? row.cells[track]?.urgency : row.urgency;
  filteredRows = selectRows();
  isListUnplayed = true;
  if (form.order.value == "worst") filteredRows.sort((a, b) => getUrgency(a) - getUrgency(b));
  updateCount();
  renderRowsFrom(0);
  setTimeout(fillScreen);
  history.replaceState(null, "", `#${new URLSearchParams(new FormData(form))}`);
}

function renderRowsFrom(first, count = ROWS_PER_BATCH) {
  firstRenderedIndex = first;
  getElement("earlier").hidden = !first;
  list.replaceChildren();
  renderMoreRows(count);
}

function renderMoreRows(count = ROWS_PER_BATCH) {
  const next = firstRenderedIndex + list.children.length;
  list.append(...filteredRows.slice(next, next + count).map(row => createArticle(row, getVisibleDubs())));
  getElement("more").hidden = next + count >= filteredRows.length;
}

function fillScreen() {
  while (!getElement("more").hidden && list.getBoundingClientRect().bottom < 2 * innerHeight) renderMoreRows(1);
}

// The URL fragment stores the choices, so that a reload or Back brings the controls and the rows back together.
function choose(choices) {
  for (const [name, defaultValue] of Object.entries(DEFAULT_CHOICES)) {
    form[name].value = choices[name] ?? defaultValue;
    if (form[name].selectedIndex < 0) form[name].value = defaultValue;
  }
  applyFilters();
  if (form.track.value) selectTrack(form.track.value);
}

const restoreChoices = () => choose(Object.fromEntries(new URLSearchParams(location.hash.slice(1))));

// Scroll to `row`, which must pass the filters.
function scrollToRow(row) {
  if (!row.article?.isConnected) renderRowsFrom(filteredRows.indexOf(row));
  fillScreen();
  row.article.scrollIntoView();
}

// Scroll to `row`, and drop the filters if they hide it or `track`.
function showRow(row, track) {
  const hidesTrack = ![...originals, ...getVisibleDubs()].some(({ name }) => name == track);
  if (!filteredRows.includes(row) || hidesTrack) choose({ order: form.order.value });
  scrollToRow(row);
  row.article.focus({ preventScroll: true });
}

form.words.oninput = form.show.onchange = form.order.onchange = applyFilters;
form.track.onchange = () => choose(Object.fromEntries(new FormData(form)));
// A browser does not scroll to a control that is in the window but under the player.
list.addEventListener("focusin", ({ target }) => target.matches(":focus-visible:not(article)") && target.scrollIntoView({ block: "nearest" }));
getElement("more").onclick = () => renderMoreRows();
getElement("earlier").onclick = () => renderRowsFrom(Math.max(firstRenderedIndex - ROWS_PER_BATCH, 0));
document.addEventListener("playbackchange", () => isListUnplayed &&= !playback.isPlaying);
document.addEventListener("decisionchange", updateCount);
addEventListener("scroll", fillScreen);
addEventListener("beforeprint", () => renderRowsFrom(0, filteredRows.length));
addEventListener("pageshow", restoreChoices);
addEventListener("hashchange", restoreChoices);
