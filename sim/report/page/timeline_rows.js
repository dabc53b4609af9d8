// The rows of a timeline, from top to bottom, and the stretch of time that is in view.

/** @typedef {{ run: Run, label: string, top: number, height: number }} RowPlace */
/** @typedef {RowPlace & { kind: 'track', rank: RankTracks, track: Track }} TrackRow */
/** @typedef {RowPlace & { kind: 'exposed', rank: RankTracks }} ExposedRow */
/** @typedef {RowPlace & { kind: 'load', load: Load }} LoadRow */
/** @typedef {TrackRow | ExposedRow | LoadRow | RowPlace & { kind: 'run' | 'rank' }} Row */
/** @typedef {{ row: TrackRow, index: number }} Slice */

const ROW_HEIGHTS = { run: 24, rank: 22, track: 27, exposed: 16, load: 21 };

/**
 * The runs take turns, a rank at a time, so that what is to be compared stands together.
 * @param {Run[]} runs
 */
function timelineRows(runs) {
  /** @type {Row[]} */
  const rows = [];
  let bottom = 0;
  const mostRanks = largest([1, ...runs.map((run) => run.ranks.length)]);
  for (const position of indices(mostRanks)) {
    for (const run of runs) {
      /**
       * @template {Row['kind']} Kind
       * @param {Kind} kind
       * @param {string} label
       */
      const next = (kind, label) => {
        const height = ROW_HEIGHTS[kind];
        bottom += height;
        return { kind, run, label, top: bottom - height, height };
      };
      const rank = run.ranks.at(position);
      if (run.label && (rank || position === 0)) rows.push(next('run', `${run.label}: ${formatTime(run.length)}`));
      if (!rank) continue;
      rows.push(next('rank', rank.label));
      for (const track of rank.tracks) rows.push({ ...next('track', track.label), rank, track });
      if (rank.exposed.start.length > 0) rows.push({ ...next('exposed', 'exposed comm'), rank });
      for (const load of position === 0 ? run.loads : []) rows.push({ ...next('load', load.label), load });
    }
  }
  return { rows, height: bottom };
}

/**
 * A record has none.
 * @param {Run} run
 */
function hasCriticalPath({ ranks }) {
  return ranks.some((rank) => rank.tracks.some((track) => track.critical.includes(1)));
}

class TimeView {
  /**
   * @param {Run[]} runs
   * @param {() => void} onChange
   */
  constructor(runs, onChange) {
    this.runs = runs;
    this.onChange = onChange;
    this.length = Math.max(largest(runs.map((run) => run.length)), NANOSECOND);
    this.start = 0;
    this.span = this.length;
    /** How much later than its own time each run is drawn. @type {Map<Run, number>} */
    this.shifts = new Map();
  }

  /** @param {Run} run */
  shiftOf(run) {
    return this.shifts.get(run) ?? 0;
  }

  /**
   * The run's own time at the left edge.
   * @param {Run} run
   */
  startOf(run) {
    return this.start - this.shiftOf(run);
  }

  /** @param {number} span */
  allowedSpan(span) {
    return Math.min(this.length, Math.max(span, 10 * NANOSECOND, this.length * 1e-9));
  }

  /**
   * @param {number} start
   * @param {number} span
   */
  show(start, span) {
    this.span = this.allowedSpan(span);
    this.start = clamp(start, 0, this.length - this.span);
    if (this.span === this.length) this.shifts.clear();
    this.onChange();
  }

  showWhole() {
    this.show(0, this.length);
  }

  /** A layer starts at another time in each run, so the others are shifted to where it starts in the first. */
  showLayer() {
    const layers = this.runs.flatMap((run) => (run.layer ? [{ run, ...run.layer }] : []));
    if (layers.length === 0) return;
    const { start } = layers[0];
    const span = largest(layers.map((layer) => layer.end - layer.start));
    this.shifts = new Map(layers.map((layer) => [layer.run, start - layer.start]));
    this.show(start - 0.02 * span, 1.04 * span);
  }

  /**
   * @param {number} factor Above 1 to come closer.
   * @param {number} [anchor] The share of the width at which the time stays put.
   */
  zoom(factor, anchor = 0.5) {
    const span = this.allowedSpan(this.span / factor);
    this.show(this.start + clamp(anchor, 0, 1) * (this.span - span), span);
  }

  /** @param {number} widths */
  pan(widths) {
    this.show(this.start + widths * this.span, this.span);
  }
}
