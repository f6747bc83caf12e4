// Marking the active sequence: export, analysis, and then markers and transcripts.

const ppro = require("premierepro");
const { requestAnalysis } = require("./exchange.js");
const { computeEditFingerprint, importTranscripts, replaceMarkers } = require("./project.js");

/**
 * Analyse the active sequence through `directory`, and return the messages for the editor.
 * Throws, and changes nothing, if the analysis fails or is aborted or the cut changes meanwhile.
 */
async function markActiveSequence({ directory, replacesTranscripts, signal, onStatus }) {
  const project = await ppro.Project.getActiveProject();
  const sequence = await project?.getActiveSequence();
  if (!sequence) throw new Error("Open a sequence first.");
  const fingerprint = await computeEditFingerprint(sequence);
  const reply = await requestAnalysis({
    directory,
    title: `${project.name.replace(/\.prproj$/i, "")} - ${sequence.name}`,
    exportTimeline: (path) => ppro.ProjectConverter.exportAsOpenTimelineIO(sequence, path, true),
    signal,
    onStatus,
  });
  if (fingerprint !== (await computeEditFingerprint(sequence))) {
    throw new Error(`The cut of "${sequence.name}" changed during the analysis. Mark it again.`);
  }
  await replaceMarkers(project, sequence, reply.markers);
  const transcriptMessages = await importTranscripts(project, reply.transcripts, replacesTranscripts);
  const summary = `Markers added to "${sequence.name}": ${reply.markers.length}.`;
  return [summary, ...transcriptMessages, ...reply.messages];
}

module.exports = { markActiveSequence };
