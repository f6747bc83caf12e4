// Saving and loading the sheet that review/decision_sheet.py reads. It has a row for each author and time of a cell's log.
const HEADINGS = ["Cue", "Timeline", "Track", "In", "Out", "Character", "Text", "Score", "Decision", "Rating", "Note", "Cue ID", "Author", "Time"];
const FIELDS_BY_HEADING = { Decision: "action", Rating: "rating", Note: "note" }, WITHDRAWN = "(withdrawn)";
const ACTIONS = new Map([["accept", "accept"], ["accepted", "accept"], ["ok", "accept"], ["retake", "retake"]]);
const unmatchedRecords = new Map();  // of loaded sheets; they are saved again, so that none is lost

function listRecords() {
  return rows.flatMap(row => Object.entries(row.cells).flatMap(([track, cell]) =>
    [...Map.groupBy(cell.log, entry => JSON.stringify([entry.author, entry.time])).values()].map(entries => ({
      Cue: row.cueNumber, Timeline: timelines[row.timeline].name, Track: track, In: cell.in, Out: cell.out, Character: row.speaker,
      Text: cell.text, Score: cell.score, "Cue ID": row.cueId, Author: entries[0].author, Time: entries[0].time || UNKNOWN_TIME,
      ...Object.fromEntries(Object.entries(FIELDS_BY_HEADING).flatMap(([heading, field]) =>
        entries.filter(entry => entry.field == field).map(entry => [heading, entry.value ?? WITHDRAWN]))),
    }))));
}

function downloadDecisions() {
  const table = [HEADINGS, ...[...listRecords(), ...unmatchedRecords.values()].map(record => HEADINGS.map(heading => record[heading]))];
  // A spreadsheet would run a cell that starts like a formula, and needs the byte order mark to read UTF-8.
  const quote = value => `"${String(value ?? "").trim().replace(/^[=+@-]/, "'$&").replaceAll('"', '""')}"`;
  const file = new Blob(["\ufeff", ...table.map(row => row.map(quote).join() + "\r\n")], { type: "text/csv" });
  html("a", { href: URL.createObjectURL(file), download: `${title.slice(0, 80)}.decisions.csv` }).click();
}

// Return an object for each row, by heading. Spreadsheets also save with semicolons or tabs.
function parseSheet(text) {
  const delimiter = text.match(/[,;\t]/)?.[0] ?? ",", table = [[]];
  for (const [, quoted, plain, end] of text.matchAll(RegExp(`(?:"((?:[^"]|"")*)"|([^${delimiter}\r\n]*))(${delimiter}|\r\n?|\n|$)`, "g"))) {
    table.at(-1).push((quoted?.replaceAll('""', '"') ?? plain).trim().replace(/^'(?=[=+@-])/, ""));
    if (end != delimiter) table.push([]);
  }
  const headings = table[0].map(name => HEADINGS.find(heading => heading.toLowerCase() == name.toLowerCase()));
  const missing = ["Track", "In", "Decision"].filter(heading => !headings.includes(heading));
  if (missing.length) throw Error(`It has no column ${missing.join(" or ")}.`);
  return table.slice(1).map(row => Object.fromEntries(headings.map((heading, index) => [heading, row[index] ?? ""])));
}

function parseValue(field, text) {
  if (text.toLowerCase() == WITHDRAWN) return null;
  if (field == "note") return text;
  const value = field == "action" ? ACTIONS.get(text.toLowerCase()) : Number(text.replace(",", "."));
  if (field == "action" ? value : value >= 1 && value <= 5) return value;
  throw Error(`“${text}” is not ${field == "action" ? "accept or retake" : "a rating from 1 to 5"}.`);
}

function parseEntries(record, defaultTime) {
  if (record.Time && isNaN(Date.parse(record.Time))) throw Error(`“${record.Time}” is not a time.`);
  const author = record.Author ?? "", time = record.Time ? new Date(record.Time).toISOString() : defaultTime;
  return Object.entries(FIELDS_BY_HEADING).filter(([heading]) => record[heading])
    .map(([heading, field]) => ({ author, time, field, value: parseValue(field, record[heading]) }));
}

// Return a function that finds a record's cell by its cue ID, or else by its in timecode.
function createCellFinder() {
  const normalizeName = name => name.toLowerCase().trim().replace(/\s+/g, " ");
  const items = rows.flatMap(row => Object.entries(row.cells).flatMap(([track, cell]) =>
    [row.cueId, cell.in].map(id => ({ key: `${normalizeName(track)}\n${id}`, timeline: normalizeName(timelines[row.timeline].name), cell }))));
  const itemsByKey = Map.groupBy(items, item => item.key);
  return record => [record["Cue ID"], record.In]
    .map(id => (itemsByKey.get(`${normalizeName(record.Track)}\n${id}`) ?? []).filter(item => ["", item.timeline].includes(normalizeName(record.Timeline ?? ""))))
    .find(matches => matches.length == 1)?.[0].cell;
}

// The whole file is parsed first, so that an invalid one changes nothing.
async function loadSheet(file) {
  const text = await file.text(), time = new Date().toISOString(), findCell = createCellFinder();
  if (text.includes("\ufffd")) throw Error("Save it as CSV UTF-8.");
  const parsed = parseSheet(text).map(record => [record, parseEntries(record, time)]).filter(([, entries]) => entries.length);
  let unmatchedCount = 0;
  for (const [record, entries] of parsed) {
    const cell = findCell(record);
    if (cell) addEntries(cell, entries);
    else unmatchedRecords.set(JSON.stringify(record), record);
    if (!cell) unmatchedCount++;
  }
  const warning = unmatchedCount ? ` ${formatCount(unmatchedCount, "more row")} had no line in this page, and will be downloaded unchanged.` : "";
  return `Loaded ${formatCount(parsed.length - unmatchedCount, "row")} from ${file.name}.${warning}`;
}

async function loadSheets(files) {
  const messages = [];
  for (const file of files) messages.push(await loadSheet(file).catch(error => `${file.name} was not loaded. ${error.message}`));
  const conflictCount = allCells.filter(cell => cell.decision.hasConflict).length;
  emit("decisionchange");
  showMessage([...messages, ...conflictCount ? [`${formatCount(conflictCount, "conflict")} to settle.`] : []].join(" "));
}

getElement("download").onclick = downloadDecisions;
getElement("load").onclick = () => getElement("sheets").click();
getElement("sheets").onchange = ({ target }) => loadSheets([...target.files]).then(() => target.value = "");
addEventListener("dragover", event => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", event => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  loadSheets([...event.dataTransfer.files]);
});
