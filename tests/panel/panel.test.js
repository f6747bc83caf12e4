import assert from "node:assert/strict";
import { mkdtempDisposableSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { loadPanel } from "./fake_host.js";
import { Bin, Clip, createPremiere } from "./fake_premiere.js";

const TRANSCRIPT = JSON.stringify({ segments: [{}] });
const MARKERS = [
  { name: "Hello", comments: "Hello. [otio-vfa]", colour: "BLUE", duration_ticks: "0" },
  { name: "Late", comments: "3 frames late. [otio-vfa]", colour: "RED", duration_ticks: "7" },
].map((marker) => ({ ...marker, start_ticks: "9144576000000001" })); // beyond 2 ** 53

async function createFixture(context, items = []) {
  const { path: directory, remove } = mkdtempDisposableSync(join(tmpdir(), "panel-"));
  context.after(remove);
  const { api, state } = createPremiere(items);
  const storage = new Map();
  const panel = loadPanel(api, directory, storage);
  await panel.choose.click();
  const waitForStatus = (pattern) =>
    context.waitFor(() => assert.match(panel.status.textContent ?? "", pattern), {
      interval: 5,
      timeout: 60_000,
    });

  /** Click the button, and return once the request is written. */
  async function startRequest() {
    const completion = panel.mark.click();
    await waitForStatus(/Waiting for otio-vfa watch/);
    const name = readdirSync(directory).find((file) => file.endsWith(".request.json"));
    const requestPath = join(directory, name);
    const { id } = JSON.parse(readFileSync(requestPath, "utf8"));
    const writeReply = (fields) => {
      const reply = { id, status: "done", messages: [], markers: MARKERS, transcripts: [], ...fields };
      writeFileSync(requestPath.replace(/request\.json$/, "reply.json"), JSON.stringify(reply));
    };
    return { completion, requestPath, writeReply };
  }

  async function runRequest(fields) {
    const { completion, writeReply } = await startRequest();
    writeReply(fields);
    await completion;
    return panel.status.textContent;
  }

  return { api, directory, panel, runRequest, startRequest, state, storage, waitForStatus };
}

const listMarkers = (state) => state.markers.map((marker) => `${marker.name} ${marker.colour}`);

test("its own markers are replaced, and the editor's are kept", async (context) => {
  const { directory, runRequest, state } = await createFixture(context);
  state.addMarker("Mine", "[otio-vfa] was wrong here");
  state.addMarker("Old", "Imported from XML. [otio-vfa] ");
  await runRequest();
  const status = await runRequest({ messages: ["b.mov is offline."] });
  assert.deepEqual(listMarkers(state), ["Mine GREEN", "Hello BLUE", "Late RED"]);
  assert.equal(state.markers[2].getStart().ticks, "9144576000000001");
  assert.equal(state.markers[2].getDuration().ticks, "7");
  assert.match(status, /"Reel 1": 2\.\n\nb\.mov is offline/);
  assert.deepEqual(readdirSync(directory), []);
});

test("the reply to another request is ignored", async (context) => {
  const { startRequest, state, waitForStatus, panel } = await createFixture(context);
  const { completion, writeReply } = await startRequest();
  writeReply({ id: "earlier" });
  for (let pollCount = 0; pollCount < 2; pollCount++) {
    panel.status.textContent = "";
    await waitForStatus(/Waiting/);
  }
  writeReply({ status: "working" });
  await waitForStatus(/Analysing/);
  assert.deepEqual([state.markers, panel.mark.disabled, panel.cancel.disabled], [[], true, false]);
  writeReply({});
  await completion;
  assert.deepEqual([state.markers.length, panel.mark.disabled], [2, false]);
});

const INTERRUPTIONS = {
  "a failed analysis": [
    /No model/,
    ({ writeReply }) => writeReply({ status: "failed", messages: ["No model."] }),
  ],
  "cancelling": [/Cancelled/, ({ panel }) => panel.cancel.click()],
  "a changed cut": [
    /changed during the analysis/,
    ({ state, writeReply }) => {
      state.inPointTicks = "1";
      writeReply({});
    },
  ],
  "a refused transaction": [
    /Premiere refused/,
    ({ state, writeReply }) => {
      state.canCommit = false;
      writeReply({});
    },
  ],
  "another editor's request": [
    /Another panel/,
    ({ requestPath }) => writeFileSync(requestPath, '{"id": "other"}'),
  ],
};
for (const [name, [expectedStatus, interrupt]] of Object.entries(INTERRUPTIONS)) {
  test(`after ${name}, the earlier markers stay`, async (context) => {
    const fixture = await createFixture(context);
    fixture.state.addMarker("Old", "[otio-vfa]");
    const request = await fixture.startRequest();
    interrupt({ ...fixture, ...request });
    await request.completion;
    assert.match(fixture.panel.status.textContent, expectedStatus);
    assert.deepEqual([listMarkers(fixture.state), fixture.panel.mark.disabled], [["Old GREEN"], false]);
  });
}

test("a missing sequence, export or directory is reported", async (context) => {
  const { directory, panel, state } = await createFixture(context);
  for (const [change, expectedStatus] of [
    [() => (state.canExport = false), /could not export/],
    [() => (state.hasSequence = false), /Open a sequence/],
    [() => rmdirSync(directory), /mount its share/],
  ]) {
    change();
    await panel.mark.click();
    assert.match(panel.status.textContent, expectedStatus);
  }
});

test("the directory is remembered after a restart", async (context) => {
  const { api, directory, storage } = await createFixture(context);
  const panel = loadPanel(api, null, storage);
  await context.waitFor(() => assert.equal(panel.directory.textContent, directory), { timeout: 60_000 });
});

test("any sequence name gives a file that the watcher reads", async (context) => {
  const { directory, startRequest, state } = await createFixture(context);
  state.sequenceName = `../v2.annotated.x: "${"映".repeat(200)}`;
  const { completion, writeReply } = await startRequest();
  const timelineName = readdirSync(directory).find((name) => name.endsWith(".otio"));
  assert.match(timelineName, /^Film - ___v2_annotated_x_ _映+\.otio$/);
  writeReply({});
  await completion;
});

test("each transcript reaches the clips of its file, in any bin", async (context) => {
  const clipPathsByExportedPath = {
    "/Volumes/Macintosh HD/Users/ed/a.mov": "/Users/ed/a.mov",
    "/Volumes/Card 2/a.mov": "/Volumes/Card 2/a.mov",
    "C:/Media/B.wav": "\\\\?\\c:\\media\\b.wav",
    "//server/share/caf\u00e9.wav": "\\\\server\\share\\cafe\u0301.wav",
  };
  const clips = Object.values(clipPathsByExportedPath).map((path) => new Clip("clip", path));
  const otherClips = [
    new Clip("card 1", "/Volumes/Card 1/a.mov"),
    new Clip("merged", "/Users/ed/a.mov", { isMerged: true }),
    new Clip("sequence", "", { isSequence: true }),
  ];
  const { runRequest } = await createFixture(context, [new Bin([new Bin(clips)]), ...otherClips]);
  const transcripts = [...Object.keys(clipPathsByExportedPath), "/gone.mov"].map((path) => ({
    path,
    text: JSON.stringify({ segments: [path] }),
  }));
  assert.match(await runRequest({ transcripts }), /imported: 4\.\n\nNo clip .* uses \/gone\.mov/);
  assert.deepEqual(
    [...clips, ...otherClips].map((clip) => clip.transcript),
    [...transcripts.slice(0, 4).map(({ text }) => text), null, null, null],
  );
});

test("an existing transcript is replaced only on request", async (context) => {
  const clips = [new Clip("a", "/a.mov"), new Clip("b", "/b.mov", { transcript: "corrected" })];
  const { panel, runRequest } = await createFixture(context, clips);
  const transcripts = [
    { path: "/a.mov", text: "{}" },
    { path: "/b.mov", text: TRANSCRIPT },
  ];
  const status = await runRequest({ transcripts });
  assert.match(status, /of a is not imported: Invalid parameter\n\n.*keep their transcripts: b\./);
  assert.equal(clips[1].transcript, "corrected");
  panel.replace.checked = true;
  await runRequest({ transcripts });
  assert.equal(clips[1].transcript, TRANSCRIPT);
});
