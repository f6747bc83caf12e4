// Usage: run_panel.js WATCH_DIRECTORY EXPORT MEDIA. Prints the fake project once it is marked.

import { readFileSync } from "node:fs";

import { loadPanel } from "./fake_host.js";
import { Clip, createPremiere } from "./fake_premiere.js";

const [directory, exportPath, mediaPath] = process.argv.slice(2);
const clip = new Clip("take", mediaPath);
const { api, state } = createPremiere([clip]);
state.exportText = readFileSync(exportPath, "utf8");
const panel = loadPanel(api, directory);
await panel.choose.click();
await panel.mark.click();
const markers = state.markers.map((marker) => ({
  comments: marker.getComments(),
  colour: marker.colour,
  seconds: marker.getStart().seconds,
}));
console.log(JSON.stringify({ status: panel.status.textContent, markers, transcript: clip.transcript }));
