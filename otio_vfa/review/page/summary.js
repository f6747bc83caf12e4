// The conclusion: verdicts, faults, and a strip of the whole programme.
function findNearestRow(timelineRows, start, end) {
  const computeGap = row => Math.max(row.start + row.span[0] - end, start - row.start - row.span[1], -0.04);
  return timelineRows.reduce((best, row) => computeGap(row) < computeGap(best) ? row : best);
}

function createFilterLink(text, choices) {
  return button({ class: "link", onclick() { choose(choices); form.scrollIntoView(); } }, text);
}

function playFinding(finding, track, timelineRows) {
  const row = findNearestRow(timelineRows, finding.start, finding.end), seconds = finding.start - PREROLL_SECONDS - row.start;
  showRow(row, track);
  playLine(row, track, seconds < row.seconds - PREROLL_SECONDS ? seconds : 0);
}

function describeOffset(offsetMs, { rate }) {
  if (offsetMs == null) return "Offset not measured.";
  const frames = Math.abs(offsetMs * rate / 1000).toFixed(1);
  return offsetMs ? `${Math.abs(offsetMs)} ms (${frames} frames) ${offsetMs > 0 ? "late" : "early"}.` : "No offset.";
}

// Each count links to its filter, and is kept up to date as lines are decided.
function createCounts(name, timelineRows) {
  const element = html("div", { class: "counts soft" }), isDub = dubs.some(column => column.name == name);
  const countRows = show => timelineRows.filter(row => FILTERS[show](row, name)).length;
  const createLink = (show, describe, isAlwaysShown) =>
    (isAlwaysShown || countRows(show) > 0) && createFilterLink(describe(countRows(show)), { track: name, show });
  const refresh = () => element.replaceChildren(...[
    createLink("undecided", count => `${count} of ${formatCount(countRows("all"), "line")} left to review`, true),
    createLink("suggested", count => formatCount(count, "suggested retake"), isDub),
    createLink("retake", count => formatCount(count, "retake")),
    createLink("conflict", count => formatCount(count, "conflict")),
    createLink("changed", count => `${count} changed`),
    createLink("unjudged", count => `${count} not judged`),
  ].filter(Boolean));
  refresh();
  document.addEventListener("decisionchange", refresh);
  return element;
}

function createVerdict(track, timeline) {
  const { name } = track, timelineRows = getTimelineRows(timeline);
  const createFinding = kind => finding => html("li", { class: kind },
    button({ class: "link", onclick: () => playFinding(finding, name, timelineRows) }, `${finding.timecode} ${finding.text}`));
  return html("div", { class: track.verdict ?? "grey", "data-track": name },
    html("div", { class: "heading" },
      html("span", { class: "badge" }, track.verdict ?? "no verdict", track.sampled && " (sample)"),
      html("b", {}, name, " ", html("span", { class: "soft" }, describeRole(columns.find(column => column.name == name)))),
      track.score != null && html("span", {}, `Score ${track.score}`)),
    soft(`${describeOffset(track.offsetMs, timeline.timebase)} Judged: ${track.judged} s of ${track.spoken} s of speech.`),
    createCounts(name, timelineRows),
    track.reason && html("p", {}, track.reason),
    html("ul", {}, track.faults.map(createFinding("")), track.notes.map(createFinding("soft"))));
}

// One track along the whole programme, with the playhead. Clicking or dragging moves the playhead.
function createLane(timeline, track) {
  const mark = (kind, start, end) => html("i", { class: kind, style: formatIntervalStyle(start, end, timeline.seconds) });
  const movePlayhead = event => scrub(getClickFraction(event) * timeline.seconds);
  return html("div", {
    class: "lane", role: "img", "aria-label": `Where ${track?.name ?? "the programme"} needs review`,
    onpointerdown(event) {
      selectTimeline(timeline);
      if (track) selectTrack(track.name);
      movePlayhead(event);
    },
    onpointermove: event => event.buttons && movePlayhead(event),
  },
    track && getTimelineRows(timeline).flatMap(row =>
      getCells(row, track.name).map(cell => mark(getColour(cell), ...cell.span.map(time => row.start + time)))),
    track?.faults.map(({ start, end }) => mark("fail", start, end)),
    html("b", { "data-timeline": timelines.indexOf(timeline), hidden: "" }));
}

function createStrip(timeline) {
  return html("div", { class: "strip" }, timeline.tracks.map(track => [html("span", {}, track.name), createLane(timeline, track)]),
    html("div", { class: "ticks soft" }, timeline.ticks.map(tick => html("span", {}, tick))));
}

function formatHeadline(tracks) {
  const listTracks = verdict => tracks.filter(track => track.verdict == verdict).map(track => track.name).join(", ");
  if (!tracks.length) return "No picture has speech under it, so there is nothing to score.";
  if (tracks.every(track => track.verdict == "pass")) return "Every track passes.";
  return [["Fails", "fail"], ["Could not be checked", "unchecked"], ["Passes", "pass"], ["No verdict", null]]
    .filter(([, verdict]) => listTracks(verdict)).map(([text, verdict]) => `${text}: ${listTracks(verdict)}.`).join(" ");
}

getElement("summary").append(...timelines.map(timeline => {
  const lipWords = getTimelineRows(timeline).flatMap(row => row.lips), { tracks } = timeline;
  const doubtful = lipWords.filter(([, , confidence]) => confidence < limits.doubtful);
  return html("section", {},
    html("h2", {}, timelines.length > 1 && `${timeline.name}. `,
      tracks.some(track => track.sampled) && "Only a sample of the picture was watched. ", formatHeadline(tracks)),
    timeline.stale.length > 0 && html("p", { role: "alert" },
      html("b", {}, `The results of ${formatCount(timeline.stale.length, "clip")} are stale. `), timeline.stale[0]),
    html("p", {}, timeline.best.join(" "), " ", lipWords.length > 0 &&
      createFilterLink(`${formatCount(lipWords.length, "word")} timed from the lips, ${doubtful.length} doubtful.`, { show: "lips" })),
    tracks.length > 0 && [html("div", { class: "verdicts" }, tracks.map(track => createVerdict(track, timeline))), createStrip(timeline)]);
}));
