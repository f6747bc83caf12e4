// The rule of review/decision_log.py. An entry is {author, time, field, value}, and a null value is a withdrawal.
const compareText = (left, right) => left < right ? -1 : left > right ? 1 : 0;

function mergeEntries(...logs) {
  const latest = new Map();
  for (const entry of logs.flat()) {
    const key = JSON.stringify([entry.author, entry.field]);
    if (!(latest.get(key)?.time > entry.time)) latest.set(key, entry);
  }
  return [...latest.values()].sort((a, b) => compareText(a.time, b.time) || compareText(a.author, b.author) || compareText(a.field, b.field));
}

// Below, `log` is a result of `mergeEntries`. A withdrawal overrules every action before it.
function listStandingActions(log) {
  const actions = log.filter(entry => entry.field == "action");
  return actions.slice(actions.findLastIndex(entry => entry.value == null) + 1);
}

function resolveDecision(log) {
  const select = field => log.filter(entry => entry.field == field && entry.value != null);
  const ratings = select("rating"), notes = select("note");
  return {
    action: listStandingActions(log).at(-1)?.value ?? null,
    rating: ratings.length ? ratings.reduce((total, entry) => total + entry.value, 0) / ratings.length : null,
    note: notes.map(({ author, value }) => author && notes.length > 1 ? `${author}: ${value}` : value).join(" / "),
    hasConflict: new Set(listStandingActions(log).map(entry => entry.value)).size > 1,
  };
}
