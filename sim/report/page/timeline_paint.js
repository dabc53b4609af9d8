// Draws one frame of a timeline: the rows in view, their labels, and the axis.

const AXIS_HEIGHT = 22;
const SLICE_HEIGHT = 19;
const SLICE_INSET = 3;
/** A narrower span is only part of its strip. */
const NARROWEST_OUTLINED = 5;
const NARROWEST_NAMED = 26;

/**
 * The width of the labels on the left.
 * @param {number} width
 */
function gutterOf(width) {
  return Math.round(clamp(width * 0.24, 104, 136));
}

class TimelineFrame {
  /**
   * @param {Timeline} timeline
   * @param {Context} context
   * @param {number} width
   * @param {number} height
   */
  constructor(timeline, context, width, height) {
    this.timeline = timeline;
    this.view = timeline.view;
    this.context = context;
    this.gutter = gutterOf(width);
    this.width = Math.max(1, width - this.gutter);
    this.height = height;
    this.scrolled = Math.round(timeline.scroller.scrollTop);
    const { rows, rowTops } = timeline;
    const first = Math.max(0, firstAbove(rowTops, this.scrolled) - 1);
    this.rows = rows.slice(first, firstAbove(rowTops, this.scrolled + height - AXIS_HEIGHT));
    this.ticks = roundSteps(this.view.start, this.view.start + this.view.span, this.width / 64);
  }

  draw() {
    const { context, gutter, width, height } = this;
    context.translate(gutter, 0);
    this.drawAxis();
    this.clip(-gutter, AXIS_HEIGHT, gutter + width, height);
    context.translate(0, AXIS_HEIGHT - this.scrolled);
    for (const row of this.rows) this.drawLabel(row);
    this.clip(0, this.scrolled, width, height);
    for (const row of this.rows) this.drawBackground(row);
    this.drawStrips();
    for (const row of this.rows) {
      if (row.kind === 'track') this.drawWideSlices(row);
      if (row.kind === 'load') this.drawLoad(row);
    }
    this.drawPin();
  }

  /** @type {(x: number, y: number, width: number, height: number) => void} */
  clip(x, y, width, height) {
    this.context.beginPath();
    this.context.rect(x, y, width, height);
    this.context.clip();
  }

  /**
   * Held just outside the view, since a canvas loses precision far from it.
   * @param {number} time
   * @param {number} origin The time at the left edge.
   */
  xOf(time, origin) {
    return clamp(((time - origin) / this.view.span) * this.width, -4, this.width + 4);
  }

  /** @param {Run} run */
  stretchOf(run) {
    return { start: this.view.startOf(run), span: this.view.span };
  }

  /**
   * @param {Spans} spans
   * @param {Run} run
   * @param {(index: number, left: number, right: number) => void} visit
   */
  forEachWide({ start, end }, run, visit) {
    const origin = this.view.startOf(run);
    const shortest = (NARROWEST_OUTLINED * this.view.span) / this.width;
    const last = firstAbove(start, origin + this.view.span);
    for (let i = firstAbove(end, origin); i < last; i++) {
      if (end[i] - start[i] >= shortest) visit(i, this.xOf(start[i], origin), this.xOf(end[i], origin));
    }
  }

  drawAxis() {
    const { context, view } = this;
    let taken = 0;
    for (const time of this.ticks) {
      const x = Math.round(this.xOf(time, view.start));
      context.fillStyle = colour('grid');
      context.fillRect(x, 4, 1, this.height);
      const label = formatTick(time, 'time');
      const end = x + 4 + context.measureText(label).width;
      if (x < taken || end > this.width) continue;
      taken = end;
      context.fillStyle = colour('muted');
      context.fillText(label, x + 4, AXIS_HEIGHT / 2);
    }
    // Some systems hide their scroll bars.
    const hasMore = this.rows.at(-1) !== this.timeline.rows.at(-1);
    context.fillStyle = colour('accent');
    if (hasMore) context.fillText('more below ↓', 8 - this.gutter, AXIS_HEIGHT / 2);
    context.fillStyle = colour('line');
    context.fillRect(-this.gutter, AXIS_HEIGHT - 1, this.gutter + this.width, 1);
  }

  /** @param {Row} row */
  drawLabel(row) {
    const { context, gutter } = this;
    const isHeading = row.kind === 'run' || row.kind === 'rank';
    let { label } = row;
    if (row.kind === 'run') {
      context.fillStyle = colour('panel');
      context.fillRect(-gutter, row.top, gutter + this.width, row.height);
      const shift = this.view.shiftOf(row.run);
      const direction = shift > 0 ? 'later' : 'earlier';
      if (shift !== 0) label += ` (drawn ${formatTime(Math.abs(shift))} ${direction}, to line up the layer)`;
    }
    context.font = isHeading ? BOLD_FONT : PLAIN_FONT;
    context.fillStyle = colour(row.kind === 'run' || row.kind === 'track' ? 'ink' : 'muted');
    const indent = isHeading ? 8 : 14;
    const room = gutter - indent - 4 + (isHeading ? this.width : 0);
    const middle = row.kind === 'track' ? SLICE_INSET + SLICE_HEIGHT / 2 : row.height / 2;
    context.fillText(fitText(context, label, room), indent - gutter, row.top + middle + 1);
    context.font = PLAIN_FONT;
  }

