// Keyboard shortcuts. The footer lists them.
const decideCurrentLine = action => getCurrentCell() && toggleAction(getCurrentCell(), action);
const getStepFrames = event => event.shiftKey ? Math.round(playback.timeline.timebase.rate) : 1;

function focusCurrentNote() {
  if (!getCurrentCell()) return;
  setFullscreen(false);
  showRow(player.row, playback.track);
  [...player.row.article.querySelectorAll(".cell")].find(cell => cell.dataset.track == playback.track)?.querySelector("textarea").focus();
}

const KEY_HANDLERS = new Map(Object.entries({
  " ": togglePlayback,
  arrowleft: event => stepFrames(-getStepFrames(event)),
  arrowright: event => stepFrames(getStepFrames(event)),
  n: () => stepLines(1),
  p: () => stepLines(-1),
  a: () => decideCurrentLine("accept"),
  r: () => decideCurrentLine("retake"),
  c: focusCurrentNote,
  l: toggleLoop,
  z: () => setZoom(!player.isZoomed),
  f: () => setFullscreen(!isFullscreen()),
  escape: () => isFullscreen() && setFullscreen(false),
}));
for (const digit of "123456789") KEY_HANDLERS.set(digit, () => getElement("switches").children[digit - 1]?.click());

addEventListener("keydown", event => {
  if (event.key == "Escape" && isTyping(event.target)) return event.target.blur();
  const handle = KEY_HANDLERS.get(event.key.toLowerCase());
  if (!handle || isTyping(event.target) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  handle(event);
});
// Firefox presses a focused button when Space is released. Enter still presses it.
addEventListener("keyup", event => event.key == " " && !isTyping(event.target) && event.preventDefault());
// Otherwise the keys would go on changing a menu after it was used with the mouse.
addEventListener("change", ({ target }) => target.matches("select:hover") && target.blur());
