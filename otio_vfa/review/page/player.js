// The player's controls, and everything that shows the playhead.
const player = { row: null, track: null, timeline: null, isZoomed: true };
const isFullscreen = () => getElement("player").classList.contains("fullscreen");
const getCurrentCell = () => player.row?.cells[playback.track];

// The line that is played alone, or else the one that is being spoken, or the last before it.
function findCurrentRow(time) {
  const isStarted = row => timelines[row.timeline] == playback.timeline && row.start + row.span[0] <= time + 0.1;
  return playback.line ?? rows.findLast(isStarted) ?? getTimelineRows(playback.timeline)[0];
}

// On a phone there is room only for a track's language, if that tells it apart.
function createTrackButton({ name, language }, index) {
  const isDistinct = language && columns.filter(column => column.language == language).length == 1;
  return button({ value: name, title: index < 9 ? index + 1 : "", "aria-pressed": name == playback.track, onclick: () => selectTrack(name) },
    html("span", { class: "name" }, name), html("span", { class: "short" }, isDistinct ? language : name));
}

const getPlayableColumns = () => columns.filter(({ name }) => playback.timeline.tracks.some(track => track.name == name));

function drawTrackControls() {
  const { timeline } = playback, track = timeline.tracks.find(({ name }) => name == playback.track);
  if (timeline != player.timeline) getElement("switches").replaceChildren(...getPlayableColumns().map(createTrackButton));
  for (const element of getElement("switches").children) element.setAttribute("aria-pressed", element.value == playback.track);
  getElement("scrubber").replaceChildren(createLane(timeline, track));
}

function drawActions() {
  const cell = getCurrentCell(), focusedValue = getElement("actions").querySelector(":focus")?.value;
  getElement("actions").replaceChildren(...cell ? createActionButtons(cell) : []);
  getElement("actions").querySelector(`[value=${focusedValue}]`)?.focus({ preventScroll: true });
}

// The list follows the programme, unless the user has scrolled away or is typing.
function followRow(previous, row) {
  const box = previous?.article?.isConnected && previous.article.getBoundingClientRect();
  const wasInView = box && box.bottom > 0 && box.top < innerHeight && getElement("player").getBoundingClientRect().top <= 0;
  previous?.article?.classList.remove("current");
  if (wasInView && playback.isPlaying && !playback.line && filteredRows.includes(row) && !isTyping(document.activeElement)) scrollToRow(row);
  row?.article?.classList.add("current");
}

function updateZoom(time) {
  const { row } = player, isInRow = row && row.start <= time && time <= row.start + row.seconds;
  const region = player.isZoomed && isInRow && row.regions.findLast(([start]) => row.start + start <= time)?.[1];
  if (!region || !video.videoWidth) return video.style.removeProperty("transform");
  const [x, y, side] = region, { clientWidth: width, clientHeight: height, videoWidth, videoHeight } = video;
  const scale = Math.min(width / videoWidth, height / videoHeight), zoom = Math.max(Math.min(width, height) / (side * scale), 1);
  const limitShift = (shift, length, visible) => {
    const limit = Math.max(length * scale - visible / zoom, 0) / 2;
    return clamp(-shift * scale, -limit, limit);
  };
  video.style.transform = `scale(${zoom}) translate(${limitShift(x, videoWidth, width)}px, ${limitShift(y, videoHeight, height)}px)`;
}

function updatePlayer() {
  const { timeline, track, isPlaying } = playback, time = getTime(), row = findCurrentRow(time), previous = { ...player };
  if (track != previous.track || timeline != previous.timeline) drawTrackControls();
  Object.assign(player, { row, track, timeline });
  if (row != previous.row) followRow(previous.row, row);
  if (row != previous.row || track != previous.track) drawActions();
  const hasMedia = hasMediaAt(timeline, Math.min(time, timeline.seconds - 1e-3));
  video.hidden = !hasMedia;
  updateZoom(time);
  setText(getElement("play"), isPlaying ? "Pause" : "Play");
  setText(getElement("timecode"), formatTimecode(timeline.timebase, getFrame()));
  setText(getElement("playing"), [row && formatCueNumber(row), row?.speaker, !hasMedia && "this part is not in the page"].filter(Boolean).join(" · "));
  getElement("loop").setAttribute("aria-pressed", playback.isLooping && playback.line != null);
  for (const head of document.querySelectorAll(".lane > b")) {
    head.hidden = timelines[head.dataset.timeline] != timeline;
    head.style.left = `${100 * time / timeline.seconds}%`;
  }
  for (const line of row?.article?.querySelectorAll(".playhead") ?? []) line.setAttribute("transform", `translate(${time - row.start})`);
  for (const element of document.querySelectorAll(".current .play, .play.on")) {
    const isOn = isPlaying && element.value == track && element.closest(".current") != null;
    element.classList.toggle("on", isOn);
    setText(element, isOn ? "Stop" : "Play");
  }
}

// Play the next or previous line of the list. From a line that is not listed, the nearest in time is next.
function stepLines(step) {
  const listed = new Set(filteredRows), index = rows.indexOf(player.row);
  const findByTime = () => (step > 0 ? rows.slice(index) : rows.slice(0, index).reverse()).find(row => listed.has(row));
  const row = isListUnplayed ? filteredRows[0] : listed.has(player.row) ? filteredRows[filteredRows.indexOf(player.row) + step] : findByTime();
  if (!row) return;
  scrollToRow(row);
  playLine(row);
}

function toggleLoop() {
  playback.isLooping = !(playback.isLooping && playback.line);
  if (playback.isLooping && player.row) playLine(player.row);
  else scrub(getTime());
}

function setZoom(isZoomed) {
  getElement("zoom").setAttribute("aria-pressed", player.isZoomed = isZoomed);
  updatePlayer();
}

// The class alone fills the window where there is no Fullscreen API, as on an iPhone.
function setFullscreen(isOn) {
  getElement("player").classList.toggle("fullscreen", isOn);
  getElement("fullscreen").setAttribute("aria-pressed", isOn);
  if (isOn) getElement("player").requestFullscreen?.().catch(() => {});
  else if (document.fullscreenElement) document.exitFullscreen();
  band.key = null;
  setZoom(!isOn);
  updateBand();
}

getElement("play").onclick = getElement("screen").onclick = togglePlayback;
getElement("previous-frame").onclick = () => stepFrames(-1);
getElement("next-frame").onclick = () => stepFrames(1);
getElement("previous-line").onclick = () => stepLines(-1);
getElement("next-line").onclick = () => stepLines(1);
getElement("loop").onclick = toggleLoop;
getElement("zoom").onclick = () => setZoom(!player.isZoomed);
getElement("fullscreen").onclick = () => setFullscreen(!isFullscreen());
document.addEventListener("fullscreenchange", () => document.fullscreenElement || setFullscreen(false));
document.addEventListener("playbackchange", updatePlayer);
document.addEventListener("decisionchange", drawActions);
video.onloadedmetadata = updatePlayer;
addEventListener("resize", updatePlayer);

playback.track = columns[0]?.name;
selectTimeline(timelines[0]);
restoreChoices();
updatePlayback();
