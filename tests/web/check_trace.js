// Loads a trace in the engine behind Chrome DevTools' Performance panel, and compares what the engine kept with what
// the file holds. The engine drops overlapping slices and unbound arrows without a word.

import fs from 'node:fs';
import zlib from 'node:zlib';

import { analyzeEvents } from '@paulirish/trace_engine/analyze-trace.mjs';

const MOST_SHOWN = 10;

function readEvents(path) {
  const bytes = fs.readFileSync(path);
  const { traceEvents } = JSON.parse(path.toLowerCase().endsWith('.gz') ? zlib.gunzipSync(bytes) : bytes);
  if (!Array.isArray(traceEvents)) throw new Error('it has no "traceEvents"');
  return traceEvents;
}

const placeOf = (event) => `process ${event.pid}, track ${event.tid}, ${event.ts} us`;

function* sliceFaults(slices, { Meta, Renderer }) {
  for (const slice of slices) {
    const where = `${JSON.stringify(slice.name)} (${placeOf(slice)})`;
    const node = Renderer.entryToNode.get(slice);
    if (!node) yield `${where} was dropped`;
    else if (node.parent && slice.dur > 0) yield `${where} lies inside another slice`;
    if (!Meta.processNames.has(slice.pid)) yield `${where} is in a process with no name`;
    if (!Renderer.processes.get(slice.pid)?.threads.get(slice.tid)?.name) yield `${where} is on a track with no name`;
  }
}

function* arrowFaults(starts, ends, { Flows }) {
  const bound = new Set(Flows.flows.map((flow) => flow.map(placeOf).sort().join()));
  const endOf = new Map(ends.map((end) => [end.id, end]));
  if (ends.length !== starts.length) yield `${starts.length} arrows start, but ${ends.length} end`;
  if (Flows.flows.length !== starts.length) yield `the engine has ${Flows.flows.length} of ${starts.length} arrows`;
  for (const start of starts) {
    const end = endOf.get(start.id);
    if (!end || !bound.has([start, end].map(placeOf).sort().join())) {
      yield `arrow ${start.id} (from ${placeOf(start)}) does not join its two slices`;
    }
  }
}

async function check(path) {
  const events = readEvents(path);
  const [slices, starts, ends] = ['X', 's', 'f'].map((phase) => events.filter((event) => event.ph === phase));
  if (slices.length === 0) throw new Error('it has no slices');
  const { data } = (await analyzeEvents(events)).parsedTrace;
  const faults = [...sliceFaults(slices, data), ...arrowFaults(starts, ends, data)];
  if (faults.length > 0) throw new Error([`faults: ${faults.length}`, ...faults.slice(0, MOST_SHOWN)].join('\n  '));
  console.log(`${path}: DevTools keeps all ${slices.length} slices and ${starts.length} arrows`);
}

for (const path of process.argv.slice(2)) {
  try {
    await check(path);
  } catch (error) {
    console.error(`error: ${path}: ${error.message}`);
    process.exitCode = 1;
  }
}
