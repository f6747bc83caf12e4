// Reading and changing a Premiere project.

const ppro = require("premierepro");

const SIGNATURE = "[otio-vfa]"; // ends the comments of our markers, which can have no private data

/** Return a string that changes when a clip of `sequence` is added, removed, moved or slipped. */
async function computeEditFingerprint(sequence) {
  const clips = [];
  for (const kind of ["Video", "Audio"]) {
    const trackCount = await sequence[`get${kind}TrackCount`]();
    for (let trackIndex = 0; trackIndex < trackCount; trackIndex++) {
      const track = await sequence[`get${kind}Track`](trackIndex);
      for (const item of track.getTrackItems(ppro.Constants.TrackItemType.CLIP, false)) {
        const times = await Promise.all([item.getStartTime(), item.getEndTime(), item.getInPoint()]);
        clips.push([kind, trackIndex, await item.isDisabled(), ...times.map((time) => time.ticks)]);
      }
    }
  }
  return JSON.stringify(clips);
}

/** Replace an earlier run's markers on `sequence` with `entries`. The editor's markers are kept. */
async function replaceMarkers(project, sequence, entries) {
  const markers = await ppro.Markers.getMarkers(sequence);
  const listSignedMarkers = () =>
    markers.getMarkers().filter((marker) => marker.getComments().trim().toLowerCase().endsWith(SIGNATURE));
  commitActions(project, "Add otio-vfa markers", () => [
    ...listSignedMarkers().map((marker) => markers.createRemoveMarkerAction(marker)),
    ...entries.map((entry) =>
      markers.createAddMarkerAction(
        entry.name,
        ppro.Marker.MARKER_TYPE_COMMENT,
        ppro.TickTime.createWithTicks(entry.start_ticks),
        ppro.TickTime.createWithTicks(entry.duration_ticks),
        entry.comments,
      ),
    ),
  ]);
  // Adding returns no marker, so each is found again by its time and comments.
  const colours = new Map(entries.map((entry) => [`${entry.start_ticks} ${entry.comments}`, entry.colour]));
  commitActions(project, "Colour otio-vfa markers", () =>
    listSignedMarkers().flatMap((marker) => {
      const colour = colours.get(`${marker.getStart().ticks} ${marker.getComments()}`);
      return colour ? [marker.createSetColorByIndexAction(ppro.Constants.MarkerColor[colour])] : [];
    }),
  );
}

/**
 * Import each of `transcripts` for the project's clips of its file, and return the messages for
 * the editor. A clip's existing transcript is kept, unless `replacesExisting`.
 */
async function importTranscripts(project, transcripts, replacesExisting) {
  if (!transcripts.length) return [];
  const clipsByPath = new Map();
  for (const clip of await listMediaClips(await project.getRootItem())) {
    const path = normalizePath(await clip.getMediaFilePath());
    clipsByPath.set(path, [...(clipsByPath.get(path) ?? []), clip]);
  }
  const [messages, keptNames] = [[], []];
  let importCount = 0;
  for (const { path, text } of transcripts) {
    // On macOS, an export also puts the startup disk under /Volumes.
    const key = normalizePath(path);
    const clips = clipsByPath.get(key) ?? clipsByPath.get(key.replace(/^volumes\/[^/]+\//, ""));
    if (!clips) messages.push(`No clip in the project uses ${path}, so its transcript is not imported.`);
    for (const clip of clips ?? []) {
      if (!replacesExisting && ppro.Transcript.hasTranscript(clip)) {
        keptNames.push(clip.name);
        continue;
      }
      try {
        commitActions(project, "Import otio-vfa transcript", () => [
          ppro.Transcript.createImportTextSegmentsAction(ppro.Transcript.importFromJSON(text), clip),
        ]);
        importCount++;
      } catch (error) {
        messages.push(`The transcript of ${clip.name} is not imported: ${error.message ?? error}`);
      }
    }
  }
  if (keptNames.length) messages.push(`These clips keep their transcripts: ${keptNames.join(", ")}.`);
  return [`Transcripts imported: ${importCount}.`, ...messages];
}

/** Return the clips under `bin` that play one media file, in that file's time. */
async function listMediaClips(bin) {
  const clips = [];
  for (const item of await bin.getItems()) {
    const clip = ppro.ClipProjectItem.cast(item);
    const childBin = clip ? null : ppro.FolderItem.cast(item);
    if (childBin) clips.push(...(await listMediaClips(childBin)));
    if (clip && !(await clip.isSequence()) && !(await clip.isMergedClip())) clips.push(clip);
  }
  return clips;
}

/** Return `path` without the differences between a native path and the path of a file URL. */
function normalizePath(path) {
  const slashPath = (path ?? "").replaceAll("\\", "/").replace(/^\/\/\?\/(UNC\/)?/, "");
  return slashPath.replace(/^\/+/, "").normalize("NFC").toLowerCase();
}

/** Commit the result of `createActions` as one undo step. Premiere requires the lock for both. */
function commitActions(project, undoLabel, createActions) {
  let isCommitted = false;
  project.lockedAccess(() => {
    const actions = createActions();
    isCommitted =
      !actions.length ||
      project.executeTransaction((compoundAction) => {
        for (const action of actions) compoundAction.addAction(action);
      }, undoLabel);
  });
  if (!isCommitted) throw new Error(`Premiere refused the step "${undoLabel}".`);
}

module.exports = { computeEditFingerprint, importTranscripts, replaceMarkers };
