// The dictionary as transitions, and which of them to draw.
// A source of null opens a case, and a law of null is automatic.
"use strict";

const HUB_LEAVES = 7; // states that touch no other, which make a state a hub

/** Each with its laws, its count and its dwell time, the most frequent first. */
function transitionsOf({ columns, rows }) {
  const found = new Map();
  for (const row of rows) {
    const [law, source, target, count, confidence] = row;
    const [lag, dwell] = ["lag", "dwell"].map((name) => row[columns.indexOf(name)] ?? null);
    if (target === null) continue;
    const key = JSON.stringify([source, target]);
    if (!found.has(key)) found.set(key, { source, target, count: 0, dwell: null, laws: [] });
    const transition = found.get(key);
    transition.count += count;
    transition.dwell ??= dwell;
    transition.laws.push({ law, count, confidence, lag });
  }
  return [...found.values()].sort((a, b) => b.count - a.count);
}

/** What a reader may look for besides names: each transition, and the automatic changes. */
function changesIn(transitions) {
  const each = transitions.map((transition) => ({
    kind: "transition",
    token: `${transition.source ?? "start"} ${ARROW} ${transition.target}`,
    transition,
  }));
  const hasAutomatic = transitions.some(({ laws }) => laws.some(({ law }) => law === null));
  return hasAutomatic ? [{ kind: "change", token: "automatic" }, ...each] : each;
}

/** The transitions that touch a state, or that a law takes, with that law's events alone; or one from `changesIn`. */
function involving(transitions, { kind, token, transition: only }) {
  if (only) return [only];
  if (kind === "state") return transitions.filter(({ source, target }) => source === token || target === token);
  const own = (transition) => transition.laws.filter(({ law }) => law === (kind === "law" ? token : null));
  return transitions
    .flatMap((transition) => own(transition).map((law) => ({ ...transition, count: law.count, laws: [law] })))
    .sort((a, b) => b.count - a.count);
}

/** Grows from the most frequent transition by those that touch it, since the top few alone may be scattered. */
function frequentPart(transitions, most) {
  const [rest, part, states] = [[...transitions], [], new Set()];
  while (rest.length && part.length < most) {
    const touching = rest.findIndex(({ source, target }) => states.has(source) || states.has(target));
    const [next] = rest.splice(Math.max(touching, 0), 1);
    part.push(next);
    states.add(next.source).add(next.target);
  }
  return part;
}

/** Graphviz would stack all of a hub's leaves on one side. Says for each such leaf whether to put it before the hub. */
function leavesBeforeHubs(transitions) {
  const neighbours = new Map([null, ...statesOf(transitions)].map((state) => [state, new Set()]));
  for (const { source, target } of transitions.filter(({ source, target }) => source !== target)) {
    neighbours.get(source).add(target);
    neighbours.get(target).add(source);
  }
  neighbours.delete(null);
  const leaves = [...neighbours.values()].map((others) => [...others].filter((one) => neighbours.get(one)?.size === 1));
  return new Map(
    leaves.filter((some) => some.length >= HUB_LEAVES).flatMap((some) => some.map((leaf, i) => [leaf, i % 2 === 0])),
  );
}

/** The transitions to lay out against the flow: each that would close a cycle of more frequent ones. */
function againstTheFlow(transitions) {
  const onward = new Map([null, ...statesOf(transitions)].map((state) => [state, []]));
  const against = new Set();
  for (const transition of [...transitions].sort((a, b) => b.count - a.count)) {
    const { source, target } = transition;
    const reached = new Set([target]);
    for (const state of reached) for (const next of onward.get(state)) reached.add(next);
    if (!reached.has(source)) onward.get(source).push(target);
    else if (source !== target) {
      onward.get(target).push(source);
      against.add(transition);
    }
  }
  return against;
}

const statesOf = (transitions) =>
  new Set(transitions.flatMap(({ source, target }) => (source === null ? [target] : [source, target])));
const eventsOf = (transitions) => transitions.reduce((sum, { count }) => sum + count, 0);
