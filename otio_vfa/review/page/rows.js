// A row: the original and the dubs in fixed columns, with charts that all cover the same time.
function createChart(row, name, cell) {
  const box = (kind, [start, end], y, height) => svg("rect", { class: kind, x: start, width: Math.max(end - start, 0.03), y, height });
  const createVerticalLine = (kind, time) => svg("line", { class: kind, x1: time, x2: time, y2: 92 });
  const step = row.seconds / row.opening.length, guide = getOriginalCell(row);
  const isContinuous = n => row.opening[n - 1] >= 0 && !row.cuts.some(cut => Math.round(cut / step) == n);
  const curve = row.opening.map((height, n) =>
    height < 0 ? "" : `${isContinuous(n) ? "L" : "M"}${((n + 0.5) * step).toFixed(2)} ${(68 - 0.6 * height).toFixed(1)}`);
  return html("div", { class: "plot" },
    svg("svg", {
      class: "chart", viewBox: `0 0 ${row.seconds} 92`, preserveAspectRatio: "none", role: "img",
      "aria-label": "The lip opening against the speech", onclick: event => playLine(row, name, getClickFraction(event) * row.seconds),
    },
      cell?.closures.map(span => box("closure", span, 0, 70)),
      cell?.faults?.map(span => box("fault", span, 0, 92)),
      guide != cell && svg("g", { class: "guide" }, guide?.speech.map(span => box("speech", span, 72, 7))),
      cell?.speech?.map(span => box("speech", span, guide == cell ? 72 : 81, 9)),
      svg("path", { class: "opening", d: curve.join("") }),
      row.cuts.map(time => createVerticalLine("cut", time)),
      createVerticalLine("playhead", 0)),
    cell?.unjudged?.map(([start, end, reason]) =>
      html("span", { class: "unjudged", style: formatIntervalStyle(start, end, row.seconds) }, reason)));
}

// It stops its own track, takes over from another in mid-play, or starts the line.
function createPlayButton(row, track) {
  const onclick = () => {
    if (row != player.row || !playback.isPlaying) playLine(row, track);
    else if (track == playback.track) togglePlayback();
    else selectTrack(track);
  };
  return timelines[row.timeline].sources.some(source => source.video != null || source.audio.length) &&
    button({ class: "play", value: track, onclick }, "Play");
}

const ROUND_LABELS = { fixed: "Fixed", open: "Still open", broken: "Newly broken", changed: "Changed", replaced: "Replaced by a retake" };

function createCell(row, column) {
  const { name } = column, cell = row.cells[name];
  return html("section", { class: `cell ${cell ? getColour(cell) : "grey"}`, "data-track": name, "aria-label": name },
    html("div", { class: "heading" },
      cell && html("span", { class: "badge" }, cell.hasFault ? "Fault" : String(cell.minScore ?? "–")),
      html("b", {}, name, " ", html("span", { class: "soft" }, describeRole(column))),
      cell?.round && html("span", { class: "round" }, ROUND_LABELS[cell.round]),
      createPlayButton(row, name)),
    createChart(row, name, cell),
    !cell ? soft("No line here.") : [
      cell.text && html("q", { lang: column.language ?? "", dir: cell.direction }, cell.text),
      html("ul", { class: cell.review ? "" : "soft" }, cell.notes.map(([time, text]) =>
        html("li", {}, button({ class: "link", onclick: () => playLine(row, name, time - PREROLL_SECONDS) }, text)))),
      cell.rated && soft(`Rated ${cell.rated}.`),
      createDecisionControls(cell, `${name} at ${row.timecode}`),
    ]);
}

const hasSeparateWords = row => row.lips.length > 0 || (row.words.length > 0 && !getOriginalCell(row));

// Words that were timed from the lips, or that no track's line holds.
function createWordsCell(row) {
  const track = columns[0]?.name ?? "";
  return html("section", { class: "cell grey" },
    html("div", { class: "heading" },
      html("b", {}, row.lips.length ? "Timed from the lips" : "Words with no line to score"),
      !getOriginalCell(row) && createPlayButton(row, track)),
    !getOriginalCell(row) && [createChart(row, track, row), html("q", { dir: row.direction }, row.text)],
    html("div", { class: "lips" }, row.lips.map(([text, time, confidence]) =>
      button({ class: confidence < limits.doubtful ? "doubtful" : "", onclick: () => playLine(row, track, time - PREROLL_SECONDS) },
        `${text} ${Math.round(100 * confidence)}%`))));
}

function createThumbnails(row) {
  const createThumbnail = (src, alt, time, shouldPlay) =>
    button({ onclick: () => playLine(row, playback.track, time, shouldPlay) }, html("img", { src, alt }));
  return row.poster && html("div", { class: "pictures" },
    createThumbnail(row.poster, "Play this line", 0, true),
    row.mouths.map(([time, src]) => createThumbnail(src, `Show the mouth at ${time.toFixed(1)} s`, time, false)));
}

const formatCueNumber = row => row.cueNumber && `Cue ${row.cueNumber}`;
const describeLocation = row => [timelines.length > 1 && timelines[row.timeline].name, row.clip].filter(Boolean).join(" · ");

// The original's tracks share the first column, since each line is on few of them.
function createArticle(row, visibleDubs) {
  const speaking = originals.filter(({ name }) => row.cells[name]);
  const audible = originals.filter(({ name }) => timelines[row.timeline].tracks.some(track => track.name == name)).slice(0, 1);
  const first = [
    (speaking.length || hasSeparateWords(row) ? speaking : audible).map(column => createCell(row, column)),
    hasSeparateWords(row) && createWordsCell(row),
  ];
  const parts = [...(originals.length || rows.some(hasSeparateWords) ? [first] : []), ...visibleDubs.map(column => createCell(row, column))];
  return row.article = html("article", { class: row == player.row ? "current" : "", style: `--columns:${parts.length || 1}`, tabindex: -1 },
    html("aside", {}, html("b", {}, row.timecode), html("div", { class: "cue" }, formatCueNumber(row)), row.speaker && html("div", {}, row.speaker),
      soft(describeLocation(row)), soft(row.visibility), createThumbnails(row)),
    parts.map(part => html("div", { class: "column" }, part)));
}