  /** @param {Row} row */
  drawBackground(row) {
    if (row.kind !== 'track' && row.kind !== 'exposed') return;
    const { context } = this;
    const height = row.kind === 'track' ? row.height : row.height / 2;
    context.fillStyle = styleOf(EXPOSED_BAND);
    this.forEachWide(row.rank.exposed, row.run, (_, left, right) =>
      context.fillRect(left, row.top, right - left, height),
    );
  }

  drawStrips() {
    const { sheet } = this.timeline;
    const exposed = paintOf('exposed');
    sheet.begin(this.width);
    for (const row of this.rows) {
      if (row.kind === 'track') this.addTrackStrips(row);
      if (row.kind !== 'exposed') continue;
      sheet.add(row.rank.exposed, this.stretchOf(row.run), { top: row.top + 4, height: 8 }, () => exposed);
    }
    sheet.draw(this.context, this.width);
  }

  /** @param {TrackRow} row */
  addTrackStrips({ run, track, top }) {
    const { sheet, search } = this.timeline;
    const stretch = this.stretchOf(run);
    const paints = run.roles.map((role) => paintOf(ROLE_FILLS[role].colour));
    const [ink, dimmed] = ['ink', 'dimmed'].map(paintOf);
    const matches = search.matches.get(run);
    const { name, role, critical } = track;
    const body = { top: top + SLICE_INSET, height: SLICE_HEIGHT };
    sheet.add(track, stretch, body, (i) => (!matches || matches[name[i]] ? paints[role[i]] : dimmed));
    sheet.add(track, stretch, { top: body.top + SLICE_HEIGHT + 1, height: 3 }, (i) => (critical[i] ? ink : undefined));
    if (!matches) return;
    // However short a match is, it shows in full colour along the top.
    sheet.add(track, stretch, { ...body, height: 6, isFlag: true }, (i) =>
      matches[name[i]] ? paints[role[i]] : undefined,
    );
  }

  /** @param {TrackRow} row */
  drawWideSlices({ run, track, top: rowTop }) {
    const { context } = this;
    const top = rowTop + SLICE_INSET;
    const matches = this.timeline.search.matches.get(run);
    this.forEachWide(track, run, (i, left, right) => {
      /** @type {Fill} */
      const fill = !matches || matches[track.name[i]] ? ROLE_FILLS[run.roles[track.role[i]]] : { colour: 'dimmed' };
      if (fill.texture) {
        context.fillStyle = styleOf(fill);
        context.fillRect(left, top, right - left, SLICE_HEIGHT);
      }
      context.fillStyle = colour('seam');
      context.fillRect(Math.round(right) - 1, top, 1, SLICE_HEIGHT);
      const from = Math.max(left, 0);
      if (right - from < NARROWEST_NAMED) return;
      const label = fitText(context, run.texts[track.name[i]], Math.min(right, this.width) - from - 8);
      context.fillStyle = inkOn(channelsOf(fill.colour));
      context.fillText(label, from + 4, top + SLICE_HEIGHT / 2 + 1);
    });
  }

  /** @param {LoadRow} row */
  drawLoad({ run, load, top, height }) {
    const { context, width } = this;
    const floor = top + height - 2;
    const room = height - 5;
    context.fillStyle = colour('load-track');
    context.fillRect(0, floor - room, width, room);
    const means = meanLoads(load, run, this.stretchOf(run), Math.ceil(width));
    context.fillStyle = colour('load');
    const bars = new Path2D();
    let from = 0;
    for (let x = 1; x <= means.length; x++) {
      if (x < means.length && Math.abs(means[x] - means[from]) < 0.005) continue;
      if (means[from] > 0) bars.rect(from, floor, x - from, -room * Math.min(1, means[from]));
      from = x;
    }
    context.fill(bars);
  }

  drawPin() {
    const { context, timeline } = this;
    if (!timeline.pinned) return;
    const { row, index } = timeline.pinned;
    const origin = this.view.startOf(row.run);
    const [left, right] = [row.track.start[index], row.track.end[index]].map((time) => this.xOf(time, origin));
    context.strokeStyle = colour('ink');
    context.lineWidth = 2;
    context.strokeRect(left - 1, row.top + SLICE_INSET - 1, right - left + 2, SLICE_HEIGHT + 2);
  }
}

/**
 * The mean load in each of some equal parts of a stretch.
 * @param {Load} load
 * @param {Run} run
 * @param {Stretch} stretch
 * @param {number} parts
 */
function meanLoads({ time, share }, run, { start, span }, parts) {
  const means = new Float64Array(parts);
  const scale = parts / span;
  const last = firstAbove(time, start + span);
  for (let i = Math.max(0, firstAbove(time, start) - 1); i < last; i++) {
    const left = Math.max(0, (time[i] - start) * scale);
    const right = Math.min(parts, ((i + 1 < time.length ? time[i + 1] : run.length) - start) * scale);
    for (let part = left | 0; part < right; part++) {
      means[part] += share[i] * (Math.min(right, part + 1) - Math.max(left, part));
    }
  }
  return means;
}
