// The rythmo band. Each word is stretched over its time, so that it is said as it passes the bar.
const BAND_WINDOW_SECONDS = 8;  // it is drawn again whenever the playhead enters another window
const band = { element: getElement("band").firstChild, key: null, pixelsPerSecond: 0 };

function createBandRow(row, track, origin) {
  const guide = getOriginalCell(row), heard = row.cells[track] ?? (row.lips.length ? row : null), speed = band.pixelsPerSecond;
  const box = (kind, [start, end], y, height) =>
    svg("rect", { class: kind, x: start * speed, width: (end - start) * speed, y: `${y}%`, height: `${height}%` });
  const lane = (cell, kind, top, height) => svg("g", { class: kind },
    cell.closures.map(span => box("closure", span, top, height)),
    cell.speech?.map(span => box("speech", span, top + height - 4, 3)),
    (cell.words.length || !cell.text ? cell.words : [[...cell.span, cell.text]]).map(([start, end, text]) => svg("text", {
      x: start * speed, y: `${top + height / 2}%`, lengthAdjust: "spacingAndGlyphs",
      textLength: clamp((end - start) * speed - 5, 6, 26 * text.length),
    }, text)));
  const hasGuide = guide && guide != heard;
  return svg("g", { transform: `translate(${(row.start - origin) * speed})` },
    hasGuide && lane(guide, "guide", 2, 36),
    heard && lane(heard, `heard ${getColour(heard)}`, hasGuide ? 42 : 20, 56),
    row.cuts.map(cut => svg("line", { class: "cut", x1: cut * speed, x2: cut * speed, y2: "100%" })));
}

function updateBand() {
  const { timeline, track } = playback, time = getTime(), origin = time - time % BAND_WINDOW_SECONDS;
  const key = JSON.stringify([timelines.indexOf(timeline), track, origin]);
  if (key != band.key) {
    const width = getElement("band").clientWidth;
    Object.assign(band, { key, pixelsPerSecond: clamp(width / 3, 200, 300) });
    const margin = width / band.pixelsPerSecond;
    const visibleRows = getTimelineRows(timeline).filter(row =>
      row.start < origin + BAND_WINDOW_SECONDS + margin && row.start + row.seconds > origin - margin);
    band.element.replaceChildren(svg("svg", { width: 1 }, visibleRows.map(row => createBandRow(row, track, origin))));
  }
  band.element.style.transform = `translateX(${(origin - time) * band.pixelsPerSecond}px)`;
}

document.addEventListener("playbackchange", updateBand);
