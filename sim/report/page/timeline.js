// Runs on one axis of time. The canvas stays as tall as its window, and draws the rows that are scrolled into it.

class Timeline {
  /** @param {Run[]} runs */
  constructor(runs) {
    const { rows, height } = timelineRows(runs);
    this.rows = rows;
    this.rowTops = rows.map((row) => row.top);
    this.trackRows = rows.filter((row) => row.kind === 'track');
    this.view = new TimeView(runs, () => this.showView());
    this.search = new SliceSearch(runs, this.trackRows);
    this.sheet = new StripSheet();
    /** @type {Slice | undefined} */
    this.pinned = undefined;

    /** @type {Surface} */
    this.surface = new Surface({}, (...frame) => new TimelineFrame(this, ...frame).draw());
    const attributes = { class: 'tracks', tabindex: 0, role: 'group', 'aria-label': `Timeline. ${TIMELINE_HELP}` };
    this.scroller = html('div', attributes, [html('div', {}, [this.surface.canvas])]);
    this.scroller.style.setProperty('--rows-height', `${AXIS_HEIGHT + height + 4}px`);
    this.overview = timelineOverview(this.view);
    this.range = html('span', { class: 'range' });
    this.pinnedDetails = html('div', { class: 'pinned details', 'aria-live': 'polite' });
    this.element = html('figure', { class: 'timeline' }, [
      controlBar([...this.zoomButtons(), ...this.searchControls(), this.range]),
      this.overview.element,
      this.scroller,
      timelineLegend(runs),
      this.pinnedDetails,
      ...[...new Set(runs.map((run) => run.note))].flatMap(notes),
      html('p', { class: 'note help' }, [TIMELINE_HELP]),
    ]);

    this.scroller.addEventListener('scroll', () => this.surface.invalidate());
    explainOnHover(this.surface.canvas, (event) => this.detailsAt(this.surface.pointOf(event)));
    listenToWheel(this);
    listenToPointers(this);
    listenToKeys(this);
    this.showView();
  }

  zoomButtons() {
    const { view } = this;
    const layer = view.runs.find((run) => run.layer)?.layer;
    return [
      button('Whole step', () => view.showWhole()),
      ...(layer ? [button('One layer', () => view.showLayer(), { title: layer.label })] : []),
      button('−', () => view.zoom(1 / ZOOM_STEP), { 'aria-label': 'Zoom out' }),
      button('+', () => view.zoom(ZOOM_STEP), { 'aria-label': 'Zoom in' }),
    ];
  }

  searchControls() {
    const found = html('output', { class: 'found' });
    const box = searchBox('Find by name', (query) => {
      this.search.find(query);
      found.textContent = this.search.summary();
      this.surface.invalidate();
    });
    box.title = 'Enter goes to the next match, and Shift+Enter to the one before';
    box.addEventListener('keydown', (event) => {
      if (event.key === 'Enter') this.reveal(this.search.next(this.pinned, event.shiftKey ? -1 : 1));
    });
    return [box, found];
  }

  showView() {
    const { start, span } = this.view;
    const [from, to] = [start, start + span].map((time) => formatInstant(time, span / 10));
    this.range.textContent = `${from} to ${to} (${formatTime(span)})`;
    this.overview.update();
    this.surface.invalidate();
    hideTooltip();
  }

  plotWidth() {
    const width = this.surface.canvas.clientWidth;
    return Math.max(1, width - gutterOf(width));
  }

  /**
   * How far across the tracks a point of the canvas is, which is negative among the labels.
   * @param {number} x
   */
  shareAt(x) {
    return (x - gutterOf(this.surface.canvas.clientWidth)) / this.plotWidth();
  }

  /** @param {Point} point */
  placeAt({ x, y }) {
    const depth = y - AXIS_HEIGHT + this.scroller.scrollTop;
    const row = this.rows[firstAbove(this.rowTops, depth) - 1];
    if (y < AXIS_HEIGHT || !row) return undefined;
    const { span } = this.view;
    const share = this.shareAt(x);
    return { row, isLabel: share < 0, time: this.view.startOf(row.run) + share * span, pixel: span / this.plotWidth() };
  }

  /**
   * @param {Point} point
   * @returns {Details | undefined}
   */
  detailsAt(point) {
    const place = this.placeAt(point);
    if (!place) return undefined;
    return place.isLabel ? { title: place.row.label, facts: [] } : rowDetails(place.row, place.time, place.pixel);
  }

  /**
   * @param {Point} point
   * @returns {Slice | undefined}
   */
  sliceAt(point) {
    const place = this.placeAt(point);
    if (place?.row.kind !== 'track' || place.isLabel) return undefined;
    const index = spanNear(place.row.track, place.time, 2 * place.pixel);
    return index === undefined ? undefined : { row: place.row, index };
  }

  /** @param {Slice | undefined} slice */
  pin(slice) {
    this.pinned = slice;
    this.pinnedDetails.replaceChildren(...(slice ? detailNodes(sliceDetails(slice)) : []));
    this.surface.invalidate();
  }

  /**
   * Goes on into the next track at a track's end. Without a pin, it starts at the first slice in view.
   * @param {1 | -1} step
   */
  pinNeighbour(step) {
    const rows = this.trackRows.filter((row) => row.track.start.length > 0);
    if (!this.pinned) {
      const row = rows.find(({ top }) => top >= this.scroller.scrollTop);
      if (row) this.reveal({ row, index: spanNear(row.track, this.view.startOf(row.run), Infinity) ?? 0 });
      return;
    }
    const { row, index } = this.pinned;
    const nextRow = rows[rows.indexOf(row) + step];
    if (index + step in row.track.start) this.reveal({ row, index: index + step });
    else if (nextRow) this.reveal({ row: nextRow, index: step > 0 ? 0 : nextRow.track.start.length - 1 });
  }

  /**
   * Pins a slice, and moves the view if it is outside or too narrow to see.
   * @param {Slice | undefined} slice
   */
  reveal(slice) {
    if (!slice) return;
    const { view, scroller } = this;
    const { row, index } = slice;
    const length = row.track.end[index] - row.track.start[index];
    const middle = row.track.start[index] + length / 2 + view.shiftOf(row.run);
    const isNarrow = length > 0 && (length / view.span) * this.plotWidth() < NARROWEST_OUTLINED;
    const span = isNarrow ? 40 * length : view.span;
    if (isNarrow || middle < view.start || middle > view.start + span) view.show(middle - span / 2, span);
    const lowest = row.top + row.height + AXIS_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = clamp(scroller.scrollTop, lowest, row.top);
    this.pin(slice);
  }
}

/** @param {Run[]} runs */
function timelineLegend(runs) {
  /** @type {Set<string>} */
  const used = new Set();
  for (const { ranks, roles } of runs) {
    for (const track of ranks.flatMap((rank) => rank.tracks)) {
      for (const role of new Set(track.role)) used.add(roles[role]);
    }
  }
  const ranks = runs.flatMap((run) => run.ranks);
  const roles = Object.entries(ROLE_FILLS).filter(([role]) => used.has(role));
  const entries = roles.map(([role, fill]) => [fillSwatch(fill), role]);
  if (ranks.some((rank) => rank.exposed.start.length > 0)) {
    entries.push([fillSwatch(EXPOSED_BAND), 'exposed communication']);
  }
  if (runs.some(hasCriticalPath)) {
    entries.push([lineSwatch('ink', 3), 'critical path']);
  }
  if (runs.some((run) => run.loads.length > 0)) entries.push([fillSwatch({ colour: 'load' }), 'load, 0 to 100%']);
  return legend([...entries, ['paler: partly idle']]);
}
