// The exchange of files with `otio-vfa watch`. workflows/watch_requests.py is the other side.

const POLL_INTERVAL_MS = 1000;
const MAX_STEM_LENGTH = 60; // 180 bytes in UTF-8, which leaves room for the results' suffixes

/**
 * Export a timeline into `directory`, and return the watcher's reply once it is done.
 * `exportTimeline(path)` resolves to whether it succeeded. Throws if any step fails.
 */
async function requestAnalysis({ directory, title, exportTimeline, signal, onStatus }) {
  const stem = buildFileStem(title);
  const [timelineName, requestName, replyName] = [".otio", ".request.json", ".reply.json"].map(
    (suffix) => stem + suffix,
  );
  const id = `${Date.now()}-${Math.random().toString(36).slice(2)}`;
  onStatus("Exporting the sequence.");
  const timelineFile = await directory.createFile(timelineName, { overwrite: true });
  if (!(await exportTimeline(timelineFile.nativePath))) {
    throw new Error(`Premiere could not export the sequence to ${timelineFile.nativePath}.`);
  }
  const requestFile = await directory.createFile(requestName, { overwrite: true });
  await requestFile.write(JSON.stringify({ id }));
  try {
    while (!signal.aborted) {
      const reply = await readJson(directory, replyName);
      const status = reply?.id === id ? reply.status : "queued";
      if (status === "done") return reply;
      if (status === "failed") throw new Error(reply.messages.join("\n\n"));
      if (((await readJson(directory, requestName))?.id ?? id) !== id) {
        throw new Error(`Another panel has replaced ${timelineName}. Rename the sequence.`);
      }
      onStatus(
        status === "queued"
          ? `Waiting for otio-vfa watch, which must be running on ${directory.nativePath}.`
          : "Analysing. Do not change the cut until the markers appear.",
      );
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    }
    throw new Error("Cancelled. Nothing was changed.");
  } finally {
    // An export that stayed would be analysed again whenever its media changes.
    if ((await readJson(directory, requestName))?.id === id) {
      for (const name of [timelineName, requestName, replyName]) await deleteFile(directory, name);
    }
  }
}

/** The watcher ignores names that start with "." or "~", or that contain ".annotated.". */
function buildFileStem(title) {
  const characters = [...title.replace(/[\x00-\x1f\\/:*?"<>|.~]/g, "_")];
  return characters.slice(0, MAX_STEM_LENGTH).join("").trim();
}

/** Return the content of the file `name`, or null while it is absent or incomplete. */
async function readJson(directory, name) {
  try {
    const file = await directory.getEntry(name);
    return JSON.parse(await file.read());
  } catch {
    return null;
  }
}

async function deleteFile(directory, name) {
  try {
    const file = await directory.getEntry(name);
    await file.delete();
  } catch {
    // It is absent or locked. The next request overwrites it.
  }
}

module.exports = { requestAnalysis };
