// The panel's controls. UXP loads only CommonJS modules.

const { localFileSystem } = require("uxp").storage;
const { markActiveSequence } = require("./workflow.js");

const DIRECTORY_TOKEN_KEY = "watchDirectoryToken";

const getElement = (id) => document.getElementById(id);
let abortController = null;

function showStatus(text) {
  getElement("status").textContent = text;
}

/** Return the stored watch directory, or null if there is none or it is unreachable. */
async function loadDirectory() {
  const token = localStorage.getItem(DIRECTORY_TOKEN_KEY);
  let directory = null;
  try {
    directory = token ? await localFileSystem.getEntryForPersistentToken(token) : null;
  } catch {
    // The share may be unmounted, so the token is kept for the next attempt.
  }
  getElement("directory").textContent = directory?.nativePath ?? "No watched folder is available.";
  return directory;
}

async function chooseDirectory() {
  const directory = await localFileSystem.getFolder();
  if (directory) {
    const token = await localFileSystem.createPersistentToken(directory);
    localStorage.setItem(DIRECTORY_TOKEN_KEY, token);
    await loadDirectory();
  }
}

function setAbortController(controller) {
  abortController = controller;
  getElement("mark").disabled = getElement("choose").disabled = controller !== null;
  getElement("cancel").disabled = controller === null;
}

async function runAnalysis() {
  if (abortController) return;
  setAbortController(new AbortController());
  try {
    const directory = await loadDirectory();
    if (!directory) throw new Error("Choose the folder that otio-vfa watches, or mount its share.");
    const messages = await markActiveSequence({
      directory,
      replacesTranscripts: getElement("replace").checked,
      signal: abortController.signal,
      onStatus: showStatus,
    });
    showStatus(messages.join("\n\n"));
  } finally {
    setAbortController(null);
  }
}

function addClickHandler(id, handler) {
  getElement(id).addEventListener("click", async () => {
    try {
      await handler();
    } catch (error) {
      showStatus(error.message ?? String(error)); // Premiere's API also throws strings
    }
  });
}

addClickHandler("choose", chooseDirectory);
addClickHandler("mark", runAnalysis);
addClickHandler("cancel", () => abortController?.abort());
loadDirectory();
