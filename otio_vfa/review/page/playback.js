// Playback of one timeline's video with any of its tracks. Times are the timeline's, in seconds.
// A source's files play its `ranges` one after another. Any change emits "playbackchange".
const video = document.querySelector("video");
const playback = {
  timeline: null, track: null, audioElements: new Map(),
  position: 0,  // while paused
  isPlaying: false,
  line: null,  // the row that is played alone, until its end
  isLooping: false, animationFrame: 0,
};
const getRanges = (timeline = playback.timeline) => timeline.sources[0]?.ranges ?? [];
const hasMediaAt = (timeline, time) => getRanges(timeline).some(([start, end]) => start <= time && time < end);

// The audio is the master clock, and the video follows it: any lag here would look like the dub's.
const getClock = () => playback.audioElements.get(playback.track) ?? (video.src ? video : null);

function toMediaTime(time) {
  return getRanges().reduce((total, [start, end]) => total + clamp(time - start, 0, end - start), 0);
}

function toTimelineTime(mediaTime) {
  for (const [start, end] of getRanges()) {
    if (mediaTime < end - start) return start + mediaTime;
    mediaTime -= end - start;
  }
  return getRanges().at(-1)?.[1] ?? 0;
}

const getLineEnd = line => Math.min(line.start + line.seconds, playback.timeline.seconds);
const getTime = () => playback.isPlaying ? toTimelineTime(getClock().currentTime) : playback.position;

// A reference is a URL, or the index of an embedded file. Firefox would decode a data URL again at every seek.
const embeddedUrls = [];
const isIndex = reference => typeof reference == "number";
const isEmbedded = source => [source.video, ...source.audio.map(([, reference]) => reference)].some(isIndex);
function getUrl(reference) {
  if (!isIndex(reference)) return reference;
  return embeddedUrls[reference] ??=
    URL.createObjectURL(new Blob([Uint8Array.fromBase64(getElement(`media-${reference}`).textContent)], { type: "video/mp4" }));
}

function openSource() {
  const source = playback.timeline.sources[0], onerror = () => dropSource(source);
  // Embedded files follow this script in the document.
  if (source && isEmbedded(source) && document.readyState == "loading") return addEventListener("DOMContentLoaded", openSource, { once: true });
  getClock()?.pause();
  playback.audioElements = new Map(source?.audio.map(([name, reference]) =>
    [name, html("audio", { preload: "auto", src: getUrl(reference), onerror })]));
  getElement("sounds").replaceChildren(...playback.audioElements.values());
  video.onerror = onerror;
  video.removeAttribute("src");
  if (source?.video != null) video.src = getUrl(source.video);
  else video.load();
  seek(playback.position, playback.isPlaying);
}

// The first source is beside the page, and is missing if the page was sent alone.
function dropSource(source) {
  const { sources } = playback.timeline;
  if (source != sources[0]) return;
  sources.shift();
  showMessage(sources.length
    ? "The .media folder beside this page could not be read, so only the worst lines can be played."
    : "Nothing can be played. The browser needs H.264, AAC and a sound output.");
  openSource();
}

function selectTimeline(timeline) {
  if (timeline == playback.timeline) return;
  Object.assign(playback, { timeline, position: 0, isPlaying: false, line: null });
  openSource();
}

// Playing continues at the next part that has media, if `time` has none.
function seek(time, shouldPlay = playback.isPlaying) {
  const clock = getClock();
  playback.position = clamp(time, 0, playback.timeline.seconds);
  playback.isPlaying = shouldPlay && clock != null;
  for (const media of new Set([clock, video.src && video].filter(Boolean))) {
    media.currentTime = toMediaTime(playback.position);
    if (playback.isPlaying) media.play().catch(() => {});  // a later seek has superseded it
    else media.pause();
  }
  updatePlayback();
}

function selectTrack(track) {
  if (track == playback.track) return;
  const time = getTime();
  getClock()?.pause();
  playback.track = track;
  seek(time);
}

// Play `row` from `seconds` into it, and stop at its end.
function playLine(row, track, seconds = 0, shouldPlay = true) {
  selectTimeline(timelines[row.timeline]);
  selectTrack(track ?? playback.track);
  playback.line = row;
  const time = row.start + clamp(seconds, 0, row.seconds - 0.05);
  seek(time, shouldPlay && hasMediaAt(playback.timeline, time));
}

// Pause, or play on: to the end of a line that was paused, and otherwise through the programme.
function togglePlayback() {
  const time = getTime(), { line, timeline } = playback;
  if (line && !playback.isLooping && time >= getLineEnd(line) - 0.05) playback.line = null;
  const isAtEnd = !playback.isPlaying && time >= Math.min(timeline.seconds, getRanges().at(-1)?.[1]) - 0.05;
  seek(isAtEnd ? playback.line?.start ?? 0 : time, !playback.isPlaying);
}

// Move anywhere in the programme, which ends the playing of a single line.
function scrub(time, shouldPlay) {
  const { line } = playback;
  if (line && !(playback.isLooping && line.start <= time && time < getLineEnd(line))) playback.line = null;
  seek(time, shouldPlay);
}

const getFrame = () => Math.floor(getTime() * playback.timeline.timebase.rate + 1e-3);
const stepFrames = count => scrub((getFrame() + count + 0.5) / playback.timeline.timebase.rate, false);

function updatePlayback() {
  cancelAnimationFrame(playback.animationFrame);
  if (playback.isPlaying) {
    const { line } = playback, clock = getClock(), end = line ? getLineEnd(line) : playback.timeline.seconds;
    if (getTime() >= end || clock.ended) return line && playback.isLooping ? seek(line.start) : seek(end, false);
    const videoLead = video.currentTime - clock.currentTime;
    if (video.src && Math.abs(videoLead) > 0.5 && !video.seeking) video.currentTime = clock.currentTime;
    else video.playbackRate = clamp(1 - 5 * videoLead, 0.5, 2);
    playback.animationFrame = requestAnimationFrame(updatePlayback);
  }
  emit("playbackchange");
}

document.addEventListener("timeupdate", updatePlayback, true);  // a hidden tab has no animation frames
