// A fake of Premiere's UXP API, written from Adobe's reference for version 26.3.
// A method is asynchronous only where the reference says so.

import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";

const TICKS_PER_SECOND = 254_016_000_000;
const MARKER_COLOURS = ["GREEN", "RED", "MAGNETA", "ORANGE", "YELLOW", "WHITE", "BLUE", "CYAN"];

class TickTime {
  static createWithTicks(ticks) {
    assert.match(ticks, /^\d+$/);
    return Object.assign(new TickTime(), { ticks, seconds: Number(ticks) / TICKS_PER_SECOND });
  }
}

export class Bin {
  constructor(items) {
    this.getItems = async () => items;
  }
}

export class Clip {
  constructor(name, path, { transcript = null, isSequence = false, isMerged = false } = {}) {
    Object.assign(this, { name, transcript });
    this.getMediaFilePath = async () => path;
    this.isSequence = async () => isSequence;
    this.isMergedClip = async () => isMerged;
  }
}

/** Return the module `premierepro`, and the state of its project for a test to read and change. */
export function createPremiere(items) {
  const state = {
    hasSequence: true,
    sequenceName: "Reel 1",
    exportText: "{}",
    canExport: true,
    canCommit: true,
    inPointTicks: "0",
    markers: [],
  };
  let isLocked = false;

  function createAction(apply) {
    assert.ok(isLocked, "An action must be created inside lockedAccess.");
    return { apply };
  }

  state.addMarker = (name, comments, start = TickTime.createWithTicks("0"), duration = start) => {
    const marker = {
      name,
      colour: "GREEN",
      getComments: () => comments,
      getStart: () => start,
      getDuration: () => duration,
      createSetColorByIndexAction(index) {
        assert.ok(Number.isInteger(index));
        return createAction(() => (marker.colour = MARKER_COLOURS[index]));
      },
    };
    state.markers.push(marker);
  };

  const markers = {
    getMarkers: () => [...state.markers],
    createRemoveMarkerAction: (marker) =>
      createAction(() => (state.markers = state.markers.filter((other) => other !== marker))),
    createAddMarkerAction(name, type, start, duration, comments) {
      assert.equal(type, "Comment");
      assert.ok(start instanceof TickTime && duration instanceof TickTime);
      return createAction(() => state.addMarker(name, comments, start, duration));
    },
  };

  const trackItem = {
    getStartTime: async () => TickTime.createWithTicks("0"),
    getEndTime: async () => TickTime.createWithTicks(String(TICKS_PER_SECOND)),
    getInPoint: async () => TickTime.createWithTicks(state.inPointTicks),
    isDisabled: async () => false,
  };
  const getTrack = async () => ({ getTrackItems: (type) => (type === 1 ? [trackItem] : []) });
  const sequence = {
    get name() {
      return state.sequenceName;
    },
    getVideoTrackCount: async () => 1,
    getAudioTrackCount: async () => 2,
    getVideoTrack: getTrack,
    getAudioTrack: getTrack,
  };

  const project = {
    name: "Film.prproj",
    getActiveSequence: async () => (state.hasSequence ? sequence : null),
    getRootItem: async () => new Bin(items),
    lockedAccess(callback) {
      isLocked = true;
      try {
        callback();
      } finally {
        isLocked = false;
      }
    },
    executeTransaction(callback) {
      const actions = [];
      callback({ addAction: (action) => actions.push(action) > 0 });
      if (!state.canCommit) return false;
      for (const action of actions) action.apply();
      return true;
    },
  };

  const api = {
    TickTime,
    Constants: {
      MarkerColor: Object.fromEntries(MARKER_COLOURS.map((colour, index) => [colour, index])),
      TrackItemType: { EMPTY: 0, CLIP: 1, TRANSITION: 2 },
    },
    Marker: { MARKER_TYPE_COMMENT: "Comment" },
    Markers: { getMarkers: async (owner) => (owner === sequence ? markers : null) },
    Project: { getActiveProject: async () => project },
    ClipProjectItem: { cast: (item) => (item instanceof Clip ? item : null) },
    FolderItem: { cast: (item) => (item instanceof Bin ? item : null) },
    ProjectConverter: {
      async exportAsOpenTimelineIO(owner, path, suppressUI) {
        assert.ok(owner === sequence && suppressUI);
        if (state.canExport) await writeFile(path, state.exportText);
        return state.canExport;
      },
    },
    Transcript: {
      hasTranscript: (clip) => clip.transcript !== null,
      importFromJSON(text) {
        if (!JSON.parse(text).segments?.length) throw "Invalid parameter";
        return { text };
      },
      createImportTextSegmentsAction: (segments, clip) =>
        createAction(() => (clip.transcript = segments.text)),
    },
  };
  return { api, state };
}
