// The results, and the few helpers that draw them. Users' text only ever becomes text nodes.
const { title, timelines, columns, rows, limits } = JSON.parse(document.getElementById("results").textContent);
const originals = columns.filter(column => column.original), dubs = columns.filter(column => !column.original);
const getElement = id => document.getElementById(id);

function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}
const html = (tag, attributes = {}, ...children) => populateElement(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  populateElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const button = (attributes, ...children) => html("button", { type: "button", ...attributes }, children);
const soft = (...children) => html("div", { class: "soft" }, children);

const formatIntervalStyle = (start, end, duration) => `left:${100 * start / duration}%;width:${100 * (end - start) / duration}%`;
const formatCount = (count, noun) => `${count} ${noun}${count == 1 ? "" : "s"}`;
const describeRole = column => [column.language, column.original && "original"].filter(Boolean).join(", ");

// The horizontal position of a click within its element, from 0 to 1.
function getClickFraction(event) {
  const box = event.currentTarget.getBoundingClientRect();
  return (event.clientX - box.left) / box.width;
}

const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
const emit = name => document.dispatchEvent(new Event(name));
const getTimelineRows = timeline => rows.filter(row => timelines[row.timeline] == timeline);
const getCells = (row, track) => track ? [row.cells[track]].filter(Boolean) : Object.values(row.cells);
const isTyping = element => element.matches?.("input, select, textarea");
const PREROLL_SECONDS = 0.4;  // that are played before a fault

function setText(element, text) {
  if (element.textContent != text) element.textContent = text;
}

function showMessage(text) {
  Object.assign(getElement("message"), { textContent: text, hidden: false, onclick() { this.hidden = true; } });
}

// The same as `Timebase.format_timecode`. `frame` counts from the timeline's first.
function formatTimecode({ rate, start, dropFrame }, frame) {
  const nominalRate = Math.max(Math.round(rate), 1), dropped = dropFrame ? nominalRate / 15 : 0;
  const count = Math.max(start + frame, 0), tenMinutes = 600 * nominalRate - 9 * dropped;
  const minuteCount = Math.floor(Math.max(count % tenMinutes - dropped, 0) / (60 * nominalRate - dropped));
  const number = count + dropped * (9 * Math.floor(count / tenMinutes) + minuteCount), seconds = number / nominalRate;
  const pad = value => String(Math.floor(value)).padStart(2, "0");
  return `${[seconds / 3600 % 24, seconds / 60 % 60, seconds % 60].map(pad).join(":")}${dropped ? ";" : ":"}${pad(number % nominalRate)}`;
}

function getColour(cell) {
  if (cell.review) return cell.urgency < limits.poor ? "red" : "amber";
  return cell.score == null ? "grey" : "green";
}

// The original's part in a row, against which each dub is drawn.
const getOriginalCell = row => originals.map(column => row.cells[column.name]).find(Boolean);
