// Loads the panel as UXP does: its page's elements, its storage, and CommonJS modules.

import { readFileSync } from "node:fs";
import { access, readFile, unlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { compileFunction } from "node:vm";

const PANEL_DIRECTORY = join(import.meta.dirname, "../../otio_vfa/cli/premiere_panel");
const POLL_INTERVAL_MS = 25;

const readPanelFile = (name) => readFileSync(join(PANEL_DIRECTORY, name), "utf8");

function createDirectoryEntry(path) {
  const createFileEntry = (nativePath) => ({
    nativePath,
    read: () => readFile(nativePath, "utf8"),
    write: (text) => writeFile(nativePath, text),
    delete: () => unlink(nativePath),
  });
  return {
    nativePath: path,
    createFile: async (name) => createFileEntry(join(path, name)),
    async getEntry(name) {
      await access(join(path, name));
      return createFileEntry(join(path, name));
    },
  };
}

/** Start the panel, and return its elements by ID. The directory picker returns `directory`. */
export function loadPanel(premiere, directory, storage = new Map()) {
  const page = readPanelFile(JSON.parse(readPanelFile("manifest.json")).main);
  const elements = {};
  for (const [, id] of page.matchAll(/ id="(\w+)"/g)) {
    elements[id] = { addEventListener: (type, listener) => (elements[id][type] = listener) };
  }
  const localFileSystem = {
    getFolder: async () => createDirectoryEntry(directory),
    createPersistentToken: async (entry) => `token:${entry.nativePath}`,
    async getEntryForPersistentToken(token) {
      const path = token.slice("token:".length);
      await access(path);
      return createDirectoryEntry(path);
    },
  };
  const hostModules = { premierepro: premiere, uxp: { storage: { localFileSystem } } };
  const globals = {
    require: (name) => hostModules[name] ?? loadModule(name),
    document: { getElementById: (id) => elements[id] ?? null },
    localStorage: { getItem: (key) => storage.get(key) ?? null, setItem: storage.set.bind(storage) },
    setTimeout: (callback) => setTimeout(callback, POLL_INTERVAL_MS),
  };

  function loadModule(name) {
    const module = { exports: {} };
    const parameterNames = ["module", ...Object.keys(globals)];
    const run = compileFunction(readPanelFile(name), parameterNames, { filename: name });
    run(module, ...Object.values(globals));
    return module.exports;
  }

  loadModule(page.match(/<script src="(.+?)"/)[1]);
  return elements;
}
